"""What the ways of learning a style have in common: the pictures, the base, the projector and the result."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from diffusers import DDIMScheduler, UNet2DModel
from PIL import Image
from torch import Tensor
from tqdm.auto import tqdm

from ..adm import Weights
from ..base import checksums
from ..checks import check_range
from ..extractors import named_extractor
from ..pipeline import extract_content
from ..pixels import to_picture
from ..pretrained import StyleDiffusionPipeline
from ..sheets import contact_sheet
from ..sources import Reference, open_base
from ..stages import Stages, Steps
from ..style import Style
from .data import digest, load_paintings, load_photos
from .features import Projector
from .method import Method
from .presets import Run, StyleSettings

PREVIEWED = 3
Base = tuple[UNet2DModel, DDIMScheduler, Reference]


class StyleMethod(Method):
    components = ("style", "scheduler")
    kind: str  # the style's `method`
    painter: Any  # the network that is trained

    def __init__(self, settings: StyleSettings, style: Sequence[Path], content: Path, run: Run) -> None:
        """Reads and checks everything, quickest first, so that bad input stops the run before long work."""
        super().__init__()
        self.settings = s = settings
        steps = Steps(self.kind, s.t_trans, s.num_inversion_steps, s.num_inference_steps).check(1000)
        self.extractor = named_extractor(s.content_extractor) if s.content_extractor else None
        self.paintings = load_paintings(style, s.style_crop, s.style_size)
        self.photos = load_photos(content, s.num_content, s.photo_side(), run.seed, run.output_dir)
        self.digests = {"painting": digest(self.paintings), "content": digest(self.photos)}
        self.projector = Projector(s.projector)
        base, self.scheduler, reference = self.read_base()
        self.frozen = (base,)  # in a tuple, since a module attribute would become part of the training state
        steps.check(len(self.scheduler))
        if (classes := base.config.num_class_embeds) and style:
            check_range(
                f"{s.base_model} is class-conditional, so --class_label", s.class_label, 0, classes - 1, whole=True
            )
        elif s.class_label is not None:
            raise ValueError(f"--class_label does not apply: {s.base_model} is not class-conditional.")
        self.style_config: dict[str, Any] = {
            "method": self.kind,
            "base": reference,
            "base_checksums": checksums(base),
            "t_remov": 0 if s.photorealistic or self.extractor else s.t_remov,
            "content_extractor": bool(self.extractor),
            "reflected_edges": self.kind == "adapter",
            "levelling": 0.0 if s.photorealistic or self.extractor else s.levelling,
            **{name: getattr(s, name) for name in ("t_trans", "num_inversion_steps", "num_inference_steps")},
            **{name: getattr(s, name, None) for name in ("num_removal_steps", "class_label", "widths", "rank")},
        }
        self.digests["base_model"] = self.style_config["base_checksums"][0]

    def read_base(self) -> Base:
        s = self.settings
        return open_base(s.base_model, s.attention_head_dim, s.use_new_attention_order)

    def compile_networks(self, on: bool) -> None:
        if on:
            self.painter.compiled(training=True)
        else:
            self.painter.uncompiled()

    def result_config(self) -> dict[str, Any]:
        return self.style_config

    def pictures_digest(self) -> dict[str, str]:
        return self.digests

    def needs_base(self) -> bool:
        return self.style_config["base"] is None

    def painting(self) -> Image.Image:
        return to_picture(self.paintings[0])

    def extracted(
        self, stages: Stages, paintings: Sequence[Tensor], photos: Sequence[Tensor]
    ) -> list[tuple[Tensor, Tensor]]:
        """The content of each painting, then of each photo, with its latent before any noise. Computed once."""
        pairs = []
        for i, x in enumerate(tqdm([*paintings, *photos], "Preparing pictures", leave=False, delay=1)):
            if self.extractor:
                content = extract_content(self.extractor, x)
            else:
                content = stages.remove_style(x, stages.config.t_remov) if i < len(paintings) else stages.content(x)
            pairs.append((content, stages.invert(content, stages.steps)))
        return pairs

    def sheet(self, results: Sequence[Tensor]) -> Image.Image:
        return contact_sheet([self.painting(), *map(to_picture, results)], 1 + len(results))

    def learned(self) -> Weights:
        raise NotImplementedError

    def pipeline(self, card: dict[str, Any]) -> StyleDiffusionPipeline:
        weights = {name: weight.cpu().contiguous() for name, weight in self.learned().items()}
        style = Style.assemble(self.style_config | {"card": card}, weights)
        return StyleDiffusionPipeline(style, self.scheduler, self.frozen[0])
