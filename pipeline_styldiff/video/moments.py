"""What is known of each frame before it is painted: its bars, its light, its motion, and whether it begins a shot."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from PIL import Image

from ..imaging.people import Box
from .arrays import Array, cv2, grey_of, pulled, resized, size_of, softened
from .bars import NO_BARS, Bars, bars_in
from .motion import motion_between
from .overlapping import THREADS, in_order

VIEW_PIXELS = 480 * 270
DIM = 96  # a frame whose highlights are below this level is painted as if they reached it, and then dimmed
DIMMEST = 1 / 8  # more gain would make its noise look like motion
CHANNEL_WEIGHTS = np.array([[0.4, 0.4, 0.4, 0.25]])
CUT_MISFIT, CUT_SHARE = 14, 0.45  # a frame begins a shot if this share of it is so many levels off


@dataclasses.dataclass
class Moment:
    picture: Image.Image
    mask: Image.Image | None
    box: Box  # what is inside the bars. All that follows is of this part
    light: float  # below 1 in a fade
    view: Array  # small, at full light, and with the mask as a fourth channel
    back: Any = None  # the shifts to the frame before, unless this begins a shot
    onward: Any = None  # those from the frame before to this

    def lit(self, picture: Image.Image) -> Image.Image:
        """The part of its picture, or of a result for it, that is inside the bars, at full light."""
        part = opaque(picture).crop(self.box)
        return part if self.light == 1 else part.point(lambda level: round(level / max(self.light, DIMMEST)))


def opaque(picture: Image.Image) -> Image.Image:
    if picture.mode == "RGB":
        return picture
    return Image.alpha_composite(Image.new("RGBA", picture.size, "grey"), picture).convert("RGB")


def misfit_of(view: Array, other: Array) -> Array:
    """In levels, over a few pixels."""
    return softened(cv2.transform(cv2.absdiff(view, other), CHANNEL_WEIGHTS).astype(np.float32), 5)


def moment_of(picture: Image.Image, mask: Image.Image | None, earlier: Bars) -> tuple[Moment, Bars]:
    pixels = np.asarray(opaque(picture))
    left, top, right, bottom = bars = bars_in(pixels, earlier)
    box = (left, top, picture.width - right, picture.height - bottom)
    part = pixels[top : box[3], left : box[2]]
    step = max(1, math.sqrt(math.prod(size_of(part)) / VIEW_PIXELS))
    size = (max(1, round(part.shape[1] / step)), max(1, round(part.shape[0] / step)))
    view = resized(part, size)
    light = min(1, float(np.percentile(view[::3, ::3], 99.7)) / DIM)
    view = cv2.cvtColor(cv2.convertScaleAbs(view, alpha=1 / max(light, DIMMEST)), cv2.COLOR_RGB2RGBA)
    if mask:
        view[..., 3] = resized(np.asarray(mask.crop(box)), size)
    return Moment(picture, mask, box, light, view), bars


def moments_of(frames: Iterable[tuple[Image.Image, Image.Image | None]]) -> Iterator[Moment]:
    """Of pictures with their masks. Their motion is left to `follow`."""
    size, bars = None, NO_BARS
    for picture, mask in frames:
        moment, bars = moment_of(picture, mask, bars if picture.size == size else NO_BARS)
        size = picture.size
        yield moment


def with_motion(last: Moment | None, moment: Moment) -> Moment:
    if last and last.box == moment.box:
        back, onward = motion_between(grey_of(last.view), grey_of(moment.view))
        gain = (grey_of(moment.view).mean() + 1) / (grey_of(last.view).mean() + 1)  # a quick fade is no cut
        relit = cv2.transform(pulled(last.view, back), np.diag([*[np.clip(gain, 0.7, 1.4)] * 3, 1]))
        if np.mean(misfit_of(moment.view, relit) > CUT_MISFIT) < CUT_SHARE:
            moment.back, moment.onward = back, onward
    return moment


def follow(last: Moment | None, moments: Iterable[Moment]) -> Iterator[Moment]:
    """`moments`, which come after `last`, with their motion."""
    pairs: Iterable[Any] = itertools.pairwise(itertools.chain([last], moments))
    return in_order((functools.partial(with_motion, *pair) for pair in pairs), THREADS, 2 * THREADS)
