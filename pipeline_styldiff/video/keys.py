"""Painting a stream's keys, and carrying their paint to the other frames."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import torch
from PIL import Image

from ..imaging.pictures import fitted_mask
from ..options import Options
from .arrays import Array, cv2, size_of
from .carrying import Renewal, paint_between
from .moments import Moment
from .shifts import chained
from .planning import WORN_OUT, Condition, next_span
from .scene import Scene, Shot


class Easel:
    """Holds the paint of the last key. `given` are the options of the pipeline's calls."""

    def __init__(self, pipe: Any, given: dict[str, Any], seed: int | None, face_mask: Image.Image | None, first: Image.Image | None) -> None:
        self.pipe, self.given, self.seed, self.face_mask, self.first = pipe, given, seed, face_mask, first

    def painted(self, moment: Moment, share: Array) -> Renewal:
        """At least where `share` is above 0."""
        left, top, width, height = cv2.boundingRect((share > 0).astype(np.uint8))
        needed = np.divide((left, top, left + width, top + height), size_of(share) * 2)
        frame = moment.lit(moment.picture)
        scene = Scene(self.shot, frame, tuple(needed), self.given.get("brush_size", Options.brush_size))
        face_mask = self.face_mask and fitted_mask(self.face_mask, moment.picture.size, "face_mask")
        masks = {"mask_image": moment.mask, "face_mask": face_mask}
        masks = {name: mask.crop(moment.box).crop(scene.box) for name, mask in masks.items() if mask}
        generator = None if self.seed is None else torch.Generator().manual_seed(self.seed)
        (part,) = self.pipe(frame.crop(scene.box), scene=scene, generator=generator, **masks, **self.given).images
        frame.paste(part, scene.box)
        left, top, right, bottom = np.multiply(scene.box, np.divide(size_of(share), frame.size).tolist() * 2)
        painted = np.zeros_like(share)
        painted[round(top) : round(bottom), round(left) : round(right)] = 1
        painted = cv2.blur(cv2.erode(painted, np.ones((9, 9))), (5, 5))
        return Renewal(np.asarray(frame.convert("RGBX")), share, painted)

    def begin(self, moment: Moment) -> Array:
        """A shot."""
        self.key, self.shot, self.condition = moment, Shot(), Condition.new(moment)
        if self.first:
            self.paint, self.first = np.asarray(moment.lit(self.first).convert("RGBX")), None
            self.condition.wear[:] = WORN_OUT
        else:
            self.paint = self.painted(moment, np.ones_like(self.condition.wear)).paint
        return self.paint

    def go_on(self, moments: list[Moment]) -> Iterator[tuple[Moment, Array]]:
        """Takes the frames up to the next key off `moments`, and gives each with its paint."""
        backs, onwards = next_span(self.key, moments)
        span, moments[:] = moments[: len(backs)], moments[len(backs) :]
        self.shot.cast.move(backs[-1].shifts, chained(span[0].onward, onwards[0].shifts))
        self.key = span[-1]
        self.condition, share = self.condition.renewed(self.key, backs[-1])
        renewal, old = self.painted(self.key, share) if share.any() else None, self.paint
        for number, (moment, back, onward) in enumerate(zip(span, backs, onwards, strict=True), 1):
            self.paint = paint_between(old, renewal, moment, back, onward, number / len(span))
            yield moment, self.paint

    def paints(self, moments: Iterable[Moment], look_ahead: int) -> Iterator[tuple[Moment, Array]]:
        waiting: list[Moment] = []
        for moment in itertools.chain(moments, [None]):
            if moment is None or moment.back is None:
                while waiting:
                    yield from self.go_on(waiting)
                if moment:
                    yield moment, self.begin(moment)
            else:
                waiting.append(moment)
                if len(waiting) > look_ahead:
                    yield from self.go_on(waiting)
