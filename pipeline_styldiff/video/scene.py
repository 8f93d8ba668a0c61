"""What a pipeline is told when it paints a part of a video's frame."""

import collections
import dataclasses
import math
from collections.abc import Callable
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from ..diffusion.noise import Noise, Pattern
from ..imaging.controls import working_size
from ..imaging.enlarging import sampled_box
from ..imaging.people import Box, People
from ..imaging.pictures import resized_tensor
from ..painters.painter import Canvas
from .following import Cast
from .palettes import HeldColours

GRID = 16  # a thin network paints the same strokes for a part that starts at a multiple of this
SIZE_STEP = 64  # torch keeps kernels for each size that it has met, so parts come in few
OTHER_LIGHT = 1.08
SURROUNDINGS = 24  # so many more pixels are painted around what is needed


@dataclasses.dataclass(frozen=True)
class PartNoise(Noise):
    """That part of the noise of a whole picture."""

    whole: Tensor
    window: tuple[Any, ...]

    def draw(self, pattern: Pattern, x: Tensor) -> Tensor:
        return super().draw(pattern, self.whole)[self.window]


class Shot:
    """What the keys between two cuts have in common."""

    def __init__(self) -> None:
        self.cast = Cast()
        self.colours = collections.defaultdict[int, HeldColours](HeldColours)  # for each style of a blend
        self.exposure = 1.0  # against that at which the colours were chosen

    def expose(self, gain: float) -> None:
        """Colours that were chosen for other light are let go, or a shot that fades in would stay too bright."""
        self.exposure *= gain
        if not 1 / OTHER_LIGHT < self.exposure < OTHER_LIGHT:
            self.colours.clear()
            self.exposure = 1.0


def span_around(start: float, end: float, side: int) -> slice:
    """In pixels, from shares of the side."""
    first = max(0, math.floor((start * side - SURROUNDINGS) / GRID) * GRID)
    length = math.ceil((end * side + SURROUNDINGS - first) / SIZE_STEP) * SIZE_STEP
    if first + length < side:
        return slice(first, first + length)
    return slice(first // SIZE_STEP * SIZE_STEP, side)


class Scene:
    """A pipeline that is called with the `box` of `frame`, and with this, paints it as a part of the whole."""

    def __init__(self, shot: Shot, frame: Image.Image, needed: tuple[float, ...], brush_size: float) -> None:
        """`needed` is a box in shares of the frame."""
        self.shot, self.frame, self.painters = shot, frame, 0
        self.whole_size = width, height = working_size(frame.size, brush_size)
        columns, rows = span_around(needed[0], needed[2], width), span_around(needed[1], needed[3], height)
        self.window, self.size = (..., rows, columns), (columns.stop - columns.start, rows.stop - rows.start)
        left, right = (round(x * frame.width / width) for x in (columns.start, columns.stop))
        top, bottom = (round(y * frame.height / height) for y in (rows.start, rows.stop))
        self.box: Box = (left, top, right, bottom)

    def canvas(self, noise: Noise, mask: Tensor | None, options: Any, device: torch.device) -> Canvas:
        photo = resized_tensor(self.frame, self.whole_size).to(device)
        self.whole = Canvas(photo, photo, None, noise, dataclasses.replace(options, scene=None))
        part = photo[self.window].contiguous()
        return Canvas(part, part, mask, PartNoise(noise.generators, photo, self.window), options)

    def content(self, remove_style: Callable[[Canvas], Tensor]) -> Tensor:
        """For the next painter of the call."""
        held, self.painters = self.shot.colours[self.painters], self.painters + 1
        return held(self.whole.photo, remove_style(self.whole))[self.window].contiguous()

    def people(self, find: Callable[[Image.Image], People]) -> People:
        """Those in the box."""
        people, (left, top, right, bottom) = self.shot.cast.follow(self.frame, find), self.box
        size = (right - left, bottom - top)
        if size == people.size:
            return people
        faces = [dataclasses.replace(face, x=face.x - left, y=face.y - top) for face in people.faces]
        faces = [face for face in faces if 0 < face.x < size[0] and 0 < face.y < size[1]]
        return People(size, faces, sampled_box(people.skin, people.size, self.box, self.whole.photo[self.window]))
