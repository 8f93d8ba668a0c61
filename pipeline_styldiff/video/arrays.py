"""Small steps on OpenCV's pictures, which are arrays of (height, width) or (height, width, channels)."""

from typing import Any

import numpy as np

from ..checks import needing

with needing("video"):
    import cv2

Array = np.ndarray[Any, Any]
Size = tuple[int, int]  # width and height


def size_of(x: Array) -> Size:
    return x.shape[1], x.shape[0]


def resized(x: Array, size: Size) -> Array:
    if size == size_of(x):
        return x
    while x.shape[1] >= 2 * size[0] and x.shape[0] >= 2 * size[1]:  # several times as fast as INTER_AREA
        x = cv2.resize(x, (x.shape[1] // 2, x.shape[0] // 2))
    return cv2.resize(x, size)


def pulled(x: Array, shifts: Array, interpolation: int = cv2.INTER_LINEAR) -> Array:
    """Each pixel takes the value that lies at its shift, across and down, from it."""
    return cv2.remap(x, shifts, None, interpolation | cv2.WARP_RELATIVE_MAP, borderMode=cv2.BORDER_REFLECT)


def softened(x: Array, side: int) -> Array:
    return cv2.blur(x, (side, side))


def widened(x: Array, side: int) -> Array:
    return cv2.dilate(x, np.ones((side, side), np.uint8))


def ramp(x: Array, start: float, end: float) -> Array:
    """0 up to `start`, and 1 from `end` on."""
    return ((x - start) / (end - start)).clip(0, 1)


def grey_of(x: Array) -> Array:
    return cv2.cvtColor(x, cv2.COLOR_RGBA2GRAY)
