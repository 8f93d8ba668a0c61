"""Training an arbitrary-style model, as one more method for the runner."""

import dataclasses
import random
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional as F

from ..bundled import PHOTOS
from ..pixels import to_picture
from ..sheets import contact_sheet
from ..training import losses
from ..training.features import Projector, TextureFeatures, Vgg, colours, pick
from ..training.launching import start_accelerator
from ..training.method import Losses, Method, warm_then_decay
from ..training.optimizer import OrthogonalAdam
from ..training.presets import (
    ARBITRARY_PRESETS,
    ArbitrarySettings,
    PaperArbitrarySettings,
    Run,
    SmallArbitrarySettings,
    customised,
)
from ..training.publishing import check_output
from ..training.runner import Runner
from ..training.structure import Structure
from .model import TOKEN, ArbitraryStyleModel, EncodedPainting
from .pipeline import model_inputs
from .pretrained import ArbitraryStylePipeline
from .stream import PictureStream, varied

STEPS_AHEAD = 4


class ArbitraryMethod(Method):
    """Streams pairs of a photo and a painting. Subclasses give the losses."""

    settings: ArbitrarySettings
    components = ("model",)
    photo_zooms = painting_zooms = (2.0, 2.0)

    def __init__(self, settings: ArbitrarySettings, styles: Path, content: Path, run: Run) -> None:
        super().__init__()
        if settings.resolution % TOKEN or settings.resolution < 48:
            raise ValueError(
                f"--resolution is {settings.resolution}: it must be a multiple of {TOKEN}, and at least 48."
            )
        self.settings, self.seed, self.total_steps = settings, run.seed, settings.max_train_steps
        self.paintings, self.photos = PictureStream(styles, run.output_dir), PictureStream(content, run.output_dir)
        self.reader = ThreadPoolExecutor(STEPS_AHEAD)
        self.coming: dict[tuple[int, int], Future[tuple[Tensor, Tensor]]] = {}

    def pictures_digest(self) -> dict[str, str]:
        return {"paintings": self.paintings.digest(), "content": self.photos.digest()}

    def batch(self, step: int, lane: int) -> tuple[Tensor, Tensor]:
        """The same pictures whenever it is asked for, so it can be read ahead and a run can be resumed."""
        chance, s = random.Random(f"{self.seed} {step} {lane}"), self.settings
        photos = [self.photos.crop(chance, s.resolution, self.photo_zooms) for _ in range(s.train_batch_size)]
        paintings = [self.paintings.crop(chance, s.resolution, self.painting_zooms) for _ in photos]
        return torch.cat(photos), torch.cat(
            [varied(x, chance) if s.collage and chance.random() < 0.75 else x for x in paintings]
        )

    def build(self, device: torch.device) -> None:
        names = ("width", "heads", "encoder_layers", "decoder_widths", "collage")
        self.model_config = {name: getattr(self.settings, name) for name in names}
        self.model, self.device = ArbitraryStyleModel(**self.model_config), device
        self.to(device)

    def begin_step(self, step: int, optimizer: torch.optim.Optimizer) -> None:
        warm_then_decay(optimizer, step, self.total_steps)

    def clipped(self) -> list[nn.Parameter]:
        return list(self.model.parameters())

    def updates(self, model: Callable[..., Any], step: int, lane: int, lanes: int) -> Iterator[Losses]:
        for later in range(step, min(step + STEPS_AHEAD, self.total_steps)):
            if (later, lane) not in self.coming:
                self.coming[later, lane] = self.reader.submit(self.batch, later, lane)
        yield model(*(x.to(self.device) for x in self.coming.pop((step, lane)).result()))

    def paint(self, photos: Tensor, painting: EncodedPainting) -> Tensor:
        photos, guide = model_inputs(photos, painting, [None] * len(photos)).split(3, dim=1)
        return self.model(photos, painting, guide)

    @torch.no_grad()
    def preview(self) -> Image.Image:
        photos, paintings = (x[:4].to(self.device) for x in self.batch(0, 0))
        rows = torch.cat([photos, paintings, self.paint(photos, self.model.encode(paintings))])
        return contact_sheet([to_picture(x) for x in rows.split(1)], len(photos), (256, 256))

    def pipeline(self, card: dict[str, Any]) -> ArbitraryStylePipeline:
        weights = {name: weight.detach().cpu().contiguous() for name, weight in self.model.state_dict().items()}
        return ArbitraryStylePipeline(ArbitraryStyleModel.assemble(self.model_config | {"card": card}, weights).eval())


class SmallMethod(ArbitraryMethod):
    """The texture and structure terms of `quick`, against each pair's own painting."""

    photo_zooms, painting_zooms = (1.3, 2.6), (1.5, 3.2)

    def __init__(self, settings: SmallArbitrarySettings, styles: Path, content: Path, run: Run) -> None:
        super().__init__(settings, styles, content, run)
        self.features = TextureFeatures(Projector(settings.projector), settings.resolution)
        self.structure = Structure(settings.faithfulness, give=0)

    def prepare(self, device: torch.device, dtype: torch.dtype) -> torch.optim.Optimizer:
        self.build(device)
        self.features.projector.to(device, dtype)
        for weight in self.model.to_pixels[2].parameters():  # it starts as the plain mean of photo and collage
            nn.init.zeros_(weight)
        inner = {
            id(p) for name, p in self.model.named_parameters() if p.ndim > 1 and not name.startswith("to_pixels.2")
        }
        rate = self.settings.learning_rate
        matrices = {"params": [p for p in self.clipped() if id(p) in inner], "peak_lr": rate, "orthogonal": True}
        others = {"params": [p for p in self.clipped() if id(p) not in inner], "peak_lr": rate / 4}
        return OrthogonalAdam([matrices, others], betas=(0.9, 0.99), foreach=True)

    def forward(self, photos: Tensor, paintings: Tensor) -> Losses:
        raw = self.paint(photos, self.model.encode(paintings))
        results = raw.clamp(-1, 1)
        with torch.no_grad():
            examples = self.features(paintings)[0]
        terms = []
        for own, wanted in zip(self.features(results)[0], examples, strict=True):
            centre, spread = losses.centre_and_spread(wanted)
            own, wanted = (own - centre) / spread, (wanted - centre) / spread
            statistics = losses.statistics_loss(losses.gram(own), own.mean(1), losses.gram(wanted)).log1p()
            terms.append(torch.stack([statistics, losses.nearest_neighbour_loss(own, F.normalize(wanted, dim=-1))]))
        statistics, nearest = torch.stack(terms).mean(0)
        clouds = [[pick(colours(x[None]), 512) for x in pair] for pair in zip(results, paintings, strict=True)]
        return {
            "gram": 2 * statistics,
            "nearest": 2 * nearest,
            "colour": torch.stack([losses.sliced_wasserstein(own, wanted) for own, wanted in clouds]).mean(),
            "structure": self.structure(results, photos),
            "overshoot": 2 * losses.overshoot(raw),
        }


class TextMethod(ArbitraryMethod):
    """The model as its source text gives it, with the losses and weights of StyTr2, which that text follows."""

    def __init__(self, settings: PaperArbitrarySettings, styles: Path, content: Path, run: Run) -> None:
        super().__init__(settings, styles, content, run)
        self.frozen = (
            Vgg(settings.vgg),
        )  # in a tuple, since a module attribute would become part of the training state

    def prepare(self, device: torch.device, dtype: torch.dtype) -> torch.optim.Optimizer:
        self.build(device)
        self.frozen[0].to(device)
        return torch.optim.Adam([{"params": self.clipped(), "peak_lr": self.settings.learning_rate}], fused=True)

    def forward(self, photos: Tensor, paintings: Tensor) -> Losses:
        vgg, both = self.frozen[0], torch.cat([photos, paintings])
        encoded = self.model.encode(both)
        results = vgg(self.paint(photos, dataclasses.replace(encoded, tokens=encoded.tokens[len(photos) :])))
        same = self.paint(both, encoded)  # each picture, painted after itself
        with torch.no_grad():
            wanted = vgg(both)
        return {
            "content": 7 * losses.content_loss(results, [layer[: len(photos)] for layer in wanted]),
            "style": 10 * losses.moment_loss(results, [layer[len(photos) :] for layer in wanted]),
            # Each identity loss is a sum over photo and painting, with pixels from 0 to 1.
            "pixel identity": 70 * 2 * F.mse_loss(same / 2, both / 2),
            "feature identity": 1 * 2 * losses.feature_loss(vgg(same), wanted),
        }


def train_model(styles: Path, run: Run, preset: str = "small", content: Path = PHOTOS, **changes: Any) -> Any:
    """Trains and saves an arbitrary-style model, and returns its pipeline. `changes` replace settings of the preset."""
    check_output(run)
    settings: Any = customised(ARBITRARY_PRESETS, preset, changes)
    accelerator = start_accelerator(run)
    method = (SmallMethod if settings.collage else TextMethod)(settings, styles, content, run)
    accelerator.print(
        f"Preset {preset} on {accelerator.device.type}, mixed precision {accelerator.mixed_precision}, with "
        f"{len(method.paintings.files)} paintings and {len(method.photos.files)} photos."
    )
    return Runner(method, run, accelerator).train()
