"""From a painted picture at its working size to the finished one: size, strength, colour, mask and blends."""

import math
from collections.abc import Sequence

import torch
from PIL import Image
from torch import Tensor

from ..options import Options
from .enlarging import Enlargement, enlarged_rows
from .filters import blur, luma
from .pictures import to_picture, to_tensor

WORKING_SIDE = 512
MAX_WORKING_PIXELS = 32_000_000
STRIP_PIXELS = 500_000
WASH = 12  # what is broader than this many pixels is colour, and what is finer is strokes
STROKE = 3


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


def thinning(photo: Tensor, painted: Tensor, strength: float) -> Tensor:
    """Where strokes cover the photo (one channel), and the colour to add so that all of it moves by `strength` (three).

    The boldest strokes come first, each at full opacity, so no place shows two pictures at once.
    """
    wash = blur(painted - photo, WASH)
    rank = 1 - torch.exp(-math.pi / 4 * boldness(painted - blur(painted, WASH)) ** 2)  # about uniform on 0..1
    softness = 0.25
    cover = ((rank - 1 + strength * (1 + softness)) / softness).clamp(0, 1)
    return torch.cat([cover, (strength - cover) * wash], dim=1)


def finished(
    photo: Image.Image, small: Tensor, painted: Tensor, options: Options, mask: Image.Image | None
) -> Image.Image:
    """`painted`, which was made from `small`, at the size of `photo`. Strips keep the memory low."""
    width, height = photo.size
    thinned = thinning(small, painted, options.strength) if options.strength < 1 else None
    enlargement = Enlargement(painted, photo.size)
    result = Image.new("RGB", photo.size)
    step = max(1, STRIP_PIXELS // width)
    for top in range(0, height, step):
        rows = range(top, min(top + step, height))
        strip = enlargement.rows(rows)
        if thinned is not None or options.preserve_color:
            original = to_tensor(photo.crop((0, top, width, rows.stop)))[:, :3].to(strip.device)
            if thinned is not None:
                cover, shift = enlarged_rows(thinned, photo.size, rows).split([1, 3], dim=1)
                strip = original.lerp(strip, cover) + shift
            if options.preserve_color:
                strip = original + luma(strip - original)
        result.paste(to_picture(strip), (0, top))
    if photo.mode == "RGBA":
        result.putalpha(photo.getchannel("A"))
    return result if mask is None else Image.composite(result, photo, mask)
