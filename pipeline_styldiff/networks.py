"""The networks that predict noise: the base model as it is, and the painting models that a style makes of it."""

import copy
from collections.abc import Callable, Sequence
from typing import Any, Self

import torch
from diffusers import UNet2DModel
from diffusers.models.attention_processor import Attention
from diffusers.models.resnet import ResnetBlock2D
from diffusers.models.upsampling import Upsample2D
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.fusion import fuse_conv_bn_eval

from .adm import Weights, check_shapes
from .checks import first_line
from .compiling import backward_compiled_too, say_not_compiling
from .ddim import Denoiser, implied_noise
from .layers import DoublingConv, LowRankConv
from .pixels import NOTCH, filtered
from .tiling import at_any_size

FOLD = 2  # a thin network sees each 2 x 2 block of pixels as one
SMALLEST_COMPILED = 256  # below this side torch picks other kernels layer by layer, and would compile for each


class Network(nn.Module):
    """(latent, timestep) -> noise, in float32, for sides that are a multiple of `multiple`."""

    multiple: int

    def __init__(self) -> None:
        super().__init__()
        self.call: Callable[..., Tensor] = type(self).evaluate

    def evaluate(self, x: Tensor, t: Any) -> Tensor:
        """The part that is worth compiling."""
        raise NotImplementedError

    def compiled(self, *, training: bool = False) -> Self:
        """In painting, one compilation serves every size, and a GPU replays each size's kernels as one graph."""
        fast = torch.compile(type(self).evaluate, mode=None if training else "reduce-overhead")

        def call(network: Network, x: Tensor, t: Any) -> Tensor:
            if min(x.shape[2:]) < SMALLEST_COMPILED and not training:
                return network.evaluate(x, t)
            x = x.clone(memory_format=torch.contiguous_format)  # a tile's strides would be one more thing to guard
            torch._dynamo.maybe_mark_dynamic(x, () if training else (0, 2, 3))
            try:
                with backward_compiled_too():
                    return fast(network, x, t).clone()  # the next replay writes over a graph's result
            except Exception as error:  # one that is not the compiler's comes again
                say_not_compiling(first_line(error))
            return network.uncompiled().evaluate(x, t)

        self.call = call
        if training:  # the optimiser's state has the layout that the weights have now
            return self
        return self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def uncompiled(self) -> Self:
        self.call = type(self).evaluate
        return self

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
        if base.device.type == "cpu":  # channels-last is faster on a CPU, and slower on a GPU unless compiled
            nn.Module.to(self.unet, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.class_label = class_label
        self.multiple = 2 ** (len(base.config.block_out_channels) - 1)

    def evaluate(self, x: Tensor, t: Tensor) -> Tensor:
        labels = None if self.class_label is None else x.new_full(x.shape[:1], self.class_label, dtype=torch.long)
        x = x.to(self.unet.conv_in.weight.dtype)
        return self.unet(x, t, class_labels=labels).sample[:, :3].float()  # ADM's last three channels are variances

    def forward(self, x: Tensor, t: int) -> Tensor:
        return self.call(self, x, torch.full((1,), t, device=x.device))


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
        self, base: UNet2DModel, widths: Sequence[int], rank: int, alpha_bars: dict[int, float], reflected_edges: bool
    ) -> None:
        super().__init__()
        self.alpha_bars = alpha_bars
        self.padding = "reflect" if reflected_edges else "replicate"  # the second leaves a dotted line along the edges
        widths = [min(pair) for pair in zip(widths, base.config.block_out_channels, strict=False)]
        self.multiple = FOLD * 2 ** max(1, len(widths) - 1)
        source, shared = base.state_dict(), dict[str, LowRankConv]()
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
                        shared[name] = kind(layer, source.get(f"{name}.weight"), rank)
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
            if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d):  # the norms stay in float32
                layer.to(dtype).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        return self.eval().requires_grad_(False)

    def evaluate(self, x: Tensor, unet: Any) -> Tensor:
        folded = F.pixel_unshuffle(x, FOLD).to(unet.conv_in.weight.dtype).contiguous(memory_format=torch.channels_last)
        unfolded = F.pixel_shuffle(unet(folded, x.new_zeros(1)).sample.float(), FOLD)
        return filtered(unfolded, NOTCH, self.padding)

    def forward(self, x: Tensor, t: int) -> Tensor:
        return implied_noise(x, self.call(self, x, self.unets[list(self.alpha_bars).index(t)]), self.alpha_bars[t])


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
