"""From paint at its working size to the finished picture, with the controls, at the photo's own size."""

import dataclasses
import functools
from collections.abc import Sequence

import torch
from PIL import Image, ImageChops
from torch import Tensor

from ..options import Options
from .enlarging import Enlarger, enlarged_rows, grid_at, sample
from .filters import chroma, luma, ramp, rescale
from .lightening import COVERED, cover_by_mask, lightened, reach_of_strokes
from .people import Box
from .pictures import size_of, to_picture, to_tensor
from .surface import Surface
from .tiling import tile_by_tile

STRIP_PIXELS = 500_000
SURFACE_WHERE_SMOOTH = 0.15


@dataclasses.dataclass(frozen=True)
class Coat:
    """Paint for a part of the photo. Its tensors have one size, which is the coat's own."""

    box: Box
    photo: Tensor
    paint: Tensor
    cover: Tensor | None = None  # how far it hides the coats below, which the lowest needs not say
    sharp: Tensor | None = None  # how much of the photo's finer detail shows in it
    smooth: Tensor | None = None  # where a surface would blur what matters, as on people

    def part_of(self, mask: Image.Image) -> Tensor:
        """From 0 to 1."""
        part = mask.resize(size_of(self.paint), Image.Resampling.BILINEAR, self.box, reducing_gap=2)
        return to_tensor(part).to(self.paint.device) / 2 + 0.5

    def lightened(self, options: Options, mask: Image.Image | None) -> "Coat":
        if options.strength == 1 and mask is None and not options.preserve_tones:
            return self
        nothing = torch.zeros_like(self.paint[:, :1])
        strength = options.strength * (nothing + 1 if mask is None else self.part_of(mask))
        pictures = [self.photo, self.paint, strength, nothing if self.sharp is None else self.sharp]
        lighten = functools.partial(lightened, tones_kept=options.preserve_tones)
        return dataclasses.replace(self, paint=tile_by_tile(lighten, pictures, options.tile_size))


class Overlay:
    """Gives a coat's rows at the photo's size, from top to bottom."""

    def __init__(self, coat: Coat, picture: Image.Image) -> None:
        self.coat, self.picture = coat, picture
        self.left, self.top, self.right, self.bottom = coat.box
        self.size = (self.right - self.left, self.bottom - self.top)
        self.enlarger = Enlarger(coat.paint, self.size)
        self.detail = None  # the map of where to add detail, and the light that the coat has seen already
        if coat.sharp is not None and self.size[0] > coat.paint.shape[3]:
            self.detail = torch.cat([coat.sharp, luma(coat.photo)], dim=1)

    def rows(self, rows: range, columns: Tensor) -> Tensor:
        """Counted from the coat's top and left."""
        paint = self.enlarger.rows(rows, columns)
        if self.detail is None:
            return paint
        height = self.detail.shape[2]
        if not self.detail[:, 0, rows.start * height // self.size[1] : rows.stop * height // self.size[1] + 1].any():
            return paint
        sharp, seen = sample(self.detail, grid_at(self.size, rows, columns)).chunk(2, dim=1)
        box = (self.left, self.top + rows.start, self.right, self.top + rows.stop)
        return paint + sharp * (luma(cut_from(self.picture, box, paint))[..., columns] - seen)

    def lay_on(self, strip: Tensor, top: int) -> None:
        """`strip` has the picture's rows from `top` on."""
        first, end = max(top, self.top), min(top + strip.shape[2], self.bottom)
        if first < end and self.coat.cover is not None:
            rows = range(first - self.top, end - self.top)
            below = strip[:, :, first - top : end - top, self.left : self.right]
            cover = enlarged_rows(self.coat.cover, self.size, rows)
            if len(columns := cover.amax((0, 1, 2)).nonzero()[:, 0]):
                below[..., columns] = below[..., columns].lerp(self.rows(rows, columns), cover[..., columns])


def cut_from(picture: Image.Image, box: Box, like: Tensor) -> Tensor:
    return to_tensor(picture.crop(box))[:, :3].to(like.device)


def strips_of(size: tuple[int, int]) -> list[Box]:
    step = max(1, STRIP_PIXELS // size[0])
    return [(0, top, size[0], min(top + step, size[1])) for top in range(0, size[1], step)]


def finished(photo: Image.Image, coats: Sequence[Coat], options: Options, mask: Image.Image | None) -> Image.Image:
    """The first coat has the whole photo. Strips keep the memory low."""
    whole, *others = (Overlay(coat.lightened(options, mask), photo) for coat in coats)
    # A video lays this paint over each of its frames, and lets the frame show through there.
    mask, strength = (None, 1) if options.scene else (mask, options.strength)
    reach = None if mask is None else reach_of_strokes(coats[0].part_of(mask), coats[0].paint)
    result = Image.new("RGB", photo.size)
    for box in strips_of(photo.size):
        top, rows = box[1], range(box[1], box[3])
        strip = whole.rows(rows, torch.arange(photo.width, device=coats[0].paint.device))
        for overlay in others:
            overlay.lay_on(strip, top)
        if options.preserve_color or strength < COVERED or mask is not None:
            original = cut_from(photo, box, strip)
            if options.preserve_color:
                strip = strip + options.preserve_color * chroma(original - strip)
            if mask is None or reach is None:
                cover = ramp(strip.new_full((1,), strength), 0, COVERED)
            else:
                strengths = strength * (cut_from(mask, box, strip) / 2 + 0.5)
                cover = cover_by_mask(strengths, enlarged_rows(reach, photo.size, rows))
            strip = original.lerp(strip, cover)
        result.paste(to_picture(strip), (0, top))
    if photo.mode == "RGBA":
        result.putalpha(photo.getchannel("A"))
    return result


def lay_surface(
    result: Image.Image, surface: Surface, whole: Coat, amount: float, mask: Image.Image | None, seed: int
) -> None:
    """On the finished picture, so that all its coats share one surface. `whole` is the lowest of them."""
    if (relief := surface.relief(result, size_of(whole.paint), seed)) is None:
        return
    if whole.smooth is not None:
        relief *= rescale(1 - (1 - SURFACE_WHERE_SMOOTH) * whole.smooth, relief.shape[2:])
    levels = to_picture(relief.mul_(amount).add_(0.5 / 127.5))  # 128 changes nothing
    levels = levels.resize(result.size, Image.Resampling.BICUBIC)
    for box in strips_of(result.size):
        strip, light = result.crop(box), levels.crop(box)
        bands = [light] * 3 + [Image.new("L", strip.size, 128)] * (result.mode == "RGBA")
        result.paste(ImageChops.add(strip, Image.merge(result.mode, bands), offset=-128), box, mask and mask.crop(box))
