"""Writing picture files. Each carries a stamp, by which it is later told from the user's own."""

import contextlib
import io
import re
from pathlib import Path
from typing import Any

from PIL import Image

from ..imaging.credits import XMP_CLOSING, XMP_CREDITS, XMP_FRAME, XMP_OPENING, metadata_options, srgb_profile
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
STAMP = '<rdf:Description xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmp:CreatorTool="styldiff" xmp:Nickname="{}"/>'


def around(template: str, pattern: str) -> str:
    """A pattern for `template`, with `pattern` in its gap."""
    return pattern.join(map(re.escape, template.split("{}")))


CREDITS_PATTERN = around(
    XMP_CREDITS, r"(?:[^<]|</?(?:dc:creator|dc:rights|rdf:Seq|rdf:Alt|rdf:li|tiff:.?Resolution))*+"
)
FRAME_PATTERN = around(XMP_FRAME, around(STAMP, r"(\w*)") + f"(?:{CREDITS_PATTERN})?")
# Files of earlier releases have the frame and the stamp alone.
STAMP_PATTERN = re.compile(f"(?:{re.escape(XMP_OPENING)})?{FRAME_PATTERN}(?:{re.escape(XMP_CLOSING)})?".encode())


def encoded(picture: Image.Image, path: Path, stamp: str = "") -> memoryview:
    """In the format that `path` names. Only a painted result, which is known by its profile, is given its credits."""
    options = WRITE_OPTIONS[path.suffix.lower()]
    if picture.mode == "RGBA" and options is JPEG_OPTIONS:
        raise ValueError(f"{path} cannot hold the photo's transparency. Use .png or .webp.")
    profile = srgb_profile() if picture.info.get("icc_profile") == srgb_profile() else None
    metadata, data = metadata_options(picture.info if profile else {}, STAMP.format(stamp)), io.BytesIO()
    with cannot_write(path):
        picture.save(data, icc_profile=profile, **metadata, **options)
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
