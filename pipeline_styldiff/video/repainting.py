"""From a video file to a painted one."""

import collections
import contextlib
import dataclasses
import functools
import itertools
import logging
import math
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

from PIL import Image
from tqdm.auto import tqdm

from ..checks import check_range
from ..files.jobs import Job, protect
from ..files.readers.kinds import PICTURE_SUFFIXES
from ..files.writing import Guard, check_free, replacing, replacing_own, whole_file
from .animations import Animation, animation, as_video, plays_of
from .footage import av
from .journal import drop_journals
from .kinds import ANIMATION_SUFFIXES, is_animation_file
from .masking import MaskAt, masks_from
from .overlapping import in_order, read_ahead
from .playback import Playback, Still, playing
from .recording import WRITTEN, Recording, recording
from .stamps import stamp_for, stamp_of_video
from .streaming import painted_frames
from .survey import survey
from .timing import Excerpt

logger = logging.getLogger(__name__)

QUEUED = 4  # frames that wait to be painted, and to be encoded
LONGEST = 10**7  # seconds


@dataclasses.dataclass(frozen=True)
class Order:
    """What is to be made of a video."""

    options: dict[str, Any]  # for `paint_frames`
    start: float = 0.0
    duration: float | None = None
    mask_video: Path | None = None

    def __post_init__(self) -> None:
        check_range("start", self.start, 0, LONGEST)
        if self.duration is not None:
            check_range("duration", self.duration, 0.001, LONGEST)
        if self.mask_video and not self.mask_video.is_file():
            raise FileNotFoundError(f"The mask video {self.mask_video} does not exist. Check the path.")

    @property
    def part(self) -> Excerpt:
        return Excerpt(self.start, self.start + (self.duration or math.inf))


def stamp_of_job(pipe: Any, job: Job, order: Order) -> str:
    return stamp_for(pipe, job.source, vars(order))


def count_frames(job: Job, order: Order) -> int:
    with as_video(job.source) as file:
        return survey(file).count_in(order.part)


def guard_of(job: Job, overwrite: bool) -> Guard:
    return (
        replacing(overwrite) if job.named else replacing_own(lambda path: stamp_of_video(path) is not None, overwrite)
    )


def check_job(job: Job, overwrite: bool) -> None:
    if not job.source.exists():
        raise FileNotFoundError(f"{job.source} does not exist. Check the path.")
    if not job.source.is_file():
        raise ValueError(f"{job.source} is not a video file. Name each video itself.")
    if job.source.suffix.lower() in PICTURE_SUFFIXES and not is_animation_file(job.source):
        raise ValueError(f"{job.source} is not a video. Name a picture for its result.")
    if job.target.suffix.lower() not in (written := [*WRITTEN, *ANIMATION_SUFFIXES]):
        raise ValueError(f"Cannot write a video as {job.target}. Name a file that ends in {', '.join(written)}.")
    check_free(job.target, guard_of(job, overwrite))


@contextlib.contextmanager
def failure_of(job: Job) -> Iterator[None]:
    try:
        yield
    except (av.FFmpegError, OSError) as error:
        if not error.errno:  # it is explained already
            raise
        cause = error.strerror
        raise OSError(f"Cannot write {job.target} from {job.source} ({cause}). Nothing there has changed.") from error


def painted_stills(
    pipe: Any, stills: Iterator[Still], mask_at: MaskAt | None, options: dict[str, Any], first: Image.Image | None
) -> Iterator[Still]:
    times = collections.deque[tuple[Fraction, Fraction]]()  # of the frames that are being painted

    def pictures() -> Iterator[Image.Image]:
        for still in stills:
            times.append((still.time, still.duration))
            yield still.picture

    masks: dict[str, Any] = {"masks": (mask_at(times[-1][0]) for _ in itertools.count())} if mask_at else {}
    for picture in painted_frames(pipe, pictures(), first=first, **masks, **options):
        yield Still(picture, *times.popleft())


def repaint(pipe: Any, job: Job, order: Order, playback: Playback, writer: Recording | Animation) -> None:
    """One thread decodes and one encodes, while this one paints."""
    facts, (done, first) = playback.facts, writer.resumed or (Fraction(0), None)
    start = Fraction(order.start)
    part = Excerpt(float(start + done), order.part.end)
    with contextlib.ExitStack() as stack:
        mask_at = stack.enter_context(masks_from(order.mask_video, facts, part)) if order.mask_video else None
        stills = stack.enter_context(contextlib.closing(read_ahead(playback.stills(part, writer.hear), QUEUED)))
        if not (opening := next(stills, None)):
            raise ValueError(
                f"{job.source} lasts {facts.clock.shown_until:.2f} seconds, and has no frame in the part that was "
                "asked for. Change start or duration."
            )
        if part.start:  # which may fall between two frames
            opening = dataclasses.replace(opening, time=start + done)
        painted = painted_stills(pipe, itertools.chain([opening], stills), mask_at, order.options, first)
        total, left = facts.count_in(order.part), facts.count_in(part)
        shown = stack.enter_context(tqdm(painted, job.source.name, total, initial=total - left, unit="frame", delay=1))
        from_zero = (dataclasses.replace(still, time=still.time - start) for still in shown)
        collections.deque(in_order((functools.partial(writer.write, still) for still in from_zero), 1, QUEUED), 0)


def paint_job(pipe: Any, job: Job, overwrite: bool, order: Order, stamp: str) -> None:
    suffix = job.target.suffix.lower()
    with as_video(job.source) as file, playing(file, facts := survey(file)) as playback:
        with whole_file(job.target, guard_of(job, overwrite)) as scratch, failure_of(job):
            writing: contextlib.AbstractContextManager[Recording | Animation]
            if suffix in ANIMATION_SUFFIXES:
                writing = animation(playback, scratch, suffix, plays_of(job.source), stamp)
            else:
                writing = recording(playback, scratch, job.target, order.part, stamp)
            with writing as writer:
                repaint(pipe, job, order, playback, writer)
        drop_journals(job.target)
    if lost := playback.frames.lost:
        logger.warning(
            f"{job.source} has {lost} frames that cannot be read. The frame before each is shown for longer."
        )
    if any(track.broken for track in facts.tracks.values()):
        logger.warning(f"{job.source} has sound that cannot be read. The result is silent there.")


def paint_video(
    pipe: Any,
    source: str | Path,
    target: str | Path,
    *,
    start: float = 0.0,
    duration: float | None = None,
    mask_video: str | Path | None = None,
    overwrite: bool = False,
    **options: Any,
) -> None:
    """Repaints a video, or an animated GIF or WebP. It keeps its sound, timing, rotation and colour range.

    Args:
        start: In seconds, of the part to paint.
        duration: In seconds. By default, up to the end.
        mask_video: White paints, black keeps the frame, and grey paints lightly.
        options: For `paint_frames`.
    """
    job = Job(Path(source).expanduser(), Path(target).expanduser(), named=True)
    order = Order(options, start, duration, Path(mask_video).expanduser() if mask_video else None)
    protect([job.source, order.mask_video or job.source], [job])
    check_job(job, overwrite)
    paint_job(pipe, job, overwrite, order, stamp_of_job(pipe, job, order))
