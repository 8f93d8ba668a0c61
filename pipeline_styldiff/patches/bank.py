"""The patches of a picture, and those of a painting at one size, ready to be searched. Colours are `to_ycc`'s."""

import dataclasses
import math

import torch
from torch import Tensor
from torch.nn import functional as F

from ..imaging.transport import spread_over

PATCH = 8
PATCH_STRIDE = PATCH // 2
KEYS, KEY_SETS = 2048, 2  # a search looks at one set of so many patches
WAVES = (6, 2, 2)  # the highest frequency by which a search tells patches apart, for each channel
MEAN_WEIGHT = 0.7  # of a patch's mean colour in a squared distance
BOLDNESS = 0.45  # a reward for contrast, since least squares picks flat patches
CALM = 0.45  # the price of contrast, where the photo is flat
RARITY_PRICE = 0.3  # where it is bare, as a sky is
RARE_SHARE = 0.8  # how quickly a place's share of a picture falls with its rarity
BARRED = 1000.0  # the cost of a patch that may not be used
BARRED_LEVEL, RARITY_LEVELS = 255, 64  # in a stored map of rarity


class Patches:
    """A patch's name is the flat index of its top left pixel."""

    def __init__(self, x: Tensor) -> None:
        height, self.width = x.shape[2:]
        self.last = (height - PATCH) * self.width + self.width - PATCH
        self.rows = x.contiguous().view(-1).unfold(0, PATCH, 1)
        rows = torch.arange(PATCH, device=x.device) + height * torch.arange(3, device=x.device)[:, None]
        self.offsets = rows.flatten() * self.width

    def cut(self, names: Tensor, channels: int = 3) -> Tensor:
        """(names, channels, pixels)."""
        starts = names[:, None] + self.offsets[: channels * PATCH]
        return self.rows.index_select(0, starts.flatten()).view(len(names), channels, PATCH**2)


def patch_means(x: Tensor) -> Tensor:
    """For each name, by sums of sums. Past the edges they count zeros."""
    x = F.pad(x, [0, PATCH - 1] * 2)
    for dim in (2, 3):
        for step in (1, 2, 4):
            x = x.narrow(dim, 0, x.shape[dim] - step) + x.narrow(dim, step, x.shape[dim] - step)
    return x[0].flatten(1) / PATCH**2


def whims(names: Tensor) -> Tensor:
    """For each name, a few numbers from -1 to 1 that look random."""
    primes = names.new_tensor([7919, 15485863, 32452843, 49979687, 67867967, 86028121])
    mixed = names[:, None] % 1000003 * primes % 1000033
    return mixed * mixed % 1009 / 504 - 1


def wave_basis() -> Tensor:
    """The lowest cosine waves of a patch, as columns. Products of such descriptions are means over its pixels."""
    waves = F.normalize(torch.cos(torch.arange(PATCH)[:, None] * (torch.arange(PATCH) + 0.5) * math.pi / PATCH))
    blocks = [
        torch.stack([waves[i].outer(waves[j]).flatten() for i in range(most + 1) for j in range(most + 1 - i)], dim=1)
        for most in WAVES
    ]
    for block in blocks:
        block[:, 0] *= MEAN_WEIGHT**0.5
    return torch.block_diag(*blocks) / PATCH


@dataclasses.dataclass(frozen=True)
class Keys:
    names: Tensor
    terms: Tensor  # a column for each key: times a place's bid, it gives their cost
    shares: Tensor


class Bank(Patches):
    def __init__(self, painting: Tensor, rarity: Tensor, barred: Tensor, shyness: float) -> None:
        """The two maps have the painting's size. No patch touches a place that is `barred`.

        `shyness` is the price, in a bare area, of more than the usual contrast.
        """
        super().__init__(painting)
        means, rarity = patch_means(painting), patch_means(rarity)[0]
        variance = patch_means(painting.square()) - means.square()
        usable = patch_means(1 - barred)[0] > 0.9
        names = spread_over(len(usable), 16 * KEYS * KEY_SETS, painting.device)
        names = names[usable[names] & (names <= self.last) & (names % self.width <= self.width - PATCH)]
        self.contrast = variance.sum(0)[names].mean() + 1e-3  # the scale of its costs
        own = (1 - BOLDNESS) * variance[0] + MEAN_WEIGHT * means.square().sum(0) + BARRED * ~usable
        if_flat = CALM * variance.sum(0)
        if_bare = RARITY_PRICE * self.contrast * rarity + shyness * (variance.sum(0) - self.contrast).clamp_min(0)
        # For each name: what a place's mean chroma and its three price factors are multiplied by.
        self.terms = torch.stack([*(-2 * MEAN_WEIGHT * means[1:]), if_bare, if_flat, own], dim=1)
        self.basis, self.key_sets = wave_basis().to(painting.device), list[Keys]()
        if len(names):
            for chosen in names[torch.arange(KEYS * KEY_SETS, device=names.device) % len(names)].split(KEYS):
                terms = torch.cat([-2 * self.describe(self.cut(chosen)), whims(chosen), self.terms[chosen, 2:]], dim=1)
                self.key_sets.append(Keys(chosen, terms.T.contiguous(), (-RARE_SHARE * rarity[chosen]).softmax(0)))

    def describe(self, patches: Tensor) -> Tensor:
        return patches.flatten(1) @ self.basis
