"""A first reading of a video, with no pictures decoded but one, so that damage is found before the long work."""

import dataclasses
import itertools
import struct
from fractions import Fraction
from pathlib import Path
from typing import Any

from ..checks import explained
from .footage import av, decoded, is_joinable, main_stream, opened, packets
from .sound import Track
from .timing import Clock, Excerpt, end_of

MISSING_SECONDS = 0.5
TS_PACKET_SIZES = (188, 192, 204)


@dataclasses.dataclass(frozen=True)
class Survey:
    count: int
    first: Any  # a frame
    rate: Fraction
    reordered: bool  # whether the packets' times are out of order, as the true times of B-frames are
    clock: Clock
    tracks: dict[int, Track]  # by stream; only those that can be heard

    def count_in(self, part: Excerpt) -> int:
        """Of frames. It is an estimate, unless `part` is the whole."""
        length = self.clock.shown_until or 1
        return round(self.count * max(0, min(part.end, length) - part.start) / length)

    @property
    def matrix(self) -> tuple[int, ...] | None:
        """How players turn the picture."""
        matrix = self.first.side_data.get("DISPLAYMATRIX")
        return struct.unpack("9i", bytes(matrix)) if matrix else None


def check_whole(container: Any, video: Any, end: float, rate: Fraction, since_broken: list[int]) -> None:
    """Holds the file to what its format says of its length."""
    name, size = container.format.name, container.size
    ends_broken = bool(since_broken)  # most formats mark a packet as broken only if the file ends in it
    if name == "mpegts":  # this one also marks joins and bad reception, and its mark may come a packet early
        ends_broken = any(whole < 2 for whole in since_broken) or all(size % unit for unit in TS_PACKET_SIZES)
    if ends_broken:
        raise ValueError("it ends in the middle of a packet")
    promised = 0 if is_joinable(container) else (container.duration or 0) / av.time_base
    if name == "avi":  # FFmpeg shortens the duration of a cut one, but not its count of frames
        promised = max(promised, float(video.frames * video.time_base))
    index = itertools.chain.from_iterable(stream.index_entries for stream in container.streams)
    lacks_packets = "mp4" in name and any(entry.pos + entry.size > size for entry in index)
    if lacks_packets or end < promised - MISSING_SECONDS - 2 / rate:
        raise ValueError(f"it ends after {end:.1f} of {promised:.1f} seconds")


def usual_rate(video: Any, count: int, clock: Clock) -> Fraction:
    """FFmpeg's guess, unless uneven times drove it up: the encoder would then claim a level that phones refuse."""
    seconds = sum(run.end - run.start for run in clock.runs[video.index])
    mean = Fraction(count / seconds).limit_denominator(1001) if seconds else Fraction(25)
    return video.guessed_rate if 0 < (video.guessed_rate or 0) < 1.5 * mean else mean or Fraction(1)


def survey(path: Path) -> Survey:
    with opened(path) as container:
        video = main_stream(container, path)
        clock = Clock(video.index, is_joinable(container))
        # Phones add a spatial track in a codec that FFmpeg lacks, beside the ordinary one.
        tracks = {stream.index: Track() for stream in container.streams.audio if stream.codec_context}
        count, first, reordered, stamp = 0, None, False, None
        earliest = latest = 0.0
        since_broken: dict[int, int] = {}  # how many whole pieces of each stream follow its last broken one
        with explained(f"{path} is cut short or damaged", "Copy or download it again."):
            for packet in packets(container):
                index = packet.stream.index
                if packet.is_corrupt:
                    since_broken[index] = 0
                elif index in since_broken and packet.pos is not None:
                    since_broken[index] += 1
                if packet.pts is not None:
                    earliest, latest = min(earliest, float(packet.pts * packet.time_base)), max(latest, end_of(packet))
                if index in tracks:
                    clock.show(packet)
                    tracks[index].hear(packet)
                elif packet.stream is video:
                    clock.show(packet)
                    count += not packet.is_discard
                    first = first or next(iter(decoded(video, packet) or []), None)
                    if packet.pts is not None:
                        reordered, stamp = reordered or (stamp is not None and packet.pts < stamp), packet.pts
            first = first or next(iter(decoded(video, None) or []), None)
            if first is None:
                raise ValueError("none of its frames can be read")
            rate = usual_rate(video, count, clock)
            check_whole(container, video, latest - earliest, rate, list(since_broken.values()))
        tracks = {index: track for index, track in tracks.items() if track.kinds}
        first.time_base = video.time_base  # a frame from a flush has none
        clock.begin_with(first)
        clock.set(list(tracks))
        return Survey(count, first, rate, reordered, clock, tracks)
