"""Colour that a file gives by numbers in place of an ICC profile, wide gamut and HDR too, converted to sRGB."""

import dataclasses
import re
from typing import Any

import numpy as np
from PIL import Image

from .exif import marked_adobe_rgb

# The x and y of white, red, green and blue, by the code points of ITU-T H.273.
D65 = (0.3127, 0.3290)
PRIMARIES = {
    1: (*D65, 0.640, 0.330, 0.300, 0.600, 0.150, 0.060),  # sRGB and BT.709
    4: (0.310, 0.316, 0.670, 0.330, 0.210, 0.710, 0.140, 0.080),  # NTSC of 1953
    5: (*D65, 0.640, 0.330, 0.290, 0.600, 0.150, 0.060),  # PAL
    6: (*D65, 0.630, 0.340, 0.310, 0.595, 0.155, 0.070),  # NTSC
    7: (*D65, 0.630, 0.340, 0.310, 0.595, 0.155, 0.070),  # SMPTE 240
    8: (0.310, 0.316, 0.681, 0.319, 0.243, 0.692, 0.145, 0.049),  # film
    9: (*D65, 0.708, 0.292, 0.170, 0.797, 0.131, 0.046),  # BT.2020
    10: (1 / 3, 1 / 3, 1.0, 0.0, 0.0, 1.0, 0.0, 0.0),  # XYZ
    11: (0.314, 0.351, 0.680, 0.320, 0.265, 0.690, 0.150, 0.060),  # DCI-P3
    12: (*D65, 0.680, 0.320, 0.265, 0.690, 0.150, 0.060),  # Display P3
    22: (*D65, 0.630, 0.340, 0.295, 0.605, 0.155, 0.077),  # EBU 3213
}
# A curve is a name or a power. Those that are left out are unspecified, sRGB's, or video's, which is shown as sRGB.
CURVES: dict[int, str | float] = {4: 2.2, 5: 2.8, 8: 1.0, 9: "log100", 10: "log316", 16: "PQ", 17: 2.6, 18: "HLG"}
BRADFORD = np.array([[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]])
REFERENCE_WHITE_NITS = 203  # ITU-R BT.2408
HLG_PEAK_NITS = 1000
HIGHLIGHT_KNEE = 0.7  # of reference white, which then comes out at level 237
CONVERTED_AT_ONCE = 2**15  # pixels, so that the floats of a large photo stay in the processor's cache


@dataclasses.dataclass(frozen=True)
class ColourSpace:
    primaries: tuple[float, ...] = PRIMARIES[1]
    curve: str | float = "sRGB"
    narrow_range: bool = False  # black at 16 and white at 235

    @property
    def hdr(self) -> bool:
        return self.curve in ("PQ", "HLG")


SRGB_SPACE = ColourSpace()
ADOBE_RGB_SPACE = ColourSpace((*D65, 0.640, 0.330, 0.210, 0.710, 0.150, 0.060), 563 / 256)


def coded_space(primaries: int, transfer: int, narrow_range: bool = False) -> ColourSpace:
    curve = CURVES.get(transfer, "sRGB")
    usual = PRIMARIES[9 if curve in ("PQ", "HLG") else 1]
    return ColourSpace(PRIMARIES.get(primaries, usual), curve, narrow_range)


def png_space(info: dict[Any, Any]) -> ColourSpace:
    """From gAMA and cHRM. Many programs write them to mean sRGB, and some write nonsense."""
    primaries, gamma = info.get("chromaticity"), info.get("gamma")
    if not isinstance(primaries, tuple) or not is_gamut(primaries) or np.allclose(primaries, PRIMARIES[1], atol=0.005):
        primaries = PRIMARIES[1]
    if not isinstance(gamma, float) or not 0.1 < gamma < 10 or (primaries == PRIMARIES[1] and 0.44 < gamma < 0.47):
        return ColourSpace(primaries)
    return ColourSpace(primaries, 1 / gamma)


def stated_space(info: dict[Any, Any]) -> ColourSpace | None:
    """The space that a PIL image's `info` gives, or None if that is left to its ICC profile."""
    if "colour_space" in info:  # from our own readers
        return info["colour_space"]
    if isinstance(profile := info.get("icc_profile"), bytes) and profile:
        # LittleCMS passes over the code points in a profile, and nothing else in one can describe HDR.
        codes = re.search(rb"cicp\0{4}(..)", profile, re.DOTALL)
        return space if codes and (space := coded_space(codes[1][0], codes[1][1])).hdr else None
    if nclx := info.get("nclx_profile"):  # from pillow-heif
        return coded_space(nclx["color_primaries"], nclx["transfer_characteristics"])
    if "srgb" in info:
        return SRGB_SPACE
    return ADOBE_RGB_SPACE if marked_adobe_rgb(info.get("exif")) else png_space(info)


def white_and_primaries(primaries: tuple[float, ...]) -> tuple[np.ndarray, np.ndarray]:
    """In xyz, with a column for each primary."""
    x, y = np.reshape(primaries, (4, 2)).T
    xyz = np.stack([x, y, 1 - x - y])
    return xyz[:, 0], xyz[:, 1:]


def is_gamut(primaries: tuple[float, ...]) -> bool:
    """Whether they make a triangle around their white."""
    white, corners = white_and_primaries(primaries)
    return bool(white.min() > 0.05 and abs(np.linalg.det(corners)) > 0.01 and np.linalg.solve(corners, white).min() > 0)


def rgb_to_xyz(primaries: tuple[float, ...]) -> np.ndarray:
    white, corners = white_and_primaries(primaries)
    return corners * np.linalg.solve(corners, white / white[1])


def gamut_matrix(primaries: tuple[float, ...]) -> np.ndarray:
    """From linear RGB to linear sRGB, with white kept white by Bradford's adaptation."""
    source, target = (BRADFORD @ rgb_to_xyz(own) for own in (primaries, PRIMARIES[1]))
    return np.linalg.solve(target / target.sum(1, keepdims=True), source / source.sum(1, keepdims=True))


def linear_light(signal: np.ndarray, curve: str | float) -> np.ndarray:
    """Signals from 0 to 1 as light, with white at 1. For HLG it is the scene's light, with its peak at 1."""
    if curve == "sRGB":
        return np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)
    if curve == "PQ":  # ITU-R BT.2100, table 4
        root = signal ** (1 / 78.84375)
        nits = 10000 * (np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)) ** (16384 / 2610)
        return nits / REFERENCE_WHITE_NITS
    if curve == "HLG":  # table 5
        return np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
    if curve in ("log100", "log316"):
        return 10 ** ((signal - 1) * (2 if curve == "log100" else 2.5))
    return signal ** float(curve)


def roll_off(light: np.ndarray) -> np.ndarray:
    """Unchanged up to the knee, then ever closer to 1. One gain for all three channels keeps a bright sky blue."""
    brightest = np.maximum(np.maximum(light[..., 0], light[..., 1]), np.maximum(light[..., 2], HIGHLIGHT_KNEE))
    excess, room = brightest - HIGHLIGHT_KNEE, 1 - HIGHLIGHT_KNEE
    return light * ((HIGHLIGHT_KNEE + room * excess / (excess + room)) / brightest)[..., None]


def srgb_levels(light: np.ndarray) -> np.ndarray:
    signal = np.where(light <= 0.0031308, light * 12.92, 1.055 * light ** (1 / 2.4) - 0.055)
    return (signal * 255).round().astype(np.uint8)


def from_space(values: np.ndarray, space: ColourSpace) -> Image.Image:
    """(height, width, 3 or 4) of uint8 or uint16 as an sRGB picture. Colours outside its gamut are clipped."""
    top = np.iinfo(values.dtype).max
    black, white = (16 * (top + 1) // 256, 235 * (top + 1) // 256) if space.narrow_range else (0, top)
    to_light = linear_light(((np.arange(top + 1) - black) / (white - black)).clip(0, 1), space.curve).astype(np.float32)
    to_level = srgb_levels(np.linspace(0, 1, 2**16))
    matrix = gamut_matrix(space.primaries).T.astype(np.float32)
    luminance = rgb_to_xyz(space.primaries)[1].astype(np.float32)

    height, width, channels = values.shape
    result = Image.new("RGBA" if channels == 4 else "RGB", (width, height))
    rows = max(1, CONVERTED_AT_ONCE // width)
    for row in range(0, height, rows):
        strip = values[row : row + rows]
        light = to_light.take(strip[..., :3])
        if space.curve == "HLG":  # as a display of that peak shows it, with a system gamma of 1.2
            light *= ((light @ luminance) ** 0.2 * (HLG_PEAK_NITS / REFERENCE_WHITE_NITS))[..., None]
        light = roll_off(light @ matrix) if space.hdr else light @ matrix
        levels = to_level.take((light.clip(0, 1) * (2**16 - 1) + 0.5).astype(np.uint16))
        if channels == 4:
            levels = np.dstack([levels, (strip[..., 3] // ((top + 1) // 256)).astype(np.uint8)])
        result.paste(Image.fromarray(levels), (0, row))
    return result
