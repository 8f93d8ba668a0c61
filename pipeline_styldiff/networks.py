"""The networks that predict noise: the base model as it is, and the painting models that a style makes of it."""

import copy
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from diffusers import UNet2DModel
from diffusers.models.attention_processor import Attention
from diffusers.models.resnet import ResnetBlock2D
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.fusion import fuse_conv_bn_eval

from .adm import Weights, check_shapes
from .ddim import Denoiser, implied_noise
from .pixels import NOTCH, filtered
from .tiling import at_any_size

FOLD = 2  # a thin network sees each 2 x 2 block of pixels as one


class Network(nn.Module):
    """(latent, timestep) -> noise, in float32, for sides that are a multiple of `multiple`."""

    multiple: int

    def at_any_size(self, tile: int) -> Denoiser:
        return lambda x, t: at_any_size(lambda part: self(part, t), x, multiple=self.multiple, tile=tile)


class Skipped(nn.Module):
    def forward(self, x: Tensor, *_: Any, **__: Any) -> Tensor:
        return x


class WholeNetwork(Network):
    """The base model, plus a style's `difference` if there is one. The base itself is never changed."""

    def __init__(
        self,
        base: UNet2DModel,
        dtype: torch.dtype,
        class_label: int | None = None,
        *,
        difference: Weights | None = None,
        attention: bool = True,
    ) -> None:
        super().__init__()
        if difference is not None:
            check_shapes(dict(base.named_parameters()), difference)
        # deepcopy takes what it finds in its memo as already copied, so each weight is copied once, in its final form.
        memo: dict[int, Any] = {}
        for name, weight in base.named_parameters():
            value = (
                weight.detach() if difference is None else weight.detach().float() + difference[name].to(weight.device)
            )
            memo[id(weight)] = nn.Parameter(value.to(dtype, copy=True), requires_grad=False)
        if not attention:
            memo |= {id(module): Skipped() for module in base.modules() if isinstance(module, Attention)}
        self.unet = copy.deepcopy(base, memo)
        self.class_label = class_label
        self.multiple = 2 ** (len(base.config.block_out_channels) - 1)

    def forward(self, x: Tensor, t: int) -> Tensor:
        labels = None if self.class_label is None else torch.full((len(x),), self.class_label, device=x.device)
        # Channels-last is faster on a CPU, and slower on a GPU unless compiled.
        layout = torch.channels_last if x.device.type == "cpu" else torch.contiguous_format
        x = x.to(self.unet.conv_in.weight.dtype).contiguous(memory_format=layout)
        return self.unet(x, t, class_labels=labels).sample[:, :3].float()  # ADM's last three channels are variances


class LowRankConv(nn.Module):
    """The first channels of one of the base's convolutions, frozen, plus the adapter `up @ down`."""

    frozen: Tensor

    def __init__(self, like: nn.Conv2d, source: Tensor | None, rank: int) -> None:
        super().__init__()
        outputs, inputs = like.weight.shape[:2]
        frozen = nn.init.dirac_(torch.empty(like.weight.shape))  # where the base has no such layer: the identity
        if source is not None and source.shape[2:] == frozen.shape[2:]:
            part = source[:outputs, :inputs].float().cpu()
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

    def merged(self) -> nn.Conv2d:
        outputs, inputs, size, _ = self.frozen.shape
        conv = nn.Conv2d(inputs, outputs, size, self.stride, self.padding, bias=False, device="meta")  # type: ignore[arg-type]
        conv.padding_mode = "replicate" if self.padding[0] else "zeros"
        conv.weight = nn.Parameter(self.weight())
        return conv.eval()


class Timeless(nn.Module):
    def forward(self, _: Tensor) -> None:
        return None


class ThinNetwork(Network):
    """A narrow cut of the base on folded pixels, which predicts the clean image.

    It has no attention and its normalisation statistics are fixed, so a pixel depends on its neighbourhood alone.
    Each reverse step has a `UNet2DModel` with its own norms and outer layers, in place of a time embedding;
    the inner convolutions are shared.
    """

    def __init__(self, base: UNet2DModel, widths: Sequence[int], rank: int, alpha_bars: dict[int, float]) -> None:
        super().__init__()
        self.alpha_bars = alpha_bars
        widths = [min(pair) for pair in zip(widths, base.config.block_out_channels, strict=False)]
        self.multiple = FOLD * 2 ** (len(widths) - 1)
        source, shared = base.state_dict(), dict[str, LowRankConv]()
        self.unets = nn.ModuleList(bare_unet(widths) for _ in alpha_bars)
        for unet in self.unets:
            unet.time_embedding = Timeless()
            for name, layer in list(unet.named_modules()):
                if isinstance(layer, ResnetBlock2D):
                    layer.time_emb_proj = None
                elif isinstance(layer, nn.GroupNorm):
                    unet.set_submodule(name, nn.BatchNorm2d(layer.num_channels, momentum=0.03))
                elif name in ("conv_in", "conv_out"):
                    layer.to_empty(device="cpu").padding_mode = "replicate"
                elif isinstance(layer, nn.Conv2d):
                    if name not in shared:
                        shared[name] = LowRankConv(layer, source.get(f"{name}.weight"), rank)
                    unet.set_submodule(name, shared[name])
        self.eval()

    def stored(self) -> Weights:
        """The tensors that a style holds."""
        statistics = {name: value for name, value in self.named_buffers() if ".running_" in name}
        return {name: value.detach() for name, value in self.named_parameters()} | statistics

    @torch.no_grad()
    def settle(self, weights: Weights, dtype: torch.dtype) -> "ThinNetwork":
        """Takes a style's weights, and merges what can be merged. After this the network only paints."""
        check_shapes(self.stored(), weights)
        for name, value in self.stored().items():
            value.copy_(weights[name])
        for unet in self.unets:
            for name, layer in list(unet.named_modules()):
                if isinstance(layer, LowRankConv):
                    unet.set_submodule(name, layer.merged())
        for block in [layer for layer in self.modules() if isinstance(layer, ResnetBlock2D)]:
            block.conv1, block.norm2 = fuse_conv_bn_eval(block.conv1, block.norm2), nn.Identity()
            block.nonlinearity = nn.SiLU(inplace=True)
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d):  # the norms stay in float32
                layer.to(dtype).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        return self.eval().requires_grad_(False)

    def forward(self, x: Tensor, t: int) -> Tensor:
        unet: Any = self.unets[list(self.alpha_bars).index(t)]
        folded = F.pixel_unshuffle(x, FOLD).to(unet.conv_in.weight.dtype).contiguous(memory_format=torch.channels_last)
        clean = filtered(F.pixel_shuffle(unet(folded, t).sample.float(), FOLD), NOTCH)
        return implied_noise(x, clean, self.alpha_bars[t])


def bare_unet(widths: Sequence[int]) -> UNet2DModel:
    with torch.device("meta"):
        return UNet2DModel(
            in_channels=3 * FOLD**2,
            out_channels=3 * FOLD**2,
            block_out_channels=widths,
            layers_per_block=1,
            down_block_types=["DownBlock2D"] * len(widths),
            up_block_types=["UpBlock2D"] * len(widths),
            add_attention=False,
            norm_num_groups=1,
        )
