"""What goes between the browser and the studio: uploads, pictures for the screen, and files to download."""

import base64
import contextlib
import functools
import io
import secrets
import tempfile
import time
import unicodedata
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar
from urllib.parse import quote

from gradio.utils import get_upload_folder
from PIL import Image, ImageOps

from ..bundled import PAINTING, PHOTOS
from ..files.reading import load_picture

Result = TypeVar("Result")

EXAMPLE_PHOTOS = {name: PHOTOS / f"{name}.jpg" for name in ("chambord", "macaw", "mariachi", "cat")}
EXAMPLE_PAINTINGS = {"starry_night": PAINTING}
LARGEST_UPLOAD = 200  # MB
KEPT_SECONDS = 4 * 3600
LONGEST_STEM = 100  # bytes


def file_of(dropped: object, what: str) -> Path:
    """`dropped` comes from a browser: an example's name, or where its upload went."""
    if example := (EXAMPLE_PHOTOS | EXAMPLE_PAINTINGS).get(str(dropped)):
        return example
    file = Path(str(dropped)).resolve()
    if not (file.is_relative_to(Path(get_upload_folder()).resolve()) and file.is_file()):
        raise ValueError(f"The studio no longer has your {what}. Drop it in again.")
    return file


def remembered(count: int) -> Callable[[Callable[..., Result]], Callable[..., Result]]:
    """For a function of a file, as long as that stays the same. A run may be deleted, and its name taken again."""

    def decorate(function: Callable[..., Result]) -> Callable[..., Result]:
        cached = functools.lru_cache(count)(lambda written, *arguments: function(*arguments))
        return functools.wraps(function)(lambda file, *rest: cached(file.stat().st_mtime_ns, file, *rest))

    return decorate


@remembered(3)
def picture_in(file: Path) -> Image.Image:
    return load_picture(file)


@functools.lru_cache(8)
def reduced(photo: Path, size: tuple[int, int]) -> Image.Image:
    """Cut to the shape of `size`, as the result will be."""
    return ImageOps.fit(picture_in(photo), size, Image.Resampling.BICUBIC)


def within(size: tuple[int, int], side: int) -> tuple[int, int]:
    scale = min(1, side / max(size))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def for_the_screen(picture: Image.Image, side: int) -> str:
    """The address of a reduced copy, which holds the picture itself and none of its metadata."""
    picture, data = picture.resize(within(picture.size, side), Image.Resampling.BICUBIC, reducing_gap=2), io.BytesIO()
    picture.info, kind = {}, "webp" if picture.mode == "RGBA" else "jpeg"
    picture.save(data, kind, quality=90)
    return f"data:image/{kind};base64,{base64.b64encode(data.getbuffer()).decode()}"


@remembered(32)
def file_for_the_screen(file: Path, side: int) -> str:
    return for_the_screen(picture_in(file), side)


def file_name(text: str) -> str:
    """For a file or a folder. Letters, marks, digits and emoji of any script stay."""
    kinds = ("L", "M", "N", "So", "Pc")
    words = "".join(sign if unicodedata.category(sign).startswith(kinds) else " " for sign in text).split()
    return "-".join(words).encode()[:LONGEST_STEM].decode(errors="ignore") or "style"


def download_folder() -> Path:
    """A new place that the page may serve from, under a name that nobody can guess."""
    return Path(tempfile.mkdtemp(prefix=secrets.token_hex(16), dir=get_upload_folder()))


def address_of(file: Path) -> str:
    return f"gradio_api/file={quote(file.as_posix())}"


def delete_old_files() -> None:
    for file in Path(get_upload_folder()).rglob("*"):
        with contextlib.suppress(OSError):  # it went meanwhile, or is being read
            if file.is_file() and file.stat().st_mtime < time.time() - KEPT_SECONDS:
                file.unlink()
