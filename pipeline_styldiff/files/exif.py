"""Single tags of EXIF and TIFF, and what they say about the pixels: which way is up, and if they are Adobe RGB."""

import contextlib
import re
import struct
from typing import Any

from PIL import ExifTags, Image, TiffImagePlugin

EXIF_LAYOUTS = {1: "B", 2: "s", 3: "H", 4: "I", 5: "II", 6: "b", 7: "B", 8: "h", 9: "i", 10: "ii", 11: "f", 12: "d"}
EXIF_TEXT = 2


def tag_value(tag: int, kind: int, data: bytes, order: str) -> Any:
    """The text or the first number in a tag's bytes. A lone space stands in a copyright that is the editor's alone."""
    if tag == ExifTags.Base.IPTCNAA:  # Photoshop calls its bytes numbers
        return data
    if kind == EXIF_TEXT or (kind in (1, 7) and tag in (ExifTags.Base.Artist, ExifTags.Base.Copyright)):
        return data.removeprefix(b" \0").partition(b"\0")[0]
    with contextlib.suppress(struct.error, ZeroDivisionError):
        first, *divisor = struct.unpack_from(order + EXIF_LAYOUTS.get(kind, "I"), data)
        return first / divisor[0] if divisor else first
    return None


def exif_value(exif: Any, *tags: int) -> Any:
    """The text or the first number of the last tag. Those before it lead to its directory.

    None if it is missing or broken. Pillow's reader would warn, and stop at any other broken tag before it.
    """
    if not isinstance(exif, bytes) or not (header := re.search(rb"II\*\0|MM\0\*", exif)):
        return None
    data, order = exif[header.start() :], "<" if header[0].startswith(b"II") else ">"

    def numbers(layout: str, place: int) -> tuple[Any, ...]:
        return struct.unpack_from(order + layout, data, place)

    with contextlib.suppress(struct.error, StopIteration, TypeError):
        (value,) = numbers("I", 4)
        for tag in tags:
            entries = range(value + 2, value + 2 + 12 * numbers("H", value)[0], 12)
            entry = next(entry for entry in entries if numbers("H", entry) == (tag,))
            kind, count, place = numbers("HII", entry + 2)
            size = max(1, count) * struct.calcsize(order + EXIF_LAYOUTS.get(kind, "I"))
            value = tag_value(tag, kind, numbers(f"{size}s", entry + 8 if size <= 4 else place)[0], order)
        return value
    return None


def tiff_value(tags: TiffImagePlugin.ImageFileDirectory_v2, tag: int) -> Any:
    """The same of a TIFF's directory, from the tag's bytes. Pillow would warn of a wrong count, and guess at text."""
    data = TiffImagePlugin.ImageFileDirectory_v1.from_v2(tags).tagdata.get(tag)
    return tag_value(tag, tags.tagtype[tag], data, "<" if tags.prefix == b"II" else ">") if data else None


def stated_orientation(picture: Image.Image) -> Any:
    if not picture.info.get("exif"):
        return picture.getexif().get(ExifTags.Base.Orientation)  # from XMP, a PNG's text, or the user's own code
    if (orientation := exif_value(picture.info["exif"], ExifTags.Base.Orientation)) is not None:
        return orientation
    in_xmp = re.search(rb'tiff:Orientation(?:="|>)(\d)', picture.info.get("xmp", b""))
    return in_xmp and in_xmp[1]


def orientation_of(picture: Image.Image) -> int | None:
    """Of a loaded picture. `ImageOps.exif_transpose` would also rewrite every tag, and fails on odd ones."""
    with contextlib.suppress(Exception):  # no orientation, or metadata that is broken in any way
        return int(stated_orientation(picture))
    return None


def marked_adobe_rgb(exif: Any) -> bool:
    """Cameras embed no profile. They give DCF's index "R03", or some the unofficial colour space 2."""
    space = exif_value(exif, ExifTags.IFD.Exif, ExifTags.Base.ColorSpace)
    index = exif_value(exif, ExifTags.IFD.Exif, ExifTags.IFD.Interop, ExifTags.Interop.InteropIndex)
    return space == 2 or (index == b"R03" and space != 1)  # an editor that converts to sRGB may leave the index
