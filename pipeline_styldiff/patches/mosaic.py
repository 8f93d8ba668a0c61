"""Choosing one of the painting's patches for each place of a picture, and laying them down."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn import functional as F

from ..imaging.transport import fair_prices, spread_over
from .bank import MEAN_WEIGHT, PATCH, PATCH_STRIDE, Bank, Patches, whims

AT_ONCE = 4096  # places, which bounds the memory
BIDDERS = 512  # the places from which the prices are set
# These four are shares of the painting's contrast.
PRICE_SOFTNESS = 0.33
PATCH_HELP = 1.0  # the most that a patch which suits no place is made cheaper
WHIMSY = 0.03  # without some chance, all places of a flat area would choose one patch
LEAST_COST = 0.03  # what a favour counts on top of a cost
STICKING = 0.15  # a neighbour's patch is continued even if it costs this share more
INHERITING = 0.95  # the same for the coarser mosaic's patch, where the photo is flat
TINTING = 0.4  # how far a patch moves to the mean colour of its place
OVERLAP_WEIGHTS = (0.12, 0.37, 0.63, 0.88, 0.88, 0.63, 0.37, 0.12)  # those half a patch apart add up to 1


def cheapest(bids: Tensor, terms: Tensor) -> Tensor:
    """`(bids @ terms).argmin(1)`, several times faster on a CPU: `amin` is vectorised and `argmin` is not."""
    found = []
    for part in bids.split(256 if bids.device.type == "cpu" else AT_ONCE):  # on a CPU, what fits its cache
        costs = (part @ terms).unflatten(1, (-1, 64))
        column = costs.amin(1).argmin(1)
        found.append(costs[torch.arange(len(part), device=part.device), :, column].argmin(1) * 64 + column)
    return torch.cat(found)


def price_factors(flatness: Tensor) -> Tensor:
    """What each place pays of a patch's three prices: that in a bare area, that in a flat one, and its own."""
    return torch.stack([flatness**4, flatness, torch.ones_like(flatness)], dim=1)


class Choice:
    """The best patches so far for some places. They are compared by their luma and their mean chroma."""

    def __init__(self, bank: Bank, wanted: Tensor, flatness: Tensor, names: Tensor) -> None:
        self.bank, self.names = bank, names
        means, light = wanted.mean(2), wanted[:, 0]
        self.light = (light - (1 - MEAN_WEIGHT) * means[:, :1]) * (-2 / PATCH**2)
        self.factors = torch.cat([means[:, 1:], price_factors(flatness)], dim=1)
        self.own = (self.light * light).sum(1) / -2 + MEAN_WEIGHT * means[:, 1:].square().sum(1)
        self.costs = self.costs_of(names)

    def costs_of(self, names: Tensor) -> Tensor:
        terms = self.bank.terms.index_select(0, names).mul_(self.factors)
        return self.bank.cut(names, 1)[:, 0].mul_(self.light).sum(1) + terms.sum(1) + self.own

    def offer(self, names: Tensor, favour: float | Tensor) -> None:
        costs = self.costs_of(names := names.clamp(0, self.bank.last))
        better = costs - favour * (costs.abs() + LEAST_COST * self.bank.contrast) < self.costs
        self.names.copy_(names.where(better, self.names))
        self.costs = costs.where(better, self.costs)


class Mosaic:
    """Its places overlap by half, and reach half a patch past the picture's edges."""

    def __init__(self, bank: Bank, edges: Tensor) -> None:
        """`edges` has the picture's size, and runs from 0, where the photo is flat, to 1."""
        self.bank = bank
        self.flatness = 1 - F.avg_pool2d(F.pad(edges, [PATCH_STRIDE] * 4, "replicate"), PATCH, PATCH_STRIDE)[0, 0]
        down, across = (torch.arange(count, device=edges.device) * PATCH_STRIDE for count in self.flatness.shape)
        self.places = down[:, None] * (edges.shape[3] + PATCH) + across
        self.names = torch.zeros_like(self.places)

    def strips(self) -> Iterator[slice]:
        height, width = self.places.shape
        step = -(-height // -(-height * width // AT_ONCE))
        return (slice(top, min(top + step, height)) for top in range(0, height, step))

    def look_at(self, x: Tensor) -> None:
        self.picture = Patches(F.pad(x, [PATCH_STRIDE] * 4, "replicate"))

    def bids(self, places: Tensor, flatness: Tensor) -> Tensor:
        descriptions = self.bank.describe(self.picture.cut(places.flatten()))
        whim = WHIMSY * self.bank.contrast * whims(places.flatten())
        return torch.cat([descriptions, whim, price_factors(flatness.flatten())], dim=1)

    def search(self, turn: int) -> None:
        """Among patches from all over the painting, at prices that give each its share. So none is repeated much."""
        keys, some = self.bank.key_sets[turn], spread_over(self.places.numel(), BIDDERS, self.places.device)
        bids = self.bids(self.places.flatten()[some], self.flatness.flatten()[some])
        bids[:, -3] = 0  # the price in bare areas is left out, or the fair prices would make up for it
        terms, contrast = keys.terms.clone(), self.bank.contrast
        terms[-1] += fair_prices(bids @ terms, keys.shares, PRICE_SOFTNESS * contrast, PATCH_HELP * contrast)
        for rows in self.strips():
            found = cheapest(self.bids(self.places[rows], self.flatness[rows]), terms)
            self.names[rows] = keys.names[found].view_as(self.names[rows])

    def choice(self, rows: slice) -> Choice:
        wanted = self.picture.cut(self.places[rows].flatten())
        return Choice(self.bank, wanted, self.flatness[rows].flatten(), self.names[rows].view(-1))

    def inherit(self, coarser: "Mosaic") -> None:
        """Takes up the patches of the mosaic at half the size, which gives flat areas whole strokes."""
        down, across = (torch.arange(count, device=self.names.device) for count in self.names.shape)
        names = coarser.names[down // 2][:, across // 2]
        top = names // coarser.bank.width * 2 + PATCH_STRIDE * (1 + down[:, None] % 2)
        names = top * self.bank.width + names % coarser.bank.width * 2 + PATCH_STRIDE * (1 + across % 2)
        favour = INHERITING * self.flatness
        for rows in self.strips():
            self.choice(rows).offer(names[rows].flatten(), favour[rows].flatten())

    def join(self) -> None:
        """Continues the neighbours' patches, and tries small shifts, as PatchMatch does (Barnes et al., 2009)."""
        for rows in self.strips():
            choice, own = self.choice(rows), torch.arange(rows.start, rows.stop, device=self.names.device)
            for down, right in ((0, 1), (1, 0), (0, -1), (-1, 0)):
                beside = self.names[(own - down) % len(self.names)].roll(right, 1).flatten()
                choice.offer(beside + PATCH_STRIDE * (down * self.bank.width + right), STICKING)
            for reach in (2, 1):
                shift, side = choice.names * 40503 % 1009, 2 * reach + 1
                step = (shift // side % side - reach) * self.bank.width + shift % side - reach
                choice.offer(choice.names + step, -STICKING)

    def laid(self) -> Tensor:
        """The picture that the patches make."""
        ramp, (height, width) = self.flatness.new_tensor(OVERLAP_WEIGHTS), self.names.shape
        cells = ramp.new_zeros(3, height + 1, PATCH_STRIDE, width + 1, PATCH_STRIDE)
        for rows in self.strips():
            patches, wanted = self.bank.cut(self.names[rows].flatten()), self.picture.cut(self.places[rows].flatten())
            patches += TINTING * (wanted.mean(2, keepdim=True) - patches.mean(2, keepdim=True))
            quarters = patches.mul_(ramp.outer(ramp).flatten()).view(-1, width, 3, 2, PATCH_STRIDE, 2, PATCH_STRIDE)
            for down, right in ((0, 0), (0, 1), (1, 0), (1, 1)):
                quarter = quarters[:, :, :, down, :, right].permute(2, 0, 3, 1, 4)
                cells[:, rows.start + down : rows.stop + down, :, right : right + width] += quarter
        return cells[:, 1:-1, :, 1:-1].reshape(1, 3, (height - 1) * PATCH_STRIDE, (width - 1) * PATCH_STRIDE)
