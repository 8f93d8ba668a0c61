"""Between a video's frames and the sRGB pixels that are painted."""

import math
import struct
from pathlib import Path
from typing import Any

import numpy as np

from ..checks import explained, needing
from ..files.colour_spaces import (
    HLG_PEAK_NITS,
    REFERENCE_WHITE_NITS,
    ColourSpace,
    coded_space,
    from_space,
    gamut_matrix,
    linear_light,
    rgb_to_xyz,
    srgb_levels,
)

with needing("video"):
    import av
    from av.video.reformatter import ColorRange, Colorspace, Interpolation, VideoReformatter

BT709, UNSPECIFIED, BT2020 = 1, 2, 9  # as H.273 numbers matrices, primaries and transfer curves
WIDE_PRIMARIES = (BT2020, 11, 12)
EXACT = Interpolation.BICUBIC | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT  # the default darkens
PQ_PEAK_NITS = 10000
KNEE = 0.35  # of reference white. It is below a photo's, since a video encoder merges the levels next to white
STEPS = 2**16


def stated_peak(frame: Any) -> float:
    """In nits. Files often understate it, so the higher of two statements counts."""
    peaks = [0.0]
    if content := frame.side_data.get("CONTENT_LIGHT_LEVEL"):
        peaks += struct.unpack_from("I", bytes(content))  # AVContentLightMetadata.MaxCLL
    if display := frame.side_data.get("MASTERING_DISPLAY_METADATA"):
        *_, numerator, denominator = struct.unpack_from("20i", bytes(display))  # its max_luminance
        peaks.append(numerator / (denominator or 1))
    return max(peaks) if 100 <= max(peaks) <= PQ_PEAK_NITS else PQ_PEAK_NITS


def shoulder(light: np.ndarray, peak: float) -> np.ndarray:
    """Unchanged up to the knee, then a logarithm that reaches 1 at `peak`: every stop above gets its share."""
    excess, span = np.maximum(light - KNEE, 0) / (1 - KNEE), (max(peak, 1.1) - KNEE) / (1 - KNEE)
    bend = 1.0
    for _ in range(50):  # towards the one with which the curve leaves the knee without a corner
        bend = math.log1p(bend * span)
    return np.minimum(light, KNEE) + (1 - KNEE) * np.log1p(bend * excess) / math.log1p(bend * span)


class ToneMap:
    """One curve for the whole video, so that brightness does not pump."""

    def __init__(self, space: ColourSpace, frame: Any) -> None:
        self.is_hlg = space.curve == "HLG"
        self.peak = (HLG_PEAK_NITS if self.is_hlg else stated_peak(frame)) / REFERENCE_WHITE_NITS
        ramp = np.linspace(0, 1, STEPS)
        self.light = linear_light(ramp, space.curve).astype(np.float32)
        self.luminance = rgb_to_xyz(space.primaries)[1].astype(np.float32)
        self.gamut = (gamut_matrix(space.primaries).T / self.peak).astype(np.float32)
        # By the root of the light, which leaves enough entries for the shadows.
        self.levels = srgb_levels(shoulder(ramp**2 * self.peak, self.peak).clip(0, 1))

    def __call__(self, signal: np.ndarray) -> np.ndarray:
        light = self.light.take(signal)
        if self.is_hlg:  # a display's system gamma of 1.2
            light *= (self.peak * (light @ self.luminance) ** 0.2)[..., None]
        return self.levels.take((np.sqrt((light @ self.gamut).clip(0, 1)) * (STEPS - 1)).astype(np.uint16))


class Colours:
    """Every frame is brought to the size of the first."""

    def __init__(self, first: Any, path: Path) -> None:
        self.size, self.path = (first.width, first.height), path
        full = first.color_range == ColorRange.JPEG and not first.format.is_rgb
        self.range = ColorRange.JPEG if full else ColorRange.MPEG
        self.reader, self.writer = VideoReformatter(), VideoReformatter()
        self.tone_maps: dict[ColourSpace, ToneMap] = {}

    def to_rgb(self, frame: Any) -> np.ndarray:
        """With transparency, for the kind of frame that an animation becomes."""
        if frame.format.name == "bgra":
            return self.reader.reformat(frame, *self.size, "rgba").to_ndarray()
        space = coded_space(frame.color_primaries, frame.color_trc)
        wide = space.hdr or frame.color_primaries in WIDE_PRIMARIES
        matrix = None
        if frame.colorspace == UNSPECIFIED and not frame.format.is_rgb:  # as players take it
            by_size = Colorspace.ITU709 if frame.height >= 720 else None
            matrix = Colorspace.BT2020 if space.hdr or frame.color_primaries == BT2020 else by_size
        with explained(f"FFmpeg cannot convert the colours of {self.path}", "Export it as SDR, HLG or HDR10."):
            signal = self.reader.reformat(
                frame, *self.size, "rgb48le" if wide else "rgb24", src_colorspace=matrix, interpolation=EXACT
            ).to_ndarray()
        if not space.hdr:
            return np.asarray(from_space(signal, space)) if wide else signal
        if space not in self.tone_maps:
            self.tone_maps[space] = ToneMap(space, frame)
        return self.tone_maps[space](signal)

    def to_yuv(self, pixels: np.ndarray) -> Any:
        rgb = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")
        return self.writer.reformat(
            rgb, format="yuv420p", interpolation=EXACT, dst_colorspace=Colorspace.ITU709, dst_color_range=self.range
        )
