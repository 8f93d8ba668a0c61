"""Most dials change only the finishing, so strokes that were painted once are kept."""

import copy
import dataclasses
import hashlib
from collections.abc import Hashable
from typing import Any, NamedTuple

import cachetools
from torch import Tensor

from ..diffusion.ddim import CLEAN
from ..painters.painter import Canvas, Painter

KEPT_BYTES = 128 * 2**20
PIXEL_BYTES = 12


class Strokes(NamedTuple):
    paint: Tensor
    generator_states: list[Tensor]  # afterwards: the next style of a blend draws on from there


def fits_the_memory(size: tuple[int, int]) -> bool:
    return size[0] * size[1] * PIXEL_BYTES <= KEPT_BYTES


class StrokeMemory:
    """The strokes that were last asked for."""

    def __init__(self) -> None:
        self.strokes = cachetools.LRUCache[Hashable, Strokes](KEPT_BYTES, lambda strokes: strokes.paint.nbytes)

    def lent_to(self, pipe: Any, name: Hashable, preview: bool) -> Any:
        """A pipeline with the same results as `pipe`. Under one `name`, its styles must always be the same.

        In a `preview`, the tones change only the finishing, which does most of their work.
        """
        remembering = copy.copy(pipe)
        remembering.painters = lambda options: [
            (RememberingPainter(painter, self, (name, i), preview), share)
            for i, (painter, share) in enumerate(pipe.painters(options))
        ]
        return remembering


class RememberingPainter(Painter):
    """It does all three stages of `painter` as one, which has no steps to watch."""

    def __init__(self, painter: Painter, memory: StrokeMemory, name: Hashable, preview: bool) -> None:
        self.painter, self.kept, self.name, self.preview = painter, memory.strokes, name, preview
        self.config, self.surface = painter.config, painter.surface

    def remove_style(self, canvas: Canvas) -> Tensor:
        return canvas.photo

    def timesteps(self, options: Any) -> list[int]:
        return [CLEAN]

    def forward_process(self, canvas: Canvas) -> Tensor:
        if self.preview:
            canvas = dataclasses.replace(canvas, options=dataclasses.replace(canvas.options, preserve_tones=0))
        generators = [generator for generator in canvas.noise.generators if generator]
        digest = hashlib.sha256()
        for x in (canvas.photo, *(generator.get_state() for generator in generators)):
            digest.update(x.contiguous().numpy(force=True).data)
        tones = canvas.options.preserve_tones  # the one dial that a painter reads
        key = (self.name, canvas.photo.shape, digest.digest(), tones)
        if (strokes := self.kept.get(key)) is None:
            paint = self.painter.paint_content(dataclasses.replace(canvas, content=self.painter.remove_style(canvas)))
            strokes = Strokes(paint.cpu(), [generator.get_state() for generator in generators])
            if paint.nbytes <= self.kept.maxsize:
                self.kept[key] = strokes
        for generator, state in zip(generators, strokes.generator_states, strict=True):
            generator.set_state(state)
        return strokes.paint.to(canvas.photo.device, copy=True)
