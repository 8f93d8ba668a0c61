"""One octave of a surface. Each place takes the fine detail of the swatch that looks most like it at half the size."""

import itertools
import math

import torch
from torch import Tensor
from torch.nn import functional as F

from .swatches import SWATCH

SEEN = SWATCH // 2  # a swatch's side at half the size
LOOK_BLUR = 0.9  # paint is softer than a scan, and would otherwise choose the smoothest swatches
FAINT_SWATCH, TONE_MATCH = 0.02, 3.0
CHANCE, CHANCE_TAGS = 0.15, 8
FLAT_SWATCHES, RARE_TONES = 0.15, 0.05  # the shares that count as equally flat, and as equally light or dark
SHARP_RIDGE, SOFT_RIDGE = 0.01, 2.0
GRAIN_GAIN, MARKS_GAIN = 1.45, 1.1
OWN_MARKS = 0.42  # so much of a place's own small marks makes way for the swatch's, or edges would get halos
USUAL_SWATCH, LOUDEST_SWATCH = 0.3, 2.2  # a quantile of the swatches' detail, and how many times that any may have
CONTRAST_GAINS = (0.5, 1.5)  # how far detail follows the contrast of its place
MATCHED_AT_ONCE = 1024


def best_enlargement(coarse: Tensor, fine: Tensor, ridge: float) -> Tensor:
    """The matrix that takes `coarse` nearest to `fine`. A higher `ridge` leaves out more of the small marks."""
    gram = (coarse.T @ coarse).cpu()
    gram += (ridge * gram.diagonal().mean() + 1e-3) * torch.eye(len(gram))
    return torch.linalg.solve(gram, (coarse.T @ fine).cpu()).to(fine.device)


class Octave:
    """Its detail is the grain that no enlargement could guess, and the small marks that a soft one loses."""

    def __init__(self, swatches: Tensor) -> None:
        x, steps = swatches[:, None] / 127.5 - 1, torch.arange(SEEN)
        x = torch.cat([x, x.flip(2), x.flip(3), x.flip(2, 3)])  # not turned, or a weave would lose its direction
        seen = F.avg_pool2d(x, 2).flatten(1)
        fine, coarse = (y - seen.mean(1, keepdim=True) for y in (x.flatten(1), seen))
        sharp, soft = (best_enlargement(coarse, fine, ridge) for ridge in (SHARP_RIDGE, SOFT_RIDGE))
        details = GRAIN_GAIN * (fine - coarse @ sharp) + MARKS_GAIN * coarse @ (sharp - soft)
        # A print's edges have far more detail than its paper. No swatch fits another edge well enough for that.
        sizes = details.norm(dim=1, keepdim=True)
        shares = (LOUDEST_SWATCH * sizes.quantile(USUAL_SWATCH) / (sizes + 1e-6)).clamp_max(1)
        # Unrelated grains add up by their squares, so this keeps the contrast even where swatches overlap.
        fade = torch.sin((torch.arange(SWATCH, device=x.device) + 0.5) * (math.pi / SWATCH))
        fade = (fade[:, None] * fade).flatten()
        smoothing = ((steps[:, None] - steps) ** 2 / (-2 * LOOK_BLUR**2)).softmax(0)
        self.smoothing, self.own_marks = torch.kron(smoothing, smoothing).to(x.device), (sharp - soft) * fade
        self.tones = [seen.mean(1).quantile(share) for share in (RARE_TONES, 1 - RARE_TONES)]
        looks, contrast = self.looks_of(seen)
        busy = looks[:, :-1].square().sum(1, keepdim=True)
        tags = F.normalize(torch.randn(len(x), CHANCE_TAGS, generator=torch.Generator().manual_seed(0))).to(x.device)
        keys = torch.cat([looks, tags, (busy.maximum(busy.quantile(FLAT_SWATCHES)) + looks[:, -1:] ** 2) / -2], dim=1)
        tables = (keys, details * fade * shares, contrast, shares)
        self.keys, self.details, self.contrasts, self.shares = (table.chunk(4) for table in tables)

    def looks_of(self, blocks: Tensor) -> tuple[Tensor, Tensor]:
        """What is compared of (count, SEEN * SEEN) values, and their contrast."""
        mean = blocks.mean(1, keepdim=True)
        marks = (blocks - mean) @ self.smoothing
        contrast = marks.square().mean(1, keepdim=True).sqrt_().add_(FAINT_SWATCH)
        return torch.cat([marks * contrast.rsqrt(), TONE_MATCH * mean.clamp(*self.tones)], dim=1), contrast

    def matched(self, blocks: Tensor, layer: int, generator: torch.Generator) -> Tensor:
        """By chance, a flat place takes any of the flat swatches, and not one over and over."""
        looks, contrast = self.looks_of(blocks)
        chance = torch.randn(len(blocks), CHANCE_TAGS, generator=generator).to(blocks.device) * CHANCE
        nearest = (torch.cat([looks, chance, torch.ones_like(contrast)], dim=1) @ self.keys[layer].T).max(1).indices
        found = self.details[layer][nearest].mul_((contrast / self.contrasts[layer][nearest]).clamp_(*CONTRAST_GAINS))
        own = (blocks - blocks.mean(1, keepdim=True)) * self.shares[layer][nearest]
        return found.addmm_(own, self.own_marks, alpha=-OWN_MARKS)

    def detail_for(self, light: Tensor, generator: torch.Generator) -> Tensor:
        """At twice the size of `light`. Four layers of swatches overlap, each mirrored in its own way."""
        (height, width), half = light.shape[2:], SEEN // 2
        light = F.pad(light, (half, SEEN + -width % half, half, SEEN + -height % half), "replicate")[0, 0]
        total = light.new_zeros([2 * side for side in light.shape])
        rows = max(1, MATCHED_AT_ONCE * SEEN // light.shape[1])
        for layer, (top, left) in enumerate(itertools.product((0, half), repeat=2)):
            seen = light[top:, left:].unfold(0, SEEN, SEEN).unfold(1, SEEN, SEEN)
            laid = total[2 * top :, 2 * left :].unfold(0, SWATCH, SWATCH).unfold(1, SWATCH, SWATCH)
            for blocks, places in zip(seen.split(rows), laid.split(rows), strict=True):
                places.add_(self.matched(blocks.reshape(-1, SEEN**2), layer, generator).view(places.shape))
        return total[None, None, SEEN : SEEN + 2 * height, SEEN : SEEN + 2 * width]
