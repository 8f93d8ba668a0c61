"""Reading picture files."""

import contextlib
import os
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pillow_heif
from PIL import Image

from .checks import first_line
from .pixels import MAX_PIXELS, as_picture, check_size, to_srgb

pillow_heif.register_heif_opener()

READ_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF", "HEIF")
PICTURE_SUFFIXES = {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".apng", ".webp", ".tif", ".tiff"),
    *(".bmp", ".gif", ".avif", ".heic", ".heif", ".hif"),
}


def load_picture(path: str | os.PathLike[str], *, enough: int | None = None) -> Image.Image:
    """A file's first or main picture, upright and in sRGB, with its transparency and none of its metadata.

    With `enough`, a JPEG may come reduced, which is quicker, but with no side below that many pixels.
    """
    path = Path(path).expanduser()
    if not path.is_file():
        raise FileNotFoundError(
            f"{path} {'is a folder, not a picture' if path.is_dir() else 'does not exist'}. Check the path."
        )
    with path.open("rb") as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="PIL")  # about broken metadata, and sizes below our own limit
        with decoding(path):
            picture = Image.open(file, formats=READ_FORMATS)
        check_size(picture.size, str(path))
        with decoding(path):
            if enough:
                picture.draft(None, (enough, enough))
            picture.load()
            return to_srgb(picture)


@contextlib.contextmanager
def decoding(path: Path) -> Iterator[None]:
    try:
        yield
    except Image.DecompressionBombError:
        raise ValueError(f"{path} is past the limit of {MAX_PIXELS // 10**6} megapixels. Resize it.") from None
    except Image.UnidentifiedImageError:
        raise ValueError(f"{path} is not a picture, or its start is damaged. Use {', '.join(READ_FORMATS)}.") from None
    except (OSError, ValueError, EOFError, SyntaxError, RuntimeError) as error:
        raise ValueError(f"{path} is cut short or damaged ({first_line(error)}). Copy or download it again.") from error


def open_picture(source: Any) -> Image.Image:
    """From a path, a PIL image, an array or a tensor."""
    return load_picture(source) if isinstance(source, str | os.PathLike) else as_picture(source)
