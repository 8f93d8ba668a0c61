"""From a frame's paint to the finished frame: with its mask, its fade, its bars and its transparency."""

import numpy as np
from PIL import Image

from ..imaging.controls import working_size
from ..imaging.lightening import COVERED, cover_by_mask, reach_of_strokes
from ..imaging.pictures import to_picture, to_tensor
from ..options import Options
from .arrays import Array, cv2, resized, size_of
from .moments import Moment


def cover_of(mask: Image.Image, paint: Array, options: Options) -> Image.Image:
    """As in a photo, strokes thin out inside the mask's edge. The mask itself is followed to the pixel."""
    size = working_size(mask.size, options.brush_size)
    small = to_tensor(mask.resize(size, Image.Resampling.BILINEAR, reducing_gap=2)) / 2 + 0.5
    reach = reach_of_strokes(small, to_tensor(Image.fromarray(resized(paint, size)))[:, :3])
    cover = to_picture(2 * cover_by_mask(options.strength * small, reach) - 1).resize(
        mask.size, Image.Resampling.BILINEAR
    )
    return Image.fromarray(np.asarray(cover) * (np.asarray(mask) > 0))


def shown(moment: Moment, paint: Array, options: Options) -> Image.Image:
    dimmed = paint if moment.light == 1 else cv2.convertScaleAbs(paint, alpha=moment.light)
    part = Image.frombytes("RGB", size_of(paint), dimmed, "raw", "RGBX")
    if moment.mask:
        cover = cover_of(moment.mask.crop(moment.box), paint, options)
    elif options.strength < COVERED:
        cover = Image.new("L", part.size, round(255 * options.strength / COVERED))
    elif (part.size, part.mode) == (moment.picture.size, moment.picture.mode):
        return part
    else:
        cover = None
    result = moment.picture.copy()
    result.paste(part, moment.box, cover)
    if result.mode == "RGBA":
        result.putalpha(moment.picture.getchannel("A"))
    return result
