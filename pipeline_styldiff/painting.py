"""What every pipeline here does around its model: pictures in, precision, controls, pictures out."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from diffusers import ImagePipelineOutput
from PIL import Image
from torch import Tensor

from .checks import check_range
from .controls import Controls, finish
from .hardware import best_dtype
from .noise import Generators
from .pixels import as_mask, as_picture, resized_tensor, to_output, unbatch

Paint = Callable[[Tensor, Generators], Tensor]  # a batch of photos and their generators -> paintings
Follower = Callable[[Paint, Tensor, Generators], Tensor]  # calls a `Paint`, with what it knows of earlier frames
OneOrMoreGenerators = torch.Generator | Sequence[torch.Generator] | None


class PaintingMixin:
    """For a `DiffusionPipeline`. Stored weights keep their precision; `dtype` is the one that painting runs in."""

    device: torch.device
    _dtype: torch.dtype | None = None

    @property
    def dtype(self) -> torch.dtype:
        return self._dtype or best_dtype(self.device)

    def to(self, *args: Any, dtype: torch.dtype | None = None, **kwargs: Any) -> Any:
        self._dtype = next((arg for arg in args if isinstance(arg, torch.dtype)), dtype or self._dtype)
        kwargs["silence_dtype_warnings"] = True  # a style is stored in float16, but does not paint in it
        return super().to(*(arg for arg in args if not isinstance(arg, torch.dtype)), **kwargs)  # type: ignore[misc]

    def _open(self, source: Any) -> Image.Image:
        return as_picture(source)

    def _open_all(self, sources: Any, name: str) -> list[Image.Image]:
        pictures = [self._open(source) for source in unbatch(sources)]
        if not pictures:
            raise ValueError(f"{name} is empty. Pass a picture, or a list of them.")
        return pictures

    def _masks(self, mask_image: Any, photos: list[Image.Image]) -> Sequence[Image.Image | None]:
        if mask_image is None:
            return [None] * len(photos)
        masks = self._open_all(mask_image, "mask_image")
        if len(masks) not in (1, len(photos)):
            raise ValueError(f"Got {len(masks)} masks for {len(photos)} photos. Pass one mask, or one for each.")
        return [as_mask(mask, photo.size) for photo, mask in zip(photos, itertools.cycle(masks))]

    def _repaint(
        self,
        paint: Paint,
        image: Any,
        controls: Controls,
        mask_image: Any,
        variations: int,
        generator: OneOrMoreGenerators,
        output_type: str,
        return_dict: bool,
        scene: Follower | None,
    ) -> ImagePipelineOutput | tuple[Any]:
        check_range("num_images_per_prompt", variations, 1, 1000, whole=True)
        if output_type not in ("pil", "np", "pt"):
            raise ValueError(f"output_type must be 'pil', 'np' or 'pt', not {output_type!r}.")
        photos = self._open_all(image, "image")
        masks = self._masks(mask_image, photos)
        jobs = [(photo, mask, seed) for photo, mask in zip(photos, masks, strict=True) for seed in range(variations)]
        if generator is None:
            generators = [torch.Generator().manual_seed(seed) for _, _, seed in jobs]
        else:
            generators = [generator] * len(jobs) if isinstance(generator, torch.Generator) else list(generator)
        if len(generators) != len(jobs):
            raise ValueError(f"Got {len(generators)} generators for {len(jobs)} pictures. Pass one, or one for each.")
        if not controls.strength:
            results = [photo.copy() for photo, _, _ in jobs]
        else:
            results = []
            sizes = [controls.working_size(photo.size) for photo, _, _ in jobs]
            for size, run in itertools.groupby(range(len(jobs)), sizes.__getitem__):
                batch = list(run)
                small = torch.cat([resized_tensor(jobs[i][0], size) for i in batch]).to(self.device)
                chances = [generators[i] for i in batch]
                painted = scene(paint, small, chances) if scene else paint(small, chances)
                if not painted.isfinite().all():
                    raise ValueError(f"The model's result overflowed in {self.dtype}. Paint in float32.")
                for i, before, after in zip(batch, small.split(1), painted.clamp(-1, 1).split(1), strict=True):
                    results.append(finish(jobs[i][0], before, after, controls, jobs[i][1]))
        images = to_output(results, output_type)
        return ImagePipelineOutput(images=images) if return_dict else (images,)
