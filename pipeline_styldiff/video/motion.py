"""How things move between two frames.

Any motion fits a flat area, so the optical flow would let it drift. A place therefore stands still or follows the
camera, unless its own motion fits plainly better. Sizes are in pixels of a view, and misfits in levels.
"""

import dataclasses

import numpy as np

from .arrays import Array, cv2, pulled, ramp, size_of, softened, widened
from .shifts import inverse_of, length_of, places, scaled, shifts_by

SMALLEST_VIEW = 32  # that the flow needs
WINDOW, WIDE_WINDOW = 11, 31  # over which a thing's motion is judged, and the camera's
AS_GOOD, BETTER = 0.1, 0.3  # by how much a thing's own motion must beat the camera's
SUSPECT = 2.0  # and so much more for each pixel between the two, since a chance match is mostly a far one
CAMERA_POINTS, CAMERA_SLACK = 12, 0.5  # their spacing, and how far they may miss its motion
CAMERA_WIDTH = 0.6  # the share of the picture's width over which things must follow it
TREMBLING, SWEEPING = 0.25, 0.45  # its speeds. A blank sky need not tremble, but must sweep along
RIGID = 0.65  # the share of the points that must follow it


def flow_between(now: Array, other: Array) -> Array:
    """Dense inverse search (Kroeger et al., 2016) on two grey views."""
    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    search.setFinestScale(1)
    return search.calc(now, other, None)


def marks_in(view: Array) -> Array:
    """Without its noise, which any shift would blur, and without its broad light, which exposure and shadows change."""
    smooth = cv2.GaussianBlur(view.astype(np.float32), (5, 5), 1)
    return smooth - softened(smooth, 15)


def misfit_by(shifts: Array | None, now: Array, other: Array) -> Array:
    return softened(cv2.absdiff(now, other if shifts is None else pulled(other, shifts)), WINDOW)


@dataclasses.dataclass(frozen=True)
class Camera:
    homography: Array
    followed: Array  # how far each place goes along, from 0 to 1


def camera_between(now: Array, other: Array, flow: Array) -> Camera | None:
    """None if it stands still. A passing bus is no pan, and nor is a head that turns."""
    points = np.s_[CAMERA_POINTS // 2 :: CAMERA_POINTS, CAMERA_POINTS // 2 :: CAMERA_POINTS]
    detail = softened(np.abs(now), WINDOW)[points]
    sure = detail >= min(2, np.median(detail))
    starts, shifts = places(size_of(now))[points][sure], flow[points][sure]
    if len(starts) < 8:
        return None
    homography, fitting = cv2.findHomography(starts, starts + shifts, cv2.RANSAC, CAMERA_SLACK, maxIters=200)
    if homography is None or fitting.mean() < RIGID or not 0.5 < np.linalg.det(homography[:2, :2]) < 2:
        return None
    moved, unmoved = misfit_by(shifts_by(homography, size_of(now)), now, other), misfit_by(None, now, other)
    follows, stays = unmoved > 1.5 * moved + AS_GOOD, moved > 1.5 * unmoved + AS_GOOD / 2
    if follows.mean() < 2 * stays.mean() or np.mean(follows.mean(0) > 0.05) < CAMERA_WIDTH:
        return None
    sweeps = float(ramp(np.median(np.hypot(*shifts[fitting[:, 0] > 0].T)), TREMBLING, SWEEPING))
    # A logo, or what the camera tracks, fits plainly worse with its motion than without.
    return Camera(homography, ramp(softened(unmoved - moved, WIDE_WINDOW) + 2 * AS_GOOD * sweeps, 0, AS_GOOD))


def tidied(flow: Array, plain: Array | None, now: Array, other: Array) -> Array:
    """`plain` is the motion that the camera gives."""
    own = flow if plain is None else flow - plain
    gain = misfit_by(plain, now, other) - 1.2 * misfit_by(flow, now, other)
    gain /= 1 + SUSPECT * np.minimum(length_of(own), 4)
    return flow - scaled(own, 1 - softened(widened(ramp(gain, AS_GOOD, BETTER), 3), WINDOW))


def motion_between(before: Array, after: Array) -> tuple[Array, Array]:
    """The shifts from `after` back to `before`, and from `before` on to `after`. Both are grey views."""
    if min(after.shape) < SMALLEST_VIEW or np.array_equal(before, after):
        return (np.zeros((*after.shape, 2), np.float32),) * 2
    flow, back, onward = flow_between(after, before), None, None
    before, after = marks_in(before), marks_in(after)
    if camera := camera_between(after, before, flow):
        ways = (camera.homography, np.linalg.inv(camera.homography))
        back, onward = (scaled(shifts_by(way, size_of(flow)), camera.followed) for way in ways)
    return tidied(flow, back, after, before), tidied(inverse_of(flow), onward, before, after)
