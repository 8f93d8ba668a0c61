"""A coat for the fine things in a large photo, which is painted at up to twice the usual size."""

import dataclasses
import math
from collections.abc import Callable

import torch
from PIL import Image
from torch import Tensor

from ..diffusion.noise import Noise
from ..imaging.controls import working_size
from ..imaging.enlarging import sampled_box
from ..imaging.filters import blur, luma, rescale
from ..imaging.fine_things import fine_things_in, on_lines
from ..imaging.finishing import Coat
from ..imaging.pictures import resized_tensor, size_of
from ..options import Options
from ..painters.painter import Canvas

FINE_FROM = 1.5  # pixels of the photo to one of the usual paint
FINE_BUDGET = 700_000  # pixels to paint. A large part gets a less fine brush, down to `FINE_FROM`
FINE_SMOOTH = 0.765  # against a face, which takes less of a surface
FINE_MARGIN, FINE_GROUND = 12, 12  # in pixels of the usual paint, and of the fine paint
FINE_STROKES, DRAWN_LINES, FINE_SHARP = 0.6, 0.75, 0.75  # the shares of the paint's marks, the photo's, and its finest


def span_of(found: Tensor, dim: int) -> slice:
    (places,) = found.sum(dim).nonzero(as_tuple=True)
    return slice(max(0, int(places[0]) - FINE_MARGIN), min(found.shape[1 - dim], int(places[-1]) + 1 + FINE_MARGIN))


def fine_places(picture: Image.Image, whole: Coat) -> Tensor:
    """From 0 to 1, at the size of the usual paint whatever the brush. `whole` is the paint of the whole picture."""
    width, height = working_size(picture.size)
    if picture.width < FINE_FROM * width or size_of(whole.paint)[0] > FINE_FROM * width:
        return whole.paint.new_zeros(1, 1, 1, 1)  # the photo has no more to give, or the brush is fine already
    found = fine_things_in(luma(resized_tensor(picture, (2 * width, 2 * height)).to(whole.paint.device)))
    return found if whole.smooth is None else found * (1 - rescale(whole.smooth, found.shape[2:]))


def fine_coat(
    picture: Image.Image, whole: Coat, found: Tensor, paint: Callable[[Canvas], Tensor], options: Options, seed: int
) -> Coat:
    """For the places `found`. Only the part of the photo that holds them is painted."""
    width, height = size_of(found)
    rows, columns = span_of(found[0, 0], 1), span_of(found[0, 0], 0)
    left, right = (round(x * picture.width / width) for x in (columns.start, columns.stop))
    top, bottom = (round(y * picture.height / height) for y in (rows.start, rows.stop))
    box = (left, top, right, bottom)
    part, size = picture.crop(box), (columns.stop - columns.start, rows.stop - rows.start)
    zoom = min(max(math.sqrt(FINE_BUDGET / math.prod(size)), FINE_FROM), 2)
    photo, seen = (resized_tensor(part, (round(k * size[0]), round(k * size[1]))).to(found.device) for k in (2, zoom))
    fine = paint(Canvas(seen, seen, None, Noise([torch.Generator().manual_seed(seed)]), options))
    fine = rescale(fine.clamp(-1, 1), photo.shape[2:])
    cover, below = (sampled_box(x, picture.size, box, photo) for x in (found, whole.paint))
    lines = on_lines(light := luma(photo))
    marks = FINE_STROKES * fine + DRAWN_LINES * blur(light, 3).lerp(light, lines)
    # The colours are those below, since on its own a part gets others.
    return Coat(box, photo, marks + blur(below - marks, FINE_GROUND), cover, FINE_SHARP * cover * lines)


def smooth_at(found: Tensor, whole: Coat) -> Coat:
    """`whole`, with less of a surface on its fine things too."""
    smooth = FINE_SMOOTH * rescale(found, whole.paint.shape[2:])
    return dataclasses.replace(whole, smooth=smooth if whole.smooth is None else smooth.maximum(whole.smooth))
