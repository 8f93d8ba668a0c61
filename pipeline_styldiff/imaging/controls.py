"""A result's size, the size that it is painted at, and blends of several paints."""

from collections.abc import Sequence

import torch
from PIL import Image, ImageOps
from torch import Tensor

from ..options import Options
from .filters import blur
from .pictures import MAX_PIXELS

WORKING_SIDE = 512
MAX_WORKING_PIXELS = 32_000_000
WASH = 12  # what is broader than this many pixels is colour, and what is finer is strokes
STROKE = 3


def result_size(size: tuple[int, int], width: int | None, height: int | None) -> tuple[int, int]:
    """Of a photo of `size`. One side alone keeps its proportions."""
    scale = width / size[0] if width else height / size[1] if height else 1
    width, height = width or max(1, round(size[0] * scale)), height or max(1, round(size[1] * scale))
    if width * height > MAX_PIXELS:
        raise ValueError(
            f"The result would be {width} x {height}, past the limit of {MAX_PIXELS // 10**6} megapixels. "
            "Lower width or height."
        )
    return width, height


def filling(picture: Image.Image, size: tuple[int, int]) -> Image.Image:
    """At `size`, with its edges cut off where that has other proportions."""
    return picture if picture.size == size else ImageOps.fit(picture, size, Image.Resampling.LANCZOS)


def working_size(size: tuple[int, int], brush_size: float = Options.brush_size) -> tuple[int, int]:
    """Strokes have a fixed size in pixels, so the size that a photo is painted at sets how bold they look."""
    scale = min(1, WORKING_SIDE / min(size)) / brush_size
    width, height = (max(1, round(side * scale)) for side in size)
    if width * height > MAX_WORKING_PIXELS:
        raise ValueError(
            f"At brush_size {brush_size:g} this photo would be painted at {width} x {height}, past the limit "
            f"of {MAX_WORKING_PIXELS // 10**6} megapixels. Use a larger brush_size."
        )
    return width, height


def boldness(strokes: Tensor) -> Tensor:
    """How much is going on at each pixel, where the picture's mean is 1."""
    energy = blur(strokes.abs().mean(1, keepdim=True), STROKE) + 1e-6
    return energy / energy.mean((2, 3), keepdim=True)


def blended(paints: Sequence[tuple[Tensor, float]]) -> Tensor:
    """Colours mix by weight. Strokes would blur if averaged, so at each place the boldest one, by weight, wins."""
    paintings, weights = zip(*paints, strict=True)
    if len(paintings) == 1:
        return paintings[0]
    share = paintings[0].new_tensor(weights).view(-1, 1, 1, 1, 1)  # against (styles, n, 3, height, width)
    washes = torch.stack([blur(painting, WASH) for painting in paintings])
    strokes = torch.stack(list(paintings)) - washes
    claims = (share * torch.stack([boldness(layer) for layer in strokes])) ** 3
    return (share * washes + strokes * claims / claims.sum(0)).sum(0)
