"""Telling a painting's strokes from its things: faces, furniture, a signature. Maps have a quarter of its size."""

import torch
from torch import Tensor
from torch.nn import functional as F

from ..imaging.filters import luma, rescale, smoothed, to_ycc
from ..imaging.finding import Finder, best_of, faces_in_cells
from ..imaging.people import People
from ..imaging.pictures import size_of
from ..imaging.transport import spread_over

MAP_CELL = 4
FACE_VIEWS = (384, 192, 96, 56)  # short sides. In the small ones, the strokes no longer hide a face
PERHAPS_A_FACE = 0.3  # low, since a false one costs only some patches
COMPANY = 0.05  # a place is rare if fewer than this share of the places are like it
COMMON = 0.6  # the share of a painting that has no rarity
SIGNED = 0.07  # the share at the bottom where a signature is likely


def rarity_of(painting: Tensor) -> Tensor:
    """From 0 up: how unlike the rest a place is in colour and texture, and how far its broad shapes stand out."""
    x = to_ycc(painting)
    fine, middle, broad, ground = (smoothed(x, sigma) for sigma in (1, 2.5, 8, 20))

    def around(values: Tensor) -> Tensor:
        return smoothed(F.avg_pool2d(values, 2 * MAP_CELL), 1)

    def log_contrast(band: Tensor) -> Tensor:
        return around(band.square().sum(1, keepdim=True)).add(0.02**2).log() / 2

    bands = [(x - fine)[:, :1], (fine - middle)[:, :1], *(middle - broad).split([1, 2], dim=1), broad - ground]
    textures = [weight * log_contrast(band) for weight, band in zip((0.7, 1, 1.5, 1, 1.5), bands, strict=True)]
    traits = torch.cat([3 * around(x), *textures], dim=1)[0].flatten(1).T
    others = traits[spread_over(len(traits), 512, x.device)]
    distance = torch.cdist(traits, others).kthvalue(round(COMPANY * len(others))).values + 0.2
    shapes = log_contrast(middle - ground)
    rarity = 2 * distance.log().view_as(shapes) + shapes.clamp_min(shapes.median() - 0.3)
    return F.interpolate(rarity - rarity.quantile(COMMON), scale_factor=2, mode="bilinear").clamp(0, 3)


def faces_of(painting: Tensor, like: Tensor, finder: Finder, cell: int) -> Tensor:
    """True on each face. The finder also sees the picture in stark grey, since painted skin may have any colour."""
    faces, (width, height) = [], size_of(painting)
    for side in FACE_VIEWS:
        scale = min(side, width, height) / min(width, height)
        view = rescale(painting, (round(height * scale), round(width * scale)))
        grey = smoothed(luma(view), 0.7)
        stark = (0.5 * (grey - grey.mean()) / (grey.std() + 0.01)).clamp(-1, 1).expand_as(view)
        for cells in finder(torch.cat([view, stark]))[0].split(1):
            faces += faces_in_cells(cells, cell / scale, PERHAPS_A_FACE)
    return People((width, height), best_of(faces), like).around_faces((0, 0, width, height), like, 1.1, 1.2) > 0.1


def margins_of(like: Tensor) -> Tensor:
    """True in the corners and along the edges, where signatures, stamps and the rest of a frame are."""
    down, across = (torch.linspace(-1, 1, side, device=like.device) for side in like.shape[2:])
    down = down[:, None]
    outside = across.abs() ** 3 + down.abs() ** 3 > 1
    return (outside | (down > 1 - 2 * SIGNED) | (down < -0.95) | (across.abs() > 0.95))[None, None]
