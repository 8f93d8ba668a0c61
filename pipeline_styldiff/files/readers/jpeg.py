"""JPEG: metadata that Pillow would fail on, and whether a file without its end still has every pixel."""

import io
import re
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple

from PIL import Image, JpegImagePlugin

from ..stated_credits import IPTC_RESOURCE
from .decoding import Refusal, decoded
from .kinds import not_read

MARKER = re.compile(rb"\xff[\xc0-\xcf\xd8-\xfe]")  # but not the restart markers within a scan
END = b"\xff\xd9"
SCAN = 0xDA
FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
METADATA = {*range(0xE0, 0xF0), 0xFE}
BETWEEN_SCANS = {SCAN, 0xC4, 0xCC, 0xDB, 0xDC, 0xDD, *METADATA}
NEEDED_METADATA = re.compile(rb"JFIF\0.{9}|Adobe.{7}|ICC_PROFILE\0..|http://ns\.adobe\.com/xap/1\.0/\0", re.DOTALL)
PHOTOSHOP = b"Photoshop 3.0\0"
# A decoder that is still hungry takes some of this, whichever restart marker it waits for.
FILLER = b"".join(bytes(range(254, -1, -1)) + bytes([0xFF, 0xD0 + i % 8]) for i in range(9))
UNWRITTEN = bytes(512)  # a download that was stopped can leave zeros in place of the rest


class Segment(NamedTuple):
    marker: int
    start: int
    body: bytes

    @property
    def end(self) -> int:
        return self.start + 4 + len(self.body)


def segments(data: bytes, place: int) -> Iterator[Segment]:
    while found := MARKER.search(data, place):
        start = found.start()
        segment = Segment(
            data[start + 1], start, data[start + 4 : start + 2 + int.from_bytes(data[start + 2 : start + 4])]
        )
        yield segment
        place = segment.end


def check_frame(frame: Segment) -> None:
    if frame.body[0] != 8:
        raise not_read(f"a {frame.body[0]}-bit JPEG")
    if frame.marker & 4:
        raise not_read("a hierarchical JPEG")


def iptc_among(resources: bytes) -> bytes:
    """Each of Photoshop's resources has a number, a name and a size. Name and data are padded to even lengths."""
    place = 0
    while place + 12 <= len(resources):
        start = place + 12 + resources[place + 6] // 2 * 2
        size = int.from_bytes(resources[start - 4 : start])
        if int.from_bytes(resources[place + 4 : place + 6]) == IPTC_RESOURCE:
            return resources[start : start + size]
        place = start + size + size % 2
    return b""


def split(data: bytes) -> tuple[bytes, dict[Any, Any], bytes]:
    """The header with only the metadata that Pillow may see, the EXIF and IPTC, and the rest from the first scan on."""
    header, exif, resources = [data[:2]], list[bytes](), list[bytes]()
    for segment in segments(data, 2):
        if segment.marker == SCAN:
            info = {"exif": b"".join(exif), "photoshop": {IPTC_RESOURCE: iptc_among(b"".join(resources))}}
            return b"".join(header), info, data[segment.start :]
        if segment.marker in FRAMES:
            check_frame(segment)
        if segment.marker == 0xE1 and segment.body.startswith(b"Exif\0"):
            exif.append(segment.body[6:])
        elif segment.marker == 0xED and segment.body.startswith(PHOTOSHOP):
            resources.append(segment.body.removeprefix(PHOTOSHOP))
        elif segment.marker not in METADATA or NEEDED_METADATA.match(segment.body):
            header.append(data[segment.start : segment.end])
    raise cut_short()


def cut_short() -> Refusal:
    return Refusal("is cut short: only part of the JPEG is there. Copy or download it again.")


def list_scans(rest: bytes) -> tuple[list[bytes], int]:
    """The header of each scan, and where the last one ends."""
    scans, end = [], None
    for segment in segments(rest, 0):
        end = end or segment.start
        if segment.marker not in BETWEEN_SCANS or segment.end > len(rest):
            break
        if segment.marker == SCAN and len(segment.body) >= 6 and len(segment.body) == 4 + 2 * segment.body[0]:
            scans.append(segment.body)
            end = None
    if end is None and rest.endswith(UNWRITTEN):
        return scans, len(rest.rstrip(b"\0"))
    return scans, len(rest) if end is None else end


def cover_everything(scans: list[bytes], picture: Image.Image) -> bool:
    """Whether the scans give the last bit of all 64 coefficients, for every channel."""
    finished = set[tuple[int, int]]()
    for scan in scans:
        first, last, bits = scan[-3:] if picture.info.get("progressive") else (0, 63, 0)
        if bits & 15 == 0:
            finished |= {(channel, i) for channel in scan[1:-3:2] for i in range(first, last + 1)}
    return len(finished) >= 64 * len(picture.getbands())


def decode(data: bytes, enough: int | None = None) -> Image.Image:
    return decoded(JpegImagePlugin.JpegImageFile(io.BytesIO(data)), enough)


def decode_if_whole(header: bytes, rest: bytes) -> Image.Image:
    """libjpeg makes up what is missing. Nothing is, if the picture stays the same whatever follows its last scan."""
    scans, end = list_scans(rest)
    if not scans:
        raise cut_short()
    data = header + rest[:end]
    if data.endswith(b"\xff"):  # or it would make a marker of the next byte
        data += b"\0"
    picture = decode(data + END)
    if not cover_everything(scans, picture) or picture.tobytes() != decode(data + FILLER + END).tobytes():
        raise cut_short()
    return picture


def ends_in_grey(picture: Image.Image) -> bool:
    """That is how libjpeg fills a picture whose end marker comes too early."""
    corner = picture.crop((picture.width - 1, picture.height - 1, picture.width, picture.height))
    return set(corner.tobytes()) <= {127, 128}


def read_jpeg(file: BinaryIO, enough: int | None) -> Image.Image:
    header, info, rest = split(file.read())
    try:
        picture = decode(header + rest, enough) if END in rest[-2:] or END in rest else None
    except OSError:  # that end marker may belong to something else that follows the pixels
        picture = None
    if picture is None or ends_in_grey(picture):
        picture = decode_if_whole(header, rest)
    picture.info |= info
    return picture
