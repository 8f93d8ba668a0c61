"""A video of masks. It goes by time from its first frame, so it may have another frame rate and size."""

import contextlib
import itertools
from collections.abc import Callable, Iterator
from fractions import Fraction
from pathlib import Path

from PIL import Image

from ..imaging.pictures import fitted_mask
from .animations import as_video
from .playback import playing
from .survey import MISSING_SECONDS, Survey, survey
from .timing import Excerpt

MaskAt = Callable[[Fraction], Image.Image]

NOISE = 12  # levels next to black and to white that compression adds
CLEANED = [min(max(round((level - NOISE) * 255 / (255 - 2 * NOISE)), 0), 255) for level in range(256)]
RUN_UP, EARLY = 2.0, Fraction(1, 200)  # seconds that a mask may last, and by which two files' times may differ


@contextlib.contextmanager
def masks_from(path: Path, source: Survey, part: Excerpt) -> Iterator[MaskAt]:
    """Gives the mask for each time of that `part` of the `source`. Times must rise."""
    with as_video(path) as file, playing(file, facts := survey(file)) as playback:
        lead, needed = facts.clock.shown_from - source.clock.shown_from, min(part.end, source.clock.shown_until)
        if facts.clock.shown_until < needed + lead - MISSING_SECONDS:
            raise ValueError(
                f"{path} ends after {facts.clock.shown_until:.1f} of {needed:.1f} seconds. Make it longer."
            )
        stills = playback.stills(Excerpt(max(0, part.start + lead - RUN_UP)))
        pairs = itertools.pairwise(itertools.chain(stills, [None]))
        now, following = next(pairs, (None, None))

        def mask_at(time: Fraction) -> Image.Image:
            nonlocal now, following
            while following and following.time <= time + lead + EARLY:
                now, following = next(pairs)
            if not now:
                raise ValueError(f"{path} has no frame near {float(time):.1f} seconds. Export it at an even rate.")
            return fitted_mask(now.picture, now.picture.size, "mask_video").point(CLEANED)

        yield mask_at
