"""Carries sound tracks over: a flawless one as it is, and any other mended and encoded anew."""

import dataclasses
from fractions import Fraction
from typing import Any

import numpy as np

from .filters import Chain, Filter
from .footage import av, decoded
from .timing import PRIMING, Excerpt, end_of

RATE = 48000
BITS_PER_CHANNEL = 96000
SLACK = 0.04  # seconds that sound may be out of place, a frame of video, before it is worth a break
ROUNDING = 0.001  # of Matroska's times
WEB_LAYOUTS = ("mono", "stereo", "5.1")
WEB_PROFILES = ("LC", "HE-AAC", "HE-AACv2")
SPEAKERS = {"FL", "FR", "FC", "FLC", "FRC", "LFE", "BL", "BR", "BC", "SL", "SR"}


@dataclasses.dataclass
class Track:
    """What decoding a track once has shown."""

    kinds: set[tuple[int, str]] = dataclasses.field(default_factory=set)  # rates and layouts
    flawless: bool = True  # no packet is broken, and each begins where the one before it ends
    broken: bool = False
    stamp: int | None = None
    due: float | None = None

    def hear(self, packet: Any) -> None:
        frames = decoded(packet.stream, packet)
        in_order = packet.pts is not None and (self.stamp is None or packet.pts > self.stamp)
        self.flawless &= in_order and frames is not None and not packet.is_corrupt
        self.broken |= frames is None and bool(self.kinds)  # a recording may begin in the middle of a packet
        self.stamp = packet.pts
        for frame in frames or []:
            self.kinds.add((frame.sample_rate, frame.layout.name))
            if frame.pts is not None:
                time = float(frame.pts * packet.time_base)
                self.due = time if self.due is None else self.due
                self.flawless &= abs(time - self.due) <= SLACK
                self.due += frame.samples / frame.sample_rate

    def can_be_copied(self, stream: Any, codecs: tuple[str, ...], for_the_web: bool) -> bool:
        codec, (_, layout) = stream.codec_context.codec.canonical_name, min(self.kinds)
        plays = layout in WEB_LAYOUTS and (codec != "aac" or stream.profile in WEB_PROFILES)
        return self.flawless and len(self.kinds) == 1 and codec in codecs and (plays or not for_the_web)

    @property
    def layout(self) -> str:
        """Of those that every player has, the nearest to the track's widest."""
        layouts = [av.AudioLayout(name) for _, name in self.kinds]
        if any(layout.nb_channels >= 6 and is_labelled(layout) for layout in layouts):
            return "5.1"
        return "stereo" if any(layout.nb_channels > 1 for layout in layouts) else "mono"


def is_labelled(layout: Any) -> bool:
    """Whether it is one of the loudspeaker layouts that FFmpeg can mix down with no channel left out."""
    names = {channel.name for channel in layout.channels}
    return "channels" not in layout.name and names <= SPEAKERS


class CopiedSound:
    def __init__(self, source: Any, target: Any) -> None:
        self.target, self.stream = target, target.add_stream_from_template(source)

    def write(self, packet: Any) -> None:
        # Of what an edit list leaves out, only the run-up to the first sound is needed.
        if end_of(packet) > -PRIMING and not (packet.is_discard and packet.pts > 0):
            packet.stream, packet.dts = self.stream, packet.pts
            self.target.mux(packet)

    def finish(self) -> None:
        pass


class MendedSound:
    """One unbroken track from zero: gaps and broken packets become silence, and what overlaps is left out."""

    def __init__(self, source: Any, target: Any, encoder: str, layout: str, part: Excerpt) -> None:
        self.part = part
        self.source, self.target, self.layout = source, target, av.AudioLayout(layout)
        bit_rate = BITS_PER_CHANNEL * min(self.layout.nb_channels, 4)
        self.stream = target.add_stream(encoder, RATE, layout=layout, bit_rate=bit_rate)
        self.mixer = Chain(self.mixing)
        self.due = 0.0  # the end of what the mixer was given
        self.samples = 0  # given to the encoder
        self.slack = ROUNDING  # after any break, the next sound is placed exactly

    def mixing(self, frame: Any) -> list[Filter]:
        filters = [
            ("aresample", "rematrix_maxval=1"),  # or a mix of loud channels would clip
            ("aformat", f"sample_fmts=fltp:sample_rates={RATE}:channel_layouts={self.layout.name}"),
        ]
        if is_labelled(frame.layout):
            return filters
        # These are often separate microphones. A guess at their layout would take one for bass, and leave it out.
        channels = [f"c{number}" for number in range(frame.layout.nb_channels)]
        left, right = "+".join(channels[::2]), "+".join(channels[1::2])
        return [("pan", f"stereo|c0<{left}|c1<{right}" if right else "mono|c0=c0"), *filters]

    def write(self, packet: Any) -> None:
        if self.part.start and packet is not None and packet.pts is not None and end_of(packet) < self.part.start - 1:
            return
        frames = decoded(self.source, packet)
        if frames is None:
            self.slack = ROUNDING
        for frame in frames or []:
            time = self.due if frame.pts is None else float(frame.pts * self.source.time_base) - self.part.start
            if time + self.part.start >= self.part.end:
                return
            if time < self.due - self.slack:
                self.slack = ROUNDING
                continue
            if time > self.due + self.slack:
                self.keep_silent(until=time)
            self.encode(self.mixer.push(frame))
            self.due += frame.samples / frame.sample_rate
            self.slack = SLACK

    def keep_silent(self, until: float) -> None:
        self.encode(self.mixer.flush())
        while (missing := round(until * RATE) - self.samples) > 0:
            zeros = np.zeros((self.layout.nb_channels, min(missing, RATE)), np.float32)
            silence = av.AudioFrame.from_ndarray(zeros, "fltp", self.layout)
            silence.sample_rate = RATE
            self.encode([silence])
        self.due = until

    def encode(self, frames: list[Any]) -> None:
        for frame in frames:
            frame.pts, frame.time_base = self.samples, Fraction(1, RATE)
            self.samples += frame.samples
            self.target.mux(self.stream.encode(frame))

    def finish(self) -> None:
        self.write(None)
        self.encode(self.mixer.flush())
        self.target.mux(self.stream.encode(None))
