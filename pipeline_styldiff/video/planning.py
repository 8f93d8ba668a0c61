"""Which frames are painted, and where. The frames between two such keys take their paint from both."""

import dataclasses
import functools
import itertools
from collections.abc import Sequence

import numpy as np

from .arrays import Array, cv2, grey_of, pulled, ramp, softened, widened
from .moments import Moment, misfit_of
from .overlapping import THREADS, in_order
from .shifts import chained, length_of, outside, strain_of

FITS, MISFITS = 9.0, 16.0  # in levels: between these, new paint takes the place of the old
STRAIN_LEVELS, OUTSIDE_LEVELS = 25.0, 100.0  # the misfits that a stretch to twice the size, and no paint, count as
UNSEEN, MOST_UNSEEN = 20.0, 0.015  # a misfit with both keys, and the share of a frame that may have it
SHORTEST_SPAN, TRIED_EVERY = 2, 3  # frames
WEAR_BY_STRAIN, WEAR_BY_MOVING = 2.2, 0.09  # paint is replaced at a wear of about 1
WORN_OUT = 3.0
PATCH = 24  # places of about this many pixels wear out together
SPECK = 11  # pixels


@dataclasses.dataclass(frozen=True)
class Link:
    """From a frame to a key."""

    moment: Moment
    key: Moment
    shifts: Array

    def gain(self) -> float:
        """How much lighter most things are in the frame than in the key."""
        now, then = (grey_of(view)[::4, ::4] + 4.0 for view in (self.moment.view, pulled(self.key.view, self.shifts)))
        return float(np.median(now / then))

    def compared(self) -> tuple[Array, Array]:
        """The key's view, brought to the frame, and its misfit there."""
        seen = pulled(self.key.view, self.shifts)
        misfit = misfit_of(self.moment.view, seen)
        return seen, misfit + STRAIN_LEVELS * strain_of(self.shifts) + OUTSIDE_LEVELS * outside(self.shifts)


def links_to(key: Moment, moments: Sequence[Moment], steps: Sequence[Array]) -> list[Link]:
    """`moments` lead away from `key`, and each of `steps` goes one of them back towards it."""
    ways = itertools.accumulate(steps, lambda rest, step: chained(step, rest))
    return [Link(moment, key, shifts) for moment, shifts in zip(moments, ways, strict=True)]


def links_to_last(moments: Sequence[Moment]) -> list[Link]:
    *before, key = moments
    earlier = links_to(key, before[::-1], [moment.onward for moment in moments[:0:-1]])
    return [*earlier[::-1], Link(key, key, np.zeros_like(key.back))]


def share_unseen(back: Link, onward: Link) -> float:
    return float(np.mean(np.minimum(back.compared()[1], onward.compared()[1]) > UNSEEN))


def next_span(key: Moment, moments: Sequence[Moment]) -> tuple[list[Link], list[Link]]:
    """For as many of `moments` as `key` and the last of them can show between them: the links to both."""
    backs, count = links_to(key, moments, [moment.back for moment in moments]), len(moments)
    while True:
        onwards = links_to_last(moments[:count])
        tried = range(1, count - 1, TRIED_EVERY)
        calls = (functools.partial(share_unseen, backs[i], onwards[i]) for i in tried)
        unseen = max(in_order(calls, THREADS, count), default=0)
        if unseen < MOST_UNSEEN:
            return backs[:count], onwards
        count = max(SHORTEST_SPAN, round(count * min(0.7, (MOST_UNSEEN / unseen) ** 0.5)))


@functools.lru_cache(maxsize=4)
def lifetimes(shape: tuple[int, ...]) -> Array:
    """Uneven, so that the whole picture is never replaced at once."""
    patches = np.random.default_rng(0).uniform(0.5, 1.5, [side // PATCH + 2 for side in shape]).astype(np.float32)
    return cv2.resize(patches, shape[::-1], interpolation=cv2.INTER_CUBIC)


def without_stray_specks(due: Array, misfit: Array) -> Array:
    """Faint ones wait until something near them is painted, or every key would be painted from edge to edge."""
    pressing = (softened(due, SPECK) > 0.6) | (misfit > 2 * MISFITS)
    left, top, width, height = cv2.boundingRect(widened(pressing.view(np.uint8), SPECK))
    near = np.zeros_like(due)
    near[top : top + height, left : left + width] = 1
    return due * near


@dataclasses.dataclass(frozen=True)
class Condition:
    """Of a key's paint."""

    made_for: Array  # the view that each place was painted from
    wear: Array

    @classmethod
    def new(cls, moment: Moment) -> "Condition":
        return cls(moment.view, np.zeros(moment.view.shape[:2], np.float32))

    def renewed(self, moment: Moment, link: Link) -> tuple["Condition", Array]:
        """At the next key, with the share of new paint that each place needs there."""
        made_for = pulled(self.made_for, link.shifts, cv2.INTER_CUBIC)
        moving = ramp(length_of(link.shifts), 0, 0.2)
        wear = pulled(self.wear, link.shifts) + WEAR_BY_STRAIN * strain_of(link.shifts) + WEAR_BY_MOVING * moving
        misfit = misfit_of(moment.view, made_for) + OUTSIDE_LEVELS * outside(link.shifts)
        due = ramp(np.maximum(ramp(misfit, FITS, MISFITS), ramp(wear / lifetimes(wear.shape), 0.9, 1.1)), 0.3, 0.7)
        share = softened(widened(without_stray_specks(due, misfit), 7), 5)
        return Condition(cv2.blendLinear(made_for, moment.view, 1 - share, share), wear * (1 - share)), share
