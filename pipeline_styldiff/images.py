"""Picture files: finding, reading and writing them."""

import contextlib
import io
import os
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pillow_heif
from PIL import Image, PngImagePlugin

from .checks import explained, first_line
from .pixels import MAX_PIXELS, as_picture, check_size, to_srgb

pillow_heif.register_heif_opener()

READ_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF", "HEIF")
PICTURE_SUFFIXES = {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".apng", ".webp", ".tif", ".tiff"),
    *(".bmp", ".gif", ".avif", ".heic", ".heif", ".hif"),
}
JPEG_OPTIONS = {"format": "JPEG", "quality": 95, "subsampling": 0}
TIFF_OPTIONS = {"format": "TIFF", "compression": "tiff_lzw"}
WRITE_OPTIONS: dict[str, dict[str, Any]] = {
    ".png": {"format": "PNG", "compress_level": 1},
    ".jpg": JPEG_OPTIONS,
    ".jpeg": JPEG_OPTIONS,
    ".webp": {"format": "WEBP", "lossless": True, "method": 0},
    ".tif": TIFF_OPTIONS,
    ".tiff": TIFF_OPTIONS,
    ".avif": {"format": "AVIF", "quality": 90},
    ".heic": {"format": "HEIF", "quality": 90},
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


def find_pictures(path: Path, *, outside: Path | None = None) -> list[Path]:
    """A file itself, or the pictures in a folder and its subfolders, except hidden ones and those under `outside`."""
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist. Check the path.")
    if not path.is_dir():
        return [path]
    skipped = outside and outside.resolve()
    found = []
    for folder, subfolders, names in os.walk(path):
        subfolders[:] = [n for n in subfolders if not n.startswith(".") and Path(folder, n).resolve() != skipped]
        found += [
            Path(folder, n) for n in names if not n.startswith(".") and Path(n).suffix.lower() in PICTURE_SUFFIXES
        ]
    if not found:
        raise ValueError(f"{path} holds no pictures. Use {', '.join(READ_FORMATS)}.")
    return sorted(found)


@contextlib.contextmanager
def whole_or_not_at_all(path: Path) -> Iterator[Path]:
    """Gives a file to write, which then becomes `path`. What a kill leaves is hidden, and the next write takes it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.partial")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def save_picture(picture: Image.Image, path: Path, xmp: str = "") -> None:
    options = WRITE_OPTIONS[path.suffix.lower()]
    if picture.mode == "RGBA" and options is JPEG_OPTIONS:
        raise ValueError(f"{path} cannot hold the photo's transparency. Use .png or .webp.")
    if xmp:
        chunks = PngImagePlugin.PngInfo()
        chunks.add_itxt("XML:com.adobe.xmp", xmp)
        options = options | {"xmp": xmp.encode(), "pnginfo": chunks}
    with explained(f"Cannot write {path}", "Nothing there has changed."):
        encoded = io.BytesIO()
        picture.save(encoded, **options)
        with whole_or_not_at_all(path) as scratch:
            scratch.write_bytes(encoded.getbuffer())
