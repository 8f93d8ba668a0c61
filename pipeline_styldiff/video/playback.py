"""A video's pictures as a player shows them: upright, in sRGB, and each at its time."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from .colours import Colours
from .footage import main_stream, opened, packets
from .frames import SHORTEST, Frames, Timed
from .survey import Survey
from .timing import Excerpt

INTERLEAVING = 5.0  # seconds by which sound may lag in a file


@dataclasses.dataclass(frozen=True)
class Still:
    picture: Image.Image
    time: Fraction
    duration: Fraction


class Playback:
    def __init__(self, container: Any, path: Path, facts: Survey) -> None:
        self.container, self.facts, self.video = container, facts, main_stream(container, path)
        self.frames, self.colours = Frames(self.video, path, facts), Colours(facts.first, path)
        matrix = facts.matrix
        self.turns = round(facts.first.rotation / 90)
        self.mirrored = bool(matrix and matrix[0] * matrix[4] < matrix[1] * matrix[3])

    def picture_of(self, frame: Any) -> Image.Image:
        pixels = self.colours.to_rgb(frame)
        return Image.fromarray(np.rot90(pixels[::-1] if self.mirrored else pixels, self.turns))

    def as_stored(self, picture: Image.Image) -> np.ndarray:
        pixels = np.rot90(np.asarray(picture), -self.turns)
        return pixels[::-1] if self.mirrored else pixels

    def decoded(self, part: Excerpt, hear: Callable[[Any], None]) -> Iterator[Timed]:
        """From the last keyframe before `part`, to a little after it."""
        held: list[Any] = []
        for packet in packets(self.container):
            self.facts.clock.correct(packet)
            time = None if packet.pts is None else packet.pts * packet.time_base
            if time is not None and time > part.end + INTERLEAVING:
                break
            if packet.stream.index in self.facts.tracks:
                hear(packet)
            elif packet.stream is self.video:
                early = part.start > 0 and (bool(held) if time is None else time < part.start)
                held = [packet] if early and packet.is_keyframe and time is not None else [*held, packet]
                while held and not early:
                    yield from self.frames.read(held.pop(0))
        for packet in (*held, None):
            yield from self.frames.read(packet)

    def stills(self, part: Excerpt, hear: Callable[[Any], None] = lambda _: None) -> Iterator[Still]:
        """`hear` gets the packets of sound as they are met."""
        for timed in self.decoded(part, hear):
            if part.start <= timed.time + SHORTEST / 2 < part.end:
                yield Still(self.picture_of(timed.frame), timed.time, timed.duration)


@contextlib.contextmanager
def playing(path: Path, facts: Survey) -> Iterator[Playback]:
    with opened(path) as container:
        yield Playback(container, path, facts)
