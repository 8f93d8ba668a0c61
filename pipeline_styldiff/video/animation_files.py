"""What FFmpeg does not write in a GIF or a WebP: a stamp, and the delay of a WebP's last frame."""

import os
import struct
from pathlib import Path

STAMP_LENGTH = 32
STAMP_HEADS = {".gif": b"\x21\xff\x0bSTYLDIFF1.0\x20", ".webp": b"STYL\x20\0\0\0"}  # an extension, and a chunk
RIFF_HEAD, DELAY_AT = 12, 12  # bytes before the first chunk, and before the delay in a frame's chunk


def add_stamp(file: Path, suffix: str, stamp: str) -> None:
    """At its end, where no editor keeps it."""
    with file.open("rb+") as opened:
        if suffix == ".gif":
            opened.seek(-1, os.SEEK_END)
            opened.write(STAMP_HEADS[suffix] + stamp.encode() + b"\0;")
        else:
            size = opened.seek(0, os.SEEK_END) + opened.write(STAMP_HEADS[suffix] + stamp.encode())
            opened.seek(4)
            opened.write(struct.pack("<I", size - 8))


def stamp_in_animation(file: Path) -> str | None:
    with file.open("rb") as opened:
        opened.seek(max(0, file.stat().st_size - 2 * STAMP_LENGTH))
        _, found, rest = opened.read().partition(STAMP_HEADS[file.suffix.lower()])
    return rest[:STAMP_LENGTH].decode(errors="replace") if found else None


def end_webp_at(file: Path, milliseconds: int) -> None:
    """FFmpeg gives the last frame the mean delay of the others."""
    with file.open("rb+") as opened:
        place, delays = RIFF_HEAD, {}  # by where they stand
        while opened.seek(place) and (head := opened.read(8 + DELAY_AT + 3)):
            name, size = struct.unpack_from("<4sI", head)
            if name == b"ANMF":
                delays[place + 8 + DELAY_AT] = int.from_bytes(head[-3:], "little")
            place += 8 + size + size % 2
        if delays:  # frames that are all alike become a still picture
            opened.seek(delays.popitem()[0])
            opened.write(min(max(1, milliseconds - sum(delays.values())), 2**24 - 1).to_bytes(3, "little"))
