"""A frame's paint, from that of the keys before and after it."""

import dataclasses

import numpy as np

from ..imaging.controls import WORKING_SIDE
from .arrays import Array, cv2, grey_of, pulled, ramp, resized, size_of, softened
from .moments import Moment
from .planning import Link

DOUBT = 7.0  # the misfit, in levels, at which a key counts half
CRISP_UP_TO = 900_000  # pixels. In a larger frame, strokes are wide enough for bilinear sampling
NOISE, DRAWN = 8, 0.9  # what neither key shows is drawn in from the frame: past so many levels, with this gain
STROKES, MOST_GAIN = 11, 1.5  # the side, in pixels of the paint, over which contrast is measured and restored

Area = tuple[slice, slice]  # rows and columns


@dataclasses.dataclass(frozen=True)
class Renewal:
    """The new paint of the next key."""

    paint: Array  # RGBX, for the whole frame
    share: Array  # of the new paint at that key, at the size of a view
    painted: Array  # the same size: 1 where there is any


def area_of(where: Array, like: Array) -> Area:
    """The part of `like` that holds all of `where`, which is a map at the size of a view."""
    left, top, width, height = cv2.boundingRect(where.astype(np.uint8))
    across, down = np.divide(size_of(like), size_of(where))
    rows = slice(int(max(0, top - 1) * down), int((top + height + 1) * down) if height else 0)
    return rows, slice(int(max(0, left - 1) * across), int((left + width + 1) * across) if width else 0)


def carried(paint: Array, shifts: Array, crisp: bool) -> Array:
    if not shifts.any():
        return paint.copy()
    scales = np.diag(np.divide(size_of(paint), size_of(shifts)))
    full = resized(cv2.transform(shifts, scales), size_of(paint))
    return pulled(paint, full, cv2.INTER_CUBIC if crisp or paint[..., 0].size < CRISP_UP_TO else cv2.INTER_LINEAR)


def new_share(back: Link, onward: Link, renewal: Renewal, progress: float) -> Array:
    """New paint comes in evenly over the span, but at once where only it fits."""
    old, new = (1 / (1 + (link.misfit / DOUBT) ** 4) for link in (back, onward))
    share = pulled(renewal.share, onward.shifts)
    if progress < 1:
        passing = ramp(new / (old + new), 0.8, 0.97) * pulled(renewal.painted, onward.shifts) * min(1, 4 - 4 * progress)
        share = np.maximum(share * progress * new / (progress * new + (1 - progress) * old), passing)
    return softened(share, 3)


def add_light(paint: Array, levels: Array) -> None:
    """In place. `levels` may be smaller."""
    light = resized(cv2.convertScaleAbs(levels.clip(-127, 127), beta=128), size_of(paint))
    cv2.addWeighted(paint, 1, cv2.cvtColor(light, cv2.COLOR_GRAY2RGBA), 1, -128, dst=paint)


def blend_into(old: Array, new: Array, share: Array, zoom: float) -> None:
    """In place. Two sets of strokes are fainter when mixed, so the mix gets their contrast back."""
    width, height = (max(1, round(side / zoom)) for side in size_of(old))
    greys = (cv2.resize(grey_of(x), (width, height)).astype(np.float32) for x in (old, new))
    before, after = (grey - softened(grey, STROKES) for grey in greys)
    small = resized(share, (width, height))
    marks = before + small * (after - before)
    wanted = np.abs(before) + small * (np.abs(after) - np.abs(before))
    gain = (softened(wanted, STROKES) + 0.1) / (softened(np.abs(marks), STROKES) + 0.1)
    old[:] = cv2.blendLinear(old, new, 1 - share, share)
    add_light(old, marks * (np.minimum(gain, MOST_GAIN) - 1))


def unseen_in(moment: Moment, seen: Array) -> Array:
    """In levels. A blink or a word may fall between two keys."""
    lacking = cv2.subtract(grey_of(moment.view), grey_of(seen), dtype=cv2.CV_32F)
    return DRAWN * lacking * ramp(softened(np.abs(lacking), 3), NOISE, 2 * NOISE)


def paint_between(
    old: Array, renewal: Renewal | None, moment: Moment, back: Link, onward: Link, progress: float
) -> Array:
    """`progress` is 0 at the key that has the `old` paint, and 1 at the next."""
    paint, seen = carried(old, back.shifts, crisp=progress == 1), back.seen
    if renewal and (share := new_share(back, onward, renewal, progress)).max() > 0.01:
        new, area = carried(renewal.paint, onward.shifts, crisp=False), area_of(share > 0.004, paint)
        zoom = max(1, min(size_of(paint)) / WORKING_SIDE)
        blend_into(paint[area], new[area], resized(share, size_of(paint))[area], zoom)
        seen = cv2.blendLinear(seen, onward.seen, 1 - share, share)
    if progress < 1 and np.abs(unseen := unseen_in(moment, seen)).max() > 1:
        add_light(paint, unseen)
    return paint
