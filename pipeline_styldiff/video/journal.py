"""A copy of a video's encoded frames as they are made, from which an interrupted job goes on.

The file is `MAGIC`, and then for each packet its `HEAD`, its data, and the CRC-32 of both.
"""

import contextlib
import dataclasses
import itertools
import logging
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path

from ..files.writing import hidden_name

MAGIC = b"styldiff journal 1\n"
HEAD = struct.Struct("<qqq?I")  # in the order of an `Encoded`, with the length of its data
CHECKSUM = struct.Struct("<I")
WORTH_KEEPING = 100  # frames. Fewer are soon painted again


@dataclasses.dataclass(frozen=True)
class Encoded:
    pts: int
    dts: int
    duration: int
    is_keyframe: bool
    data: bytes


def entries_in(path: Path) -> Iterator[tuple[int, Encoded]]:
    """Each with its place in the file, up to the first that is not whole."""
    with path.open("rb") as file:
        if file.read(len(MAGIC)) != MAGIC:
            return
        size = path.stat().st_size
        while len(head := file.read(HEAD.size)) == HEAD.size:
            place, (pts, dts, duration, is_keyframe, length) = file.tell() - HEAD.size, HEAD.unpack(head)
            data = file.read(min(length, size))
            if file.read(CHECKSUM.size) != CHECKSUM.pack(zlib.crc32(head + data)):
                return
            yield place, Encoded(pts, dts, duration, is_keyframe, data)


class Journal:
    def __init__(self, path: Path) -> None:
        self.path, self.count, self.end = path, 0, len(MAGIC)  # the entries that are done, and where they end
        self.resumed: Encoded | None = None  # the keyframe after them
        for count, (place, entry) in enumerate(entries_in(path) if path.exists() else ()):
            if entry.is_keyframe and count:
                self.count, self.end, self.resumed = count, place, entry
        self.worth_keeping = bool(self.resumed)

    def done(self) -> Iterator[Encoded]:
        """Those before `resumed`."""
        return (entry for _, entry in itertools.islice(entries_in(self.path), self.count))

    def add(self, entry: Encoded) -> None:
        """The first that is added takes the place of `resumed`, and of all after it."""
        record = HEAD.pack(entry.pts, entry.dts, entry.duration, entry.is_keyframe, len(entry.data)) + entry.data
        with self.path.open("rb+") as file:
            file.seek(self.end)
            self.end += file.write(record + CHECKSUM.pack(zlib.crc32(record)))
            file.truncate()
        self.worth_keeping |= entry.is_keyframe and self.count >= WORTH_KEEPING
        self.count += 1


@contextlib.contextmanager
def journal_of(target: Path, stamp: str) -> Iterator[Journal]:
    """For the job with that `stamp`. Its caller holds the claim on `target`."""
    journal = Journal(hidden_name(target, f".{stamp}.journal"))
    try:
        if not journal.resumed:
            journal.path.write_bytes(MAGIC)
        yield journal
    except BaseException:
        if journal.worth_keeping:
            logging.getLogger(__name__).warning(f"What was painted of {target} is kept. Run the same job to go on.")
        raise
    finally:
        if not journal.worth_keeping:
            journal.path.unlink(missing_ok=True)


def drop_journals(target: Path) -> None:
    """Once it is written."""
    for path in target.parent.glob(hidden_name(target, ".*.journal").name):
        path.unlink(missing_ok=True)
