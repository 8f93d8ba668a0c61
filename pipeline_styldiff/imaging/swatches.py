"""What a style keeps of its painting's surface: loose patches of light, from the finest octaves of the scan."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from .pictures import MAX_ASPECT

SWATCH = 16
SWATCH_SPACING = 20  # no two touch, so they cannot be put together again
MOST_SWATCHES = 3072  # of an octave
FINEST_SURFACE = 4.0  # pixels of the scan to one of the paint
SECOND_OCTAVE_FROM = 2.8
SCAN_MARGIN = 0.03  # what is left of a frame is there
SURFACE_PREFIX = "surface."


@dataclasses.dataclass(frozen=True)
class Swatches:
    scale: float  # pixels of the finest octave to one of the paint
    octaves: Sequence[Tensor]  # from the finest; each is (count, SWATCH, SWATCH), in levels

    def settings(self) -> dict[str, float]:
        return {"surface_scale": self.scale}

    def tensors(self) -> dict[str, Tensor]:
        return {f"{SURFACE_PREFIX}{i}": octave for i, octave in enumerate(self.octaves)}


def cut_swatches(scan: Image.Image, factor: float) -> Tensor:
    """Of the grey `scan`, resized by `factor`."""
    width, height = (max(SWATCH, round(side * factor)) for side in scan.size)
    light = torch.from_numpy(np.array(scan.resize((width, height), Image.Resampling.LANCZOS)))
    found = light.unfold(0, SWATCH, SWATCH_SPACING).unfold(1, SWATCH, SWATCH_SPACING).flatten(0, 1)
    return found[torch.randperm(len(found), generator=torch.Generator().manual_seed(0))[:MOST_SWATCHES]]


def swatches_of(painting: Image.Image, style_size: float) -> Swatches:
    """`style_size` is its short side at the scale of the paint."""
    short = min(painting.size)
    left, top = (max(round(SCAN_MARGIN * short), (side - MAX_ASPECT * short) // 2) for side in painting.size)
    scan = painting.convert("L").crop((left, top, painting.width - left, painting.height - top))
    scale = min(short / style_size, FINEST_SURFACE)
    scales = (scale, scale / 2) if scale > SECOND_OCTAVE_FROM else (scale,)
    return Swatches(scale, [cut_swatches(scan, own * style_size / short) for own in scales])


def pooled_swatches(of_each: Sequence[Swatches]) -> Swatches:
    """Of the paintings with about the finest scan. They are sorted by their light, so their order tells no place."""
    finest, octaves = max(of_each, key=lambda own: own.scale), []
    for i in range(len(finest.octaves)):
        parts = [own.octaves[i] for own in of_each if own.scale > 0.8 * finest.scale and i < len(own.octaves)]
        found = torch.cat([part[: math.ceil(MOST_SWATCHES / len(parts))] for part in parts])
        octaves.append(found[found.sum((1, 2)).argsort(stable=True)])
    return Swatches(finest.scale, octaves)
