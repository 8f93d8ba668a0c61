"""Bringing a painted picture to the photo's size, with crisp strokes.

Plain interpolation would show the small picture's pixels and blur every edge. Here the paint is first smoothed
along its strokes. Then each new pixel takes its colour from a little further away from the nearest edge, which
narrows the edge and brings in no colour that was not there.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from .filters import filtered, rescale, weighted_shifts

NARROW = (1 / 4, 1 / 2, 1 / 4)
CUBIC = [tap / 256 for tap in (-9, 67, 225, -27)]
REACH = 1.3  # of the smoothing, in pixels of the doubled picture, as is PULL
PULL, PULLS = 0.75, 2
BAND_PIXELS = 600_000  # so much of the small picture is prepared at once
CONTEXT = 12  # with this many more rows on each side


def grid_at(size: tuple[int, int], rows: range, columns: Tensor) -> Tensor:
    """The centres of those pixels, as `grid_sample` counts them: (1, rows, columns, 2)."""
    across = (columns + 0.5) * (2 / size[0]) - 1
    down = (torch.arange(rows.start, rows.stop, device=columns.device) + 0.5) * (2 / size[1]) - 1
    return torch.view_as_real(torch.complex(across[None], down[:, None]))[None]


def grid_of(size: tuple[int, int], rows: range, device: torch.device) -> Tensor:
    return grid_at(size, rows, torch.arange(size[0], device=device))


def sample(x: Tensor, grid: Tensor) -> Tensor:
    return F.grid_sample(x, grid, padding_mode="reflection", align_corners=False)


def enlarged_rows(x: Tensor, size: tuple[int, int], rows: range) -> Tensor:
    return sample(x, grid_of(size, rows, x.device))


def sampled_box(x: Tensor, size: tuple[int, int], box: tuple[int, int, int, int], like: Tensor) -> Tensor:
    """`box` of `x`, which spans a photo of `size`, at the size of `like`."""
    start, end = x.new_tensor(box).view(2, 2) / x.new_tensor(size) * 2 - 1
    grid = grid_of((like.shape[3], like.shape[2]), range(like.shape[2]), x.device)
    return sample(x, grid * (end - start) / 2 + (end + start) / 2)


def slopes(x: Tensor) -> tuple[Tensor, Tensor]:
    """Across and down, over two pixels."""
    x = F.pad(x, [1] * 4, "replicate")
    return x[:, :, 1:-1, 2:] - x[:, :, 1:-1, :-2], x[:, :, 2:, 1:-1] - x[:, :, :-2, 1:-1]


def doubled(x: Tensor) -> Tensor:
    """Bicubic. `F.interpolate` gives the same, several times slower on a CPU."""
    x = F.pad(x, [2] * 4, "replicate")
    for dim in (3, 2):
        side = x.shape[dim] - 4
        phases = [weighted_shifts(x, dim, start, side, taps) for start, taps in ((0, CUBIC), (1, CUBIC[::-1]))]
        x = torch.stack(phases, dim + 1).flatten(dim, dim + 1)
    return x


def halved(x: Tensor) -> Tensor:
    rows = x[:, :, ::2] + x[:, :, 1::2]
    return (rows[..., ::2] + rows[..., 1::2]).div_(4)


def structure_tensor(x: Tensor) -> Tensor:
    """The slopes at twice their angle, so that the two sides of a stroke add up when they are smoothed."""
    across, down = slopes(x)
    return torch.stack([(across**2 - down**2).sum(1), (2 * across * down).sum(1)], dim=1)


def steepest_angle(tensor: Tensor) -> Tensor:
    return torch.atan2(tensor[:, 1], tensor[:, 0]) / 2


def stroke_directions(x: Tensor) -> Tensor:
    """For each pixel of the doubled picture, one such pixel along the stroke, in `grid_sample`'s units."""
    angle = steepest_angle(filtered(structure_tensor(x), NARROW))
    along = torch.stack([angle.sin() / -x.shape[3], angle.cos() / x.shape[2]], dim=-1)
    return F.interpolate(along.permute(0, 3, 1, 2), scale_factor=2).permute(0, 2, 3, 1)


def pull_of_edges(x: Tensor, amount: float) -> Tensor:
    """For each pixel, the step away from the nearest edge, in `grid_sample`'s units."""
    across, down = slopes(x)
    steepness = filtered(across.square_().addcmul_(down, down).sum(1, keepdim=True).sqrt_(), NARROW)
    towards = torch.cat(slopes(steepness), dim=1).div_(filtered(steepness, NARROW).add_(0.04).div_(1.5))
    return towards.tanh_().mul_(x.new_tensor([2 / x.shape[3], 2 / x.shape[2]]).view(1, 2, 1, 1) * (-PULL * amount))


class Enlarger:
    """Gives the rows of `painted` at `size`. Asked from top to bottom, it holds only one band of its work at a time."""

    def __init__(self, painted: Tensor, size: tuple[int, int]) -> None:
        self.size, self.band = size, range(0)
        zoom = max(size[0] / painted.shape[3], size[1] / painted.shape[2])
        self.amount = min(1, (zoom - 1) / 2)  # slight enlargements hardly blur
        self.painted = painted if zoom > 1 else rescale(painted, size[::-1])

    def prepare(self, band: range) -> None:
        painted = self.painted[:, :, band.start : band.stop].contiguous()
        sharp, along = doubled(painted), stroke_directions(painted)
        grid = grid_of((sharp.shape[3], sharp.shape[2]), range(sharp.shape[2]), sharp.device)
        beside = sample(sharp, grid.add(along, alpha=REACH)).add_(sample(sharp, grid.add_(along, alpha=-REACH)))
        self.band, self.paint = band, sharp.mul_(1 - 2 / 3 * self.amount).add_(beside, alpha=self.amount / 3)
        # Smoothing takes a little from the finest strokes. Put some back, so that the picture seen whole is as bold.
        lost = (painted - halved(self.paint)).contiguous(memory_format=torch.channels_last)
        self.paint.add_(F.interpolate(lost, scale_factor=2, mode="bilinear"), alpha=0.5)
        self.pull = pull_of_edges(self.paint, self.amount)

    def rows(self, rows: range, columns: Tensor) -> Tensor:
        if self.amount <= 0:
            return self.painted[:, :, rows.start : rows.stop, columns]
        height, width = self.painted.shape[2:]
        first = max(0, rows.start * height // self.size[1] - CONTEXT)
        end = min(height, rows.stop * height // self.size[1] + CONTEXT)
        if first not in self.band or end - 1 not in self.band:
            self.prepare(range(first, min(height, max(end, first + BAND_PIXELS // width))))
        grid = grid_at(self.size, rows, columns)
        grid[..., 1] = ((grid[:, :, :1, 1] + 1) * height - 2 * self.band.start) / len(self.band) - 1
        for _ in range(PULLS):
            step = sample(self.pull, grid)
            grid[..., 0] += step[:, 0]
            grid[..., 1] += step[:, 1]
        return sample(self.paint, grid)
