"""Training a thin network as `quick`, `quality` and distilling all do."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from PIL import Image
from torch import Tensor, nn

from ...imaging.filters import rescale
from ...models.low_rank import LowRankConv
from ...models.stored import CUT_CHECKSUM
from ...models.thin_network import FOLD
from ...models.weights import Weights
from ...painters.thin import ThinPainter
from ..data import centre_crop, random_crops
from ..losses.features import TextureFeatures, pick
from ..losses.texture import Examples, Memory, Texture, TextureLosses, dabs
from ..presets import ThinSettings
from ..wrapping import wrap_around
from .method import Losses
from .strokes import StrokeMethod
from .style import PREVIEWED, StyleMethod

SMALLER_PHOTOS = 5 / 7
MEMORY = Memory(statistics=0.9, colour_steps=12)


class Sample(NamedTuple):
    """Pictures of one size, each (n, 3, height, width), that are cropped together."""

    content: Tensor
    latents: Tensor  # before any noise, unless the teacher's noise is in them
    wanted: Tensor  # the result, if it is known; otherwise it has no channels

    @classmethod
    def of(cls, stacked: Tensor) -> "Sample":
        return cls(*stacked.tensor_split([3, 6], dim=1))


class ThinMethod(StrokeMethod, StyleMethod):
    """A subclass gives `forward`, and `gather`, which sets `structure` and the two attributes below."""

    examples: list[Tensor]  # pictures in the style
    photo_samples: list[Tensor]  # each a `Sample`, stacked along its channels

    painter_class = ThinPainter
    settings: ThinSettings

    @property
    def total_steps(self) -> int:  # type: ignore[override]
        return self.settings.max_train_steps or 0

    def gather(self, photos: Sequence[Tensor]) -> None:
        raise NotImplementedError

    def prepare(self, device: torch.device, dtype: torch.dtype) -> torch.optim.Optimizer:
        self.config["reflected_edges"] = True
        self.painter = self.untrained_painter(device, dtype)
        self.features = TextureFeatures(self.projector.to(device, dtype), self.settings.resolution)
        smaller = [rescale(x, tuple(round(side * SMALLER_PHOTOS) for side in x.shape[2:])) for x in self.photos]
        with torch.no_grad():
            self.gather([x.to(device) for x in self.photos + smaller])
            batches = [self.features(self.example_crops(4))[0] for _ in range(32)]
            kinds = [Examples(torch.cat(kind).flatten(0, 1), dtype) for kind in zip(*batches, strict=True)]
            palette = torch.cat([pick(dabs(self.example_crops(4)).flatten(0, 1), 2048) for _ in range(64)])
        self.wanted_texture = Texture(kinds, palette)
        self.texture = TextureLosses(self.wanted_texture, MEMORY)
        self.network = self.painter.untrained_network()
        self.initialise()
        wrap_around(self.network)
        self.to(device)
        return self.optimizer(lambda _, weight: weight.ndim == 2)

    @torch.no_grad()
    def initialise(self) -> None:
        for name, layer in self.network.named_modules():
            if isinstance(layer, LowRankConv):
                nn.init.kaiming_uniform_(layer.down, a=5**0.5)
            elif isinstance(layer, nn.Conv2d):
                layer.reset_parameters()
                if name.endswith("conv_out"):
                    # Alike for the pixels of a block, or the first results are a checkerboard.
                    layer.weight.copy_(0.3 * layer.weight[:: FOLD**2].repeat_interleave(FOLD**2, 0))
                    layer.get_parameter("bias").zero_()
        if self.settings.gradient_checkpointing:
            for unet in self.network.unets:
                unet.enable_gradient_checkpointing()

    def example_crops(self, count: int) -> Tensor:
        return random_crops(self.examples, count, self.settings.resolution)

    def style_losses(self, raw: Tensor, content: Tensor) -> tuple[Losses, Tensor]:
        losses, embeddings = self.stroke_losses(raw, content, self.wanted_texture, self.example_crops(len(raw)))
        if self.settings.photorealistic:  # weighted by 0, not dropped: several processes need every gradient
            losses |= {name: 0 * losses[name] for name in ("gram", "nearest", "adversarial", "critic")}
        return losses, embeddings

    def begin_step(self, step: int, optimizer: torch.optim.Optimizer) -> None:
        """The second half trains with the fixed statistics that painting will use."""
        super().begin_step(step, optimizer)
        self.network.eval()
        for layer in self.network.modules():
            if isinstance(layer, nn.BatchNorm2d):
                layer.train(step < self.total_steps / 2).momentum = max(0.03, 1 / (step + 1))

    @torch.no_grad()
    def preview(self) -> Image.Image:
        self.network.eval()
        side = min(self.photo_samples[0].shape[2:]) // self.network.multiple * self.network.multiple
        shown = self.photo_samples[: len(self.photos)][2::3][:PREVIEWED] or self.photo_samples[:1]
        return self.sheet([self.result_of(Sample.of(centre_crop(x, side, side))) for x in shown])

    def result_of(self, sample: Sample) -> Tensor:
        return self.reversed_from(sample.latents, torch.Generator().manual_seed(0))

    def learned(self) -> Weights:
        """The averaged weights in float16. The statistics could overflow that, and stay in float32."""
        return self.network.stored() | {name: weight.half() for name, weight in self.averaged_weights().items()}

    def pipeline(self, config: dict[str, Any], weights: Weights) -> Any:
        pipe = super().pipeline(config, weights)
        pipe.style.register_to_config(**{CUT_CHECKSUM: self.network.cut_crc32})
        return pipe
