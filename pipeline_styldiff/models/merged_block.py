"""A thin network's residual block, as it paints."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.fusion import fuse_conv_bn_eval


class MergedBlock(nn.Module):
    """It computes what a `ResnetBlock2D` with fixed norms does, but in place: on a CPU, new memory takes much time."""

    scale: Tensor
    shift: Tensor

    def __init__(self, block: Any) -> None:
        super().__init__()
        norm = block.norm1
        scale = norm.weight / torch.sqrt(norm.running_var + norm.eps)
        self.register_buffer("scale", scale.view(-1, 1, 1))
        self.register_buffer("shift", (norm.bias - scale * norm.running_mean).view(-1, 1, 1))
        self.first, self.second = fuse_conv_bn_eval(block.conv1, block.norm2), block.conv2
        self.shortcut = block.conv_shortcut or nn.Identity()

    def forward(self, x: Tensor, _time: None) -> Tensor:
        hidden = F.pad(x, (1, 1, 1, 1), mode="replicate")  # a copy, so `x` stays as it is
        F.silu(hidden.mul_(self.scale).add_(self.shift), inplace=True)
        hidden = F.conv2d(hidden, self.first.weight, self.first.bias)
        return self.second(F.silu(hidden, inplace=True)).add_(self.shortcut(x))
