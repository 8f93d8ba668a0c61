"""PNG: Pillow gets the pixels alone, because it fails on large or broken metadata and passes over cICP."""

import contextlib
import io
import struct
import zlib
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from PIL import Image, PngImagePlugin

from ..colour_spaces import SRGB_SPACE, coded_space, from_space, stated_space
from .decoding import decoded

PIXEL_CHUNKS = {b"IHDR", b"PLTE", b"tRNS", b"IDAT"}
LARGEST_METADATA = 2**26  # bytes, once inflated


class Chunk(NamedTuple):
    name: bytes
    body: memoryview
    whole: memoryview

    def has_wrong_checksum(self) -> bool:
        stated = self.whole[8 + len(self.body) :]
        return len(stated) == 4 and int.from_bytes(stated) != zlib.crc32(self.body, zlib.crc32(self.name))


def chunks(data: memoryview) -> Iterator[Chunk]:
    start, name = 8, b""
    while start + 8 <= len(data) and name != b"IEND":
        length, name = struct.unpack_from(">I4s", data, start)
        if not name.isalpha():
            return
        yield Chunk(name, data[start + 8 : start + 8 + length], data[start : start + 12 + length])
        start += 12 + length


def inflate(data: bytes) -> bytes:
    return zlib.decompressobj().decompress(data, LARGEST_METADATA)


def text_of(name: bytes, body: bytes) -> bytes:
    text = body.partition(b"\0")[2]
    if name == b"iTXt":  # a flag for compression, its method, a language and a translated keyword come first
        compressed, text = text[0], text[2:].split(b"\0", 2)[2]
        return inflate(text) if compressed else text
    return text if name == b"tEXt" else inflate(text[1:])


def metadata(name: bytes, body: bytes) -> dict[str, Any]:
    """What a chunk says about colour, orientation or credits, under Pillow's keys."""
    match name, body.partition(b"\0")[0]:
        case b"cICP", _:
            return {"colour_space": coded_space(body[0], body[1], narrow_range=not body[3])}
        case b"iCCP", _:
            return {"icc_profile": text_of(name, body)}
        case b"sRGB", _:
            return {"srgb": body[0]}
        case b"gAMA", _:
            return {"gamma": int.from_bytes(body) / 100_000}
        case b"cHRM", _:
            return {"chromaticity": tuple(value / 100_000 for value in struct.unpack(">8I", body))}
        case b"pHYs", _ if body[8] == 1:  # the metre; with no unit, it gives only the pixels' shape
            return {"dpi": tuple(value * 0.0254 for value in struct.unpack_from(">II", body))}
        case b"tEXt" | b"zTXt" | b"iTXt", (b"Author" | b"Copyright") as keyword:
            return {keyword.decode(): text_of(name, body)}
        case b"eXIf", _:
            return {"exif": body}
        case b"tEXt" | b"zTXt" | b"iTXt", b"XML:com.adobe.xmp":
            return {"xmp": text_of(name, body)}
        case b"tEXt" | b"zTXt" | b"iTXt", b"Raw profile type exif" | b"Raw profile type APP1":  # ImageMagick's
            return {"exif": bytes.fromhex(text_of(name, body).split(b"\n", 3)[3].decode())}
    return {}


def sixteen_bits(data: bytes, high: Image.Image) -> np.ndarray:
    """Pillow keeps the high byte of a colour sample. Told the other byte order, it keeps the low one."""
    low = PngImagePlugin.PngImageFile(io.BytesIO(data))
    low.tile = [low.tile[0]._replace(args=f"{high.mode};16L")]
    values = np.asarray(high).astype(np.uint16)
    values <<= 8
    values |= np.asarray(low)
    return values


def read_png(file: BinaryIO, enough: int | None) -> Image.Image:
    data = file.read()
    found = list(chunks(memoryview(data)))
    pixels = [chunk for chunk in found if chunk.name in PIXEL_CHUNKS]
    # Pillow does not check them, and without an end, zeros or junk may stand where pixels were.
    if found and found[-1].name != b"IEND" and any(chunk.has_wrong_checksum() for chunk in pixels):
        raise OSError("its pixels have a wrong checksum")
    info: dict[Any, Any] = {}
    for chunk in found:
        if chunk.name not in PIXEL_CHUNKS:
            with contextlib.suppress(ValueError, IndexError, struct.error, zlib.error):
                info = metadata(chunk.name, bytes(chunk.body)) | info
    data = b"".join([data[:8], *(chunk.whole for chunk in pixels)])
    del found, pixels, chunk  # the file's own copy is large
    picture = decoded(PngImagePlugin.PngImageFile(io.BytesIO(data)))
    picture.info |= info

    space = stated_space(picture.info)
    deep_colour = data[24:26] in (b"\x10\x02", b"\x10\x06") and "transparency" not in picture.info
    if deep_colour and space and space != SRGB_SPACE:  # 8 bits of HDR or of linear light would show as bands
        picture = from_space(sixteen_bits(data, picture), space)
        picture.info = {**info, "colour_space": SRGB_SPACE}
    return picture
