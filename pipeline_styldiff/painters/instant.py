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
from ..imaging.filters import from_ycc, to_ycc
from ..imaging.palette import in_palette
from ..imaging.tiling import mirror_pad, tile_by_tile
from ..models.weights import Weights
from ..options import USUAL_FAITHFULNESS
from ..patches.bank import BARRED_LEVEL, PATCH_STRIDE, RARITY_LEVELS, Bank
from ..patches.guiding import drawing, edges_in, inked, pulled, with_contours
from ..patches.mosaic import Mosaic
from .diffusing import Setup
from .painter import Canvas, Painter, check_kind

DIFFUSION_OPTIONS = ("t_trans", "num_inversion_steps", "num_inference_steps")
EDGE_CONTRAST = 0.04  # at the usual faithfulness
BLOT_OCTAVES = {16: 0.3, 8: 0.1}  # cell size in pixels: deviation, as a share of the palette's


@dataclasses.dataclass(frozen=True)
class Level:
    reduction: int
    searches: int  # rounds that choose anew from the whole painting
    joins: int  # rounds that make the chosen patches into longer strokes
    hold: float  # how far edges go back to the photo's between the rounds
    inherits: bool = False  # at a coarser level, it would copy whole things


LEVELS = (Level(8, 1, 1, 0.3), Level(4, 2, 1, 0.4), Level(2, 2, 1, 1.0), Level(1, 1, 2, 0.6, inherits=True))


def blots(x: Tensor, normal: Normal) -> Tensor:
    """Soft noise, which starts other strokes in each part of a flat sky."""
    total = torch.zeros_like(x)
    for cell, deviation in BLOT_OCTAVES.items():
        cells = normal((1, 3, x.shape[2] // cell + 1, x.shape[3] // cell + 1))
        total.add_(
            F.interpolate(cells, scale_factor=cell, mode="bilinear")[..., : x.shape[2], : x.shape[3]], alpha=deviation
        )
    return total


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
            self.colours = to_ycc(weights["palette"].to(setup.device).T[None, :, :, None] / 127.5 - 1)[0, :, :, 0].T
            painting, rarity = to_ycc(weights["painting"].to(setup.device)[None] / 127.5 - 1), weights["rarity"]
            maps = torch.stack([rarity / RARITY_LEVELS, rarity == BARRED_LEVEL])[None].to(setup.device)
            pictures = [reduced(painting, level) for level in LEVELS]
            banks = [Bank(x, *F.interpolate(maps, x.shape[2:]).chunk(2, dim=1)) for x in pictures]
            self.banks = {level: bank for level, bank in zip(LEVELS, banks, strict=True) if bank.key_sets}
            if LEVELS[-1] not in self.banks:
                raise ValueError("it has no patch that may be used")

    def check(self, options: Any) -> None:
        for name in [*DIFFUSION_OPTIONS, "t_remov", "content_extractor"]:
            if getattr(options, name) is not None and (name != "t_remov" or options.t_remov):
                raise ValueError(
                    f"{name} does not apply: an instant style does not diffuse. Leave it out, or train one."
                )

    def draws_noise(self, options: Any) -> bool:
        return True

    def remove_style(self, canvas: Canvas) -> Tensor:
        with torch.autocast(canvas.photo.device.type, enabled=False):
            pairs = [[photo, in_palette(photo, self.colours)] for photo in to_ycc(canvas.photo).split(1)]
            return from_ycc(torch.cat([tile_by_tile(drawing, pair, canvas.options.tile_size) for pair in pairs]))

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
            find_edges = functools.partial(edges_in, threshold=EDGE_CONTRAST / self.firmness**0.5)
            edges = tile_by_tile(find_edges, [guide], tile)[:, :1]
            mosaic = Mosaic(bank, edges)
            for turn in range(level.searches + level.joins):
                mosaic.look_at(tile_by_tile(pulled, [x, guide, level.hold * edges], tile) if turn else x)
                mosaic.search(turn) if turn < level.searches else mosaic.join()
                if level.inherits and coarser and not turn:
                    mosaic.inherit(coarser)
                x = mosaic.laid()
            if level.reduction > 1:
                change, coarser = tile_by_tile(pulled, [x, guide, level.hold * edges], tile) - own_start, mosaic
        last_pull = functools.partial(with_contours, boldest=self.firmness)
        return inked(tile_by_tile(last_pull, [x, guide, edges], tile), self.colours)
