"""Writes and reads small video files."""

from fractions import Fraction

import av
import numpy as np
from av.video.reformatter import Colorspace
from conftest import photo
from PIL import Image

from pipeline_styldiff import paint_video
from pipeline_styldiff.video.colours import EXACT

WIDE = photo((683, 512), "chambord")


def view(left, top, size=(256, 192)):
    return WIDE.resize(size, Image.Resampling.BICUBIC, (left, top, left + size[0], top + size[1]))


def noisy(picture, deviation, seed):
    grain = np.random.default_rng(seed).normal(0, deviation, np.shape(picture))
    return Image.fromarray((np.asarray(picture) + grain).round().clip(0, 255).astype(np.uint8))


def write_clip(path, pictures, *, codec="libx264", pix_fmt="yuv420p", stamps=None, sound="aac", turn=(0,), **tags):
    """`stamps` are in thousandths of a second, and `tags` are set on the codec."""
    stamps = stamps or [40 * i for i in range(len(pictures))]
    with av.open(str(path), "w", options={"movflags": "faststart"} if str(path).endswith("mp4") else {}) as file:
        file.metadata["location"] = "+48.8584+002.2945/"
        options = {"crf": "4", "x265-params": "log-level=none"}
        video = file.add_stream(codec, 25, options, time_base=Fraction(1, 1000))
        video.width, video.height, video.pix_fmt = *pictures[0].size, pix_fmt
        for name, value in ({"colorspace": 1, "color_range": 1} | tags).items():
            setattr(video.codec_context, name, value)
        if any(turn):
            video.set_display_rotation(*turn)
        audio = sound and file.add_stream(sound, 44100, layout="mono")
        for picture, stamp in zip(pictures, stamps, strict=True):
            colours = {"dst_colorspace": Colorspace.ITU709, "dst_color_range": tags.get("color_range", 1)}
            frame = av.VideoFrame.from_image(picture).reformat(format=pix_fmt, interpolation=EXACT, **colours)
            frame.pts, frame.time_base = stamp, Fraction(1, 1000)
            for packet in video.encode(frame):
                file.mux(packet)
        file.mux(video.encode(None))
        if audio:
            tone = np.sin(np.arange(44100 * (stamps[-1] + 40) // 1000) * 0.06, dtype=np.float32)[None] / 2
            frame = av.AudioFrame.from_ndarray(tone, "flt", "mono")
            frame.sample_rate, frame.pts = 44100, 0
            file.mux([*audio.encode(frame), *audio.encode(None)])
    return path


def frames_of(path):
    with av.open(str(path)) as file:
        return list(file.decode(video=0))


def rgb(frame):
    return Image.fromarray(frame.to_ndarray(format="rgb24", interpolation=EXACT))


def sound_of(path):
    with av.open(str(path)) as file:
        frames = list(file.decode(audio=0))
    return np.concatenate([frame.to_ndarray()[0] for frame in frames]), frames[0].sample_rate


def unpainted(source, suffix=".mp4"):
    """Runs a file through everything but the painting."""
    target = source.with_name(f"result{suffix}")
    paint_video(None, source, target, overwrite=True, strength=0)
    return target


def write_frames(path, frames, codec="ffv1", options=None, turn=0, **tags):
    """Frames as they are, with no sound. `tags` are set on the codec."""
    with av.open(str(path), "w") as file:
        video = file.add_stream(codec, 25, options, width=frames[0].width, height=frames[0].height, **tags)
        video.pix_fmt = frames[0].format.name
        if turn:
            video.set_display_rotation(turn)
        for number, frame in enumerate(frames):
            frame.pts, frame.time_base = number, Fraction(1, 25)
            file.mux(video.encode(frame))
        file.mux(video.encode(None))
    return path


def filtered(frames, *filters):
    graph = av.filter.Graph()
    source = graph.add_buffer(
        width=frames[0].width, height=frames[0].height, format=frames[0].format, time_base=Fraction(1, 25)
    )
    graph.link_nodes(source, *(graph.add(*step) for step in filters), graph.add("buffersink")).configure()
    return [graph.push(frame) or graph.pull() for frame in frames]


def write_clapper(
    path, *, codec="libx264", sound="aac", rate=48000, layout="mono", start=0, sound_start=None, change=None, **more
):
    """One second in which the picture brightens. At 0.6 s it flashes, and the last channel beeps.

    `change` takes the packets of the picture and of the sound, and may edit those lists.
    `more` may hold the `size`, the `channel` that beeps, and `options` of the container.
    """
    (width, height), milliseconds = more.get("size", (64, 48)), Fraction(1, 1000)
    with av.open(str(path), "w", options=more.get("options")) as file:
        video = file.add_stream(codec, 25, {"bf": "2", "g": "10"}, width=width, height=height, bit_rate=10**6)
        audio = sound and file.add_stream(sound, rate, layout=layout)
        file.start_encoding()
        pictures, sounds = [], []
        for number in range(25):
            grey = np.full((height, width, 3), 255 if number == 15 else 20 + 5 * number, np.uint8)
            frame = av.VideoFrame.from_ndarray(grey, "rgb24")
            frame.pts, frame.time_base = round(1000 * start) + 40 * number, milliseconds
            pictures += video.encode(frame)
        pictures += video.encode(None)
        if audio:
            wave = np.zeros((rate, audio.layout.nb_channels), np.int16)
            beep = 25000 * np.sin(np.arange(rate // 25) * 6000 / rate)
            wave[round(0.6 * rate) :][: len(beep), more.get("channel", -1)] = beep
            for offset in range(0, rate, rate // 50):
                frame = av.AudioFrame.from_ndarray(wave[offset : offset + rate // 50].reshape(1, -1), "s16", layout)
                frame.sample_rate, frame.time_base = rate, Fraction(1, rate)
                frame.pts = round(rate * (start if sound_start is None else sound_start)) + offset
                sounds += audio.encode(frame)
            sounds += audio.encode(None)
        # Sorted first, so that a changed time leaves its packet where it was in the file.
        packets = sorted(pictures + sounds, key=lambda packet: packet.dts * packet.time_base)
        if change:
            change(pictures, sounds)
        kept = set(map(id, pictures + sounds))
        file.mux([packet for packet in packets if id(packet) in kept])
    return path


def join(path, *parts):
    """As `cat` does, of clappers with these options."""
    path.write_bytes(b"".join(write_clapper(path, **options).read_bytes() for options in parts))
    return path


def flashes(path):
    return [frame.time for frame in frames_of(path) if np.mean(rgb(frame)) > 220]


def beeps(path):
    """When each begins, for a player that plays the samples back to back from the first."""
    with av.open(str(path)) as file:
        frames = list(file.decode(audio=0))
    mono = av.AudioResampler("flt", "mono")
    wave = np.concatenate([part.to_ndarray()[0] for frame in frames for part in mono.resample(frame)])
    loud = frames[0].time + np.flatnonzero(np.abs(wave) > 0.02) / frames[0].sample_rate
    return list(loud[np.diff(loud, prepend=-1) > 0.2])
