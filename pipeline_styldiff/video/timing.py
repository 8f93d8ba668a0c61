"""Puts a file's streams on one clock, which starts at zero and runs on through joins. Times are in seconds."""

import bisect
import dataclasses
import math
from collections import Counter, defaultdict
from typing import Any

JITTER = 0.1  # a clock that goes back by less has not jumped
PRIMING = 0.1  # sound that leads by less is its encoder's run-up, and does not delay the picture
PAUSE = 1.0  # a joinable stream with neither picture nor sound for longer has jumped
LONG_PAUSE = 10.0  # the same where there is only one of them to go by


@dataclasses.dataclass(frozen=True)
class Excerpt:
    start: float = 0.0
    end: float = math.inf


@dataclasses.dataclass
class Stretch:
    """Packets of one stream between two jumps of its clock."""

    stream: int
    number: int  # of the first packet, within its stream
    first_byte: int
    last_byte: int
    start: float
    end: float
    shift: float = 0  # from its own clock to the common one

    def meets(self, other: "Stretch") -> bool:
        """Whether the two can be on the same clock."""
        return self.start < other.end + LONG_PAUSE and other.start < self.end + LONG_PAUSE


class Clock:
    """It is shown every packet of one reading and is then set. After that it corrects those of a second reading."""

    def __init__(self, video: int, joinable: bool) -> None:
        self.video, self.joinable = video, joinable
        self.runs: dict[int, list[Stretch]] = defaultdict(list)
        self.shown, self.corrected = Counter[int](), Counter[int]()
        self.latest: dict[int, float] = {}  # each stream's decoding time
        self.byte = 0

    def jumps(self, packet: Any) -> bool:
        if packet.dts is None:
            return False
        index, time = packet.stream.index, float(packet.dts * packet.time_base)
        step, self.latest[index] = time - self.latest.get(index, time), time
        if index == self.video and not self.joinable:
            return step < -JITTER and packet.is_keyframe  # between keyframes, Matroska's decoding times are guesses
        return not -JITTER <= step <= PAUSE

    def show(self, packet: Any) -> None:
        index, runs = packet.stream.index, self.runs[packet.stream.index]
        self.shown[index] += 1
        self.byte = self.byte if packet.pos is None else packet.pos
        if packet.pts is None or packet.is_discard:
            return
        start, end = float(packet.pts * packet.time_base), end_of(packet)
        if self.jumps(packet) or not runs:
            runs.append(Stretch(index, self.shown[index] - 1, self.byte, self.byte, start, end))
        run = runs[-1]
        run.start, run.end = min(run.start, start), max(run.end, end)
        run.last_byte = max(run.last_byte, packet.pos or run.first_byte)

    def begin_with(self, first: Any) -> None:
        """A recording that was begun between keyframes has packets before its first frame."""
        for run in self.runs[self.video][:1]:
            if first.pts is not None and run.start < first.time < run.end:
                run.start = first.time

    def parts(self, tracks: list[int]) -> list[tuple[Stretch, list[Stretch]]]:
        """Each run of the picture, with the runs of sound that begin in its part of the file."""
        pictures = self.runs[self.video]
        parts: list[tuple[Stretch, list[Stretch]]] = [(picture, []) for picture in pictures]
        for sound in (run for track in tracks for run in self.runs[track] if pictures):
            before = bisect.bisect(pictures, sound.first_byte, key=lambda run: run.first_byte) - 1
            leads_the_next = before < 0 or (
                before + 1 < len(pictures)
                and sound.first_byte > pictures[before].last_byte
                and sound.last_byte > pictures[before + 1].first_byte
            )
            parts[before + leads_the_next][1].append(sound)
        return parts

    def set(self, tracks: list[int]) -> None:
        """Sound is shifted as its picture is, so the two stay together."""
        pause = (PAUSE if tracks else LONG_PAUSE) if self.joinable else float("inf")
        shift, seen, heard_to_byte = None, 0.0, -1  # `seen` and `heard` are ends on the common clock
        heard = dict.fromkeys(tracks, 0.0)
        for picture, sounds in self.parts(tracks):
            early = [run.start for run in sounds if run.meets(picture) and run.start < picture.start - PRIMING]
            start = min([picture.start, *early])
            reached = max([seen, *heard.values()])
            if shift is not None and seen - JITTER <= picture.start + shift and start + shift <= reached + pause:
                picture.shift = shift  # a pause, which is kept
            elif heard_to_byte > (picture.first_byte + picture.last_byte) / 2:  # only the picture's clock jumped
                picture.shift = seen - picture.start
            else:  # the beginning, or a join
                picture.shift = shift = reached - start
            seen = picture.end + picture.shift
            for sound in sounds:
                going_on = max(heard[sound.stream], picture.start + picture.shift) - sound.start
                sound.shift = picture.shift if sound.meets(picture) else going_on
                heard[sound.stream] = max(heard[sound.stream], sound.end + sound.shift)
                heard_to_byte = max(heard_to_byte, sound.last_byte)

    @property
    def shown_from(self) -> float:
        return min((run.start + run.shift for run in self.runs[self.video]), default=0)

    @property
    def shown_until(self) -> float:
        return max((run.end + run.shift for run in self.runs[self.video]), default=0)

    def is_steady(self, stream: int) -> bool:
        return len(self.runs[stream]) == 1

    def correct(self, packet: Any) -> None:
        index, runs = packet.stream.index, self.runs[packet.stream.index]
        if runs:
            run = runs[max(0, bisect.bisect(runs, self.corrected[index], key=lambda run: run.number) - 1)]
            ticks = round(run.shift / packet.time_base)
            packet.pts, packet.dts = (None if stamp is None else stamp + ticks for stamp in (packet.pts, packet.dts))
        self.corrected[index] += 1


def end_of(packet: Any) -> float:
    return float((packet.pts + (packet.duration or 0)) * packet.time_base)
