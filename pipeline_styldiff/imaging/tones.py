"""Tone curves."""

import torch
from torch import Tensor

KNOTS = 33
SOFTNESS = 0.4  # tones this close count as alike, so that a flat sky is not stretched until its noise shows
SAMPLED = 8  # every so many pixels


def through_curve(x: Tensor, curve: Tensor) -> Tensor:
    """`curve` has the new values of evenly spaced tones from -1 to 1."""
    last = len(curve) - 1
    place = ((x + 1) * (last / 2)).clamp(0.0, last - 1e-3)
    knot = place.long()
    start, rise = (values.index_select(0, knot.flatten()).view_as(x) for values in (curve, curve[1:] - curve[:-1]))
    return start + rise * (place - knot)


def levelled(grey: Tensor, amount: float) -> Tensor:
    """Each grey picture, `amount` of the way to an even spread of tones. No two tones merge or change places.

    Without this, a dark or a pale photo would get only a few of the painting's colours.
    """
    if not amount:
        return grey
    tones = torch.linspace(-1, 1, KNOTS, device=grey.device)

    def one(x: Tensor) -> Tensor:
        ranks = ((tones[:, None] - x[0, 0, ::SAMPLED, ::SAMPLED].flatten()) / SOFTNESS).tanh().mean(1)
        return through_curve(x, tones.lerp(ranks, amount))

    return torch.cat([one(x) for x in grey[:, :1].split(1)]).expand(-1, 3, -1, -1)
