"""Less than all of the paint: a lower strength, the photo's own tones, and a mask's edge."""

import torch
from torch import Tensor
from torch.nn import functional as F

from .filters import blur, chroma, luma, ramp, rescale, saturation, shrink
from .strokes import Paint, dragged

COVERED = 0.35  # from this strength on, paint covers all of the photo
DRAG = 1.6  # how many pixels a stroke carries a colour
EDGE = 40  # strokes thin out over about this many pixels


def headroom(tones: Tensor) -> Tensor:
    """How bold a stroke can be on these tones before it greys a white or a black."""
    return ramp(1 - tones.abs(), 0, 0.5)


def lightened(photo: Tensor, painted: Tensor, strength: Tensor, sharp: Tensor, tones_kept: float) -> Tensor:
    """The same strokes everywhere, but gentler, and loaded with more of the photo's colours as `strength` falls."""
    paint = Paint.over(photo, painted)
    under = dragged(photo, paint.strokes, DRAG * (1 - sharp))
    own, theirs = chroma(under), chroma(paint.ground)
    # Halfway from skin to blue lies grey, so a colour holds out for longer against its opposite.
    opposed = ramp((own * theirs).sum(1, keepdim=True) / (saturation(own) * saturation(theirs)), 0.7, -0.3)
    colours = own.lerp(theirs, strength ** (1 + 4 * opposed * ramp(saturation(own), 0, 0.1)))
    tones = luma(under).lerp(luma(paint.ground), strength * (1 - tones_kept))
    room = 1 - tones_kept * (1 - headroom(luma(under)))
    marks = luma(paint.strokes)
    strokes = (marks - 0.6 * tones_kept * blur(marks, 5)) * strength**0.55 + chroma(paint.strokes) * strength
    return tones + (own * (1 - strength)).lerp(colours + strokes, room)


def cover_by_mask(strength: Tensor, reach: Tensor) -> Tensor:
    """How far paint hides the photo, from the strength at each place and the `reach_of_strokes`."""
    return ramp(strength, 0, COVERED) * ramp(reach, 0, 0.15)


def reach_of_strokes(mask: Tensor, painted: Tensor) -> Tensor:
    """Above 0 where there is paint. Towards a mask's edge, ever fewer strokes go on, the darkest furthest."""
    near = blur(ramp(mask, 0, COVERED), EDGE // 2)
    # Against the most that is nearby, so that a thin line of the mask keeps its paint.
    most = rescale(F.max_pool2d(shrink(near, EDGE // 2), 3, 1, 1), mask.shape[2:])
    depth = ramp(near / most.clamp_min(1e-3), 0.52, 0.98)
    light = luma(painted)
    strokes = blur(light, 2) - blur(light, 10)
    rank = torch.sigmoid(2 * strokes / blur(strokes.abs(), EDGE).clamp_min(1e-3))
    return 1.15 * depth - rank
