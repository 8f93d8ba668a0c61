"""From the pictures that a user passes to batches for a painter, and back."""

import dataclasses
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from diffusers import ImagePipelineOutput
from PIL import Image
from torch import Tensor

from ..diffusion.noise import Noise
from ..files.reading import open_picture
from ..imaging.controls import finished, working_size
from ..imaging.pictures import as_mask, resized_tensor, to_output, to_picture, to_tensor, unbatch
from ..options import Options
from ..painters.painter import Canvas, Painter


@dataclasses.dataclass
class Photo:
    """One variation of one of the user's photos."""

    picture: Image.Image
    mask: Image.Image | None
    generator: torch.Generator
    result: Image.Image | None = None


def open_all(sources: Any, name: str) -> list[Image.Image]:
    if pictures := [open_picture(source) for source in unbatch(sources)]:
        return pictures
    raise ValueError(f"{name} is empty. Pass a picture, or a list of them.")


def one_for_each(items: list[Any], count: int, name: str) -> list[Any]:
    if len(items) not in (1, count):
        raise ValueError(f"Got {len(items)} {name} for {count} pictures. Pass one, or one for each.")
    return items * (count // len(items))


def read_photos(image: Any, options: Options) -> list[Photo]:
    pictures, photos = open_all(image, "image"), []
    masks = [None] if options.mask_image is None else open_all(options.mask_image, "mask_image")
    for picture, mask in zip(pictures, one_for_each(masks, len(pictures), "masks"), strict=True):
        mask = mask and as_mask(mask, picture.size)
        photos += [Photo(picture, mask, torch.Generator().manual_seed(i)) for i in range(options.num_images_per_prompt)]
    if options.generator is not None:
        generators = one_for_each(unbatch(options.generator), len(photos), "generators")
        for photo, generator in zip(photos, generators, strict=True):
            if not isinstance(generator, torch.Generator):
                raise ValueError(f"generator is {generator!r}. For a seed, pass torch.Generator().manual_seed(seed).")
            photo.generator = generator
    return photos


def checked_painters(painters: Sequence[tuple[Painter, float]], options: Options) -> list[tuple[Painter, float]]:
    for painter, _ in painters:
        painter.check(options)
    if options.varied and not any(painter.draws_noise(options) for painter, _ in painters):
        raise ValueError(
            "This painter draws no noise, so seeds and variations do not apply. A style that inverts with DDIM "
            "gives diverse results with num_inversion_steps at 0."
        )
    return list(painters)


class Batch:
    """Photos that are painted at one size."""

    def __init__(self, photos: list[Photo], size: tuple[int, int], options: Options, device: torch.device) -> None:
        self.photos, self.options = photos, options
        self.small = torch.cat([resized_tensor(photo.picture, size) for photo in photos]).to(device)
        masks = [to_tensor(photo.mask.resize(size, reducing_gap=1)) / 2 + 0.5 for photo in photos if photo.mask]
        noise = Noise([photo.generator for photo in photos])
        canvas = Canvas(self.small, self.small, torch.cat(masks).to(device) if masks else None, noise, options)
        self.canvas = options.scene.steadied(canvas) if options.scene else canvas

    def finish(self, paint: Tensor) -> None:
        if not paint.isfinite().all():
            raise ValueError("The model's result overflowed. Paint in float32.")
        paint = paint[:, :, -self.small.shape[2] :, -self.small.shape[3] :].clamp(-1, 1)  # without a scene's margin
        for photo, before, after in zip(self.photos, self.small.split(1), paint.split(1), strict=True):
            photo.result = finished(photo.picture, before, after, self.options, photo.mask)


def batches_of(photos: list[Photo], options: Options, device: torch.device) -> Iterator[Batch]:
    """At strength 0 there is nothing to paint."""
    painted = photos if options.strength else []
    for size, alike in itertools.groupby(painted, lambda photo: working_size(photo.picture.size, options.brush_size)):
        yield Batch(list(alike), size, options, device)


def output_of(photos: list[Photo], options: Options) -> ImagePipelineOutput | tuple[Any]:
    images = to_output([photo.result or photo.picture.copy() for photo in photos], options.output_type)
    return ImagePipelineOutput(images=images) if options.return_dict else (images,)


def extract_content(extractor: Callable[[Image.Image], Any], x: Tensor) -> Tensor:
    """A user's own style removal, from picture to picture, applied to (n, 3, height, width)."""
    size = (x.shape[3], x.shape[2])
    return torch.cat([resized_tensor(open_picture(extractor(to_picture(one))), size) for one in x.split(1)]).to(
        x.device
    )
