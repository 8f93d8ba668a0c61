"""HEIC and AVIF, which share a container: its code points for colour, and the full depth of HDR."""

import io
import struct
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
import pillow_heif
from PIL import AvifImagePlugin, Image

from ..colour_spaces import SRGB_SPACE, ColourSpace, coded_space, from_space, stated_space
from .decoding import check_pixel_count, decoded
from .kinds import not_read

OTHER_CODECS = (b"avc1", b"vvc1", b"jpeg", b"j2k1")


def boxes(data: memoryview) -> Iterator[tuple[bytes, memoryview]]:
    """The name and content of each box, as far as they are whole."""
    while len(data) >= 8:
        size, name = struct.unpack_from(">I4s", data)
        start, end = (16, int.from_bytes(data[8:16])) if size == 1 else (8, size or len(data))
        if not start <= end <= len(data):
            return
        yield name, data[start:end]
        data = data[end:]


def box(data: memoryview, name: bytes) -> memoryview:
    return next((content for own, content in boxes(data) if own == name), data[:0])


def item_types(meta: memoryview) -> list[memoryview]:
    """Four letters for each picture, tile and block of metadata."""
    items = box(meta, b"iinf")
    return [item[10:14] if item[0] == 3 else item[8:12] for _, item in boxes(items[6 if items[:1] == b"\0" else 8 :])]


def main_properties(meta: memoryview) -> list[tuple[bytes, memoryview]]:
    """Those of the main picture. A gain map, a thumbnail or an alpha plane has colours of its own."""
    main, properties = int.from_bytes(box(meta, b"pitm")[4:]), box(meta, b"iprp")
    listed, links = dict(enumerate(boxes(box(properties, b"ipco")), 1)), io.BytesIO(box(properties, b"ipma"))

    def number(size: int) -> int:
        return int.from_bytes(links.read(size))

    item_size, index_size = 4 if number(1) else 2, 2 if number(3) & 1 else 1
    for _ in range(min(number(4), len(properties))):
        item = number(item_size)
        indices = [number(index_size) % 2 ** (8 * index_size - 1) for _ in range(number(1))]  # the top bit is a flag
        if item == main:
            return [listed[index] for index in indices if index in listed]
    return []


def without_metadata(file: BinaryIO) -> tuple[bytes, ColourSpace | None]:
    """The file with its EXIF and XMP hidden, and the space that its code points give.

    The container says which way is up, so neither is needed, and libavif and Pillow fail on broken EXIF.
    """
    data = memoryview(bytearray(file.read()))
    meta = box(data, b"meta")[4:]
    types = item_types(meta)
    if any(own in OTHER_CODECS for own in types) and not any(own in (b"hvc1", b"av01") for own in types):
        raise not_read("a HEIF file that holds neither HEVC nor AV1")
    for own in types:
        if own in (b"Exif", b"mime"):
            own[:] = b"skip"
    codes = [content for name, content in main_properties(meta) if name == b"colr" and content[:4] == b"nclx"]
    return bytes(data), coded_space(*struct.unpack_from(">HH", codes[0], 4)) if codes else None


def note_space(picture: Image.Image, space: ColourSpace | None) -> None:
    """A profile is more exact than code points, unless they say HDR."""
    if space and (space.hdr or not picture.info.get("icc_profile")):
        picture.info["colour_space"] = space


def read_avif(file: BinaryIO, enough: int | None) -> Image.Image:
    data, space = without_metadata(file)
    picture = AvifImagePlugin.AvifImageFile(io.BytesIO(data))
    note_space(picture, space)
    return decoded(picture)


def read_heic(file: BinaryIO, enough: int | None) -> Image.Image:
    data, space = without_metadata(file)
    picture = pillow_heif.HeifImageFile(io.BytesIO(data))
    note_space(picture, space)
    space = stated_space(picture.info)
    if space and space != SRGB_SPACE and picture.info["bit_depth"] > 8 and picture.mode in ("RGB", "RGBA"):
        check_pixel_count(picture.size)
        return from_space(np.asarray(pillow_heif.open_heif(data, convert_hdr_to_8bit=False)), space)
    return decoded(picture, enough)
