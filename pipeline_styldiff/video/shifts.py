"""Fields of shifts. Each is (height, width, 2): for each pixel of a frame, the way across and down to it in another."""

import functools

import numpy as np

from .arrays import Array, Size, cv2, pulled, resized, size_of, softened


@functools.lru_cache(maxsize=4)
def places(size: Size) -> Array:
    return np.dstack(np.meshgrid(*(np.arange(side, dtype=np.float32) for side in size)))


def shifts_by(homography: Array, size: Size) -> Array:
    return cv2.perspectiveTransform(places(size), homography) - places(size)


def length_of(shifts: Array) -> Array:
    return cv2.magnitude(shifts[..., 0], shifts[..., 1])


def scaled(shifts: Array, shares: Array) -> Array:
    return shifts * cv2.merge([shares, shares])


def inverse_of(shifts: Array) -> Array:
    inverse = -shifts
    for _ in range(2):
        inverse = -pulled(shifts, inverse)
    return inverse


def chained(step: Array, rest: Array) -> Array:
    """The shifts of `step`, and from there those of `rest`."""
    return step + pulled(rest, step)


def outside(shifts: Array) -> Array:
    """1 where they lead out of the picture."""
    width, height = size_of(shifts)
    inside = cv2.inRange(shifts + places((width, height)), np.array([-1.0, -1.0]), np.array([width, height], float))
    return (inside == 0).astype(np.float32)


def strain_of(shifts: Array) -> Array:
    """By what share they stretch, squeeze or shear each place. A turn counts for nothing."""
    halved = cv2.resize(shifts, [(side + 1) // 2 for side in size_of(shifts)])
    (xx, yx), (xy, yy) = (cv2.split(cv2.Sobel(halved, -1, *way, ksize=1, scale=1 / 4)) for way in ((1, 0), (0, 1)))
    scale, shear = cv2.magnitude(2 + xx + yy, xy - yx), cv2.magnitude(xx - yy, xy + yx)
    return resized(softened((np.abs(scale - 2) + shear) / 2, 3), size_of(shifts))
