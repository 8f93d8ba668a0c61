"""The `quick` and `quality` method: a thin network learns a painting, under the paper's two losses too."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional as F

from ...imaging.colouring import Colouring, palette_of
from ..data import centre_crop, load_swatches, random_crops
from ..losses.distances import direction_loss, l1_loss, reconstruction_loss
from ..losses.structure import Structure, hue_loss
from ..options import Run
from ..presets import AdapterSettings
from .method import Losses
from .strokes import LIKENESS
from .thin import Sample, ThinMethod

EMBEDDING_LENGTH = 10
WHOLE = 0.8  # the share of the whole painting's embedding in what results aim at. The rest is its crops'
INVERTED_FAITHFULNESS, PHOTOREALISTIC_FAITHFULNESS = 0.68, 0.9


class AdapterMethod(ThinMethod):
    settings: AdapterSettings

    def __init__(self, settings: AdapterSettings, style: Sequence[Path], content: Path, run: Run) -> None:
        super().__init__(settings, style, content, run)
        self.swatches = (
            None if settings.photorealistic else load_swatches(style, settings.style_crop, settings.style_size)
        )

    def read_palette(self) -> Tensor:
        return palette_of(self.paintings)

    def gather(self, photos: Sequence[Tensor]) -> None:
        s = self.settings
        self.colouring = Colouring(self.read_palette().to(photos[0].device))
        self.examples = [x.to(photos[0].device) for x in self.paintings]
        samples = [torch.cat(pair, dim=1) for pair in self.extracted(self.painter, self.examples, photos)]
        self.photo_samples = samples[len(self.examples) :]
        self.painting_samples = [torch.cat(pair, dim=1) for pair in zip(samples, self.examples, strict=False)]
        crops = Sample.of(random_crops(self.painting_samples, 32, s.resolution))
        parts = self.embed(crops.wanted)
        wholes = torch.cat([self.projector.embed(centre_crop(x, *[min(x.shape[2:])] * 2)) for x in self.examples])
        self.painting_shifts = parts - self.embed(crops.content)
        part, whole = (F.normalize(x.mean(0, keepdim=True)) for x in (parts, wholes))
        self.aim = part.lerp(whole, WHOLE)

        usual = INVERTED_FAITHFULNESS if s.num_inversion_steps else s.usual_faithfulness
        usual = PHOTOREALISTIC_FAITHFULNESS if s.photorealistic else usual
        self.structure = Structure(s.faithfulness or usual)

    def photo_crops(self) -> tuple[Tensor, Tensor]:
        """Content and latent, with brightness and contrast varied so that a few photos show every tone."""
        count = self.settings.train_batch_size
        content, latents, _ = Sample.of(random_crops(self.photo_samples, count, self.settings.resolution))
        gain, offset = torch.rand(count, 1, 1, 1) * 0.55 + 0.7, torch.randn(count, 1, 1, 1) * 0.1
        varied = (content * gain.to(content) + offset.to(content)).clamp(-1, 1)
        signal = self.painter.alpha_bars[self.settings.t_trans - 1] ** 0.5
        return varied, signal * varied + gain.to(content) * (latents - signal * content)

    def embed(self, x: Tensor) -> Tensor:
        return EMBEDDING_LENGTH * self.projector.embed(x, self.features.size)

    def disentanglement(self, embeddings: Tensor, content: Tensor) -> Losses:
        """Eq. 14. Each result is held to the crop of the painting whose shift is nearest to its own."""
        with torch.no_grad():
            plain = self.embed(content)
        shifts = EMBEDDING_LENGTH * embeddings - plain
        wanted = self.painting_shifts[(shifts.detach() @ F.normalize(self.painting_shifts).T).argmax(1)]
        return {
            "l1": self.settings.l1_weight * l1_loss(shifts, wanted),
            "direction": self.settings.direction_weight * direction_loss(shifts, wanted),
        }

    def forward(self, step: int) -> Losses:
        s = self.settings
        with_paper_losses = step % s.paper_losses_every == 0
        content, latents = self.photo_crops()
        contents = content
        if with_paper_losses:
            painting = Sample.of(random_crops(self.painting_samples, 1, s.resolution))
            contents, latents = torch.cat([content, painting.content]), torch.cat([latents, painting.latents])
        raw, guide = self.reversed_from(latents, contents), self.colouring.guide(content)
        losses, embeddings = self.style_losses(raw[: len(content)], content, None if s.photorealistic else guide)
        if self.config["sees_colour"]:
            losses["hue"] = hue_loss(raw[: len(content)], guide)
        if not s.photorealistic:
            losses["likeness"] = LIKENESS * direction_loss(embeddings, self.aim)
        if with_paper_losses:
            paper = self.disentanglement(embeddings, content)
            paper["reconstruction"] = s.reconstruction_weight * reconstruction_loss(raw[-1:], painting.wanted)
            losses |= {name: s.paper_losses_every * loss for name, loss in paper.items()}
        return losses
