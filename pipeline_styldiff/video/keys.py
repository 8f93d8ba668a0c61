"""Painting a stream's keys, and carrying their paint to the other frames."""

import dataclasses
import functools
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from PIL import Image

from ..imaging.pictures import fitted_mask
from ..options import MASKS, Options
from .arrays import Array, cv2, size_of, softened
from .carrying import Renewal, paint_between, paint_of
from .moments import Moment, follow
from .overlapping import THREADS, in_order
from .planning import WORN_OUT, Condition, Link, next_span
from .scene import Scene, Shot
from .shifts import chained
from .showing import shown

FOR_EACH_FRAME = (*MASKS, "invert_mask", "output_type")


@dataclasses.dataclass
class Easel:
    """Holds the paint of the last key."""

    pipe: Any
    given: dict[str, Any]  # the options for the pipeline
    options: Options
    seed: int | None
    first: Image.Image | None  # an earlier result for the first frame, to go on from
    reach: int | None = None  # how many frames are worth trying for the next span

    def renewal(self, moment: Moment, share: Array) -> Renewal:
        """Paints at least where `share` is above 0."""
        left, top, width, height = cv2.boundingRect((share > 0).view(np.uint8))
        needed = np.divide((left, top, left + width, top + height), size_of(share) * 2)
        frame = moment.lit(moment.picture)
        scene = Scene(self.shot, frame, tuple(needed), self.options.brush_size)
        face_mask = self.options.face_mask and fitted_mask(self.options.face_mask, moment.picture.size, "face_mask")
        masks = zip(MASKS, (moment.mask, face_mask), strict=True)
        given = {name: value for name, value in self.given.items() if name not in FOR_EACH_FRAME}
        given |= {name: mask.crop(moment.box).crop(scene.box) for name, mask in masks if mask}
        given["generator"] = None if self.seed is None else torch.Generator().manual_seed(self.seed)
        frame.paste(self.pipe(frame.crop(scene.box), scene=scene, **given).images[0], scene.box)
        left, top, right, bottom = np.multiply(scene.box, np.divide(size_of(share), frame.size).tolist() * 2)
        painted = np.zeros_like(share)
        painted[round(top) : round(bottom), round(left) : round(right)] = 1
        return Renewal(paint_of(frame), share, softened(cv2.erode(painted, np.ones((9, 9))), 5))

    def begin_shot(self, moment: Moment) -> Image.Image:
        self.key, self.shot, self.condition = moment, Shot(), Condition.new(moment)
        self.reach = None
        if self.first:
            self.paint, self.first = paint_of(moment.lit(self.first)), None
            self.condition.wear[:] = WORN_OUT
        else:
            self.paint = self.renewal(moment, np.ones_like(self.condition.wear)).paint
        return shown(moment, self.paint, self.options)

    def next_frames(self, moments: list[Moment]) -> Iterator[Image.Image]:
        """As many of these as lead up to the next key. They are all of the present shot."""
        backs, onwards = next_span(self.key, moments[: self.reach])
        self.reach = None if len(backs) == len(moments) else 2 * len(backs)
        self.shot.cast.move(backs[-1].shifts, chained(moments[0].onward, onwards[0].shifts))
        self.shot.expose(backs[-1].gain())
        self.key = moments[len(backs) - 1]
        self.condition, share = self.condition.renewed(self.key, backs[-1])
        old, renewal = self.paint, self.renewal(self.key, share) if share.any() else None

        def frame(number: int, back: Link, onward: Link) -> tuple[Array, Image.Image]:
            paint = paint_between(old, renewal, back, onward, number / len(backs))
            return paint, shown(back.moment, paint, self.options)

        calls = [functools.partial(frame, *each) for each in zip(itertools.count(1), backs, onwards)]
        for paint, picture in in_order(calls, THREADS, THREADS):
            self.paint = paint
            yield picture

    def frames(self, moments: Iterator[Moment], look_ahead: int) -> Iterator[Image.Image]:
        waiting, last = list[Moment](), None
        while True:
            for moment in follow(last, itertools.islice(moments, look_ahead + 1 - len(waiting) if last else 1)):
                waiting.append(last := moment)
            if not waiting:
                return
            shot = list(itertools.takewhile(lambda moment: moment.back is not None, waiting))
            for picture in self.next_frames(shot) if shot else [self.begin_shot(waiting[0])]:
                del waiting[0]
                yield picture
