"""The random part of a picture: what is drawn, and what draws it."""

import dataclasses
import functools
from collections.abc import Callable, Sequence

import torch
from diffusers.utils.torch_utils import randn_tensor
from torch import Tensor
from torch.nn import functional as F

NOISE_OCTAVES = {2: 0.21, 8: 0.24, 32: 0.24}  # cell size in pixels: deviation
CHROMA_AXES = ((0.8911, -0.4539, 0.0), (0.0774, 0.1519, -0.9854))  # orthonormal colours with no luma

Normal = Callable[[tuple[int, ...]], Tensor]  # a shape -> standard normal numbers
Pattern = Callable[[Tensor, Normal], Tensor]  # a picture, and numbers -> noise of its size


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


@dataclasses.dataclass(frozen=True)
class Noise:
    """The source of a batch's noise: a generator for each picture, or `None` for torch's global one."""

    generators: Sequence[torch.Generator | None]

    def draw(self, pattern: Pattern, x: Tensor) -> Tensor:
        """Noise for (n, channels, height, width)."""
        normals = [functools.partial(randn_tensor, generator=own, device=x.device) for own in self.generators]
        return torch.cat([pattern(picture, normal) for picture, normal in zip(x.split(1), normals, strict=True)])
