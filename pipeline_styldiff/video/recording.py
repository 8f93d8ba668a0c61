"""Writing a video like another. Its frames pass through one at a time."""

import contextlib
import dataclasses
import math
import threading
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from .colours import BT709
from .footage import av
from .journal import Encoded, Journal, journal_of
from .moments import opaque
from .playback import Playback, Still
from .sound import CopiedSound, MendedSound
from .stamps import WRITER
from .timing import Excerpt


@dataclasses.dataclass(frozen=True)
class Format:
    muxer: str
    options: dict[str, str]
    video_encoder: tuple[str, dict[str, str]]
    sound_encoder: str
    copied_sound: tuple[str, ...]  # the codecs that players take in it
    for_the_web: bool = False


H264 = ("libx264", {"crf": "18", "preset": "veryfast"})
VP9 = ("libvpx-vp9", {"crf": "24", "b": "0", "deadline": "realtime", "cpu-used": "6"})
INDEX_FIRST = {"movflags": "faststart"}
UNSHIFTED = {"avoid_negative_ts": "disabled"}  # or the sound's run-up would move the picture off zero
EDITORS_SOUND = ("aac", "mp3", "ac3", "eac3", "pcm_s16le", "pcm_s24le")
WRITTEN = {
    ".mp4": Format("mp4", INDEX_FIRST, H264, "aac", ("aac",), for_the_web=True),
    ".mov": Format("mov", INDEX_FIRST, H264, "aac", (*EDITORS_SOUND, "alac")),
    ".mkv": Format("matroska", UNSHIFTED, H264, "aac", (*EDITORS_SOUND, "opus", "vorbis", "flac")),
    ".webm": Format("webm", UNSHIFTED, VP9, "libopus", ("opus", "vorbis"), for_the_web=True),
}
TICKS = 90000  # a second, at most
KEYFRAMES = {"g": "120"}  # an interrupted job goes on from the last one


def even(side: int) -> int:
    """Browsers and phones play only 4:2:0, which needs even sides."""
    return max(2, side - side % 2)


class Recording:
    """A new video with the timing, sound, rotation and colour range of another, and frames of the caller's.

    One thread may `write` while another lets it `hear`.
    """

    def __init__(self, playback: Playback, target: Any, kind: Format, part: Excerpt, journal: Journal) -> None:
        self.playback, self.facts, self.target, self.part = playback, playback.facts, target, part
        self.stream = self.add_video(*kind.video_encoder)
        self.sound = {index: self.add_sound(playback.container.streams[index], kind) for index in self.facts.tracks}
        self.durations: dict[int, int] = {}  # of the frames in the encoder
        self.journal, self.muxing = journal, threading.Lock()
        self.latest = -(2**62)  # decoding time
        self.earlier = journal.done()
        target.start_encoding()

    @property
    def resumed(self) -> tuple[Fraction, Image.Image] | None:
        """The time of the frame to go on from, and its picture."""
        if not (entry := self.journal.resumed):
            return None
        decoder: Any = av.CodecContext.create(self.stream.codec_context.codec.canonical_name, "r")
        decoder.extradata = self.stream.codec_context.extradata
        (frame,) = decoder.decode(av.Packet(entry.data)) + decoder.decode(None)
        return entry.pts * self.tick, self.playback.picture_of(frame)

    def add_video(self, encoder: str, options: dict[str, str]) -> Any:
        rate, first = self.facts.rate, self.facts.first
        self.tick = Fraction(1, TICKS - TICKS % rate.numerator or TICKS)  # a whole number of them to a frame
        stream = self.target.add_stream(encoder, rate, options | KEYFRAMES, time_base=self.tick)
        codec = stream.codec_context
        codec.width, codec.height, codec.pix_fmt = even(first.width), even(first.height), "yuv420p"
        codec.colorspace = codec.color_primaries = codec.color_trc = BT709
        codec.color_range = self.playback.colours.range
        if self.playback.video.sample_aspect_ratio:
            codec.sample_aspect_ratio = self.playback.video.sample_aspect_ratio
        stream.set_display_matrix(self.facts.matrix)
        return stream

    def add_sound(self, stream: Any, kind: Format) -> CopiedSound | MendedSound:
        track = self.facts.tracks[stream.index]
        unbroken = self.part == Excerpt() and self.facts.clock.is_steady(stream.index)
        sound: CopiedSound | MendedSound
        if unbroken and track.can_be_copied(stream, kind.copied_sound, kind.for_the_web):
            sound = CopiedSound(stream, self.target)
        else:
            sound = MendedSound(stream, self.target, kind.sound_encoder, track.layout, self.part)
        language = stream.language or ""
        sound.stream.disposition = stream.disposition
        sound.stream.metadata.clear()
        sound.stream.metadata.update({"language": language} if language and language.isascii() else {})
        return sound

    def mux(self, entry: Encoded) -> None:
        packet = av.Packet(entry.data)
        packet.stream, packet.time_base, packet.is_keyframe = self.stream, self.tick, entry.is_keyframe
        # A new encoder guesses its first decoding times, which at an uneven frame rate may overlap the old one's.
        packet.dts = self.latest = max(entry.dts, self.latest + 1)
        packet.pts, packet.duration = entry.pts, entry.duration
        self.target.mux(packet)

    def catch_up(self, seconds: float) -> None:
        """With the frames of an interrupted job, so that they lie beside their sound."""
        while self.latest < seconds / self.tick and (entry := next(self.earlier, None)):
            self.mux(entry)

    def hear(self, packet: Any) -> None:
        with self.muxing:
            self.catch_up(float((packet.pts or 0) * packet.time_base) - self.part.start)
            self.sound[packet.stream.index].write(packet)

    def write(self, still: Still) -> None:
        pixels = self.playback.as_stored(opaque(still.picture))[: self.stream.height, : self.stream.width]
        frame = self.playback.colours.to_yuv(np.broadcast_to(pixels, (self.stream.height, self.stream.width, 3)))
        frame.pts, frame.time_base = round(still.time / self.tick), self.tick
        self.durations[frame.pts] = round(still.duration / self.tick)
        self.encode(frame)

    def encode(self, frame: Any) -> None:
        for packet in self.stream.encode(frame):
            entry = Encoded(
                packet.pts, packet.dts, self.durations.pop(packet.pts, 0), packet.is_keyframe, bytes(packet)
            )
            with self.muxing:
                self.catch_up(math.inf)
                self.mux(entry)
            self.journal.add(entry)

    def finish(self) -> None:
        self.encode(None)
        for sound in self.sound.values():
            sound.finish()


@contextlib.contextmanager
def recording(playback: Playback, scratch: Path, target: Path, part: Excerpt, stamp: str) -> Iterator[Recording]:
    """Writes `scratch`, in the format that `target` names."""
    kind = WRITTEN[target.suffix.lower()]
    with (
        journal_of(target, f"{stamp}-{av.__version__}") as journal,  # another encoder's frames might not fit
        av.open(f"file:{scratch}", "w", kind.muxer, container_options=kind.options) as file,
    ):
        file.metadata.update(encoding_tool=WRITER, comment=stamp)
        yield (video := Recording(playback, file, kind, part, journal))
        video.finish()
