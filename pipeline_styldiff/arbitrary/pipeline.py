"""Repaints photos in the manner of any painting, with no training for that painting."""

from collections.abc import Sequence
from typing import Any

import torch
from diffusers import DiffusionPipeline, ModelMixin
from torch import Tensor

from ..checks import check_range
from ..controls import WORKING_SIDE, Controls, blend, shares
from ..folders import SavingMixin
from ..noise import Generators, Normal, drawn
from ..painting import Follower, OneOrMoreGenerators, PaintingMixin
from ..pixels import at_short_side, rescale, unbatch
from ..tiling import DEFAULT_TILE, MIN_TILE, at_any_size
from .collage import recoloured
from .model import TOKEN, ArbitraryStyleModel, EncodedPainting

JITTER_CELL, JITTER = 8, 0.12


def jitter(x: Tensor, normal: Normal) -> Tensor:
    """Without some noise in the guide, a flat sky would be one piece of the painting over and over."""
    return JITTER * rescale(normal((1, 1, *(side // JITTER_CELL + 1 for side in x.shape[2:]))), x.shape[2:])


def model_inputs(photos: Tensor, painting: EncodedPainting, generators: Generators) -> Tensor:
    """What needs the whole photo, and so comes before tiling: (photo, guide), as six channels."""
    if not painting.pieces:
        return torch.cat([photos, photos], dim=1)
    photos = recoloured(photos, painting.pieces.statistics)
    return torch.cat([photos, photos + drawn(jitter, photos, generators)], dim=1)


class ArbitraryStylePipeline(PaintingMixin, SavingMixin, DiffusionPipeline):
    """Repaints photos in the manner of any painting.

    Args:
        model: The transformer, from `styldiff train-arbitrary`.
    """

    model: ArbitraryStyleModel

    def __init__(self, model: ModelMixin) -> None:
        super().__init__()
        self.register_modules(model=model)
        self._dtype = model.requested_dtype

    def _autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32)

    @torch.no_grad()
    def encode_style(self, painting: Any) -> EncodedPainting:
        """Pass the result as `style_image` to paint many photos with one encoding."""
        with self._autocast():
            return self.model.encode(at_short_side(self._open(painting), WORKING_SIDE).to(self.device))

    @torch.no_grad()
    def __call__(
        self,
        image: Any,
        style_image: Any,
        *,
        style_weights: Sequence[float] | None = None,
        strength: float = 1.0,
        brush_size: float = 1.0,
        preserve_color: bool = False,
        mask_image: Any = None,
        tile_size: int = DEFAULT_TILE,
        num_images_per_prompt: int = 1,
        generator: OneOrMoreGenerators = None,
        output_type: str = "pil",
        return_dict: bool = True,
        scene: Follower | None = None,
    ) -> Any:
        """Repaints `image` after `style_image`: a painting, its encoding, or a list of them to blend.

        The other arguments are those of `StyleDiffusionPipeline`.
        """
        controls = Controls(strength, brush_size, preserve_color)
        check_range("tile_size", tile_size, MIN_TILE, 2**16, whole=True)
        if (generator is not None or num_images_per_prompt > 1) and not self.model.config.collage:
            raise ValueError("This model draws no noise, so seeds and variations do not apply.")
        sources = unbatch(style_image)
        used = [
            (source, share) for source, share in zip(sources, shares(style_weights, len(sources)), strict=True) if share
        ]
        paintings = [source if hasattr(source, "tokens") else self.encode_style(source) for source, _ in used]

        def paint_after(painting: EncodedPainting, photos: Tensor, generators: Generators) -> Tensor:
            def network(x: Tensor) -> Tensor:
                return self.model(x[:, :3], painting, x[:, 3:])

            with self._autocast():
                return at_any_size(network, model_inputs(photos, painting, generators), multiple=TOKEN, tile=tile_size)

        def paint(photos: Tensor, generators: Generators) -> Tensor:
            return blend(
                [paint_after(painting, photos, generators) for painting in paintings], [share for _, share in used]
            )

        return self._repaint(
            paint, image, controls, mask_image, num_images_per_prompt, generator, output_type, return_dict, scene
        )

    def _parts(self, include_base: bool | None) -> dict[str, Any]:
        if include_base:
            raise ValueError("include_base does not apply: an arbitrary-style model has no base.")
        return {"model": self.model}
