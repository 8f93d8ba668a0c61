"""Painting a stream of frames so that strokes stay with the scene.

A network turns the least change of its input into other strokes. So it is shown a picture that changes only where
the scene does, and its noise and its pixel grid move with the camera.
"""

import dataclasses
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from ..calling.sitting import without_margin
from ..diffusion.noise import Noise, Pattern
from ..imaging.filters import luma, shrink
from ..imaging.people import Face, People
from ..imaging.pictures import size_of
from ..imaging.tiling import mirrored
from ..painters.painter import Canvas
from .following import Cast

LEVEL = 2 / 255
GRID = 16  # a thin network paints the same strokes for a picture moved by a multiple of this
CELL = 8  # change is judged in cells of this many pixels
BROAD_CHANGE = 2 * LEVEL  # of a cell's mean
FINE_CHANGE = 1.5 * LEVEL  # of its pixels, on top of the sensor's noise
MOST_NOISE = 9 * LEVEL
CUT = 25 * LEVEL  # frames that differ by more on average belong to two shots
SEARCHED = 448  # the camera's motion is found in a square of this side
Shift = tuple[int, int]  # down and right


def moved(x: Tensor, shift: Shift, size: tuple[int, ...] | None = None) -> Tensor:
    for dim, by, side in zip((2, 3), shift, size or x.shape[2:], strict=True):
        x = mirrored(x, dim, -by, side)
    return x


def likeliest_shift(before: Tensor, after: Tensor) -> Shift:
    """Phase correlation (Kuglin and Hines, 1975) of two one-channel pictures."""
    height, width = before.shape[2:]
    window = torch.outer(*(torch.hann_window(side, device=before.device) for side in (height, width)))
    first, second = (torch.fft.rfft2((x - x.mean()) * window) for x in (before, after))
    cross = second * first.conj()
    # Whitened only in part: fine detail is mostly sensor noise and the block grid of compression.
    down, right = divmod(int(torch.fft.irfft2(cross / (cross.abs() + 1e-6) ** 0.75, (height, width)).argmax()), width)
    return (down + height // 2) % height - height // 2, (right + width // 2) % width - width // 2


class Camera:
    """Counts how far the scene has moved, in whole pixels. Without a key frame, a slow pan would be lost."""

    def __init__(self, frame: Tensor) -> None:
        self.key = self.middle(frame)
        self.offset: Shift = (0, 0)
        self.since_key: Shift = (0, 0)

    @staticmethod
    def middle(frame: Tensor) -> Tensor:
        top, left = (max(0, side - SEARCHED) // 2 for side in frame.shape[2:])
        return luma(frame[:, :, top : top + SEARCHED, left : left + SEARCHED])

    def follow(self, frame: Tensor) -> Shift:
        """Returns the move since the last frame."""
        now, before = self.middle(frame), self.since_key
        found = likeliest_shift(self.key, now)
        misfit = {shift: float((moved(self.key, shift) - now).abs().mean()) for shift in {before, found}}
        after = found if misfit[found] < 0.95 * misfit[before] else before
        step = (after[0] - before[0], after[1] - before[1])
        self.offset, self.since_key = (self.offset[0] + step[0], self.offset[1] + step[1]), after
        if max(map(abs, after)) >= CELL or misfit[after] > MOST_NOISE:
            self.key, self.since_key = now, (0, 0)
        return step


def change(held: Tensor, frame: Tensor) -> Tensor:
    """From 0, where the two differ by sensor noise alone, to 1."""
    difference = frame - held
    broad = shrink(difference, CELL).abs().amax(1, keepdim=True)
    fine = shrink(luma(difference).abs(), CELL)
    noise = fine.median().clamp_max(MOST_NOISE)
    excess = torch.maximum(broad / (BROAD_CHANGE + noise / 2), fine / (FINE_CHANGE + 1.5 * noise))
    share = F.max_pool2d((2 * excess - 2).clamp(0, 1), 3, 1, 1)
    return F.interpolate(share, frame.shape[2:], mode="bilinear")


@dataclasses.dataclass(frozen=True)
class MovedNoise(Noise):
    """The noise of a picture of `size`, moved by `shift`."""

    size: tuple[int, int]
    shift: Shift

    def draw(self, pattern: Pattern, x: Tensor) -> Tensor:
        return moved(super().draw(pattern, x.new_empty(1, 3, *self.size)), self.shift, x.shape[2:])


class Scene:
    """What one video's frames have in common. A pipeline takes it as `scene`."""

    held: Tensor | None = None
    cast: Cast | None = None
    paint: Tensor | None = None  # the last that was `kept`

    def followed(self, find: Callable[[], People]) -> People:
        if self.cast is None:
            self.cast = Cast(find())
        else:
            self.cast.follow(find)
        return self.cast.people

    def of_face(self, face: Face) -> "Scene":
        """For one of the faces that were last `followed`."""
        assert self.cast
        track = next(track for track in self.cast.tracks if track.face is face)
        track.scene = track.scene or Scene()
        return track.scene

    def steadied(self, canvas: Canvas) -> Canvas:
        """It gains a margin above and on the left, which keeps the network's grid on the scene."""
        frame = canvas.photo
        if self.held is None or self.held.shape != frame.shape:
            self.held, self.camera, self.cast, self.paint = frame, Camera(frame), None, None
        else:
            self.step = self.camera.follow(frame)
            held = moved(self.held, self.step)
            self.changed = change(held, frame)
            self.held = held.lerp(frame, self.changed)
            if (held - frame).abs().mean() > CUT:
                self.cast = self.paint = None
        (height, width), (down, right) = frame.shape[2:], self.camera.offset
        top, left = -down % GRID, -right % GRID
        photo = moved(self.held, (top, left), (height + top, width + left))
        mask = None if canvas.mask is None else moved(canvas.mask, (top, left), photo.shape[2:])
        even = (height + height % 2, width + width % 2)  # so that the noise's mirror keeps the grid
        noise = MovedNoise(canvas.noise.generators, even, (down + top, right + left))
        return Canvas(photo, photo, mask, noise, canvas.options)

    def kept(self, paint: Tensor) -> Tensor:
        """Of the canvas that was last `steadied`. Where the scene has not changed, the old paint stays."""
        assert self.held is not None
        paint = without_margin(paint, size_of(self.held))
        self.paint = paint if self.paint is None else moved(self.paint, self.step).lerp(paint, self.changed)
        return self.paint


def paint_frames(pipe: Any, frames: Iterable[Any], *, seed: int | None = None, **options: Any) -> Iterator[Image.Image]:
    """Repaints a video's frames one by one, as they come.

    Args:
        pipe: Either kind of pipeline.
        frames: PIL images, arrays or tensors. The stream may be endless.
        seed: Chooses the strokes.
        options: As for a call of `pipe`, such as `strength`.
    """
    if taken := sorted(options.keys() & {"generator", "num_images_per_prompt", "return_dict"}):
        raise ValueError(f"{taken[0]} does not apply to a video. To choose its strokes, pass seed.")
    for name in ("width", "height", "dpi"):
        if options.get(name) is not None:
            raise ValueError(f"{name} does not apply to a video, which keeps its size. Leave it out.")
    scene = Scene()
    for frame in frames:
        generator = None if seed is None else torch.Generator().manual_seed(seed)
        (painted,) = pipe(frame, generator=generator, scene=scene, **options).images
        yield painted
