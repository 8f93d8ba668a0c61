"""Training a thin network as `quick`, `quality` and distilling all do."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from PIL import Image
from torch import Tensor

from ...bundled import START
from ...imaging.filters import rescale
from ...imaging.swatches import Swatches
from ...models.stored import CUT_CHECKSUM
from ...models.weights import Weights, packed
from ...painters.thin import ThinPainter
from ..data import centre_crop, random_crops
from ..losses.features import TextureFeatures, pick
from ..losses.texture import Examples, Memory, Texture, TextureLosses, dabs
from ..presets import ThinSettings
from ..starting import Start, description, initialise, restate_norms, track_statistics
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
    swatches: Swatches | None  # of the surface that large results get

    @property
    def total_steps(self) -> int:  # type: ignore[override]
        return self.settings.max_train_steps or 0

    def gather(self, photos: Sequence[Tensor]) -> None:
        raise NotImplementedError

    def read_palette(self) -> Tensor | None:
        """`None` where there is none for the network to see."""
        raise NotImplementedError

    def prepare(self, device: torch.device, dtype: torch.dtype) -> torch.optim.Optimizer:
        palette = self.read_palette()
        sees_colour = self.settings.sees_colour and palette is not None and not self.extractor
        self.config |= {"reflected_edges": True, "sees_colour": sees_colour}
        self.painter = self.untrained_painter(device, dtype, **({} if palette is None else {"palette": palette}))
        projector = self.projector.to(device, dtype)
        self.features = TextureFeatures(projector, self.settings.resolution, self.settings.wide_colour)
        smaller = [rescale(x, tuple(round(side * SMALLER_PHOTOS) for side in x.shape[2:])) for x in self.photos]
        if sees_colour:  # with their red and blue changed over, a few photos show more pairs of colours
            smaller[::2] = [x.flip(1) for x in smaller[::2]]
        with torch.no_grad():
            self.gather([x.to(device) for x in self.photos + smaller])
            batches = [self.features(self.example_crops(4))[0] for _ in range(32)]
            vectors = [torch.cat(kind).flatten(0, 1) for kind in zip(*batches, strict=True)]
            colours = torch.cat([pick(dabs(self.example_crops(4)).flatten(0, 1), 2048) for _ in range(64)])
        self.wanted_texture = Texture([Examples(kind, dtype) for kind in vectors], colours)
        self.texture = TextureLosses(self.wanted_texture, MEMORY, self.settings.colour_neighbours)
        self.network = self.painter.untrained_network()
        initialise(self.network)
        if self.settings.warm_start:
            Start.from_pretrained(START).begin(self.network, description(vectors))
        for unet in self.network.unets if self.settings.gradient_checkpointing else []:
            unet.enable_gradient_checkpointing()
        wrap_around(self.network)
        self.to(device)
        if self.settings.warm_start:
            sample = Sample.of(random_crops(self.photo_samples, 12, self.settings.resolution))
            restate_norms(self.network, lambda: self.result_of(sample))
        return self.optimizer(lambda _, weight: weight.ndim == 2)

    def example_crops(self, count: int) -> Tensor:
        return random_crops(self.examples, count, self.settings.resolution)

    def style_losses(self, raw: Tensor, content: Tensor, guide: Tensor | None) -> tuple[Losses, Tensor]:
        losses, embeddings = self.stroke_losses(raw, content, guide, self.wanted_texture, self.example_crops(len(raw)))
        if self.settings.photorealistic:  # weighted by 0, not dropped: several processes need every gradient
            losses |= {name: 0 * losses[name] for name in ("gram", "nearest", "adversarial", "critic")}
        return losses, embeddings

    def begin_step(self, step: int, optimizer: torch.optim.Optimizer) -> None:
        super().begin_step(step, optimizer)
        track_statistics(self.network, step, self.total_steps)

    @torch.no_grad()
    def preview(self) -> Image.Image:
        self.network.eval()
        side = min(self.photo_samples[0].shape[2:]) // self.network.multiple * self.network.multiple
        shown = self.photo_samples[: len(self.photos)][2::3][:PREVIEWED] or self.photo_samples[:1]
        return self.sheet([self.result_of(Sample.of(centre_crop(x, side, side))) for x in shown])

    def result_of(self, sample: Sample) -> Tensor:
        return self.reversed_from(sample.latents, sample.content, torch.Generator().manual_seed(0))

    def learned(self) -> Weights:
        palette = self.painter.palette
        return packed(self.network.stored() | self.averaged_weights()) | (
            {} if palette is None else {"palette": palette}
        )

    def pipeline(self, config: dict[str, Any], weights: Weights) -> Any:
        config = config | {"preserve_detail": float(not self.steps.num_inversion_steps)}  # inversion is too slow for it
        if self.swatches:
            config, weights = config | self.swatches.settings(), weights | self.swatches.tensors()
        pipe = super().pipeline(config, weights)
        pipe.style.register_to_config(**{CUT_CHECKSUM: self.network.cut_crc32})
        return pipe
