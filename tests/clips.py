"""Writes and reads small video files."""

from fractions import Fraction

import av
import numpy as np
from av.video.reformatter import Colorspace
from PIL import Image

from pipeline_styldiff.realtime.colours import EXACT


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
