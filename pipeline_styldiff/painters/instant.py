"""The painter of an instant style. It is not the paper's method: it lays the painting's own patches, coarse to fine."""

import dataclasses
import functools
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from ..checks import explained
from ..diffusion.ddim import CLEAN
from ..diffusion.noise import Normal
from ..imaging.enlarging import doubled
from ..imaging.filters import from_ycc, smoothed, to_ycc
from ..imaging.palette import in_palette, palette_colours
from ..imaging.tiling import mirror_pad, tile_by_tile
from ..models.weights import Weights
from ..options import USUAL_FAITHFULNESS
from ..patches.bank import BARRED_LEVEL, PATCH_STRIDE, RARITY_LEVELS, Bank
from ..patches.guiding import detail_in, drawing, edges_of, lacking_tones, pulled, sharpening_for, touched_up
from ..patches.mosaic import Mosaic
from .diffusing import Setup
from .painter import Canvas, Painter, check_kind

DIFFUSION_OPTIONS = ("t_trans", "num_inversion_steps", "num_inference_steps", "t_remov", "content_extractor")
HAND_CONTRAST, MOST_HAND_GAIN = 0.04, 1.3
BLOT_OCTAVES = {16: 0.4, 2: 0.08}  # cell size in pixels: deviation, as a share of the palette's


@dataclasses.dataclass(frozen=True)
class Level:
    reduction: int
    searches: int  # rounds that choose anew from the whole painting, before one that joins patches into strokes
    hold: float  # how far edges go back to the photo's between the rounds
    shyness: float  # as a `Bank` has it
    inherits: bool = False  # at a coarser level, it would copy whole things


# There is no coarser level: its patches would be the painting's things.
LEVELS = (
    Level(reduction=4, searches=2, hold=0.6, shyness=1.5),
    Level(reduction=2, searches=1, hold=0.85, shyness=0.25),
    Level(reduction=1, searches=1, hold=0.1, shyness=0.0, inherits=True),
)


def blots(x: Tensor, normal: Normal) -> Tensor:
    """Soft noise, which starts other strokes in each part of a flat sky."""
    total = torch.zeros_like(x)
    for cell, deviation in BLOT_OCTAVES.items():
        cells = normal((1, 3, x.shape[2] // cell + 1, x.shape[3] // cell + 1))
        field = F.interpolate(cells, scale_factor=cell, mode="bilinear")
        total.add_(field[:, :, : x.shape[2], : x.shape[3]], alpha=deviation)
    return total


def with_its_hand(painting: Tensor) -> Tensor:
    """Faint marks are made bolder, so that a smooth painting gives more than its colours."""
    marks = painting[:, :1] - smoothed(painting[:, :1], 3)
    contrast = smoothed(marks.square(), 4).sqrt_()
    painting[:, :1].addcmul_(marks, (HAND_CONTRAST / (contrast + 1e-4)).clamp_(1, MOST_HAND_GAIN) - 1)
    return painting


def reduced(x: Tensor, level: Level) -> Tensor:
    if level.reduction == 1:
        return x
    return F.interpolate(x, [side // level.reduction for side in x.shape[2:]], mode="bicubic", antialias=True)


class InstantPainter(Painter):
    """Its content is a drawing of the photo in the painting's palette. It takes one step, always in float32."""

    method = "instant"

    def __init__(self, config: Any, weights: Weights, setup: Setup) -> None:
        check_kind(config, self.method)
        self.config = config
        odds = [share / (1 - share) for share in (config.faithfulness, USUAL_FAITHFULNESS)]
        self.firmness = odds[0] / odds[1]
        with (
            explained("The style's painting is damaged", "Copy or download it again."),
            torch.autocast(setup.device.type, enabled=False),
        ):
            self.palette = weights["palette"].to(setup.device)
            self.colours = palette_colours(self.palette)
            painting, rarity = to_ycc(weights["painting"].to(setup.device)[None] / 127.5 - 1), weights["rarity"]
            maps = torch.stack([rarity / RARITY_LEVELS, rarity == BARRED_LEVEL])[None].to(setup.device)
            painting, self.banks = with_its_hand(painting), {}
            for level in LEVELS:
                x = reduced(painting, level)
                rarity, barred = F.interpolate(maps, x.shape[2:]).chunk(2, dim=1)
                if (bank := Bank(x, rarity, barred, level.shyness)).key_sets:
                    self.banks[level] = bank
            if LEVELS[-1] not in self.banks:
                raise ValueError("it has no patch that may be used")

    def check(self, options: Any) -> None:
        for name in DIFFUSION_OPTIONS:
            if getattr(options, name) != getattr(type(options), name):
                raise ValueError(f"{name} does not apply: an instant style does not diffuse. Leave it out.")

    def draws_noise(self, options: Any) -> bool:
        return True

    def remove_style(self, canvas: Canvas) -> Tensor:
        with torch.autocast(canvas.photo.device.type, enabled=False):
            return from_ycc(torch.cat([self.drawn(x, canvas.options.tile_size) for x in to_ycc(canvas.photo).split(1)]))

    def drawn(self, photo: Tensor, tile: int) -> Tensor:
        sharpening = sharpening_for(photo, self.banks[LEVELS[-1]].contrast.sqrt())
        draw = functools.partial(drawing, sharpening=sharpening, colours=self.colours)
        return tile_by_tile(draw, [photo, in_palette(photo, self.colours)], tile)

    def forward_process(self, canvas: Canvas) -> Tensor:
        spread = self.colours.std(0).view(1, 3, 1, 1)
        return canvas.content + from_ycc(spread * canvas.noise.draw(blots, canvas.content))

    def timesteps(self, options: Any) -> list[int]:
        return [0, CLEAN]

    def reverse_step(self, canvas: Canvas, latents: Tensor, t: int, t_next: int) -> tuple[Tensor, Tensor]:
        (height, width), paints = latents.shape[2:], []
        with torch.autocast(latents.device.type, enabled=False):
            for pair in zip(latents.split(1), canvas.content.split(1), strict=True):
                start, guide = (mirror_pad(to_ycc(x), LEVELS[0].reduction * PATCH_STRIDE) for x in pair)
                paints.append(from_ycc(self.repainted(start, guide, canvas.options.tile_size)[:, :, :height, :width]))
        paint = torch.cat(paints)
        return paint, paint

    def repainted(self, start: Tensor, whole_guide: Tensor, tile: int) -> Tensor:
        """Each level adds what it changes to the start of the next."""
        change, coarser = None, None
        for level, bank in self.banks.items():
            own_start, guide = reduced(start, level), reduced(whole_guide, level)
            x = own_start if change is None else own_start + doubled(change)
            edges = edges_of(tile_by_tile(detail_in, [guide], tile)[:, :1], self.firmness)
            mosaic = Mosaic(bank, edges)
            for turn in range(level.searches + 1):
                mosaic.look_at(tile_by_tile(pulled, [x, guide, level.hold * edges], tile) if turn else x)
                if turn < level.searches:
                    mosaic.search(turn)
                else:
                    mosaic.join()
                if level.inherits and coarser and not turn:
                    mosaic.inherit(coarser)
                x = mosaic.laid()
            if level.reduction > 1:
                change, coarser = tile_by_tile(pulled, [x, guide, level.hold * edges], tile) - own_start, mosaic
        touch_up = functools.partial(touched_up, boldest=self.firmness, colours=self.colours)
        return tile_by_tile(touch_up, [x, guide, edges, lacking_tones(x, guide)], tile)
