"""What the ways of learning a style have in common: the pictures, the base, the projector and the result."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from diffusers import DDIMScheduler, UNet2DModel
from PIL import Image
from torch import Tensor
from tqdm.auto import tqdm

from ...calling.batches import extract_content
from ...checks import check_range
from ...diffusion.ddim import walk
from ...diffusion.noise import Noise
from ...imaging.filters import blur
from ...imaging.pictures import to_picture
from ...imaging.sheets import contact_sheet
from ...models.base import Base, checksums
from ...models.weights import Weights
from ...painters.diffusing import DiffusingPainter, Setup, Steps
from ...painters.kinds import painter_for
from ...pipeline import StyleDiffusionPipeline
from ...storage.base_lookup import Reference, open_base
from ...storage.style import Style
from ..data import digest, load_paintings, load_photos
from ..extractors import named_extractor
from ..losses.features import Projector
from ..options import Run
from ..presets import StyleSettings
from .method import Method

PREVIEWED = 3
STROKE = 12  # the painting's content has no colour finer than this many pixels
BaseParts = tuple[UNet2DModel, DDIMScheduler, Reference]


class StyleMethod(Method):
    components = ("style", "scheduler")
    painter_class: type[DiffusingPainter]
    painter: Any  # gives the stages around the network

    def __init__(self, settings: StyleSettings, style: Sequence[Path], content: Path, run: Run) -> None:
        """Reads and checks everything, quickest first, so that bad input stops the run before long work."""
        super().__init__()
        self.settings = s = settings
        self.steps = Steps.of(s)
        self.painter_class.check_steps(self.steps, 1000)
        self.extractor = named_extractor(s.content_extractor) if s.content_extractor else None
        self.paintings = load_paintings(style, s.style_crop, s.style_size)
        self.photos = load_photos(content, s.num_content, s.photo_side(), run.seed, run.output_dir)
        self.digests = {"painting": digest(self.paintings), "content": digest(self.photos)}
        self.projector = Projector(s.projector)
        base, self.scheduler, reference = self.read_base()
        self.base, self.needs_base = Base(base), reference is None
        self.painter_class.check_steps(self.steps, len(self.scheduler))
        if (classes := base.config.num_class_embeds) and style:
            check_range("With a class-conditional base, --class_label", s.class_label, 0, classes - 1, whole=True)
        elif s.class_label is not None:
            raise ValueError(f"--class_label does not apply: {s.base_model} is not class-conditional.")
        self.config = {
            "method": self.painter_class.method,
            "base": reference,
            "base_checksums": checksums(base),
            "t_remov": 0 if s.photorealistic or self.extractor else s.t_remov,
            "content_extractor": bool(self.extractor),
            "levelling": 0.0 if s.photorealistic or self.extractor else s.levelling,
            "preserve_faces": 1.0,
            **dataclasses.asdict(self.steps),
            **{name: getattr(s, name, None) for name in ("num_removal_steps", "class_label", "widths", "rank")},
        }
        self.digests["base_model"] = self.config["base_checksums"][0]

    def read_base(self) -> BaseParts:
        s = self.settings
        return open_base(s.base_model, s.attention_head_dim, s.use_new_attention_order)

    def painting(self) -> Image.Image:
        return to_picture(self.paintings[0])

    def untrained_painter(self, device: torch.device, dtype: torch.dtype, **weights: Tensor) -> Any:
        setup = Setup(self.base, self.scheduler, device, dtype)
        return painter_for(Style(**self.config).config, weights, setup)

    def reversed_from(self, latents: Tensor, content: Tensor, generator: torch.Generator | None = None) -> Tensor:
        """Noise, and then the reverse process by the network as it is now, on the whole batch at once."""
        return self.denoised(self.painter.noised(latents, Noise([generator] * len(latents))), content)

    def denoised(self, latents: Tensor, content: Tensor) -> Tensor:
        denoiser = self.painter.denoiser_for(content, self.network)
        return walk(denoiser, latents, self.painter.timesteps(), self.painter.alpha_bars)

    def extracted(
        self, painter: DiffusingPainter, paintings: Sequence[Tensor], photos: Sequence[Tensor]
    ) -> list[tuple[Tensor, Tensor]]:
        """The content of each painting, then of each photo, with its latent before any noise. Computed once."""
        pairs = []
        for i, x in enumerate(tqdm([*paintings, *photos], "Preparing pictures", leave=False)):
            if self.extractor:
                content = extract_content(self.extractor, x)
            elif i < len(paintings):
                content = painter.coloured(painter.without_style(x, painter.config.t_remov), blur(x, STROKE))
            else:
                content = painter.content_of(x)
            pairs.append((content, painter.before_noise(content, self.steps)))
        return pairs

    def sheet(self, results: Sequence[Tensor]) -> Image.Image:
        return contact_sheet([self.painting(), *map(to_picture, results)], 1 + len(results))

    def pipeline(self, config: dict[str, Any], weights: Weights) -> StyleDiffusionPipeline:
        return StyleDiffusionPipeline(Style.assemble(config, weights), self.scheduler, self.base)
