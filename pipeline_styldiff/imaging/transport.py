"""Sharing things out fairly: entropic optimal transport (Cuturi, 2013)."""

import torch
from torch import Tensor

GOLDEN = 2654435769  # 2**32 over the golden ratio
PRICING_ROUNDS = 12


def spread_over(total: int, count: int, device: torch.device, start: int = 0) -> Tensor:
    """`count` numbers below `total`, evenly spread and in no rhythm. They are the same on every device."""
    return (torch.arange(start, start + count, device=device) * GOLDEN % 2**32) * total // 2**32


def fair_prices(costs: Tensor, shares: Tensor, softness: float | Tensor, most_help: float | Tensor) -> Tensor:
    """Add these to the columns of `costs`, and the rows choose each column about as often as its share says.

    No price falls more than `most_help` below the usual one, so what suits no row stays unused.
    """
    costs = costs - costs.amin(1, keepdim=True)
    least = costs.amin(0)
    liking = costs.sub_(least).div_(-softness).clamp_min_(-40).exp_()
    appeal = (least / -softness).clamp_min(-30).exp()
    for _ in range(PRICING_ROUNDS):
        appeal = shares / ((liking @ appeal).reciprocal() / len(liking) @ liking)
    prices = -softness * appeal.log() - least
    return prices.clamp_min(prices.mean() - most_help)
