"""A frame's paint, from that of the keys before and after it.

Paint has the frame's size and four channels: red, green, blue, and the light of its strokes alone, around `LEVEL`.
"""

import dataclasses
import math

import numpy as np
from PIL import Image

from ..imaging.controls import WORKING_SIDE
from .arrays import Array, cv2, grey_of, pulled, ramp, resized, size_of, softened
from .moments import Moment
from .planning import Link
from .shifts import length_of

LEVEL = 128
STROKES = 11  # in pixels of the working size: what is finer
ALIKE = 0.4  # the usual correlation of two sets of strokes for one thing
DOUBT = 7.0  # the misfit, in levels, at which a key counts half
CRISP_UP_TO = 700  # a short side. Past it, strokes are wide enough for bilinear sampling
NOISE, DRAWN = 8, 0.9  # what neither key shows is drawn in from the frame: past so many levels, with this gain

Area = tuple[slice, slice]  # rows and columns


@dataclasses.dataclass(frozen=True)
class Renewal:
    """The new paint of the next key."""

    paint: Array
    share: Array  # that it has at that key, at the size of a view
    painted: Array  # the same size: 1 where there is any


def with_strokes(paint: Array) -> Array:
    """In place, from its colours."""
    grey = grey_of(paint)
    ground = softened(grey, round(STROKES * max(1, min(grey.shape) / WORKING_SIDE)) | 1)
    paint[..., 3] = cv2.addWeighted(grey, 1, ground, -1, LEVEL)
    return paint


def paint_of(picture: Image.Image) -> Array:
    return with_strokes(np.array(picture.convert("RGBX")))


def area_of(where: Array, like: Array) -> Area:
    """The part of `like` that holds all of `where`, which is a map at the size of a view."""
    left, top, width, height = cv2.boundingRect(where.view(np.uint8))
    across, down = np.divide(size_of(like), size_of(where))
    rows = slice(int(max(0, top - 1) * down), math.ceil((top + height + 1) * down))
    return rows, slice(int(max(0, left - 1) * across), math.ceil((left + width + 1) * across))


def carried(paint: Array, shifts: Array, area: Area, interpolation: int) -> Array:
    """Only `area` of it."""
    across, down = np.divide(size_of(paint), size_of(shifts))
    from_its_corner = cv2.transform(shifts, np.array([[across, 0, area[1].start], [0, down, area[0].start]]))
    return pulled(paint, resized(from_its_corner, size_of(paint))[area], interpolation)


def new_share(misfits: tuple[Array, Array], onward: Link, renewal: Renewal, progress: float) -> Array:
    """New paint comes in evenly over the span, but at once where only it fits."""
    share = pulled(renewal.share, onward.shifts)
    if progress < 1:
        old, new = (1 / (1 + np.square(np.square(misfit / DOUBT))) for misfit in misfits)
        passing = ramp(new / (old + new), 0.8, 0.97) * pulled(renewal.painted, onward.shifts) * min(1, 4 - 4 * progress)
        share = np.maximum(share * progress * new / (progress * new + (1 - progress) * old), passing)
    return softened(share, 3)


def unseen_in(moment: Moment, seen: Array) -> Array:
    """In levels. A blink or a word may fall between two keys."""
    lacking = cv2.subtract(grey_of(moment.view), grey_of(seen), dtype=cv2.CV_32F)
    return DRAWN * lacking * ramp(softened(np.abs(lacking), 3), NOISE, 2 * NOISE)


def touch_up(paint: Array, share: Array, unseen: Array) -> None:
    """In place. Two sets of strokes are fainter when mixed, so they get their contrast back."""
    gain = 1 / np.sqrt(1 - 2 * (1 - ALIKE) * share * (1 - share)) - 1
    if (where := (gain > 0.005) | (np.abs(unseen) > 0.5)).any():
        part = paint[area := area_of(where, paint)]
        gain, rest = (resized(x, size_of(paint))[area] for x in (gain, unseen + LEVEL * (1 - gain)))
        light = cv2.add(cv2.multiply(cv2.extractChannel(part, 3), gain, dtype=cv2.CV_32F), rest, dtype=cv2.CV_8U)
        cv2.addWeighted(part, 1, cv2.cvtColor(light, cv2.COLOR_GRAY2RGBA), 1, -LEVEL, dst=part)


def paint_between(old: Array, renewal: Renewal | None, back: Link, onward: Link, progress: float) -> Array:
    """`progress` is 0 at the key that has the `old` paint, and 1 at the next."""
    interpolation = cv2.INTER_LINEAR if min(size_of(old)) > CRISP_UP_TO else cv2.INTER_CUBIC
    paint, (seen, misfit) = old.copy(), back.compared()
    share = np.zeros_like(misfit)
    if (moved := length_of(back.shifts) > 0.005).any():
        area = area_of(moved, paint)
        paint[area] = carried(old, back.shifts, area, interpolation if progress < 1 else cv2.INTER_CUBIC)
    if renewal:
        seen_later, later_misfit = onward.compared()
        share = new_share((misfit, later_misfit), onward, renewal, progress)
        seen, area = cv2.blendLinear(seen, seen_later, 1 - share, share), area_of(share > 0.004, paint)
        weights = (resized(x, size_of(paint))[area] for x in (1 - share, share))
        cv2.blendLinear(paint[area], carried(renewal.paint, onward.shifts, area, interpolation), *weights, paint[area])
    touch_up(paint, share, unseen_in(back.moment, seen) if progress < 1 else np.zeros_like(share))
    return paint if progress < 1 else with_strokes(paint)
