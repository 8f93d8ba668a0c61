"""Lettering, rigging and other fine things: thin, strong lines on a plain ground, which foliage and fur lack."""

import functools

import torch
from torch import Tensor
from torch.nn import functional as F

from .filters import blur, ramp, smoothed

THINNEST_STROKE = 7  # in pixels of the view. The usual brush can draw what is wider
FAINT_LINE, STRONG_LINE = 0.1, 0.26
GROUND = 40  # pixels around a line that tell whether it stands alone
PLAIN, CLUTTERED = 0.3, 0.44
PRINT_CONTRAST, PRINT_EXCUSE = (0.25, 0.5), 0.3  # lettering is crowded too, but has more contrast than leaves


def dilated(x: Tensor, side: int) -> Tensor:
    """The largest value in each square. `max_pool2d` gives the same, many times slower."""
    x = F.pad(x, [side // 2] * 4, "replicate")
    for dim in (2, 3):
        x = functools.reduce(torch.maximum, (x.narrow(dim, i, x.shape[dim] - side + 1) for i in range(side)))
    return x


def thin_lines(light: Tensor) -> Tensor:
    """The contrast of dark and of light lines, by the top-hat transform. An edge has none."""
    dark, bright = (-dilated(-dilated(x, THINNEST_STROKE), THINNEST_STROKE) - x for x in (light, -light))
    return torch.maximum(dark, bright)


def on_lines(light: Tensor) -> Tensor:
    """1 on lines and their edges, and 0 on the ground beside them, whatever its grain."""
    return ramp(dilated(thin_lines(light), 3), FAINT_LINE / 2, 1.5 * FAINT_LINE)


def fine_things_in(light: Tensor) -> Tensor:
    """From 0 to 1, at half the size of `light`, which has twice the size of the paint."""
    lines = thin_lines(light)
    mean, square = (F.avg_pool2d(x, 2, ceil_mode=True) for x in (lines, lines.square()))
    energy = blur(square, GROUND // 2)
    clutter = blur(mean, GROUND // 2).square() / (energy + 1e-5) - PRINT_EXCUSE * ramp(energy.sqrt(), *PRINT_CONTRAST)
    found = ramp(square.sqrt(), FAINT_LINE, STRONG_LINE) * ramp(clutter, CLUTTERED, PLAIN)
    return ramp(smoothed(found, 2.5), 0.07, 0.25)
