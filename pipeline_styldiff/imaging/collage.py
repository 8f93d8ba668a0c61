"""Two fixed steps that hand a small model any painting's colours and strokes: recolouring, and a collage."""

import torch
from torch import Tensor
from torch.nn import functional as F

from .filters import luma, shrink

PIECE = 32  # pieces overlap by half, so they lie on the grid of tokens and of tiles
PIECE_STRIDE = PIECE // 2
CELL = 4  # pieces are matched at this reduction, with a cell of their surroundings on each side
MAX_PIECES = 8192


def matrix_power(covariance: Tensor, exponent: float) -> Tensor:
    values, vectors = torch.linalg.eigh(covariance)
    return vectors * values[:, None] ** exponent @ vectors.mT


def colour_statistics(x: Tensor) -> tuple[Tensor, Tensor]:
    """Means and covariances, on the CPU in float64. The ridge keeps a grey photo's noise from turning into colour."""
    pixels = shrink(x, 4).flatten(2).cpu().double()
    mean = pixels.mean(2, keepdim=True)
    return mean, (pixels - mean) @ (pixels - mean).mT / pixels.shape[2] + 2e-3 * torch.eye(3)


def recoloured(photo: Tensor, painting_statistics: tuple[Tensor, Tensor]) -> Tensor:
    """The photo with the painting's mean and covariance of colour, by the shortest linear map (Monge-Kantorovich)."""
    (mean, own), (wanted_mean, wanted) = colour_statistics(photo), painting_statistics
    root, inverse_root = matrix_power(own, 0.5), matrix_power(own, -0.5)
    transport = inverse_root @ matrix_power(root @ wanted @ root, 0.5) @ inverse_root
    offset = wanted_mean - transport @ mean
    with torch.autocast(photo.device.type, enabled=False):
        return torch.baddbmm(offset.to(photo), transport.to(photo), photo.flatten(2)).view(photo.shape).clamp(-1, 1)


def descriptors(x: Tensor, stride: int) -> Tensor:
    """One vector for each piece, every `stride` pixels: its shapes, and at a lower weight its colour."""
    cells = F.pad(F.avg_pool2d(x, CELL), [1] * 4, "replicate")
    side, step = PIECE // CELL + 2, stride // CELL
    shapes, colour = F.unfold(luma(cells), side, stride=step), F.avg_pool2d(cells, side, step).flatten(2)
    return torch.cat([shapes - shapes.mean(1, keepdim=True), 3 * colour], dim=1).mT


class Pieces:
    """A batch of paintings, ready to be cut up."""

    def __init__(self, painting: Tensor) -> None:
        self.statistics = colour_statistics(painting)
        self.stride = CELL
        while painting.shape[2] * painting.shape[3] > MAX_PIECES * self.stride**2:
            self.stride += CELL
        self.keys = descriptors(painting, self.stride)
        # A view: (n, 3, rows, columns, PIECE, PIECE).
        self.pieces = painting.unfold(2, PIECE, self.stride).unfold(3, PIECE, self.stride)

    def collage(self, guide: Tensor) -> Tensor:
        """`guide`, rebuilt from the most similar pieces of the painting."""
        batch, _, height, width = guide.shape
        padded = F.pad(
            guide,
            (PIECE_STRIDE, PIECE_STRIDE + -width % PIECE_STRIDE, PIECE_STRIDE, PIECE_STRIDE + -height % PIECE_STRIDE),
            "replicate",
        )
        with torch.autocast(guide.device.type, enabled=False):
            offsets = -0.5 * self.keys.square().sum(2)[:, None]  # with these, the largest product is the least distance
            queries = descriptors(padded, PIECE_STRIDE).split(256, dim=1)
            keys = self.keys.mT.expand(batch, -1, -1)
            nearest = torch.cat([torch.baddbmm(offsets, part, keys).max(2).indices for part in queries], dim=1)
        columns = self.pieces.shape[3]
        which = torch.arange(batch, device=guide.device)[:, None] % len(self.pieces)
        chosen = self.pieces[which, :, nearest // columns, nearest % columns]  # (n, places, 3, P, P)
        ramp = torch.sigmoid(PIECE_STRIDE / 2 - (torch.arange(PIECE, device=guide.device) + 0.5 - PIECE_STRIDE).abs())
        whole = F.fold((chosen * (ramp[:, None] * ramp)).flatten(2).mT, padded.shape[2:], PIECE, stride=PIECE_STRIDE)
        return whole[:, :, PIECE_STRIDE : PIECE_STRIDE + height, PIECE_STRIDE : PIECE_STRIDE + width]
