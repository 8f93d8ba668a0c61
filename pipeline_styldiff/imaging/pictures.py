"""Pictures in memory: PIL images, arrays and tensors in, upright 8-bit sRGB in between, and out again."""

import contextlib
import io
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from PIL import ExifTags, Image, ImageChops, ImageCms
from torch import Tensor

from .credits import srgb_profile

MAX_PIXELS = 150_000_000
MAX_ASPECT = 6
UPRIGHT_TURNS = {  # by EXIF orientation
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def check_picture_size(size: tuple[int, int]) -> None:
    if not 0 < size[0] * size[1] <= MAX_PIXELS:
        raise ValueError(
            f"The picture is {size[0]} x {size[1]}. Resize it: it may have 1 pixel to {MAX_PIXELS // 10**6} megapixels."
        )


def usual_white(values: np.ndarray, mode: str) -> int:
    """Floats and 32-bit integers have no fixed white, so take the lowest usual one that fits all but highlights."""
    if mode == "I":
        return next((white for white in (255, 65535) if values.max() < 2 * white), 2**31 - 1)
    if values.max() >= 2 and np.array_equal(values, values.round()):  # levels, however dark the picture is
        return 255 if values.max() < 2 * 255 else 65535
    return next((white for white in (1, 255) if np.mean(values >= 2 * white) <= 0.01), 65535)


def grey_in_eight_bits(picture: Image.Image, tiff_tags: Mapping[int, Any]) -> Image.Image:
    """12-bit, 16-bit and floating-point grey, which Pillow's `convert` would clip to white or black."""
    values = np.asarray(picture)
    if picture.mode in ("I", "F"):
        values = np.nan_to_num(values, posinf=65535, neginf=0)
        white = usual_white(values, picture.mode)
    else:
        white = 4095 if tiff_tags.get(ExifTags.Base.BitsPerSample) == (12,) else 65535
    grey = Image.fromarray((values.clip(0, white) * np.float32(255 / white)).round().astype(np.uint8))
    if tiff_tags.get(ExifTags.Base.PhotometricInterpretation) == 0:  # white is zero: Pillow inverts only up to 8 bits
        grey = ImageChops.invert(grey)
    if "transparency" in picture.info:
        grey.putalpha(Image.fromarray(values != picture.info["transparency"]).convert("L"))
    return grey


def turned(picture: Image.Image, orientation: int | None) -> Image.Image:
    return picture.transpose(UPRIGHT_TURNS[orientation]) if orientation in UPRIGHT_TURNS else picture


def plain_picture(picture: Image.Image, tiff_tags: Mapping[int, Any]) -> Image.Image:
    """In 8-bit sRGB with no metadata: RGBA if any pixel is see-through, RGB otherwise. It may change `picture`."""
    profile = None if picture.mode == "LAB" else picture.info.get("icc_profile")  # Pillow converts Lab itself
    if picture.mode.startswith(("I", "F")):
        picture = grey_in_eight_bits(picture, tiff_tags)
    if picture.mode == "La":  # premultiplied, which converts to nothing else
        picture = picture.convert("LA")
    grey = picture.mode in ("1", "L", "LA")
    alpha = None
    if picture.has_transparency_data:
        picture = picture.convert("RGBA")
        alpha = picture.getchannel("A")
    mode = "L" if grey else "CMYK" if picture.mode == "CMYK" else "RGB"
    if picture.mode != mode:
        picture = picture.convert(mode)
    if profile and profile != srgb_profile():
        # As in browsers, a broken profile, or one for another colour space, counts as none.
        with contextlib.suppress(ImageCms.PyCMSError, TypeError):
            srgb = ImageCms.createProfile("sRGB")
            picture = ImageCms.profileToProfile(picture, io.BytesIO(profile), srgb, outputMode="RGB") or picture
    if picture.mode != "RGB":
        picture = picture.convert("RGB")
    if alpha and alpha.getextrema()[0] != 255:
        picture.putalpha(alpha)
    picture.info = {}
    return picture


def from_array(values: np.ndarray) -> Image.Image:
    """(height, width) or (height, width, 1 to 4): uint8, uint16, bool, or floats from 0 to 1."""
    if values.ndim not in (2, 3) or (values.ndim == 3 and values.shape[2] > 4) or not values.size:
        raise ValueError(
            f"Shape {values.shape} is no picture: arrays are (height, width, channels), tensors "
            "(channels, height, width), with at most 4 channels."
        )
    if values.dtype != np.uint8:
        values = values / np.float32(65535) if values.dtype == np.uint16 else values.astype(np.float32)
        if not -0.01 <= values.min() <= values.max() <= 1.01:
            raise ValueError(
                f"The picture's values run from {values.min():.3g} to {values.max():.3g}. Scale them to 0..1."
            )
        values = (values.clip(0, 1) * 255).round().astype(np.uint8)
    return Image.fromarray(values[..., 0] if values.shape[2:] == (1,) else values)


def as_pil(source: Any) -> Image.Image:
    if isinstance(source, Tensor):
        source = source.detach().cpu()
        source = source.float() if source.is_floating_point() else source
        source = (source.permute(1, 2, 0) if source.ndim == 3 else source).numpy()
    if isinstance(source, np.ndarray):
        source = from_array(source)
    if not isinstance(source, Image.Image):
        raise TypeError(f"A picture is a PIL image, an array or a tensor, not {type(source).__name__}.")
    check_picture_size(source.size)
    return source


def unbatch(sources: Any) -> list[Any]:
    """The single pictures in a list, in a 4-dimensional batch, or in one picture."""
    if isinstance(sources, list | tuple):
        return [single for source in sources for single in unbatch(source)]
    return list(sources) if getattr(sources, "ndim", 0) == 4 else [sources]


def fitted_mask(picture: Image.Image, size: tuple[int, int], name: str) -> Image.Image:
    """White paints; black and transparent keep the photo. One colour on a clear layer paints, whatever it is."""
    scale = max(picture.size) / max(size)
    if any(abs(own - side * scale) > max(1, scale, 0.02 * own) for own, side in zip(picture.size, size, strict=True)):
        raise ValueError(
            f"{name} is {picture.width} x {picture.height} and the photo {size[0]} x {size[1]}. "
            "Give them the same shape."
        )
    mask = picture.convert("L")
    if picture.mode == "RGBA":
        alpha = picture.getchannel("A")
        one_colour = np.count_nonzero(mask.histogram(alpha)) == 1
        mask = alpha if one_colour else ImageChops.multiply(mask, alpha)
    return mask.resize(size, Image.Resampling.BILINEAR)


def to_tensor(picture: Image.Image) -> Tensor:
    """(1, channels, height, width), from -1 to 1."""
    return torch.from_numpy(np.atleast_3d(np.array(picture)))[None].permute(0, 3, 1, 2).div(127.5).sub_(1)


def size_of(x: Tensor) -> tuple[int, int]:
    """As PIL gives it: width, then height."""
    return x.shape[3], x.shape[2]


def to_picture(x: Tensor) -> Image.Image:
    levels = x[0].add(1).mul_(127.5).round_().clamp_(0, 255).to("cpu", torch.uint8)
    return Image.merge(("L", "LA", "RGB", "RGBA")[len(levels) - 1], [Image.fromarray(band) for band in levels.numpy()])


def resized(picture: Image.Image, size: tuple[int, int]) -> Image.Image:
    return picture.resize(size, Image.Resampling.LANCZOS, reducing_gap=3)


def resized_tensor(picture: Image.Image, size: tuple[int, int]) -> Tensor:
    """RGB at `size`. What is see-through turns grey, so that hidden colours leave no mark."""
    picture = resized(picture, size)
    if picture.mode == "RGBA":
        picture = Image.alpha_composite(Image.new("RGBA", size, "grey"), picture).convert("RGB")
    return to_tensor(picture)


def at_short_side(picture: Image.Image, side: int) -> Tensor:
    """Of a very long picture, the middle: enlarged whole, it would fill the memory."""
    limit = MAX_ASPECT * min(picture.size)
    left, top = (max(0, own - limit) // 2 for own in picture.size)
    picture = picture.crop((left, top, min(picture.width, left + limit), min(picture.height, top + limit)))
    width, height = (round(own * side / min(picture.size)) for own in picture.size)
    return resized_tensor(picture, (width, height))


def to_output(pictures: list[Image.Image], output_type: str) -> Any:
    """As diffusers gives them: PIL images, or a batch from 0 to 1. Mixed shapes stay a list."""
    if output_type == "pil":
        return pictures
    arrays = [np.asarray(picture, np.float32) / 255 for picture in pictures]
    alike = len({array.shape for array in arrays}) == 1
    if output_type == "np":
        return np.stack(arrays) if alike else arrays
    tensors = [torch.from_numpy(array).permute(2, 0, 1) for array in arrays]
    return torch.stack(tensors) if alike else tensors
