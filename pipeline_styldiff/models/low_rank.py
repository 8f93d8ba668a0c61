"""The convolutions of a thin network, as they train and as they paint."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class LowRankConv(nn.Module):
    """The first channels of one of the base's convolutions, frozen, plus the adapter `up @ down`."""

    frozen: Tensor

    def __init__(self, like: nn.Conv2d, cut: Tensor | None, rank: int) -> None:
        super().__init__()
        outputs = like.out_channels
        frozen = nn.init.dirac_(torch.empty(like.weight.shape))  # where the base has no such layer: the identity
        if cut is not None and cut.shape[2:] == frozen.shape[2:]:
            part = cut.float().contiguous()
            # At the size of a fresh layer, so that one learning rate suits every layer of every base.
            frozen[: len(part), : part.shape[1]] = part * (math.sqrt(outputs / 3) / part.norm().clamp_min(1e-8))
        self.register_buffer("frozen", frozen.contiguous(memory_format=torch.channels_last), persistent=False)
        self.stride, self.padding = like.stride, like.padding
        self.pad: Callable[[Tensor], Tensor] = nn.ReplicationPad2d(1).forward
        rank = min(rank, outputs, frozen[0].numel())
        self.down = nn.Parameter(torch.zeros(rank, frozen[0].numel()))  # columns run (row, column, input)
        self.up = nn.Parameter(torch.zeros(outputs, rank))

    def weight(self) -> Tensor:
        change = (self.up @ self.down).view(self.frozen.permute(0, 2, 3, 1).shape)
        return self.frozen + change.permute(0, 3, 1, 2)

    def forward(self, x: Tensor) -> Tensor:
        return F.conv2d(self.pad(x) if self.padding[0] else x, self.weight(), None, self.stride)

    def merged(self) -> nn.Module:
        outputs, inputs, size, _ = self.frozen.shape
        conv = nn.Conv2d(inputs, outputs, size, self.stride, self.padding, bias=False, device="meta")  # type: ignore[arg-type]
        conv.padding_mode = "replicate" if self.padding[0] else "zeros"
        conv.weight = nn.Parameter(self.weight())
        return conv.eval()


class DoublingConv(LowRankConv):
    """Nearest-neighbour doubling and the convolution after it, as one transposed convolution: 4 taps in place of 9."""

    def weight(self) -> Tensor:
        kernel = super().weight()
        for after, before in (((0, 1), (1, 0)), ((0, 0, 0, 1), (0, 0, 1, 0))):
            kernel = F.pad(kernel, after) + F.pad(kernel, before)
        return kernel.flip(2, 3).transpose(0, 1).contiguous(memory_format=torch.channels_last)

    def forward(self, x: Tensor) -> Tensor:
        return F.conv_transpose2d(self.pad(x), self.weight(), stride=2, padding=3)

    def merged(self) -> nn.Module:
        conv = nn.ConvTranspose2d(len(self.frozen), len(self.frozen), 4, 2, 3, bias=False, device="meta")
        conv.weight = nn.Parameter(self.weight())
        return nn.Sequential(nn.ReplicationPad2d(1), conv)
