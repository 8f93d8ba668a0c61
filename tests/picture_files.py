"""Builds picture files byte by byte, with the faults and markings that no writer makes on request."""

import io
import struct
import zlib

import numpy as np
from PIL import Image

RAMP = np.broadcast_to(np.arange(64) / 63, (48, 64))


def encoded(picture, kind, **options):
    picture.save(data := io.BytesIO(), kind, **options)
    return data.getvalue()


def png_chunk(name, body):
    return struct.pack(">I4s", len(body), name) + body + struct.pack(">I", zlib.crc32(name + body))


def png_with(picture, *chunks):
    data = encoded(picture, "PNG")
    return data[:33] + b"".join(png_chunk(*chunk) for chunk in chunks) + data[33:]


def deep_png(values, *chunks):
    height, width, channels = values.shape
    header = struct.pack(">IIBBBBB", width, height, 16, {3: 2, 4: 6}[channels], 0, 0, 0)
    rows = zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in values))
    parts = [(b"IHDR", header), *chunks, (b"IDAT", rows), (b"IEND", b"")]
    return b"\x89PNG\r\n\x1a\n" + b"".join(png_chunk(*part) for part in parts)


def exif_of(*entries, tail=b""):
    """Each entry is a tag, a type, a count, and four bytes of value or offset. `tail` is at offset 8."""
    listed = b"".join(struct.pack("<HHI4s", *entry) for entry in entries)
    return b"II*\0" + struct.pack("<I", 8 + len(tail)) + tail + struct.pack("<H", len(entries)) + listed + bytes(4)


def with_exif(picture, kind, exif, orientation=1):
    """`exif` goes in unread, in place of a sound block. HEIC and AVIF keep `orientation` in their container."""
    sound = Image.Exif()
    sound[0x010E], sound[0x0112] = "x" * 400, orientation
    data = encoded(picture, kind, exif=sound.tobytes(), quality=95)
    start = data.index(b"MM\0*")
    return data[:start] + exif.ljust(420, b"\0") + data[start + 420 :]  # a PNG's checksum is now wrong too


def write(folder, data, name="a.jpg"):
    (folder / name).write_bytes(data)
    return folder / name
