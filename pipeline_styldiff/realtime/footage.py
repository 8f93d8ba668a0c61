"""Video files: checking and reading one, and writing another like it. A file's frames pass through one at a time."""

import contextlib
import dataclasses
import itertools
import struct
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ..checks import explained, needing

with needing("video"):
    import av
    from av.video.reformatter import ColorPrimaries, ColorRange, Colorspace, ColorTrc, Interpolation, VideoReformatter

# Not playlists, which would make FFmpeg open the other files and addresses that they name.
READ_FORMATS = "mov,matroska,avi,mpegts,mpeg,flv,asf,ogg"
H264 = ("libx264", {"crf": "18", "preset": "veryfast"})
VP9 = ("libvpx-vp9", {"crf": "24", "b": "0", "deadline": "realtime", "cpu-used": "6"})
WRITTEN = {  # suffix: format, video encoder, and the audio codecs that players take in it
    ".mp4": ("mp4", H264, ("aac", "mp3", "ac3", "eac3", "opus", "alac", "flac")),
    ".mov": ("mov", H264, ("aac", "mp3", "ac3", "eac3", "alac", "pcm_s16le", "pcm_s24le")),
    ".mkv": ("matroska", H264, ("aac", "mp3", "ac3", "eac3", "opus", "vorbis", "flac", "pcm_s16le", "pcm_s24le")),
    ".webm": ("webm", VP9, ("opus", "vorbis")),
}
BT709, UNSPECIFIED = 1, 2  # as H.273 numbers matrices, primaries and transfer curves
HDR_CURVES = (16, 18)
WIDE_PRIMARIES = (9, 11, 12)
MISSING_SECONDS = 0.5
EXACT = Interpolation.BICUBIC | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT  # the default darkens


@contextlib.contextmanager
def opened(path: Path) -> Iterator[Any]:
    """Through a Python file, so that no name is taken for an address."""
    with path.open("rb") as file:
        with explained(f"{path} is not a video, or is damaged", "Use MP4, MOV, MKV, WebM or AVI, and a whole file."):
            container = av.open(file, "r", container_options={"format_whitelist": READ_FORMATS})
        with container:
            yield container


def main_stream(container: Any, path: Path) -> Any:
    streams = [s for s in container.streams.video if not s.disposition & av.stream.Disposition.attached_pic]
    if not streams:
        raise ValueError(f"{path} holds no video. Check that it is the right file.")
    return streams[0]


@dataclasses.dataclass(frozen=True)
class Survey:
    count: int
    first: Any  # a frame
    matrix: tuple[int, ...] | None  # how players turn it

    @property
    def turns(self) -> int:
        return round(self.first.rotation / 90)

    @property
    def mirrored(self) -> bool:
        return bool(self.matrix and self.matrix[0] * self.matrix[4] < self.matrix[1] * self.matrix[3])


def survey(path: Path) -> Survey:
    """Reads the file through without decoding it, so that damage is found before the long work."""
    with opened(path) as container:
        video, count, first = main_stream(container, path), 0, None
        start = end = (container.start_time or 0) / av.time_base
        with explained(f"{path} is cut short or damaged", "Copy or download it again."):
            for packet in container.demux():
                if packet.is_corrupt:
                    raise ValueError("a part of it is broken")
                if (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
                    end = max(end, float((stamp + (packet.duration or 0)) * packet.time_base))
                if packet.stream is video:
                    count += bool(packet.size) and not packet.is_discard
                    first = first or next(iter(packet.decode()), None)
            promised = (container.duration or 0) / av.time_base
            if first is None or end - min(start, 0) < promised - MISSING_SECONDS - 2 * promised / count:
                raise ValueError(f"it ends after {end - start:.1f} of {promised:.1f} seconds")
    matrix = first.side_data.get("DISPLAYMATRIX")
    return Survey(count, first, struct.unpack("9i", bytes(matrix)) if matrix else None)


class Copy:
    """A new video with the timing, sound, rotation and colour range of `source`, and frames of the caller's."""

    def __init__(self, source: Any, target: Any, path: Path, suffix: str, facts: Survey) -> None:
        self.source, self.target, self.path, self.facts = source, target, path, facts
        _, (encoder, options), audio_codecs = WRITTEN[suffix]
        self.video, first = main_stream(source, path), facts.first
        self.video.thread_type = "AUTO"
        self.rate = self.video.guessed_rate or Fraction(25)
        self.stream = target.add_stream(encoder, self.rate, options, time_base=self.video.time_base)
        codec = self.stream.codec_context
        codec.width, codec.height = first.width, first.height
        codec.pix_fmt = "yuv444p" if first.width % 2 or first.height % 2 else "yuv420p"  # 4:2:0 needs even sides
        codec.colorspace = codec.color_primaries = codec.color_trc = BT709
        full = first.color_range == ColorRange.JPEG and not first.format.is_rgb
        codec.color_range = ColorRange.JPEG if full else ColorRange.MPEG
        if self.video.sample_aspect_ratio:
            codec.sample_aspect_ratio = self.video.sample_aspect_ratio
        self.stream.set_display_matrix(facts.matrix)
        # Phones add a spatial track in a codec that FFmpeg lacks, beside the ordinary one.
        self.sound = {s.index: self.sound_like(s, audio_codecs) for s in source.streams.audio if s.codec_context}
        self.to_rgb, self.to_yuv = VideoReformatter(), VideoReformatter()
        self.durations: dict[int, int] = {}

    def sound_like(self, stream: Any, codecs: tuple[str, ...]) -> tuple[Any, bool]:
        """The new stream, and whether packets are copied into it as they are."""
        copied = stream.codec_context.codec.canonical_name in codecs
        if copied:
            new = self.target.add_stream_from_template(stream)
        else:
            encoder = "aac" if "aac" in codecs else "libopus"
            new = self.target.add_stream(encoder, 48000, layout=f"{stream.channels}c")
        new.disposition = stream.disposition
        new.metadata.update({"language": stream.language} if stream.language else {})
        return new, copied

    def upright(self, frame: Any) -> Image.Image:
        options: dict[str, Any] = {"interpolation": EXACT}
        if frame.colorspace == UNSPECIFIED and frame.height >= 720:  # as players take it
            options["src_colorspace"] = Colorspace.ITU709
        if frame.color_trc in HDR_CURVES or frame.color_primaries in WIDE_PRIMARIES:
            options |= {"dst_color_trc": ColorTrc.BT709, "dst_color_primaries": ColorPrimaries.BT709}
        size = self.facts.first.width, self.facts.first.height
        pixels = self.to_rgb.reformat(frame, *size, "rgb24", **options).to_ndarray()
        return Image.fromarray(np.rot90(pixels[::-1] if self.facts.mirrored else pixels, self.facts.turns))

    def frames(self) -> Iterator[Image.Image]:
        """The source's, upright and in RGB. The sound between them passes to the target as they are read."""
        self.stamp, stamp = 0, None
        for packet in self.source.demux():
            if packet.stream is self.video:
                with explained(f"{self.path} is damaged", "Copy or download it again."):
                    frames = packet.decode()
                for frame in frames:
                    duration = frame.duration or max(1, round(1 / (self.rate * self.video.time_base)))
                    if frame.pts is not None and (stamp is None or frame.pts > stamp):
                        stamp = frame.pts
                    else:
                        stamp = 0 if stamp is None else stamp + duration
                    self.stamp, self.durations[stamp] = stamp, duration
                    yield self.upright(frame)
            elif packet.stream.index in self.sound:
                stream, copied = self.sound[packet.stream.index]
                if not copied:
                    self.target.mux(list(itertools.chain.from_iterable(map(stream.encode, packet.decode()))))
                elif packet.size:
                    packet.stream = stream
                    self.target.mux(packet)

    def write(self, picture: Image.Image) -> None:
        """In place of the frame that was read last."""
        pixels = np.rot90(np.asarray(picture), -self.facts.turns)
        rgb = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels[::-1] if self.facts.mirrored else pixels), "rgb24")
        codec = self.stream.codec_context
        frame = self.to_yuv.reformat(
            rgb,
            format=codec.pix_fmt,
            interpolation=EXACT,
            dst_colorspace=Colorspace.ITU709,
            dst_color_range=codec.color_range,
        )
        frame.pts, frame.time_base = self.stamp, self.video.time_base
        self.encode(frame)

    def encode(self, frame: Any) -> None:
        for packet in self.stream.encode(frame):
            packet.duration = self.durations.pop(packet.pts, 0)
            self.target.mux(packet)

    def finish(self) -> None:
        self.encode(None)
        for stream, copied in self.sound.values():
            if not copied:
                self.target.mux(stream.encode(None))


@contextlib.contextmanager
def copying(source: Path, target: Path, suffix: str, facts: Survey) -> Iterator[Copy]:
    """`target` gets the format that `suffix` stands for."""
    options = {"movflags": "faststart"} if suffix in (".mp4", ".mov") else {}
    try:
        with opened(source) as old, av.open(f"file:{target}", "w", WRITTEN[suffix][0], options=options) as new:
            copy = Copy(old, new, source, suffix, facts)
            yield copy
            copy.finish()
    except av.FFmpegError as error:
        raise OSError(f"Cannot rewrite {source} as {suffix} ({error.strerror}). Nothing has changed.") from error
