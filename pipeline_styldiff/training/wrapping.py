"""Training on crops that wrap around.

With any other padding the network learns to find the edges of its crops, and later paints bands along a photo's.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..models.low_rank import LowRankConv


class WrapPad(torch.autograd.Function):
    """`F.pad(x, [1] * 4, "circular")`, but it keeps channels-last memory and copies the gradient only once."""

    @staticmethod
    def forward(_: Any, x: Tensor) -> Tensor:
        x = F.pad(x, [1] * 4, "replicate")
        x[:, :, 0], x[:, :, -1] = x[:, :, -2], x[:, :, 1]
        x[..., 0], x[..., -1] = x[..., -2], x[..., 1]
        return x

    @staticmethod
    def backward(_: Any, gradient: Tensor) -> Tensor:
        inner = gradient[:, :, 1:-1, 1:-1].clone(memory_format=torch.channels_last)
        for outer, opposite in ((0, -1), (-1, 0)):
            inner[:, :, opposite] += gradient[:, :, outer, 1:-1]
            inner[..., opposite] += gradient[:, :, 1:-1, outer]
            for other, other_opposite in ((0, -1), (-1, 0)):
                inner[:, :, opposite, other_opposite] += gradient[:, :, outer, other]
        return inner


def wrap_around(network: nn.Module) -> None:
    for layer in network.modules():
        if isinstance(layer, LowRankConv):
            layer.pad = WrapPad.apply
        elif isinstance(layer, nn.Conv2d):
            layer.padding_mode, layer.padding = "zeros", (0, 0)
            layer.register_forward_pre_hook(lambda _, inputs: WrapPad.apply(*inputs))
