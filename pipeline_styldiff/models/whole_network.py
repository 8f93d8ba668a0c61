"""The base model at its full size, as it is or as a style has tuned it."""

import copy
from typing import Any, Self

import torch
from diffusers import UNet2DModel
from diffusers.models.attention_processor import Attention
from torch import Tensor, nn

from .network import Network
from .weights import Weights


class Skipped(nn.Module):
    def forward(self, x: Tensor, *_: Any, **__: Any) -> Tensor:
        return x


class WholeNetwork(Network):
    """A copy of `base`, plus a style's `difference` if there is one."""

    def __init__(
        self,
        base: UNet2DModel,
        device: torch.device,
        dtype: torch.dtype,
        class_label: int | None,
        difference: Weights | None = None,
    ) -> None:
        super().__init__()
        # deepcopy takes what it finds in its memo as already copied, so each weight is copied once, in its final form.
        memo: dict[int, Any] = {}
        for name, weight in base.named_parameters():
            value = weight.detach().to(device)
            value = value if difference is None else value.float() + difference[name].to(device)
            memo[id(weight)] = nn.Parameter(value.to(dtype, copy=True), requires_grad=False)
        self.unet = copy.deepcopy(base, memo)
        if device.type == "cpu":  # channels-last is faster on a CPU, and slower on a GPU unless compiled
            nn.Module.to(self.unet, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.class_label = class_label
        self.multiple = 2 ** (len(base.config.block_out_channels) - 1)

    def without_attention(self) -> Self:
        for name, layer in list(self.named_modules()):
            if isinstance(layer, Attention):
                self.set_submodule(name, Skipped())
        return self

    def evaluate(self, x: Tensor, t: Tensor) -> Tensor:
        labels = None if self.class_label is None else x.new_full(x.shape[:1], self.class_label, dtype=torch.long)
        x = x.to(self.unet.conv_in.weight.dtype)
        return self.unet(x, t, class_labels=labels).sample[:, :3].float()  # ADM's last three channels are variances

    def forward(self, x: Tensor, t: int) -> Tensor:
        return self.call(self, x, torch.full((1,), t, device=x.device))
