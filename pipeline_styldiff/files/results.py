"""Writing picture files. Each carries a stamp, by which it is later told from the user's own."""

import contextlib
import io
import re
from pathlib import Path
from typing import Any

from PIL import Image, PngImagePlugin

from .reading import READ_FORMATS
from .writing import Guard, cannot_write, write_whole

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
TIFF_XMP = 700
STAMP = (
    '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    '<rdf:Description xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmp:CreatorTool="styldiff" xmp:Nickname="{}"/>'
    "</rdf:RDF></x:xmpmeta>"
)
STAMP_PATTERN = re.compile(r"(\w*)".join(map(re.escape, STAMP.split("{}"))).encode())


def encoded(picture: Image.Image, path: Path, stamp: str = "") -> memoryview:
    """In the format that `path` names."""
    options = WRITE_OPTIONS[path.suffix.lower()]
    if picture.mode == "RGBA" and options is JPEG_OPTIONS:
        raise ValueError(f"{path} cannot hold the photo's transparency. Use .png or .webp.")
    xmp, chunks, data = STAMP.format(stamp), PngImagePlugin.PngInfo(), io.BytesIO()
    chunks.add_itxt("XML:com.adobe.xmp", xmp)
    with cannot_write(path):
        picture.save(data, xmp=xmp.encode(), pnginfo=chunks, tiffinfo={TIFF_XMP: xmp.encode()}, **options)
    return data.getbuffer()


def save_picture(picture: Image.Image, path: Path, guard: Guard, stamp: str = "") -> None:
    write_whole(path, encoded(picture, path, stamp), guard)


def stamp_of(path: Path) -> str | None:
    """None unless this program wrote the file. Editors rewrite or drop the XMP data, so a retouched result has none."""
    with contextlib.suppress(Exception), Image.open(path, formats=READ_FORMATS) as picture:
        if match := STAMP_PATTERN.fullmatch(picture.info.get("xmp", b"")):
            return match[1].decode()
    return None


def is_own_picture(path: Path) -> bool:
    return stamp_of(path) is not None
