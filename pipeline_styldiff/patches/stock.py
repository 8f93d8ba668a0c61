"""What an instant style stores of its paintings: one sheet of them all, a map of that, and a palette."""

import dataclasses
import math
from collections.abc import Sequence

import torch
from PIL import Image, ImageOps
from torch import Tensor
from torch.nn import functional as F

from ..imaging.finding import Finder
from ..imaging.palette import palette_from
from ..imaging.pictures import MAX_ASPECT, resized_tensor
from .bank import BARRED_LEVEL, PATCH, RARITY_LEVELS
from .things import MAP_CELL, faces_of, margins_of, rarity_of

USUAL_STYLE_SIZE = 512
MOST_ENLARGED = 2  # unless a size is asked for, since more would only give blur
STOCK_PIXELS = 8_000_000  # of all the paintings together; past it, each keeps its middle
LEAST_USABLE = 0.2  # a face that would leave less of its painting is used after all, as its rarest part


@dataclasses.dataclass(frozen=True)
class Stock:
    """Of one painting, in levels from 0 to 255."""

    painting: Tensor  # (3, height, width)
    rarity: Tensor  # (height, width) over `MAP_CELL`
    colours: Tensor  # (count, 3)


def style_side(painting: Image.Image, style_size: int | None) -> int:
    return style_size or min(USUAL_STYLE_SIZE, MOST_ENLARGED * min(painting.size))


def at_style_size(painting: Image.Image, style_size: int | None, among: int) -> Tensor:
    """With whole patches along each side, as one `among` so many paintings."""
    short, side = min(painting.size), style_side(painting, style_size)
    width, height = (min(own / short, MAX_ASPECT) * side for own in painting.size)
    kept = min(1, math.sqrt(STOCK_PIXELS / among / (width * height)))
    size = (round(kept * width / PATCH) * PATCH, round(kept * height / PATCH) * PATCH)
    left, top = (max(0, own - round(new * short / side)) // 2 for own, new in zip(painting.size, size, strict=True))
    return resized_tensor(ImageOps.crop(painting, (left, top)), size).contiguous()


def stock_of(painting: Tensor, finder: Finder, cell: int) -> Stock:
    rarity = rarity_of(painting)
    margins, faces = margins_of(rarity), faces_of(painting, rarity, finder, cell)
    barred = margins | faces if (~(margins | faces)).float().mean() > LEAST_USABLE else margins
    levels = (RARITY_LEVELS * rarity).masked_fill(faces, BARRED_LEVEL - 1).masked_fill(barred, BARRED_LEVEL)
    painting = (painting + 1) * 127.5
    colours = F.avg_pool2d(painting, MAP_CELL)[0][:, ~margins[0, 0]].T
    return Stock(*(x.round().byte() for x in (painting[0], levels[0, 0], colours)))


def stored_tensors(stocks: Sequence[Stock]) -> dict[str, Tensor]:
    """The paintings lie one below the other."""
    width = max(stock.painting.shape[2] for stock in stocks)
    colours = torch.cat([stock.colours for stock in stocks])
    maps = [F.pad(x.rarity, [0, width // MAP_CELL - x.rarity.shape[1]], value=BARRED_LEVEL) for x in stocks]
    return {
        "painting": torch.cat([F.pad(x.painting, [0, width - x.painting.shape[2]]) for x in stocks], dim=1),
        "rarity": torch.cat(maps),
        "palette": palette_from(colours),
    }
