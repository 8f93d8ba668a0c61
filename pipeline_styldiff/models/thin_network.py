"""The network of a thin style: a narrow cut of the base model."""

from collections.abc import Sequence
from typing import Any

import torch
from diffusers import UNet2DModel
from diffusers.models.resnet import ResnetBlock2D
from diffusers.models.upsampling import Upsample2D
from torch import Tensor, nn
from torch.nn import functional as F

from ..diffusion.ddim import Denoiser, implied_noise
from ..imaging.filters import NOTCH, filtered
from .base import Base
from .low_rank import DoublingConv, LowRankConv
from .merged_block import MergedBlock
from .network import Network
from .weights import Weights, check_shapes, crc32

FOLD = 2  # a thin network sees each 2 x 2 block of pixels as one


class Timeless(nn.Module):
    def forward(self, _: Tensor) -> None:
        return None


class ThinNetwork(Network):
    """A narrow cut of the base on folded pixels, which predicts the clean image.

    It has no attention and its normalisation statistics are fixed, so a pixel depends on its neighbourhood alone.
    Each reverse step has a `UNet2DModel` with its own norms and outer layers, in place of a time embedding;
    the inner convolutions are shared.
    """

    def __init__(
        self, base: Base, widths: Sequence[int], rank: int, alpha_bars: dict[int, float], reflected_edges: bool
    ) -> None:
        super().__init__()
        self.alpha_bars = alpha_bars
        self.padding = "reflect" if reflected_edges else "replicate"  # the second leaves a dotted line along the edges
        widths = [min(pair) for pair in zip(widths, base.config["block_out_channels"], strict=False)]
        self.multiple = FOLD * 2 ** max(1, len(widths) - 1)
        cuts, shared = Weights(), dict[str, LowRankConv]()
        self.unets = nn.ModuleList(bare_unet(widths) for _ in alpha_bars)
        for unet in self.unets:
            unet.time_embedding = Timeless()
            for name, layer in list(unet.named_modules()):
                if isinstance(layer, ResnetBlock2D):
                    layer.time_emb_proj = None
                elif isinstance(layer, Upsample2D):
                    layer.interpolate = False
                elif isinstance(layer, nn.GroupNorm):
                    unet.set_submodule(name, nn.BatchNorm2d(layer.num_channels, momentum=0.03))
                elif name in ("conv_in", "conv_out"):
                    layer.to_empty(device="cpu").padding_mode = "replicate"
                elif isinstance(layer, nn.Conv2d):
                    if name not in shared:
                        kind = DoublingConv if "upsamplers" in name else LowRankConv
                        if (cut := base.cut(f"{name}.weight", layer.out_channels, layer.in_channels)) is not None:
                            cuts[name] = cut
                        shared[name] = kind(layer, cuts.get(name), rank)
                    unet.set_submodule(name, shared[name])
        self.cut_crc32 = crc32(cuts, torch.float32)
        self.eval()

    def stored(self) -> Weights:
        """The tensors that a style holds."""
        statistics = {name: value for name, value in self.named_buffers() if ".running_" in name}
        return {name: value.detach() for name, value in self.named_parameters()} | statistics

    @torch.no_grad()
    def merge_for_inference(self, weights: Weights, dtype: torch.dtype) -> "ThinNetwork":
        """Takes a style's weights, and merges what can be merged. After this the network only paints."""
        check_shapes(self.stored(), weights)
        for name, value in self.stored().items():
            value.copy_(weights[name])
        for unet in self.unets:
            for name, layer in list(unet.named_modules()):
                if isinstance(layer, LowRankConv):
                    unet.set_submodule(name, layer.merged())
        for name, layer in list(self.named_modules()):
            if isinstance(layer, ResnetBlock2D):
                self.set_submodule(name, MergedBlock(layer).to(dtype))
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d):  # the last norm stays in float32
                layer.to(dtype).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        return self.eval().requires_grad_(False)

    def evaluate(self, x: Tensor, unet: Any) -> Tensor:
        folded = F.pixel_unshuffle(x, FOLD).to(unet.conv_in.weight.dtype).contiguous(memory_format=torch.channels_last)
        unfolded = F.pixel_shuffle(unet(folded, x.new_zeros(1)).sample.float(), FOLD)
        return filtered(unfolded, NOTCH, self.padding)

    def forward(self, x: Tensor, t: int) -> Tensor:
        clean = self.call(self, x, self.unets[list(self.alpha_bars).index(t)])
        return implied_noise(x[:, :3], clean, self.alpha_bars[t])


class GuidedNetwork(ThinNetwork):
    """It takes its latents and a guide, stacked, and adds its strokes to the guide."""

    def __init__(self, *shape: Any) -> None:
        super().__init__(*shape)
        for unet in self.unets:
            plain: Any = unet.conv_in
            unet.conv_in = nn.Conv2d(
                2 * plain.in_channels, plain.out_channels, 3, padding=1, padding_mode="replicate", device="meta"
            ).to_empty(device="cpu")

    def evaluate(self, x: Tensor, unet: Any) -> Tensor:
        return x[:, 3:] + super().evaluate(x, unet)


def with_guide(denoiser: Denoiser, guide: Tensor) -> Denoiser:
    return lambda x, t: denoiser(torch.cat([x, guide], dim=1), t)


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
