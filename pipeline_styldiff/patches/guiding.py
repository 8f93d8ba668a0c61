"""What holds a mosaic to its photo. Colours are `to_ycc`'s."""

import torch
from torch import Tensor
from torch.nn import functional as F

from ..imaging.enlarging import grid_of, sample, steepest_angle, structure_tensor
from ..imaging.filters import ramp, smoothed
from ..imaging.pictures import size_of

OWN_DETAIL = 0.75  # how much of the detail is the photo's own, where the palette would flatten it
SHARPENING, MOST_SHARPENING = 0.6, 2.0
HALO = 0.1  # the most that sharpening adds
OUTLINING = 1.5  # what dark lines gain on a pale painting
COMBING = 0.75  # pixels
EDGE_CONTRAST = 0.028
CHROMA_HOLD = 0.25  # against luma's
BROAD, BROAD_HOLD = 4, 0.04  # what is broader than this many pixels is held only so much
LEAST_TONES = 0.65
SHOULDER = 0.82  # tones beyond this near black and white slowly, and so keep their marks
LINE_HOLD = 0.8
LINES_ON_PAINT, LINES_ON_PAPER = 0.01, 0.4  # the contrast that a line may have where there is no other mark


def inkiness(colours: Tensor) -> Tensor:
    """1 for a palette that has little but ink and paper, and 0 for most."""
    darkest, lightest = colours[:, 0].aminmax()
    return ramp((2 * colours[:, 0] - darkest - lightest).abs().mean() / (lightest - darkest + 0.02), 0.7, 0.85)


def paleness(colours: Tensor) -> Tensor:
    """1 for a palette of few darks on a light ground, as a drawing has."""
    tones = colours[:, 0] - colours[:, 0].mean()
    return ramp((tones**3).mean() / (tones.std() + 0.02) ** 3, -0.5, -1.5)


def sharpening_for(photo: Tensor, stroke_contrast: Tensor) -> Tensor:
    """Faint contours need more help among bold strokes."""
    small = F.avg_pool2d(photo[:, :1], 2, ceil_mode=True)
    contours = (small - smoothed(small, 2.5)).square_().square_().mean() ** 0.25 + 0.02
    return (SHARPENING * stroke_contrast / contours).clamp_max(MOST_SHARPENING)


def combed(light: Tensor) -> Tensor:
    """Smoothed along its contours, which takes away a photo's grain."""
    angle, (width, height) = steepest_angle(smoothed(structure_tensor(light), 4)), size_of(light)
    step = torch.stack([angle.sin() * (-2 * COMBING / width), angle.cos() * (2 * COMBING / height)], dim=-1)
    grid = grid_of((width, height), range(height), light.device)
    return (sample(light, grid - step) + light + sample(light, grid + step)) / 3


def drawing(photo: Tensor, recoloured: Tensor, sharpening: Tensor, colours: Tensor) -> Tensor:
    """`recoloured` with bolder contours: the guide of a mosaic."""
    own, new = (x[:, :1] - smoothed(x[:, :1], 5) for x in (photo, recoloured))
    detail, outlining = new.lerp(own, OWN_DETAIL), OUTLINING * paleness(colours) * (1 + 2 * inkiness(colours))
    bolder = HALO * (sharpening * detail / HALO).tanh() + outlining * detail.clamp_max(0)
    light = (recoloured[:, :1] - new + detail + bolder).clamp_(-1, 1)
    return torch.cat([combed(light), recoloured[:, 1:]], dim=1)


def by_channel(like: Tensor) -> Tensor:
    return like.new_tensor([1, CHROMA_HOLD, CHROMA_HOLD]).view(1, 3, 1, 1)


def detail_in(guide: Tensor) -> Tensor:
    return smoothed((guide - smoothed(guide, 2)).abs_().mul_(by_channel(guide)).sum(1, keepdim=True), 3)


def edges_of(detail: Tensor, firmness: float) -> Tensor:
    """From 0, where it is flat, to 1. In a photo that is all detail, only the strongest counts."""
    threshold = EDGE_CONTRAST * (detail.mean() / EDGE_CONTRAST).clamp_min(0.5).sqrt()
    return detail.square() / (detail.square() + threshold**2 / firmness)


def pulled(paint: Tensor, guide: Tensor, hold: Tensor) -> Tensor:
    """Towards the guide's shapes, as far as `hold` says, for the next patches to follow."""
    missing = (guide - paint).mul_(by_channel(guide))
    return paint.addcmul(hold, missing).addcmul_(BROAD_HOLD - hold, smoothed(missing, BROAD))


def lacking_tones(paint: Tensor, guide: Tensor) -> Tensor:
    """Patches of a pale or a dark painting flatten a picture. This much of the guide's light and dark mends that."""
    own, wanted = (F.avg_pool2d(x[:, :1], 8) for x in (paint, guide))
    middle = wanted.mean()
    kept = ((own - own.mean()) * (wanted - middle)).mean() / (wanted.var() + 1e-4)
    return (guide[:, :1] - middle).mul_((LEAST_TONES - kept).clamp_min(0))


def touched_up(paint: Tensor, guide: Tensor, edges: Tensor, tones: Tensor, boldest: float, colours: Tensor) -> Tensor:
    """With its `lacking_tones`, and a last pull that adds no mark bolder than `boldest` times those near it.

    So flat paint gets no thin lines. Ink does, and then its greys go to the ink or to the paper.
    """
    paint, ink = paint.clone(), inkiness(colours)
    light = paint[:, :1]
    room = (1 - light * tones.sign()).clamp_min_(1e-3)  # to black or to white
    light.addcmul_(room, (tones / room).tanh_())
    marks = smoothed((light - smoothed(light, 3)).square_(), 3).sqrt_()
    limit = boldest * (marks + LINES_ON_PAINT + LINES_ON_PAPER * ink)
    missing = (guide - paint).mul_(by_channel(guide))
    missing -= 0.5 * smoothed(missing, BROAD)
    paint.addcmul_(limit, missing.mul_(LINE_HOLD * edges / limit).tanh_())
    within = light.clamp(-SHOULDER, SHOULDER)
    light.sub_(within).div_(1 - SHOULDER).tanh_().mul_(1 - SHOULDER).add_(within)
    darkest, lightest = colours[:, 0].aminmax()
    middle, half = (lightest + darkest) / 2, ((lightest - darkest) / 2).clamp_min(0.01)
    light.lerp_(middle + half * (2 * (light - middle) / half).tanh(), ink)
    return paint
