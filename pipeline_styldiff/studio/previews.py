"""What stands in for a result while its full size is painted."""

import functools
import math
from collections.abc import Callable, Hashable
from pathlib import Path

from PIL import Image, ImageEnhance, ImageOps

from ..imaging.controls import WORKING_SIDE, result_size, working_size
from ..imaging.filters import blur
from ..imaging.pictures import resized, to_picture, to_tensor
from ..options import Options
from .controls import Wish
from .remembering import fits_the_memory
from .served import picture_in
from .turns import Turn
from .workshop import Workshop

Size = tuple[int, int]

SLOW_PIXELS = 400_000  # two cores show about this many within a second
MIDDLE_PIXELS = 130_000
WASH = 32  # in pixels of the usual paint: what is broader is colour
DIMMED = 0.55


@functools.lru_cache(3)
def photo_to_paint(file: Path, result: Size, size: Size) -> Image.Image:
    """Without a print size it is the very picture that the pipeline paints, so the full size finds its strokes kept."""
    photo = picture_in(file)
    return resized(photo, size) if photo.size == result else ImageOps.fit(photo, size)


def middle_of(picture: Image.Image, whole: Size, part: Size, size: Size) -> Image.Image:
    """The `part` in the middle of `picture`, if that filled `whole`. It is brought to `size`."""
    scale = min(picture.width / whole[0], picture.height / whole[1])
    left, top = ((own - scale * side) / 2 for own, side in zip(picture.size, part, strict=True))
    return picture.resize(size, box=(left, top, picture.width - left, picture.height - top))


def share_of(size: Size, share: float) -> Size:
    """It leaves equal margins of whole pixels."""
    width, height = (side - 2 * int(side * (1 - share) / 2) for side in size)
    return width, height


class Preview:
    """For one wish. `size` is that of its result, and `painted` that of its strokes."""

    def __init__(self, workshop: Workshop, wish: Wish, turn: Turn) -> None:
        self.workshop, self.wish, self.turn = workshop, wish, turn
        self.options = Options(**wish.dials, **wish.print_size)
        self.photo = picture_in(wish.photo)
        self.masking = wish.masking(self.photo)
        self.size = result_size(self.photo.size, self.options.width, self.options.height)
        self.painted = working_size(self.size, self.options.brush_size)

    @property
    def strokes(self) -> Hashable:
        """What chooses them. At strength 0 there are none."""
        return (self.wish.photo, self.wish.look, self.painted) if self.options.strength else None

    @property
    def slow(self) -> bool:
        """Whether a fine brush makes new strokes a long wait."""
        return self.options.strength > 0 and self.options.brush_size < 1 and math.prod(self.painted) > SLOW_PIXELS

    def before(self) -> Image.Image:
        return photo_to_paint(self.wish.photo, self.size, working_size(self.size))

    def whole(self) -> Image.Image | None:
        """At the size of its strokes, or at the usual size for a broad brush. Nothing, if it would save no time."""
        size = working_size(self.size, min(1, self.options.brush_size))
        if size[0] >= self.size[0] or not fits_the_memory(size):
            return None
        # Sizes are rounded, so the dial's own value could have it painted at yet another.
        brush = WORKING_SIDE / min(size) if self.options.brush_size < 1 else self.options.brush_size
        return self.at(size, brush)

    def middle(self) -> Image.Image:
        """A part in the fine brush, on the dimmed picture in the usual brush."""
        usual = self.at(working_size(self.size), 1)
        width, height = part = share_of(usual.size, math.sqrt(MIDDLE_PIXELS / math.prod(self.painted)))
        size = round(width / self.options.brush_size), round(height / self.options.brush_size)
        cut = functools.partial(middle_of, whole=usual.size, part=part, size=size)
        fine = to_tensor(self.paint(cut(self.photo), cut, 1))
        # On its own a part gets other colours than in the whole picture.
        fine += blur(to_tensor(cut(usual)) - fine, round(WASH / self.options.brush_size))
        shown = ImageEnhance.Brightness(usual).enhance(DIMMED)
        shown.paste(to_picture(fine).resize(part), ((shown.width - width) // 2, (shown.height - height) // 2))
        return shown

    def at(self, size: Size, brush: float) -> Image.Image:
        photo = photo_to_paint(self.wish.photo, self.size, size)
        return self.paint(photo, functools.partial(ImageOps.fit, size=size), brush)

    def paint(self, photo: Image.Image, cut: Callable[[Image.Image], Image.Image], brush: float) -> Image.Image:
        """`cut` brings the mask to the same part and size as `photo`."""
        masking = self.masking and self.masking | {"mask_image": cut(self.masking["mask_image"])}
        dials = self.wish.dials | masking | {"brush_size": brush}
        return self.workshop.paint(photo, self.wish.look, self.turn, preview=True, **dials)
