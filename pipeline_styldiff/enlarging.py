"""Bringing a painted picture to the photo's size, with crisp strokes.

Plain interpolation would show the small picture's pixels and blur every edge. Here the paint is first smoothed
along its strokes. Then each new pixel takes its colour from a little further away from the nearest edge, which
narrows the edge and brings in no colour that was not there.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from .pixels import filtered, rescale

NARROW, WIDE = (1 / 4, 1 / 2, 1 / 4), [tap / 64 for tap in (1, 6, 15, 20, 15, 6, 1)]
ALONG_STROKES = (-1.5, -0.75, 0, 0.75, 1.5)  # in pixels of the doubled picture, as is PULL
PULL, PULLS = 0.75, 2
BAND_PIXELS = 600_000  # so much of the small picture is prepared at once
CONTEXT = 12  # with this many more rows on each side


def grid_of(size: tuple[int, int], rows: range, device: torch.device) -> Tensor:
    """The centres of those rows' pixels, as `grid_sample` counts them: (1, rows, width, 2)."""
    across = (torch.arange(size[0], device=device) + 0.5) * (2 / size[0]) - 1
    down = (torch.arange(rows.start, rows.stop, device=device) + 0.5) * (2 / size[1]) - 1
    return torch.stack(torch.meshgrid(across, down, indexing="xy"), dim=-1)[None]


def sample(x: Tensor, grid: Tensor) -> Tensor:
    return F.grid_sample(x, grid, padding_mode="reflection", align_corners=False)


def enlarged_rows(x: Tensor, size: tuple[int, int], rows: range) -> Tensor:
    return sample(x, grid_of(size, rows, x.device))


def slopes(x: Tensor) -> tuple[Tensor, Tensor]:
    """Across and down."""
    x = F.pad(x, [1] * 4, "replicate")
    return (x[:, :, 1:-1, 2:] - x[:, :, 1:-1, :-2]) / 2, (x[:, :, 2:, 1:-1] - x[:, :, :-2, 1:-1]) / 2


def pixel_size(x: Tensor) -> Tensor:
    return x.new_tensor([2 / x.shape[3], 2 / x.shape[2]])


def smoothed_along_strokes(x: Tensor) -> Tensor:
    across, down = slopes(x)
    tensor = filtered(torch.stack([(across**2 - down**2).sum(1), (2 * across * down).sum(1)], dim=1), WIDE)
    angle = torch.atan2(tensor[:, 1], tensor[:, 0]) / 2  # of the steepest slope
    along = torch.stack([-angle.sin(), angle.cos()], dim=-1) * pixel_size(x)
    grid = grid_of((x.shape[3], x.shape[2]), range(x.shape[2]), x.device)
    return torch.stack([sample(x, grid + offset * along) for offset in ALONG_STROKES]).mean(0)


def pull_of_edges(x: Tensor) -> Tensor:
    """For each pixel, the step away from the nearest edge, in `grid_sample`'s units."""
    across, down = slopes(x)
    steepness = filtered((across**2 + down**2).sum(1, keepdim=True).sqrt(), NARROW)
    towards = torch.cat(slopes(steepness), dim=1) / (filtered(steepness, NARROW) + 0.02)
    return -PULL * (3 * towards).tanh() * pixel_size(x).view(1, 2, 1, 1)


class Enlargement:
    """Gives the rows of `painted` at `size`. Asked from top to bottom, it holds only one band of its work at a time."""

    def __init__(self, painted: Tensor, size: tuple[int, int]) -> None:
        self.size, self.band = size, range(0)
        zoom = max(size[0] / painted.shape[3], size[1] / painted.shape[2])
        self.amount = min(1, (zoom - 1) / 2)  # slight enlargements hardly blur
        self.painted = painted if zoom > 1 else rescale(painted, size[::-1])

    def prepare(self, band: range) -> None:
        painted = self.painted[:, :, band.start : band.stop]
        doubled = F.interpolate(painted, scale_factor=2, mode="bicubic")
        self.band, self.paint = band, doubled.lerp(smoothed_along_strokes(doubled), self.amount)
        # Smoothing takes a little from the finest strokes. Put some back, so that the picture seen whole is as bold.
        self.paint += F.interpolate(painted - F.avg_pool2d(self.paint, 2), scale_factor=2, mode="bilinear") / 2
        self.pull = self.amount * pull_of_edges(self.paint)

    def rows(self, rows: range) -> Tensor:
        if self.amount <= 0:
            return self.painted[:, :, rows.start : rows.stop]
        height, width = self.painted.shape[2:]
        first = max(0, rows.start * height // self.size[1] - CONTEXT)
        end = min(height, rows.stop * height // self.size[1] + CONTEXT)
        if first not in self.band or end - 1 not in self.band:
            self.prepare(range(first, min(height, max(end, first + BAND_PIXELS // width))))
        grid = grid_of(self.size, rows, self.painted.device)
        grid[..., 1] = ((grid[..., 1] + 1) * height - 2 * self.band.start) / len(self.band) - 1
        for _ in range(PULLS):
            grid = grid + sample(self.pull, grid).permute(0, 2, 3, 1)
        return sample(self.paint, grid)
