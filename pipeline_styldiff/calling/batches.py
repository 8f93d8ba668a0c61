"""From the pictures that a user passes to batches for a painter, and back."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from diffusers import ImagePipelineOutput
from PIL import Image, ImageOps
from torch import Tensor

from ..diffusion.noise import Noise
from ..files.reading import open_picture
from ..imaging.controls import blended, filling, result_size, working_size
from ..imaging.credits import for_print
from ..imaging.finishing import Coat, finished, lay_surface
from ..imaging.people import People
from ..imaging.pictures import fitted_mask, resized_tensor, size_of, to_output, to_picture, to_tensor, unbatch
from ..options import MASKS, Options
from ..painters.painter import Canvas, Painter
from .fine_brush import fine_coat, fine_places, smooth_at
from .sitting import Sitting


@dataclasses.dataclass
class Photo:
    """One variation of one of the user's photos."""

    picture: Image.Image
    mask: Image.Image | None
    face_mask: Image.Image | None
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


def masks_for(pictures: list[Image.Image], options: Options, name: str) -> list[Any]:
    if getattr(options, name) is None:
        return [None] * len(pictures)
    masks = one_for_each(open_all(getattr(options, name), name), len(pictures), "masks")
    return [fitted_mask(mask, picture.size, name) for mask, picture in zip(masks, pictures, strict=True)]


def read_photos(image: Any, options: Options) -> list[Photo]:
    pictures, photos = open_all(image, "image"), []
    masks, face_masks = (masks_for(pictures, options, name) for name in MASKS)
    for given in zip(pictures, masks, face_masks, strict=True):
        size = result_size(given[0].size, options.width, options.height)
        picture, mask, face_mask = (x and filling(x, size) for x in given)
        mask = ImageOps.invert(mask) if options.invert_mask else mask
        seeds = range(options.num_images_per_prompt)
        photos += [Photo(picture, mask, face_mask, torch.Generator().manual_seed(seed)) for seed in seeds]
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


def care_for(name: str, painters: Sequence[tuple[Painter, float]], options: Options) -> float:
    """The dial `name` as it is asked for, or else the most that one of the styles has."""
    asked = getattr(options, name)
    return max(painter.config.get(name, 0) for painter, _ in painters) if asked is None else asked


def face_care(painters: Sequence[tuple[Painter, float]], options: Options) -> float:
    by_a_map = options.preserve_faces is None and options.face_mask is not None
    return 1.0 if by_a_map else care_for("preserve_faces", painters, options)


def content_for(painter: Painter, canvas: Canvas) -> Tensor:
    if canvas.options.scene:
        return canvas.options.scene.content(functools.partial(content_for, painter))
    extractor = getattr(canvas.options, "content_extractor", None)
    if extractor:
        return painter.coloured(extract_content(extractor, canvas.photo), canvas.photo)
    return painter.remove_style(canvas)


def painted_by(painters: Sequence[tuple[Painter, float]], canvas: Canvas) -> Tensor:
    """All three stages of each, blended."""
    canvases = [dataclasses.replace(canvas, content=content_for(painter, canvas)) for painter, _ in painters]
    return blended(
        [(painter.paint_content(own), share) for (painter, share), own in zip(painters, canvases, strict=True)]
    )


class Batch:
    """Photos that are painted at one size."""

    def __init__(self, photos: list[Photo], size: tuple[int, int], options: Options, device: torch.device) -> None:
        self.photos, self.options = photos, options
        masks = [to_tensor(photo.mask.resize(size, reducing_gap=1)) / 2 + 0.5 for photo in photos if photo.mask]
        mask, noise = torch.cat(masks).to(device) if masks else None, Noise([photo.generator for photo in photos])
        if options.scene:
            self.canvas = options.scene.canvas(noise, mask, options, device)
        else:
            small = torch.cat([resized_tensor(photo.picture, size) for photo in photos]).to(device)
            self.canvas = Canvas(small, small, mask, noise, options)

    def people_in(self, photo: Photo, finder: Any) -> People:
        find = functools.partial(finder.find, device=self.canvas.photo.device)
        people = self.options.scene.people(find) if self.options.scene else find(photo.picture)
        return people.corrected(photo.face_mask) if photo.face_mask else people

    def finish(self, paint: Tensor, painters: Sequence[tuple[Painter, float]], pipe: Any) -> None:
        """`painters` are those of `pipe`."""
        if not paint.isfinite().all():
            raise ValueError("The model's result overflowed. Paint in float32.")
        small, paint = (x.contiguous() for x in (self.canvas.photo, paint.clamp(-1, 1)))
        for photo, before, after in zip(self.photos, small.split(1), paint.split(1), strict=True):
            coats = self.people_coats(photo, Coat((0, 0, *photo.picture.size), before, after), painters, pipe)
            if self.options.scene:  # a finer brush and a surface would take several times as long
                photo.result = finished(photo.picture, coats, self.options, photo.mask)
            else:
                photo.result = self.as_a_print(photo, coats, painters)

    def people_coats(
        self, photo: Photo, whole: Coat, painters: Sequence[tuple[Painter, float]], pipe: Any
    ) -> list[Coat]:
        """From the lowest up. `painters` paint each face again with a brush that suits it."""
        care, scene = face_care(painters, self.options), self.options.scene
        if not care or not (people := self.people_in(photo, pipe._finder())).present:
            return [whole]
        alone = dataclasses.replace(self.options, scene=None)
        sitting = Sitting(photo.picture, people, care, whole, alone, photo.generator.initial_seed())
        slow = not scene and any(painter.slow for painter, _ in painters)
        paints = [
            painted_by(painters, x.canvas) for x in (pipe.progress_bar(sitting.studies) if slow else sitting.studies)
        ]
        return sitting.coats(paints)

    def as_a_print(self, photo: Photo, coats: list[Coat], painters: Sequence[tuple[Painter, float]]) -> Image.Image:
        """With its fine things, and the surface of the style that counts most among those that have one."""
        options, seed, (whole, *faces) = self.options, photo.generator.initial_seed(), coats
        care = care_for("preserve_detail", painters, options)
        if care and (found := care * fine_places(photo.picture, whole)).any():
            paint = functools.partial(painted_by, painters)
            coats = [whole, fine_coat(photo.picture, whole, found, paint, options, seed), *faces]
            whole = smooth_at(found, whole)
        result = finished(photo.picture, coats, options, photo.mask)
        surfaces = [painter.surface for painter, _ in sorted(painters, key=lambda pair: -pair[1]) if painter.surface]
        if surfaces and options.surface:
            lay_surface(result, surfaces[0], whole, options.surface * options.strength, photo.mask, seed)
        return result


def batches_of(photos: list[Photo], options: Options, device: torch.device) -> Iterator[Batch]:
    """At strength 0 there is nothing to paint."""
    painted = photos if options.strength else []
    for size, alike in itertools.groupby(painted, lambda photo: working_size(photo.picture.size, options.brush_size)):
        yield Batch(list(alike), options.scene.size if options.scene else size, options, device)


def output_of(photos: list[Photo], options: Options) -> ImagePipelineOutput | tuple[Any]:
    results = [photo.result or photo.picture.copy() for photo in photos]
    for photo, result in zip(photos, results, strict=True):
        result.info = for_print(photo.picture.info, options.dpi)
    images = to_output(results, options.output_type)
    return ImagePipelineOutput(images=images) if options.return_dict else (images,)


def extract_content(extractor: Callable[[Image.Image], Any], x: Tensor) -> Tensor:
    """A user's own style removal, from picture to picture, applied to (n, 3, height, width)."""
    return torch.cat([resized_tensor(open_picture(extractor(to_picture(one))), size_of(x)) for one in x.split(1)]).to(
        x.device
    )
