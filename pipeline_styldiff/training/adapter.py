"""The `quick` and `quality` method: a thin network learns a painting, under the paper's two losses too."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from .data import random_crops
from .losses import direction_loss, l1_loss, reconstruction_loss
from .method import Losses
from .presets import AdapterSettings
from .structure import Structure, tone_curve
from .thin import ThinMethod

EMBEDDING_LENGTH = 10
INVERTED_FAITHFULNESS, PHOTOREALISTIC_FAITHFULNESS = 0.68, 0.9
LIKENESS = 0.7


class AdapterMethod(ThinMethod):
    settings: AdapterSettings

    def gather(self, photos: Sequence[Tensor]) -> None:
        s = self.settings
        self.examples = [x.to(photos[0].device) for x in self.paintings]
        self.stages.base_network.to(photos[0].device)
        stacks = [torch.cat(pair, dim=1) for pair in self.extracted(self.stages, self.examples, photos)]
        self.photo_stacks = stacks[len(self.examples) :]
        self.painting_stacks = [torch.cat(pair, dim=1) for pair in zip(self.examples, stacks, strict=False)]
        painted, plain, _ = random_crops(self.painting_stacks, 32, s.resolution).split(3, dim=1)
        self.painting_embeddings = self.embed(painted)
        self.painting_shifts = self.painting_embeddings - self.embed(plain)

        usual = INVERTED_FAITHFULNESS if s.num_inversion_steps else s.usual_faithfulness
        usual = PHOTOREALISTIC_FAITHFULNESS if s.photorealistic else usual
        tones = None if s.photorealistic else tone_curve(self.photo_stacks, self.examples)
        self.structure = Structure(s.faithfulness or usual, tones)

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
        content, latent = self.photo_crops()
        if with_paper_losses:
            painting, _, painting_latent = random_crops(self.painting_stacks, 1, s.resolution).split(3, dim=1)
            latent = torch.cat([latent, painting_latent])
        raw = self.paint(latent)
        losses, embeddings = self.style_losses(raw[: len(content)], content)
        if not s.photorealistic:
            losses["likeness"] = LIKENESS * direction_loss(embeddings, self.painting_embeddings.mean(0, keepdim=True))
        if with_paper_losses:
            paper = self.disentanglement(embeddings, content)
            paper["reconstruction"] = s.reconstruction_weight * reconstruction_loss(raw[-1:], painting)
            losses |= {name: s.paper_losses_every * loss for name, loss in paper.items()}
        return losses
