"""From a video's packets to whole frames in order, each with its time."""

import collections
import dataclasses
from fractions import Fraction
from pathlib import Path
from typing import Any

from .filters import Chain, Filter
from .footage import decoded
from .survey import Survey
from .timing import JITTER

SHORTEST = Fraction(1, 1000)  # seconds between frames that Matroska still tells apart
SMALLEST_FIELDS = 8  # pixels a side that the deinterlacer needs
FIELD_ORDERS = {2: "tff", 3: "bff", 4: "tff", 5: "bff"}  # by AVFieldOrder, read as FFmpeg's decoders read it


@dataclasses.dataclass(frozen=True)
class Timed:
    frame: Any
    time: Fraction
    duration: Fraction


class Frames:
    def __init__(self, stream: Any, path: Path, facts: Survey) -> None:
        self.stream, self.path, self.facts = stream, path, facts
        stream.thread_type = "AUTO"
        # Codecs such as v210 have no flag for it, and leave it to the container.
        codec = stream.codec_context
        self.field_order = FIELD_ORDERS.get(codec.field_order) if codec.codec.intra_only else None
        self.interlaced = False
        self.deinterlacer = Chain(self.deinterlacing)
        self.stamps = collections.deque[int]()  # of the packets in the decoder
        self.times = collections.deque[tuple[Fraction, Fraction]]()  # of the frames in the deinterlacer
        self.last: tuple[Fraction, Fraction] | None = None
        self.lost = 0
        self.may_lose = 10 + facts.count // 10 if facts.clock.joinable else 0  # to joins and bad reception

    def deinterlacing(self, frame: Any) -> list[Filter]:
        """Once begun it stays, since broadcasts mix both kinds of frame. It passes the progressive ones as they are."""
        self.interlaced |= frame.interlaced_frame or bool(self.field_order)
        if not self.interlaced or min(frame.width, frame.height) < SMALLEST_FIELDS:
            return []
        return [("setfield", self.field_order or "auto"), ("bwdif", "mode=send_frame:deint=interlaced")]

    def stamp_of(self, frame: Any) -> int | None:
        """AVI, and what was copied from it, times B-frames in the order of decoding. Those times are dealt anew."""
        delay = self.stream.codec_context.reorder_depth
        while frame.dts is not None and len(self.stamps) > delay + 1 and self.stamps[delay + 1] <= frame.dts:
            self.stamps.popleft()  # that of a packet which gave no frame
        dealt = self.stamps.popleft() if self.stamps else None
        return dealt if delay and not self.facts.reordered else frame.pts

    def time_of(self, frame: Any) -> tuple[Fraction, Fraction]:
        """And its duration. A time that is missing or does not rise is mended, and no drift adds up."""
        stamp, unit = self.stamp_of(frame), self.stream.time_base
        earliest, due = (self.last[0] + SHORTEST, self.last[0] + self.last[1]) if self.last else (Fraction(0),) * 2
        time = due if stamp is None else stamp * unit
        if self.facts.clock.joinable and due - JITTER <= time < earliest:
            time = due  # MPEG streams time only some frames, and FFmpeg may give a time to the wrong one
        self.last = max(time, earliest), frame.duration * unit or 1 / self.facts.rate
        return self.last

    def read(self, packet: Any) -> list[Timed]:
        """With no packet, the last ones."""
        if packet is not None and packet.pts is not None and not packet.is_discard:
            self.stamps.append(packet.pts)
        frames, whole = decoded(self.stream, packet), []
        if frames is None and self.last:  # a recording may begin between keyframes
            self.lost += 1
            if self.lost > self.may_lose:
                raise OSError(
                    f"{self.path} is damaged, or changes its codec, after {float(self.last[0]):.1f} seconds. "
                    "Copy it again, or paint its parts one by one."
                )
        for frame in frames or []:
            self.times.append(self.time_of(frame))
            frame.pts, frame.time_base = round(self.times[-1][0] / self.stream.time_base), self.stream.time_base
            whole += self.deinterlacer.push(frame)
        if packet is None:
            whole += self.deinterlacer.flush()
        return [Timed(frame, *self.times.popleft()) for frame in whole]
