"""HEIC and AVIF, which share a container: its code points for colour, its credits, and the full depth of HDR."""

import io
import struct
from typing import Any, BinaryIO

import numpy as np
import pillow_heif
from PIL import AvifImagePlugin, Image

from ..colour_spaces import SRGB_SPACE, ColourSpace, coded_space, from_space, stated_space
from ..stated_credits import credits_in, turned_credits
from .boxes import about_other_pictures, box, item_data, item_types, main_properties
from .decoding import check_pixel_count, decoded
from .kinds import not_read

OTHER_CODECS = (b"avc1", b"vvc1", b"jpeg", b"j2k1")
METADATA_ITEMS = {b"Exif": "exif", b"mime": "xmp"}
QUARTER_TURN = 6  # as an EXIF orientation


def credits_of(data: memoryview) -> dict[Any, Any]:
    """From the main picture's first EXIF and XMP."""
    meta, info = box(data, b"meta")[4:], {}
    others = about_other_pictures(meta)
    for item, kind in item_types(meta):
        if (key := METADATA_ITEMS.get(bytes(kind))) and key not in info and item not in others:
            info[key] = item_data(data, meta, item)
    return credits_in(info)


def lies_sideways(data: memoryview) -> bool:
    turns = [int.from_bytes(content) for name, content in main_properties(box(data, b"meta")[4:]) if name == b"irot"]
    return sum(turns) % 2 == 1


def without_metadata(file: BinaryIO) -> tuple[bytes, ColourSpace | None, dict[Any, Any]]:
    """The file with its EXIF and XMP hidden, the space that its code points give, and its credits.

    The container says which way is up, and libavif and Pillow fail on broken EXIF.
    """
    data = memoryview(bytearray(file.read()))
    meta = box(data, b"meta")[4:]
    types, credits = [kind for _, kind in item_types(meta)], credits_of(data)
    if any(own in OTHER_CODECS for own in types) and not any(own in (b"hvc1", b"av01") for own in types):
        raise not_read("a HEIF file that holds neither HEVC nor AV1")
    for own in types:
        if bytes(own) in METADATA_ITEMS:
            own[:] = b"skip"
    codes = [content for name, content in main_properties(meta) if name == b"colr" and content[:4] == b"nclx"]
    return bytes(data), coded_space(*struct.unpack_from(">HH", codes[0], 4)) if codes else None, credits


def note_space(picture: Image.Image, space: ColourSpace | None) -> None:
    """A profile is more exact than code points, unless they say HDR."""
    if space and (space.hdr or not picture.info.get("icc_profile")):
        picture.info["colour_space"] = space


def read_avif(file: BinaryIO, enough: int | None) -> Image.Image:
    data, space, credits = without_metadata(file)
    picture = AvifImagePlugin.AvifImageFile(io.BytesIO(data))
    note_space(picture, space)
    picture.info |= credits
    return decoded(picture)


def read_heic(file: BinaryIO, enough: int | None) -> Image.Image:
    data, space, credits = without_metadata(file)
    picture: Image.Image = pillow_heif.HeifImageFile(io.BytesIO(data))
    note_space(picture, space)
    space = stated_space(picture.info)
    if space and space != SRGB_SPACE and picture.info["bit_depth"] > 8 and picture.mode in ("RGB", "RGBA"):
        check_pixel_count(picture.size)
        picture = from_space(np.asarray(pillow_heif.open_heif(data, convert_hdr_to_8bit=False)), space)
    else:
        decoded(picture, enough)
    picture.info |= turned_credits(credits, QUARTER_TURN) if lies_sideways(memoryview(data)) else credits
    return picture
