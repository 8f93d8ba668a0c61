"""Finding the canvas in a photo of a painting that hangs in its frame."""

import numpy as np
import torch
from PIL import Image, ImageEnhance
from torch import Tensor
from torch.nn import functional as F

from ..imaging.enlarging import slopes
from ..imaging.pictures import resized_tensor

VIEW = 192  # the picture is looked at as a square of this side
FAINTEST_EDGE = 0.05
LEANS = [step / 100 for step in range(-10, 11)]  # of a line, as in a photo taken from the side
STRAIGHT = 0.9  # the share of a line that must be an edge
FARTHEST = 0.38  # of a line from its side of the picture
WIDEST_FRAME = 0.27  # with its mount, as a share of its outer size
TIGHT = 0.06  # a frame this near the picture's edge needs no wall around it
BUSIEST_WALL = 0.2  # the share of it that may be edges
WALL_BELOW = 0.6  # a canvas that fills less of its picture is taken to hang on a wall
MOST_LIGHT = 1.6


def lines_near_top(x: Tensor) -> list[tuple[float, float]]:
    """The straight edges across the middle of a view: how far down each is, and how far down it reaches."""
    along, across = (slope.norm(dim=1, keepdim=True) for slope in slopes(x))
    is_edge = ((across > FAINTEST_EDGE) & (across > 1.5 * along))[0, 0].float()
    columns, rows = torch.arange(-VIEW // 5, VIEW // 5), torch.arange(2, round(FARTHEST * VIEW))
    drops = (torch.tensor(LEANS)[:, None] * columns).round().long()
    support = is_edge[(rows[:, None, None] + drops).clamp_min(0), columns + VIEW // 2].mean(2)
    best, leans = (support - 0.5 * torch.tensor(LEANS).abs()).max(1)
    found = zip(rows[best >= STRAIGHT].tolist(), leans[best >= STRAIGHT].tolist(), strict=True)
    return [(row / VIEW, (row + 2) / VIEW + abs(LEANS[lean]) / 3) for row, lean in found]


def frame_shares(picture: Image.Image) -> list[float]:
    """What to cut from the left, top, right and bottom. That is nothing unless all four have a straight edge."""
    view = resized_tensor(picture, (VIEW, VIEW))
    sides = [lines_near_top(x) for x in (view.mT, view, view.mT.flip(2), view.flip(2))]
    if not all(sides):
        return [0.0] * 4
    outer = [lines[0][0] for lines in sides]
    left, top, right, bottom = (max(0, round(share * VIEW) - 3) for share in outer)
    wall = F.pad(torch.zeros(VIEW - top - bottom, VIEW - left - right), [left, right, top, bottom], value=1)
    is_edge = torch.cat(slopes(view), dim=1).norm(dim=1)[0] > 3 * FAINTEST_EDGE
    if max(outer) > TIGHT and (is_edge * wall).sum() > BUSIEST_WALL * wall.sum():
        return [0.0] * 4
    deepest = [outer[i] + WIDEST_FRAME * (1 - outer[i] - outer[i - 2]) for i in range(4)]
    return [max(reach for at, reach in lines if at <= most) for lines, most in zip(sides, deepest, strict=True)]


def well_lit(canvas: Image.Image) -> Image.Image:
    """A camera exposes for the bright wall, and leaves the painting dull."""
    highlights = np.percentile(np.asarray(canvas.resize((VIEW, VIEW))).max(2), 99)
    return ImageEnhance.Brightness(canvas).enhance(min(max(215 / (highlights + 1), 1), MOST_LIGHT))
