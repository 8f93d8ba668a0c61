"""Turning any style into a real-time one: a far narrower network that learns from the style's own results."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F
from tqdm.auto import tqdm

from ..bundled import PHOTOS
from ..pixels import luma, to_picture, to_tensor
from ..training.data import draw
from ..training.launching import start_accelerator
from ..training.losses import direction_loss, reconstruction_loss, ssim
from ..training.method import Losses
from ..training.presets import DistillSettings, Run
from ..training.publishing import check_output
from ..training.runner import Runner
from ..training.structure import Structure, detail_weights
from ..training.style_method import Base
from ..training.thin import ThinMethod

GRID = 16  # crops start on the teacher's grid, or the same input would not mean the same strokes
MARGIN = 12  # a crop wraps around and the teacher's picture did not, so pixels this near its edge are not compared
PIXELS, LIKENESS = 1.5, 1.0
FAITHFULNESS = 0.94  # of the teacher's: at the same mark, a narrow network comes out tamer


class DistillMethod(ThinMethod):
    """The teacher's pixels give a quick start, but alone they average its strokes away. So the style losses stay on,
    with the teacher's results in place of the painting."""

    settings: DistillSettings

    def __init__(self, settings: DistillSettings, teacher: Any, content: Path, run: Run) -> None:
        self.teacher, config = teacher, teacher.style.config
        super().__init__(settings, [], content, run)
        self.digests["teacher"] = teacher.style.digest()
        self.style_config["levelling"] = config.levelling
        if config.method == "adapter":
            self.style_config |= {name: config[name] for name in ("t_remov", "num_removal_steps", "class_label")}

    def read_base(self) -> Base:
        """An adapter's student keeps its base, so the two can be blended."""
        teacher = self.teacher
        if teacher.style.config.method == "adapter" and self.settings.base_model == DistillSettings.base_model:
            return teacher.unet, teacher.scheduler, teacher.style.config.base
        return super().read_base()

    def gather(self, photos: Sequence[Tensor]) -> None:
        teacher, stages, device = self.teacher, self.stages, photos[0].device
        teacher.to(device).set_progress_bar_config(disable=True)
        slow = teacher.style.config.method != "adapter"
        lessons = photos[: len(self.photos)] if slow else [*photos, *(x.flip(3) for x in photos)]
        self.photo_stacks = []
        for seed, x in enumerate(tqdm(lessons, "Painting with the teacher", leave=False, delay=1)):
            photo, (own, teachers) = to_picture(x), (torch.Generator().manual_seed(seed) for _ in range(2))
            result = to_tensor(teacher(photo, generator=None if slow else teachers).images[0]).to(device)
            content = stages.content(to_tensor(photo).to(device))
            latent = stages.invert(content, stages.steps)
            self.photo_stacks.append(
                torch.cat([content, latent, stages.noised(latent, stages.steps, [own]), result], 1)
            )
        teacher.to("cpu")
        self.examples = [stack[:, 9:] for stack in self.photo_stacks]
        kept = torch.stack([ssim(luma(x[:, 9:]), luma(x), detail_weights(luma(x))) for x in self.photo_stacks]).mean()
        self.structure = Structure(FAITHFULNESS * float(kept.clamp_min(0.1)), give=0)
        # Over many photos their subjects cancel, and what is left points at the painting.
        self.aim = self.projector.embed(self.example_crops(128), self.features.size).mean(0, keepdim=True)

    def crop(self) -> Tensor:
        stack, size = self.photo_stacks[draw(0, len(self.photo_stacks) - 1)], self.settings.resolution
        top, left = (GRID * draw(0, (side - size) // GRID) for side in stack.shape[2:])
        return stack[:, :, top : top + size, left : left + size]

    def forward(self, step: int) -> Losses:
        content, _, noised, wanted = torch.cat([self.crop() for _ in range(self.settings.train_batch_size)]).split(3, 1)
        raw = self.stages.reverse(self.painter, noised, self.stages.steps)
        losses, embeddings = self.style_losses(raw, content)
        return losses | {
            "likeness": LIKENESS * direction_loss(embeddings, self.aim),
            "teacher": PIXELS * reconstruction_loss(*(F.pad(x, [-MARGIN] * 4) for x in (raw, wanted))),
        }

    def painting(self) -> Image.Image:
        """What previews start with: one of the teacher's results."""
        return to_picture(self.examples[min(2, len(self.photos) - 1)])


def distill_style(teacher: Any, run: Run, content: Path | None = None, **changes: Any) -> Any:
    """Trains and saves a real-time style from the pipeline `teacher`, and returns its pipeline."""
    if not hasattr(teacher, "style"):
        raise ValueError("An arbitrary-style model cannot be distilled. Train a style on the painting first.")
    if teacher.style.config.content_extractor:
        raise ValueError("This style needs its own content extraction, which a real-time style cannot have.")
    card = teacher.style.config.card or {}
    run = dataclasses.replace(
        run, description=run.description or card.get("description"), license=run.license or card.get("license")
    )
    check_output(run)
    accelerator = start_accelerator(run)
    method = DistillMethod(DistillSettings(**changes), teacher, content or PHOTOS, run)
    accelerator.print(f"Distilling on {accelerator.device.type}, mixed precision {accelerator.mixed_precision}.")
    return Runner(method, run, accelerator).train()
