"""What holds a mosaic to its photo. Colours are `to_ycc`'s, and every step looks only at what is near."""

import torch
from torch import Tensor

from ..imaging.enlarging import grid_of, sample, steepest_angle, structure_tensor
from ..imaging.filters import smoothed
from ..imaging.pictures import size_of

OWN_DETAIL = 0.5  # how much of the detail is the photo's own, where the palette would flatten it
SHARPENING = 0.6
COMBING = 1.5  # pixels
CHROMA_HOLD = 0.3  # against luma's
BROAD, BROAD_HOLD = 4, 0.1  # what is broader than this many pixels is held only so much
LINE_LIMIT = 1.0
LINE_FLOOR = 0.01
LINE_HOLD = 0.8


def drawing(photo: Tensor, recoloured: Tensor) -> Tensor:
    """`recoloured` with bolder contours, combed along them so that the photo's grain is gone."""
    own, new = (x[:, :1] - smoothed(x[:, :1], 5) for x in (photo, recoloured))
    light = (recoloured[:, :1] - new + (1 + SHARPENING) * new.lerp(own, OWN_DETAIL)).clamp_(-1, 1)
    angle, (width, height) = steepest_angle(smoothed(structure_tensor(light), 4)), size_of(light)
    step = torch.stack([angle.sin() * (-2 * COMBING / width), angle.cos() * (2 * COMBING / height)], dim=-1)
    grid = grid_of((width, height), range(height), light.device)
    light = (sample(light, grid - step) + light + sample(light, grid + step)) / 3
    return torch.cat([light, recoloured[:, 1:]], dim=1)


def by_channel(like: Tensor) -> Tensor:
    return like.new_tensor([1, CHROMA_HOLD, CHROMA_HOLD]).view(1, 3, 1, 1)


def edges_in(guide: Tensor, threshold: float) -> Tensor:
    """From 0, where it is flat, to 1. Detail of the `threshold`'s contrast gets a half."""
    detail = smoothed((guide - smoothed(guide, 2)).abs_().mul_(by_channel(guide)).sum(1, keepdim=True), 3).square_()
    return detail / (detail + threshold**2)


def pulled(paint: Tensor, guide: Tensor, hold: Tensor) -> Tensor:
    """Towards the guide's shapes, as far as `hold` says, for the next patches to follow."""
    missing = (guide - paint).mul_(by_channel(guide))
    return paint.addcmul(hold, missing).addcmul_(BROAD_HOLD - hold, smoothed(missing, BROAD))


def with_contours(paint: Tensor, guide: Tensor, edges: Tensor, boldest: float) -> Tensor:
    """The last pull. It adds no mark bolder than `boldest` times those near it, so flat paint gets no thin lines."""
    light, missing = paint[:, :1], (guide - paint).mul_(by_channel(guide))
    limit = boldest * LINE_LIMIT * (smoothed((light - smoothed(light, 3)).square_(), 3).sqrt_() + LINE_FLOOR)
    missing -= 0.5 * smoothed(missing, BROAD)
    return paint.addcmul(limit, missing.mul_(LINE_HOLD * edges / limit).tanh_())


def inked(paint: Tensor, colours: Tensor) -> Tensor:
    """Where the painting has little but ink and paper, the tones between them go to one or the other."""
    middle, half = (colours[:, 0].amax() + colours[:, 0].amin()) / 2, (colours[:, 0].amax() - colours[:, 0].amin()) / 2
    half = half.clamp_min(0.01)
    inkiness = (((colours[:, 0] - middle).abs().mean() / half - 0.7) / 0.15).clamp(0, 1)
    paint[:, :1].lerp_(middle + half * (2 * (paint[:, :1] - middle) / half).tanh(), inkiness)
    return paint
