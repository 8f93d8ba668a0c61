"""Reading picture files."""

import os
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pillow_heif
from PIL import Image

from ..checks import first_line
from ..imaging.pictures import MAX_PIXELS, as_pil, plain_picture, turned
from .colour_spaces import SRGB_SPACE, from_space, stated_space
from .exif import orientation_of
from .readers.decoding import CONVERT_ADVICE, Refusal, decoded
from .readers.heif import read_avif, read_heic
from .readers.jpeg import read_jpeg
from .readers.kinds import HEAD_BYTES, kind_of, not_read
from .readers.png import read_png
from .readers.tiff import read_tiff
from .stated_credits import loaded_credits, turned_credits

pillow_heif.register_heif_opener()


def read_plainly(file: BinaryIO, enough: int | None) -> Image.Image:
    return decoded(Image.open(file, formats=("WEBP", "BMP", "GIF")))


READERS = {
    "JPEG": read_jpeg,
    "PNG": read_png,
    "WEBP": read_plainly,
    "TIFF": read_tiff,
    "BMP": read_plainly,
    "GIF": read_plainly,
    "AVIF": read_avif,
    "HEIF": read_heic,
}
READ_FORMATS = tuple(READERS)


def check_file(path: Path) -> None:
    if path.is_file():
        return
    if path.parts[:1] in (("http:",), ("https:",)):
        raise ValueError("A picture cannot be a web address. Download it first, as diffusers.utils.load_image does.")
    if path.is_dir() and not os.access(path, os.R_OK):
        raise PermissionError(f"{path} is a folder that you may not read. Check its permissions.")
    if path.is_symlink() and not path.exists():
        raise FileNotFoundError(f"{path} is a link to {os.readlink(path)}, which does not exist. Mend or remove it.")
    cause = "is a folder, not a picture" if path.is_dir() else "is not a regular file" if path.exists() else None
    raise FileNotFoundError(f"{path} {cause or 'does not exist'}. Check the path.")


def read_picture(file: BinaryIO, suffix: str, enough: int | None) -> Image.Image:
    if not (head := file.read(HEAD_BYTES)):
        raise Refusal("is not a picture: the file is empty. Copy or download it again.")
    if not (kind := kind_of(head, suffix)):
        raise Refusal(f"is not a picture, or its start is damaged. Use {', '.join(READ_FORMATS)}.")
    if kind not in READERS:
        raise not_read(kind)
    file.seek(0)
    try:
        return READERS[kind](file, enough)
    except Refusal:
        raise
    except MemoryError:
        raise Refusal("needs more memory than is free, or is damaged. Close other programs, or resize it.") from None
    except Image.DecompressionBombError:
        raise Refusal(f"is past the limit of {MAX_PIXELS // 10**6} megapixels. Resize it.") from None
    except Exception as error:  # decoders raise many types
        cause = "its header cannot be read" if isinstance(error, Image.UnidentifiedImageError) else first_line(error)
        if "unsupported" in cause.lower() or "no decoding plugin" in cause.lower():
            raise Refusal(f"is a kind of {kind} that cannot be read ({cause}). {CONVERT_ADVICE}") from error
        raise Refusal(f"is cut short or damaged ({cause}). Copy or download it again.") from error


def to_srgb(source: Image.Image, *, copy: bool = True) -> Image.Image:
    """Upright and plain, with its stated colours converted. Without `copy`, it may share its pixels with `source`."""
    credits = loaded_credits(as_pil(source))  # loading also finds EXIF at the end of a PNG
    orientation = orientation_of(source)
    picture = turned(source, orientation)
    if picture is source:  # the result is a plain image, with no file or tags behind it
        picture = source.copy() if copy else source._new(source.im)
    if space := None if picture.mode in ("LAB", "CMYK") else stated_space(picture.info):  # those have no primaries
        picture.info.pop("icc_profile", None)
    picture = plain_picture(picture, getattr(source, "tag_v2", {}))
    if space and space != SRGB_SPACE:
        picture = from_space(np.asarray(picture), space)
    picture.info = turned_credits(credits, orientation)
    return picture


def load_picture(path: str | os.PathLike[str], *, enough: int | None = None) -> Image.Image:
    """A file's first or main picture, upright and in sRGB, with its transparency.

    Of its metadata, `info` keeps only "dpi", "Author" and "Copyright", as far as the file has them.
    With `enough`, a JPEG or HEIC may come reduced, which is quicker, but with no side below that many pixels.
    """
    path = Path(path).expanduser()
    check_file(path)
    with path.open("rb") as file:
        try:
            return to_srgb(read_picture(file, path.suffix, enough), copy=False)
        except Refusal as refusal:
            raise ValueError(f"{path} {refusal}") from refusal.__cause__


def open_picture(source: Any) -> Image.Image:
    """From a path, a PIL image, an array or a tensor."""
    return load_picture(source) if isinstance(source, str | os.PathLike) else to_srgb(as_pil(source))
