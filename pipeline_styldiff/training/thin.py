"""Training a thin network against texture and structure terms, as `quick`, `quality` and distilling all do."""

from collections.abc import Sequence

import torch
from PIL import Image
from torch import Tensor, nn

from ..adm import Weights
from ..layers import LowRankConv
from ..networks import FOLD
from ..pixels import rescale
from ..stages import Stages
from ..style import Style
from .data import centre_crop, random_crops
from .features import TextureFeatures
from .losses import overshoot
from .method import Losses, warm_then_decay
from .optimizer import OrthogonalAdam
from .presets import ThinSettings
from .structure import Structure
from .style_method import PREVIEWED, StyleMethod
from .texture import TextureLosses
from .wrapping import wrap_around

SMALLER_PHOTOS = 5 / 7
AVERAGING = 0.02
CRITIC_RATE = 4e-4  # a quicker critic wins outright, and its gradient turns to noise
MOMENTUM = 0.45  # more would carry the painter past what the critics now want
COLOUR, OVERSHOOT = 0.6, 2


class ThinMethod(StyleMethod):
    """A subclass gives `gather`, which sets the three attributes below, and `forward`."""

    examples: list[Tensor]  # pictures in the style
    photo_stacks: list[Tensor]  # content, latent and whatever else is cropped together with them
    structure: Structure

    kind = "adapter"
    settings: ThinSettings
    average: Tensor

    @property
    def total_steps(self) -> int:  # type: ignore[override]
        return self.settings.max_train_steps or 0

    def gather(self, photos: Sequence[Tensor]) -> None:
        raise NotImplementedError

    def prepare(self, device: torch.device, dtype: torch.dtype) -> torch.optim.Optimizer:
        self.stages = Stages(Style(**self.style_config).config, self.frozen[0], self.scheduler, dtype)
        self.features = TextureFeatures(self.projector.to(device, dtype), self.settings.resolution)
        smaller = [rescale(x, tuple(round(side * SMALLER_PHOTOS) for side in x.shape[2:])) for x in self.photos]
        with torch.no_grad():
            self.gather([x.to(device) for x in self.photos + smaller])
            batches = [self.features(self.example_crops(4))[0] for _ in range(32)]
            kinds = [torch.cat(kind) for kind in zip(*batches, strict=True)]
            self.texture = TextureLosses(kinds, self.example_crops, dtype)
        self.painter = self.stages.thin_network()
        self.initialise()
        wrap_around(self.painter)
        self.register_buffer("average", self.flat_weights())
        self.to(device)

        rate = self.settings.learning_rate
        return OrthogonalAdam(
            [
                {"params": [p for p in self.clipped() if p.ndim == 2], "peak_lr": rate, "orthogonal": True},
                {"params": [p for p in self.clipped() if p.ndim != 2], "peak_lr": rate / 5},
                {"params": list(self.texture.parameters()), "lr": CRITIC_RATE, "betas": (0.0, 0.99)},
            ],
            betas=(MOMENTUM, 0.99),
            foreach=True,
        )

    @torch.no_grad()
    def initialise(self) -> None:
        for name, layer in self.painter.named_modules():
            if isinstance(layer, LowRankConv):
                nn.init.kaiming_uniform_(layer.down, a=5**0.5)
            elif isinstance(layer, nn.Conv2d):
                layer.reset_parameters()
                if name.endswith("conv_out"):
                    # Alike for the pixels of a block, or the first results are a checkerboard.
                    layer.weight.copy_(0.3 * layer.weight[:: FOLD**2].repeat_interleave(FOLD**2, 0))
                    layer.get_parameter("bias").zero_()
        if self.settings.gradient_checkpointing:
            for unet in self.painter.unets:
                unet.enable_gradient_checkpointing()

    def example_crops(self, count: int) -> Tensor:
        return random_crops(self.examples, count, self.settings.resolution)

    def paint(self, latent: Tensor, generator: torch.Generator | None = None) -> Tensor:
        steps = self.stages.steps
        return self.stages.reverse(self.painter, self.stages.noised(latent, steps, [generator] * len(latent)), steps)

    def style_losses(self, raw: Tensor, content: Tensor) -> tuple[Losses, Tensor]:
        """The losses of the unclamped results `raw`, and the results' embeddings."""
        results = raw.clamp(-1, 1)
        features, embeddings = self.features(results, embed=True)
        assert embeddings is not None
        losses = self.texture(results, features, self.features.WEIGHTS)
        losses["gram"] = self.settings.gram_weight * losses["gram"]
        if self.settings.photorealistic:  # weighted by 0, not dropped: several processes need every gradient
            losses = {name: 0 * loss for name, loss in losses.items()}
        losses |= {"colour": COLOUR * self.texture.colour(results), "overshoot": OVERSHOOT * overshoot(raw)}
        return losses | {"structure": self.structure(results, content)}, embeddings

    def clipped(self) -> list[nn.Parameter]:
        return list(self.painter.parameters())

    def flat_weights(self) -> Tensor:
        return torch.cat([weight.detach().flatten() for weight in self.painter.parameters()])

    def begin_step(self, step: int, optimizer: torch.optim.Optimizer) -> None:
        """The second half trains with the fixed statistics that painting will use."""
        warm_then_decay(optimizer, step, self.total_steps)
        self.painter.eval()
        for layer in self.painter.modules():
            if isinstance(layer, nn.BatchNorm2d):
                layer.train(step < self.total_steps / 2).momentum = max(0.03, 1 / (step + 1))

    def end_step(self, step: int) -> None:
        """A running average of the weights smooths out the back and forth with the critics."""
        self.average.lerp_(self.flat_weights(), min(1.0, max(AVERAGING, 20 / self.total_steps)))

    @torch.no_grad()
    def preview(self) -> Image.Image:
        self.painter.eval()
        side = min(self.photo_stacks[0].shape[2:]) // self.painter.multiple * self.painter.multiple
        stacks = self.photo_stacks[: len(self.photos)][2::3][:PREVIEWED] or self.photo_stacks[:1]
        return self.sheet(
            [self.paint(centre_crop(x[:, 3:6], side, side), torch.Generator().manual_seed(0)) for x in stacks]
        )

    def learned(self) -> Weights:
        """The averaged weights in float16. The statistics could overflow that, and stay in float32."""
        weights = dict(self.painter.named_parameters())
        parts = self.average.split([weight.numel() for weight in weights.values()])
        averaged = {name: part.view(weights[name].shape).half() for name, part in zip(weights, parts, strict=True)}
        return self.painter.stored() | averaged
