"""The random part of a picture: what is drawn, and what draws it."""

from collections.abc import Callable, Sequence

import torch
from diffusers.utils.torch_utils import randn_tensor
from torch import Tensor
from torch.nn import functional as F

NOISE_OCTAVES = {2: 0.21, 8: 0.24, 32: 0.24}  # cell size in pixels: deviation
CHROMA_AXES = ((0.8911, -0.4539, 0.0), (0.0774, 0.1519, -0.9854))  # orthonormal colours with no luma

Normal = Callable[[tuple[int, ...]], Tensor]  # a shape -> standard normal numbers
Pattern = Callable[[Tensor, Normal], Tensor]  # a picture, and numbers -> noise of its size
# A function in place of a generator supplies the numbers itself, or moves the noise, as video and export do.
Generators = Sequence[torch.Generator | Callable[[Pattern, Tensor], Tensor] | None]


def white_noise(x: Tensor, normal: Normal) -> Tensor:
    return normal(x.shape)


def stroke_noise(x: Tensor, normal: Normal) -> Tensor:
    """Noise at several scales that leaves luma alone, so that strokes can vary and the content stays legible."""
    batch, _, height, width = x.shape
    total = x.new_zeros(batch, 2, height, width)
    for cell, deviation in NOISE_OCTAVES.items():
        cells = normal((batch, 2, (height + cell - 1) // cell, (width + cell - 1) // cell))
        for dim in (2, 3):  # training crops wrap around, and a seam would mark their edges
            cells = torch.cat([cells, cells.narrow(dim, 0, 1)], dim)
        finest = cell == min(NOISE_OCTAVES)
        field = F.interpolate(cells, scale_factor=cell, mode="nearest" if finest else "bilinear")
        start = 0 if finest else cell // 2
        total.add_(field[:, :, start : start + height, start : start + width], alpha=deviation)
    return torch.stack([a * total[:, 0] + b * total[:, 1] for a, b in zip(*CHROMA_AXES, strict=True)], dim=1)


def drawn(pattern: Pattern, x: Tensor, generators: Generators) -> Tensor:
    """Noise for the batch `x`, with one generator for each picture."""

    def one(picture: Tensor, generator: torch.Generator | None) -> Tensor:
        return pattern(picture, lambda shape: randn_tensor(shape, generator, x.device))

    pairs = zip(x.split(1), generators, strict=True)
    return torch.cat([source(pattern, part) if callable(source) else one(part, source) for part, source in pairs])
