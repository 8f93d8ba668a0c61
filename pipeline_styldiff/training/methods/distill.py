"""Turning any style into a real-time one: a far narrower network that learns from the style's own results."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F
from tqdm.auto import tqdm

from ...calling.preparing import first_painter, prepared
from ...diffusion.noise import Noise
from ...imaging.filters import luma
from ...imaging.pictures import to_picture, to_tensor
from ..data import draw
from ..losses.distances import direction_loss, reconstruction_loss, ssim
from ..losses.structure import Structure, detail_weights
from ..options import Run
from ..presets import DistillSettings
from .method import Losses
from .style import BaseParts
from .thin import Sample, ThinMethod

GRID = 16  # crops start on the teacher's grid, or the same input would not mean the same strokes
MARGIN = 12  # a crop wraps around and the teacher's picture did not, so pixels this near its edge are not compared
PIXELS, LIKENESS = 1.5, 1.0
FAITHFULNESS = 0.94  # of the teacher's: at the same target, a narrow network comes out tamer


class DistillMethod(ThinMethod):
    """The teacher's pixels give a quick start, but alone they average its strokes away. So the style losses stay on,
    with the teacher's results in place of the painting."""

    settings: DistillSettings

    def __init__(
        self, settings: DistillSettings, teacher: Any, options: dict[str, Any], content: Path, run: Run
    ) -> None:
        """`options` are those of the teacher's calls."""
        self.teacher, self.options = teacher, options
        teaching = first_painter(teacher, options)
        self.inherited, self.palette = teaching.inherited_settings(), teaching.palette
        super().__init__(settings, [], content, run)
        surface = teacher.stored_model.surface(torch.device("cpu")) if teaching.surface else None
        self.swatches = surface and surface.swatches
        self.digests["teacher"] = teacher.stored_model.digest()
        self.config |= {"levelling": 0.0} | {key: value for key, value in self.inherited.items() if key != "base"}

    def read_base(self) -> BaseParts:
        if "base" in self.inherited and self.settings.base_model == DistillSettings.base_model:
            return self.teacher.unet, self.teacher.scheduler, self.inherited["base"]
        return super().read_base()

    def read_palette(self) -> Tensor | None:
        return self.palette

    def gather(self, photos: Sequence[Tensor]) -> None:
        teacher, painter, device = self.teacher, self.painter, photos[0].device
        teacher.to(device).set_progress_bar_config(disable=True)
        options = prepared(teacher, self.options | {"preserve_faces": 0})  # the student paints its own faces
        teaching = first_painter(teacher, options)
        seeded = teaching.draws_noise(teacher.read_options(options))
        lessons = photos[: len(self.photos)] if teaching.slow else [*photos, *(x.flip(3) for x in photos)]
        self.photo_samples = []
        for seed, x in enumerate(tqdm(lessons, "Painting with the teacher", leave=False, delay=1)):
            photo, (own, teachers) = to_picture(x), (torch.Generator().manual_seed(seed) for _ in range(2))
            result = teacher(photo, generator=teachers if seeded else None, **options).images[0]
            content = painter.content_of(to_tensor(photo).to(device))
            latents = painter.noised(painter.before_noise(content, self.steps), Noise([own]))
            self.photo_samples.append(torch.cat(Sample(content, latents, to_tensor(result).to(device)), dim=1))
        teacher.to("cpu")
        samples = [Sample.of(stacked) for stacked in self.photo_samples]
        self.examples = [sample.wanted for sample in samples]
        kept = [ssim(luma(x.wanted), luma(x.content), detail_weights(luma(x.content))) for x in samples]
        self.structure = Structure(FAITHFULNESS * float(torch.stack(kept).mean().clamp_min(0.1)), slope=0)
        # Over many photos their subjects cancel, and what is left points at the painting.
        self.aim = self.projector.embed(self.example_crops(128), self.features.size).mean(0, keepdim=True)

    def crop(self) -> Tensor:
        stack, size = self.photo_samples[draw(0, len(self.photo_samples) - 1)], self.settings.resolution
        top, left = (GRID * draw(0, (side - size) // GRID) for side in stack.shape[2:])
        return stack[:, :, top : top + size, left : left + size]

    def result_of(self, sample: Sample) -> Tensor:
        """Its latents have their noise already."""
        return self.denoised(sample.latents, sample.content)

    def forward(self, step: int) -> Losses:
        sample = Sample.of(torch.cat([self.crop() for _ in range(self.settings.train_batch_size)]))
        raw = self.result_of(sample)
        losses, embeddings = self.style_losses(raw, sample.content, None)
        return losses | {
            "likeness": LIKENESS * direction_loss(embeddings, self.aim),
            "teacher": PIXELS * reconstruction_loss(*(F.pad(x, [-MARGIN] * 4) for x in (raw, sample.wanted))),
        }

    def painting(self) -> Image.Image:
        """What previews start with: one of the teacher's results."""
        return to_picture(self.examples[min(2, len(self.photos) - 1)])
