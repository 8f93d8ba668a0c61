"""The losses, as plain functions. Pictures run from -1 to 1."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from ...imaging.filters import rescale

WINDOW = 7


def l1_loss(result_shift: Tensor, painting_shift: Tensor) -> Tensor:
    """Eq. 12, as a mean. A shift is a picture's embedding less that of its content (Eq. 11)."""
    return (result_shift - painting_shift).abs().mean()


def direction_loss(result_shift: Tensor, painting_shift: Tensor) -> Tensor:
    """Eq. 13."""
    return (1 - F.cosine_similarity(result_shift, painting_shift, dim=-1)).mean()


def reconstruction_loss(result: Tensor, painting: Tensor) -> Tensor:
    """Eq. 15, as a mean."""
    return (result - painting).abs().mean()


def gram(features: Tensor) -> Tensor:
    """(..., vectors, width) to (..., width, width)."""
    features = features / features.shape[-2] ** 0.5  # first, or the sum would overflow float16
    return (features.mT @ features).float()


def gram_loss(layers: Sequence[Tensor], targets: Sequence[Tensor]) -> Tensor:
    """Gatys et al.'s style loss, against the Gram matrices `targets`."""
    return torch.stack(
        [(gram(layer) - target).square().mean() for layer, target in zip(layers, targets, strict=True)]
    ).sum()


def ssim(x: Tensor, y: Tensor, weights: Tensor | None = None) -> Tensor:
    """The mean structural similarity (Wang et al., 2004) of one-channel pictures, in 7 x 7 windows.

    `weights` is a picture of any size, and says how much each place counts.
    """
    x, y = x * 0.5 + 0.5, y * 0.5 + 0.5
    size = min(WINDOW, *x.shape[2:])
    moments = torch.cat([x, y, x * x + y * y, x * y], dim=1).contiguous(memory_format=torch.channels_last)
    with torch.autocast(x.device.type, enabled=False):  # variances are small differences of large numbers
        window = x.new_full((4, 1, size, size), size**-2)
        mean_x, mean_y, squares, product = F.conv2d(moments, window, groups=4).unbind(1)
    means, cross = mean_x**2 + mean_y**2, mean_x * mean_y
    local = (2 * cross + 1e-4) * (2 * (product - cross) + 9e-4) / ((means + 1e-4) * (squares - means + 9e-4))
    if weights is None:
        return local.mean()
    weights = F.pad(rescale(weights, x.shape[2:]), [-(size // 2), -((size - 1) // 2)] * 2)[:, 0]
    return 1 - ((1 - local) * weights).mean()


def nearest_neighbour_loss(features: Tensor, unit_examples: Tensor) -> Tensor:
    """The cosine distance from each feature vector to the most similar example."""
    features = F.normalize(features, dim=-1)
    with torch.no_grad():
        nearest = (features @ unit_examples.mT).max(dim=-1, keepdim=True).indices
    return 1 - (features * unit_examples.take_along_dim(nearest, dim=-2)).sum(-1).mean()


def centre_and_spread(features: Tensor) -> tuple[Tensor, Tensor]:
    """What standardises (..., vectors, width). The floor keeps nearly constant channels from swamping the rest."""
    spread = features.std(-2, keepdim=True)
    return features.mean(-2, keepdim=True), spread + 0.1 * features.std((-2, -1), keepdim=True) + 1e-3


def statistics_loss(second_moments: Tensor, means: Tensor, wanted: Tensor) -> Tensor:
    """How far the Gram matrix of standardised features is from `wanted`, and their means from 0."""
    norm = torch.linalg.matrix_norm
    return (norm(second_moments - wanted) / norm(wanted).clamp_min(1)).mean() + means.abs().mean()


def moment_loss(layers: Sequence[Tensor], targets: Sequence[Tensor]) -> Tensor:
    """Huang and Belongie's style loss: the squared error of each channel's mean and deviation, summed over layers."""
    own, wanted = ([m for x in side for m in (x.mean(-2), (x.var(-2) + 1e-5).sqrt())] for side in (layers, targets))
    return feature_loss(own, wanted)


def feature_loss(layers: Sequence[Tensor], targets: Sequence[Tensor]) -> Tensor:
    return torch.stack([F.mse_loss(own, other) for own, other in zip(layers, targets, strict=True)]).sum()


def content_loss(layers: Sequence[Tensor], targets: Sequence[Tensor]) -> Tensor:
    """The squared error of the last two layers, each channel normalised over the picture."""
    return feature_loss(*([F.instance_norm(x.mT) for x in side[-2:]] for side in (layers, targets)))


def sliced_wasserstein(rows: Tensor, examples: Tensor, directions: int = 16) -> Tensor:
    """The distance between equally large clouds of points, (..., points, width), in units of the examples' spread."""
    axes = F.normalize(torch.randn(directions, rows.shape[-1], device=rows.device), dim=1)
    with torch.autocast(rows.device.type, enabled=False):
        own, wanted = axes @ rows.mT, axes @ examples.mT
    distances = (own.sort().values - wanted.sort().values).abs().mean((-2, -1))
    return (distances / wanted.std(-1).mean(-1).clamp_min(0.05)).mean()


def straying(colours: Tensor, palette: Tensor, neighbours: int = 1) -> Tensor:
    """How far colours, (..., count, 3), must reach to find so many of a palette's. Hue counts more than light."""
    with torch.autocast(colours.device.type, enabled=False):
        own, known = (x - 0.6 * x.mean(-1, keepdim=True) for x in (colours, palette))
        places = torch.cdist(own.detach(), known).topk(neighbours, largest=False).indices
        farthest = known.take_along_dim(places[..., -1:], dim=-2)
    return ((own - farthest).norm(dim=-1) - 0.04).relu().mean()


def overshoot(x: Tensor) -> Tensor:
    """How far pixels lie past black and white, where clamping would leave them no gradient."""
    return (x.abs() - 1).relu().mean()
