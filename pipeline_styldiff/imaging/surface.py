"""A painting's surface on a large result: canvas, bristle and paper, added an octave at a time."""

import functools
import itertools
import math
from collections.abc import Iterator

import torch
from PIL import Image
from torch import Tensor

from .enlarging import doubled
from .filters import blur
from .octaves import Octave
from .pictures import size_of, to_tensor
from .swatches import Swatches

COARSEST_SURFACE = 1.4  # pixels of the result to one of the paint. Below it there is no room for a surface
BEYOND_THE_SCAN = 0.55  # each octave that the scan lacks repeats its finest, with this gain
BROADEST_DETAIL = 8  # in pixels of its octave. What is broader would shift tones, and give edges halos
FINER_THAN_SHOWN = 1.4  # an octave may be so much finer than the result
MOST_SURFACE_PIXELS = 30_000_000  # of an octave


class Surface:
    def __init__(self, swatches: Swatches) -> None:
        self.swatches = swatches

    @functools.cached_property
    def octaves(self) -> list[Octave]:
        return [Octave(found) for found in self.swatches.octaves]

    def layers(self, zoom: float, pixels: int) -> Iterator[tuple[float, Octave, float]]:
        """From the coarsest, with their scales and gains, for paint of so many `pixels`, enlarged by `zoom`."""
        for step in itertools.count(1 - len(self.swatches.octaves)):
            scale = self.swatches.scale * 2**step
            if zoom < COARSEST_SURFACE or scale > zoom * FINER_THAN_SHOWN or pixels * scale**2 > MOST_SURFACE_PIXELS:
                return
            if scale >= COARSEST_SURFACE:
                new = min(1, math.log2(scale))  # the share of this octave that the paint does not have already
                yield scale, self.octaves[max(0, -step)], new**0.5 * (BEYOND_THE_SCAN if step > 0 else 1)

    def relief(self, result: Image.Image, size: tuple[int, int], seed: int) -> Tensor | None:
        """The light to add to `result`, which was painted at `size`. It has a size of its own."""
        generator, device = torch.Generator().manual_seed(seed), self.swatches.octaves[0].device
        relief, grey = None, functools.cache(lambda: result.convert("L"))
        with torch.autocast(device.type, enabled=False):
            for scale, octave, gain in self.layers(max(result.size) / max(size), size[0] * size[1]):
                if relief is None:
                    width, height = (max(1, round(side * scale / 2)) for side in size)
                    relief = torch.zeros(1, 1, height, width, device=device)
                light = to_tensor(grey().resize(size_of(relief), Image.Resampling.BOX)).to(device) + relief
                detail = octave.detail_for(light, generator)
                relief = doubled(relief).add_(detail.sub_(blur(detail, BROADEST_DETAIL)), alpha=gain)
        return relief
