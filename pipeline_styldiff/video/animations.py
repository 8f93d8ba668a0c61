"""Animated GIF and WebP. One that is read becomes a lossless video first, and then goes the way of any other."""

import contextlib
import tempfile
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageChops, ImageSequence, ImageStat

from ..checks import explained
from ..files.reading import open_picture
from .animation_files import add_stamp, end_webp_at
from .footage import av
from .kinds import ANIMATION_FORMATS, is_animation_file
from .playback import Playback, Still

MILLISECOND = Fraction(1, 1000)
TOO_QUICK, USUAL_DELAY = 10, 100  # milliseconds: browsers show a frame with no more than the first for the second
SHORTEST_DELAY = Fraction(1, 50)
CLEAR = 255  # the index of a GIF's transparent colour
PALETTE_SLACK = 1.3  # a palette stays until its error has grown by this factor, since a new one would flicker


def rgba_frame(picture: Image.Image) -> Any:
    return av.VideoFrame.from_ndarray(np.asarray(picture.convert("RGBA")), "rgba")


def transcode(source: Path, target: Path) -> None:
    with Image.open(source, formats=ANIMATION_FORMATS) as animation, av.open(target, "w") as video:
        stream = video.add_stream("ffv1", 100, width=animation.width, height=animation.height, time_base=MILLISECOND)
        stream.pix_fmt, time = "bgra", 0
        for picture in ImageSequence.Iterator(animation):
            frame = rgba_frame(open_picture(picture))
            delay = round(picture.info.get("duration", 0))
            frame.pts, frame.time_base = time, MILLISECOND
            (packet,) = stream.encode(frame)
            packet.duration = delay if delay > TOO_QUICK else USUAL_DELAY
            time += packet.duration
            video.mux(packet)


@contextlib.contextmanager
def as_video(path: Path) -> Iterator[Path]:
    if not is_animation_file(path):
        yield path
        return
    with tempfile.TemporaryDirectory() as folder:
        with explained(f"{path} is cut short or damaged", "Copy or download it again."):
            transcode(path, video := Path(folder, "animation.mkv"))
        yield video


def plays_of(path: Path) -> int:
    """How often it is shown, where 0 is without end. A GIF counts the repeats, if it has any."""
    if not is_animation_file(path):
        return 0
    with Image.open(path, formats=ANIMATION_FORMATS) as animation:
        if (loop := animation.info.get("loop")) is None:
            return 1
        return loop + 1 if loop and animation.format == "GIF" else loop


class GifColours:
    palette: Image.Image | None = None
    fit = 0.0

    def mapped(self, picture: Image.Image) -> tuple[Image.Image, float]:
        """With its mean error in levels."""
        indices = picture.quantize(palette=self.palette, dither=Image.Dither.NONE)
        return indices, float(np.mean(ImageStat.Stat(ImageChops.difference(picture, indices.convert("RGB"))).mean))

    def frame_of(self, picture: Image.Image) -> Any:
        indices, error = self.mapped(colours := picture.convert("RGB"))
        if self.palette is None or error > PALETTE_SLACK * self.fit:
            self.palette = colours.quantize(CLEAR)
            indices, self.fit = self.mapped(colours)
        pixels, table = np.array(indices), np.zeros((256, 4), np.uint8)
        used = np.reshape(self.palette.getpalette() or [], (-1, 3))[:CLEAR]
        table[:CLEAR, 0], table[: len(used), 1:] = 255, used  # alpha comes first
        if picture.mode == "RGBA":
            pixels[np.asarray(picture.getchannel("A")) < 128] = CLEAR
        return av.VideoFrame.from_ndarray((pixels, table), "pal8")  # type: ignore[arg-type]


class Animation:
    """Takes a result's stills, as a `Recording` does. It has no sound, and is not continued."""

    resumed = None

    def __init__(self, playback: Playback, target: Any) -> None:
        self.target, self.gif = target, GifColours() if target.format.name == "gif" else None
        first, self.tick = playback.facts.first, Fraction(1, 100) if self.gif else MILLISECOND
        stored = (max(1, round(first.width * (playback.video.sample_aspect_ratio or 1))), first.height)
        self.size = width, height = stored[::-1] if playback.turns % 2 else stored
        codec, options = ("gif", {}) if self.gif else ("libwebp_anim", {"quality": "85"})
        self.stream = target.add_stream(
            codec, playback.facts.rate, options, width=width, height=height, time_base=self.tick
        )
        self.stream.pix_fmt = "pal8" if self.gif else "bgra"
        self.first: Fraction | None = None  # the times of the first frame and of the last that was written
        self.last = self.length = Fraction(0)

    def hear(self, packet: Any) -> None:
        pass

    def write(self, still: Still) -> None:
        self.first = still.time if self.first is None else self.first
        self.length = still.time + still.duration - self.first
        if self.first < still.time < self.last + SHORTEST_DELAY:
            return
        self.last, picture = still.time, still.picture.resize(self.size)
        frame = self.gif.frame_of(picture) if self.gif else rgba_frame(picture)
        frame.pts, frame.time_base = round(still.time / self.tick), self.tick
        for packet in self.stream.encode(frame):
            packet.duration = round(max(still.duration, SHORTEST_DELAY) / self.tick)
            self.target.mux(packet)

    def finish(self) -> None:
        self.target.mux(self.stream.encode(None))


@contextlib.contextmanager
def animation(playback: Playback, scratch: Path, suffix: str, plays: int, stamp: str) -> Iterator[Animation]:
    repeats = {0: 0, 1: -1}.get(plays, plays - 1)  # as FFmpeg counts them for a GIF
    loop = repeats if suffix == ".gif" else plays
    with av.open(f"file:{scratch}", "w", suffix[1:], container_options={"loop": str(loop)}) as target:
        yield (writer := Animation(playback, target))
        writer.finish()
    if suffix == ".webp":
        end_webp_at(scratch, round(writer.length / MILLISECOND))
    add_stamp(scratch, suffix, stamp)
