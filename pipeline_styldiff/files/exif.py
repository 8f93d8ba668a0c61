"""The two things that a picture's EXIF says about its pixels: which way is up, and whether they are Adobe RGB."""

import contextlib
import re
import struct
from typing import Any

from PIL import ExifTags, Image

from ..imaging.pictures import turned

EXIF_LAYOUTS = {1: "B", 2: "4s", 3: "H", 4: "I", 5: "II", 6: "b", 7: "B", 8: "h", 9: "i", 10: "ii", 11: "f", 12: "d"}


def exif_value(exif: Any, *tags: int) -> Any:
    """The first number, or up to four letters, of the last tag. Those before it lead to its directory.

    None if it is missing or broken. Pillow's reader would warn, and stop at any other broken tag before it.
    """
    if not isinstance(exif, bytes) or not (header := re.search(rb"II\*\0|MM\0\*", exif)):
        return None
    data, order = exif[header.start() :], "<" if header[0].startswith(b"II") else ">"

    def number(layout: str, place: int) -> Any:
        first, *divisor = struct.unpack_from(order + layout, data, place)
        return first / divisor[0] if divisor else first

    with contextlib.suppress(struct.error, StopIteration, TypeError, ZeroDivisionError):
        value = number("I", 4)
        for tag in tags:
            entries = range(value + 2, value + 2 + 12 * number("H", value), 12)
            entry = next(entry for entry in entries if number("H", entry) == tag)
            layout = EXIF_LAYOUTS.get(number("H", entry + 2), "I")
            value = number(layout, entry + 8 if struct.calcsize(layout) <= 4 else number("I", entry + 8))
        return value.partition(b"\0")[0] if isinstance(value, bytes) else value
    return None


def stated_orientation(picture: Image.Image) -> Any:
    if not picture.info.get("exif"):
        return picture.getexif().get(ExifTags.Base.Orientation)  # from XMP, a PNG's text, or the user's own code
    if (orientation := exif_value(picture.info["exif"], ExifTags.Base.Orientation)) is not None:
        return orientation
    in_xmp = re.search(rb'tiff:Orientation(?:="|>)(\d)', picture.info.get("xmp", b""))
    return in_xmp and in_xmp[1]


def upright(picture: Image.Image) -> Image.Image:
    """Turned as its metadata says. `ImageOps.exif_transpose` also rewrites every tag, and fails on odd ones."""
    picture.load()  # which turns a TIFF, and finds EXIF at the end of a PNG
    orientation = None
    with contextlib.suppress(Exception):  # no orientation, or metadata that is broken in any way
        orientation = int(stated_orientation(picture))
    return turned(picture, orientation)


def marked_adobe_rgb(exif: Any) -> bool:
    """Cameras embed no profile. They give DCF's index "R03", or some the unofficial colour space 2."""
    space = exif_value(exif, ExifTags.IFD.Exif, ExifTags.Base.ColorSpace)
    index = exif_value(exif, ExifTags.IFD.Exif, ExifTags.IFD.Interop, ExifTags.Interop.InteropIndex)
    return space == 2 or (index == b"R03" and space != 1)  # an editor that converts to sRGB may leave the index
