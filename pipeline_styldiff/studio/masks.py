"""The mask that a visitor has brushed. The page sends their marks, as `web/mask.js` records them."""

from collections.abc import Sequence
from typing import Any

from PIL import Image, ImageDraw, ImageOps

from ..checks import check_range
from .served import within

MASK_SIDE = 1600


def mask_of(marks: Sequence[Any], size: tuple[int, int]) -> Image.Image:
    """White where it is brushed, in the shape of a photo of `size`.

    A mark is "fill", "invert", or a stroke. A stroke's points are shares of the photo's sides, and its width is one of
    the longer side.
    """
    width, height = within(size, MASK_SIDE)
    mask = Image.new("L", (width, height))
    for mark in marks:
        if mark == "fill":
            mask = Image.new("L", mask.size, 255)
        elif mark == "invert":
            mask = ImageOps.invert(mask)
        else:
            check_range("A stroke's width", mark["width"], 0, 1)
            draw, level, radius = ImageDraw.Draw(mask), 0 if mark["erases"] else 255, mark["width"] * max(mask.size) / 2
            points = [(min(max(x, -1), 2) * width, min(max(y, -1), 2) * height) for x, y in mark["points"]]
            draw.line(points, level, round(2 * radius))
            for point in points:
                draw.circle(point, radius, level)
    return mask
