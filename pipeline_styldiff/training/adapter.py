"""The `quick` and `quality` method: a low-rank adapter, the paper's two losses, and texture terms that make strokes."""

from collections.abc import Sequence
from pathlib import Path

import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional as F

from ..adm import Weights
from ..networks import FOLD, LowRankConv
from ..pixels import rescale
from ..stages import Stages
from ..style import Style
from .data import centre_crop, random_crops
from .features import TextureFeatures
from .losses import direction_loss, l1_loss, overshoot, reconstruction_loss
from .method import Losses, warm_then_decay
from .optimizer import OrthogonalAdam
from .presets import AdapterSettings, Run
from .structure import Structure
from .style_method import PREVIEWED, StyleMethod
from .texture import TextureLosses
from .wrapping import wrap_around

PHOTO_SIDE = 448
SMALLER_PHOTOS = 5 / 7
EMBEDDING_LENGTH = 10
AVERAGING = 0.02
FAITHFULNESS = {"closed form": 0.56, "inverted": 0.68, "photorealistic": 0.9}
LIKENESS = 0.7


class AdapterMethod(StyleMethod):
    kind = "adapter"
    settings: AdapterSettings
    average: Tensor

    def __init__(self, settings: AdapterSettings, style: Sequence[Path], content: Path, run: Run) -> None:
        if settings.resolution % 16 or not 48 <= settings.resolution <= settings.style_size:
            raise ValueError(
                f"--resolution is {settings.resolution}: it must be a multiple of 16, from 48 to --style_size."
            )
        super().__init__(settings, style, content, run, PHOTO_SIDE * settings.resolution // 192)
        self.total_steps = settings.max_train_steps or 0
        path = (
            "photorealistic"
            if settings.photorealistic
            else "inverted"
            if settings.num_inversion_steps
            else "closed form"
        )
        self.structure = Structure(settings.faithfulness or FAITHFULNESS[path])

    def prepare(self, device: torch.device, dtype: torch.dtype) -> torch.optim.Optimizer:
        self.stages = Stages(Style(**self.style_config).config, self.frozen[0], self.scheduler, dtype)
        self.stages.base_network.to(device)
        smaller = [rescale(x, tuple(round(side * SMALLER_PHOTOS) for side in x.shape[2:])) for x in self.photos]
        paintings, photos = ([x.to(device) for x in pictures] for pictures in (self.paintings, self.photos + smaller))
        stacks = [torch.cat(pair, dim=1) for pair in self.extracted(self.stages, paintings, photos)]
        # Stacked, to be cropped together: (content, latent) for a photo, (painting, content, latent) for a painting.
        self.photo_stacks = stacks[len(paintings) :]
        self.painting_stacks = [torch.cat(pair, dim=1) for pair in zip(paintings, stacks, strict=False)]

        self.painter = self.stages.thin_network()
        self.initialise()
        wrap_around(self.painter)
        self.features = TextureFeatures(self.projector.to(device, dtype), self.settings.resolution)
        with torch.no_grad():
            batches = [self.features(self.painting_crops(4))[0] for _ in range(32)]
            self.texture = TextureLosses(
                [torch.cat(kind) for kind in zip(*batches, strict=True)], self.painting_crops, dtype
            )
            painted, plain, _ = random_crops(self.painting_stacks, 32, self.settings.resolution).split(3, dim=1)
            self.painting_embeddings = self.embed(painted)
            self.painting_shifts = self.painting_embeddings - self.embed(plain)
        self.register_buffer("average", self.flat_weights())
        self.to(device)

        rate = self.settings.learning_rate
        return OrthogonalAdam(
            [
                {"params": [p for p in self.clipped() if p.ndim == 2], "peak_lr": rate, "orthogonal": True},
                {"params": [p for p in self.clipped() if p.ndim != 2], "peak_lr": rate / 5},
                {"params": list(self.texture.parameters()), "lr": 1e-3, "betas": (0.0, 0.99)},
            ],
            betas=(0.8, 0.99),
            foreach=True,
        )

    @torch.no_grad()
    def initialise(self) -> None:
        for name, layer in self.painter.named_modules():
            if isinstance(layer, LowRankConv):
                nn.init.kaiming_uniform_(layer.down, a=5**0.5)
            elif isinstance(layer, nn.Conv2d):
                layer.reset_parameters()
                if name.endswith(
                    "conv_out"
                ):  # alike for the pixels of a block, or the first results are a checkerboard
                    layer.weight.copy_(0.3 * layer.weight[:: FOLD**2].repeat_interleave(FOLD**2, 0))
                    layer.get_parameter("bias").zero_()
        if self.settings.gradient_checkpointing:
            for unet in self.painter.unets:
                unet.enable_gradient_checkpointing()  # type: ignore[operator]

    def painting_crops(self, count: int) -> Tensor:
        return random_crops([stack[:, :3] for stack in self.painting_stacks], count, self.settings.resolution)

    def photo_crops(self) -> tuple[Tensor, Tensor]:
        """Content and latent, with brightness and contrast varied so that a few photos show every tone."""
        count = self.settings.train_batch_size
        content, latent = random_crops(self.photo_stacks, count, self.settings.resolution).split(3, dim=1)
        gain, offset = torch.rand(count, 1, 1, 1) * 0.5 + 0.8, torch.randn(count, 1, 1, 1) * 0.15
        varied = (content * gain.to(content) + offset.to(content)).clamp(-1, 1)
        signal = self.stages.alpha_bars[self.settings.t_trans - 1] ** 0.5
        return varied, signal * varied + gain.to(content) * (latent - signal * content)

    def embed(self, x: Tensor) -> Tensor:
        return EMBEDDING_LENGTH * self.projector.embed(x, self.features.size)

    def paint(self, latent: Tensor, generator: torch.Generator | None = None) -> Tensor:
        steps = self.stages.steps
        return self.stages.reverse(self.painter, self.stages.noised(latent, steps, [generator] * len(latent)), steps)

    def disentanglement(self, embeddings: Tensor, content: Tensor) -> Losses:
        """Eq. 14. Each result is held to the crop of the painting whose shift is nearest to its own."""
        with torch.no_grad():
            plain = self.embed(content)
        shifts = EMBEDDING_LENGTH * embeddings - plain
        wanted = self.painting_shifts[(shifts.detach() @ F.normalize(self.painting_shifts).T).argmax(1)]
        return {
            "l1": self.settings.l1_weight * l1_loss(shifts, wanted),
            "direction": self.settings.direction_weight * direction_loss(shifts, wanted),
            "likeness": LIKENESS * direction_loss(embeddings, self.painting_embeddings.mean(0, keepdim=True)),
        }

    def forward(self, step: int) -> Losses:
        s = self.settings
        with_paper_losses = step % s.paper_losses_every == 0
        content, latent = self.photo_crops()
        if with_paper_losses:
            painting, _, painting_latent = random_crops(self.painting_stacks, 1, s.resolution).split(3, dim=1)
            latent = torch.cat([latent, painting_latent])
        raw = self.paint(latent)
        results = raw[: len(content)].clamp(-1, 1)
        features, embeddings = self.features(results, embed=with_paper_losses)
        losses = self.texture(results, features, self.features.WEIGHTS)
        losses["gram"] = s.gram_weight * losses["gram"]
        if s.photorealistic:  # weighted by 0, not dropped: several processes need a gradient for every weight
            losses = {name: 0 * loss for name, loss in losses.items()}
        losses |= {"colour": self.texture.colour(results), "overshoot": 2 * overshoot(raw)}
        losses["structure"] = self.structure(results, content)
        if embeddings is not None:
            paper = self.disentanglement(embeddings, content)
            paper["reconstruction"] = s.reconstruction_weight * reconstruction_loss(raw[-1:], painting)
            losses |= {name: s.paper_losses_every * loss for name, loss in paper.items()}
        return losses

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
            [self.paint(centre_crop(x[:, 3:], side, side), torch.Generator().manual_seed(0)) for x in stacks]
        )

    def learned(self) -> Weights:
        """The averaged weights in float16. The statistics could overflow that, and stay in float32."""
        weights = dict(self.painter.named_parameters())
        parts = self.average.split([weight.numel() for weight in weights.values()])
        averaged = {name: part.view(weights[name].shape).half() for name, part in zip(weights, parts, strict=True)}
        return self.painter.stored() | averaged
