"""Writing a video like another. Its frames pass through one at a time."""

import contextlib
import dataclasses
import logging
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from .colours import BT709, Colours
from .footage import av, main_stream, opened, packets
from .frames import Frames, Shot
from .sound import CopiedSound, MendedSound
from .survey import Survey

logger = logging.getLogger(__name__)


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
STAMP = "styldiff"


def is_own_video(path: Path) -> bool:
    """For MP4. The stamp is the name of the encoder, which any editor replaces with its own."""
    if path.is_file():
        with contextlib.suppress(OSError), opened(path) as container:
            return container.metadata.get("encoder") == STAMP
    return False


def even(side: int) -> int:
    """Browsers and phones play only 4:2:0, which needs even sides."""
    return max(2, side - side % 2)


class Recording:
    """A new video with the timing, sound, rotation and colour range of `source`, and frames of the caller's."""

    def __init__(self, source: Any, target: Any, path: Path, kind: Format, facts: Survey) -> None:
        self.source, self.target, self.facts = source, target, facts
        self.video = main_stream(source, path)
        self.frames, self.colours = Frames(self.video, path, facts), Colours(facts.first, path)
        matrix = facts.matrix
        self.turns = round(facts.first.rotation / 90)
        self.mirrored = bool(matrix and matrix[0] * matrix[4] < matrix[1] * matrix[3])
        self.stream = self.add_video(*kind.video_encoder)
        self.sound = {index: self.add_sound(source.streams[index], kind) for index in facts.tracks}
        self.durations: dict[int, int] = {}  # of the frames in the encoder
        target.metadata["encoding_tool"] = STAMP
        target.start_encoding()

    def add_video(self, encoder: str, options: dict[str, str]) -> Any:
        rate, first = self.facts.rate, self.facts.first
        self.tick = Fraction(1, TICKS - TICKS % rate.numerator or TICKS)  # a whole number of them to a frame
        stream = self.target.add_stream(encoder, rate, options, time_base=self.tick)
        codec = stream.codec_context
        codec.width, codec.height, codec.pix_fmt = even(first.width), even(first.height), "yuv420p"
        codec.colorspace = codec.color_primaries = codec.color_trc = BT709
        codec.color_range = self.colours.range
        if self.video.sample_aspect_ratio:
            codec.sample_aspect_ratio = self.video.sample_aspect_ratio
        stream.set_display_matrix(self.facts.matrix)
        return stream

    def add_sound(self, stream: Any, kind: Format) -> CopiedSound | MendedSound:
        track = self.facts.tracks[stream.index]
        sound: CopiedSound | MendedSound
        if self.facts.clock.is_steady(stream.index) and track.can_be_copied(
            stream, kind.copied_sound, kind.for_the_web
        ):
            sound = CopiedSound(stream, self.target)
        else:
            sound = MendedSound(stream, self.target, kind.sound_encoder, track.layout)
        language = stream.language or ""
        sound.stream.disposition = stream.disposition
        sound.stream.metadata.clear()
        sound.stream.metadata.update({"language": language} if language and language.isascii() else {})
        return sound

    def shots(self) -> Iterator[Shot]:
        """The sound between them passes to the target as they are read."""
        for packet in packets(self.source):
            self.facts.clock.correct(packet)
            if packet.stream is self.video:
                yield from self.frames.read(packet)
            elif packet.stream.index in self.sound:
                self.sound[packet.stream.index].write(packet)
        yield from self.frames.read(None)

    def pictures(self) -> Iterator[Image.Image]:
        """The source's, upright and in RGB."""
        for shot in self.shots():
            self.shot, pixels = shot, self.colours.to_rgb(shot.frame)
            yield Image.fromarray(np.rot90(pixels[::-1] if self.mirrored else pixels, self.turns))

    def write(self, picture: Image.Image) -> None:
        """In place of the picture that was read last."""
        pixels = np.rot90(np.asarray(picture), -self.turns)
        pixels = (pixels[::-1] if self.mirrored else pixels)[: self.stream.height, : self.stream.width]
        frame = self.colours.to_yuv(np.broadcast_to(pixels, (self.stream.height, self.stream.width, 3)))
        frame.pts, frame.time_base = round(self.shot.time / self.tick), self.tick
        self.durations[frame.pts] = round(self.shot.duration / self.tick)
        self.encode(frame)

    def encode(self, frame: Any) -> None:
        for packet in self.stream.encode(frame):
            packet.duration = self.durations.pop(packet.pts, 0)
            self.target.mux(packet)

    def finish(self) -> None:
        self.encode(None)
        for sound in self.sound.values():
            sound.finish()


@contextlib.contextmanager
def recording(source: Path, target: Path, scratch: Path, facts: Survey) -> Iterator[Recording]:
    """Writes `scratch`, in the format that `target` names."""
    kind = WRITTEN[target.suffix.lower()]
    try:
        with opened(source) as old, av.open(f"file:{scratch}", "w", kind.muxer, container_options=kind.options) as new:
            video = Recording(old, new, source, kind, facts)
            yield video
            video.finish()
    except av.FFmpegError as error:
        raise OSError(f"Cannot write {target} from {source} ({error.strerror}). Nothing there has changed.") from error
    if lost := video.frames.lost:
        logger.warning(f"{source} has {lost} frames that cannot be read. The frame before each is shown for longer.")
    if any(track.broken for track in facts.tracks.values()):
        logger.warning(f"{source} has sound that cannot be read. The result is silent there.")
