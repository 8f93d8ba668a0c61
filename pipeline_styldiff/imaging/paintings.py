"""What any style asks of its paintings, whether it is trained or instant."""

from collections.abc import Sequence
from numbers import Real

from PIL import Image

from .filters import smoothed
from .pictures import at_short_side

MAX_PAINTINGS = 64
SMALLEST_PAINTING = 64
FAINTEST_MARKS = 1.5 / 127.5  # what the boldest hundredth of a painting's marks must reach


def without_frame(painting: Image.Image, crop: Sequence[float]) -> Image.Image:
    """`crop` is the share to cut from every side, or from the left, top, right and bottom."""
    shares = list(crop) * 4 if len(crop) == 1 else list(crop)
    left, top, right, bottom = shares if len(shares) == 4 and all(isinstance(x, Real) for x in shares) else [-1] * 4
    width, height = painting.size
    if not (min(left, top, right, bottom) >= 0 and left + right < 0.95 and top + bottom < 0.95):
        raise ValueError(
            f"--style_crop is {' '.join(map(str, crop))}. Give the share to cut from each side, such as "
            "0.05, or four shares (left, top, right, bottom) that leave some of it."
        )
    return painting.crop(
        (int(left * width), int(top * height), width - int(right * width), height - int(bottom * height))
    )


def lack_of(painting: Image.Image, least_side: int = SMALLEST_PAINTING) -> str | None:
    """Why it cannot give a style."""
    if min(painting.size) < least_side:
        return (
            f"is too small to give a style: {painting.width} x {painting.height} pixels of it are used, and each "
            f"side needs {least_side}. Use a larger picture."
        )
    x = at_short_side(painting, min(256, *painting.size))
    if (x - smoothed(x, 1.5))[:, :, 4:-4, 4:-4].abs().amax(1).quantile(0.99) < FAINTEST_MARKS:
        return "is too flat to give a style: it has hardly any strokes, lines or texture. Choose another painting."
    return None


def checked_painting(painting: Image.Image, name: object, style_size: int = SMALLEST_PAINTING) -> Image.Image:
    """Training at a tiny `style_size` needs no more than that."""
    if lack := lack_of(painting, min(style_size, SMALLEST_PAINTING)):
        raise ValueError(f"{name} {lack}")
    return painting


def check_painting_count(count: int) -> None:
    if not 0 < count <= MAX_PAINTINGS:
        raise ValueError(f"There are {count} paintings, and a style takes 1 to {MAX_PAINTINGS}. Choose the most alike.")
