"""The terms that make results look like a painting up close: adversarial, nearest-neighbour, Gram and colour.

One painting's vectors are (vectors, width). With a painting for each result, they are (n, vectors, width).
"""

import dataclasses
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn import functional as F

from .distances import centre_and_spread, gram, nearest_neighbour_loss, sliced_wasserstein, statistics_loss, straying
from .features import TextureFeatures, pick

PATCH_CRITIC_WEIGHT = 0.4
STRAYING_WEIGHT = 5  # a few marks in a foreign colour hardly change the distribution, but the eye finds them
COLOURS_KEPT, COLOURS_NEW = 256, 1024
MOST_NEIGHBOURS = 2048


def adversarial(critic: nn.Module, fake: Tensor, real: Tensor) -> tuple[Tensor, Tensor]:
    """The network's loss and the critic's. Each reaches only its own side, so one backward pass serves both."""
    frozen = {name: weight.detach() for name, weight in critic.named_parameters()}
    fooling = F.softplus(-functional_call(critic, frozen, fake).float()).mean()
    return fooling, F.softplus(critic(fake.detach()).float()).mean() + F.softplus(-critic(real).float()).mean()


def patch_critic() -> nn.Module:
    """Judges raw pixels, about 38 across."""
    layers: list[nn.Module] = []
    for inputs, outputs in ((3, 32), (32, 64), (64, 128)):
        layers += [nn.Conv2d(inputs, outputs, 4, 2), nn.LeakyReLU(0.2)]
    return nn.Sequential(*layers, nn.Conv2d(128, 1, 3)).to(memory_format=torch.channels_last)  # type: ignore[call-overload]


def dabs(x: Tensor) -> Tensor:
    """The colours of 2 x 2 blocks, as (n, blocks, 3). A gradient on single pixels would be grain."""
    return F.avg_pool2d(x, 2).flatten(2).mT


def grouped_like(vectors: Tensor, examples: Tensor) -> Tensor:
    """(n, vectors, width), pooled if the examples are of one painting."""
    return vectors.reshape(*examples.shape[:-2], -1, vectors.shape[-1])


class Examples:
    """A painting's vectors of one kind of feature."""

    def __init__(self, vectors: Tensor, dtype: torch.dtype) -> None:
        self.centre, self.spread = centre_and_spread(vectors)
        vectors = (vectors - self.centre) / self.spread
        self.gram, self.vectors, self.units = gram(vectors), vectors.to(dtype), F.normalize(vectors, dim=-1).to(dtype)

    def standardised(self, features: Tensor) -> Tensor:
        return (grouped_like(features, self.vectors) - self.centre) / self.spread


@dataclasses.dataclass(frozen=True)
class Texture:
    """What results are held to."""

    kinds: Sequence[Examples]
    palette: Tensor


@dataclasses.dataclass(frozen=True)
class Memory:
    """A crop of sky should not be made to hold the whole painting, so earlier steps' results may count too."""

    statistics: float  # the share of the running statistics that a step keeps
    colour_steps: int


class FeatureMatch(nn.Module):
    """Measures how far one kind of feature is from its examples."""

    recent_gram: Tensor
    recent_mean: Tensor

    def __init__(self, examples: Examples, memory: float) -> None:
        super().__init__()
        self.memory = memory
        self.critic = nn.Sequential(nn.Linear(examples.gram.shape[-1], 256), nn.LeakyReLU(0.2), nn.Linear(256, 1))
        self.register_buffer("recent_gram", examples.gram.clone())
        self.register_buffer("recent_mean", torch.zeros_like(examples.centre.squeeze(-2)))

    def remembered(self, value: Tensor, recent: Tensor) -> Tensor:
        """The running mean `recent`, updated with `value`, and with the gradient of `value`."""
        recent.lerp_(value.detach(), 1 - self.memory)
        return value - value.detach() + recent

    def forward(self, features: Tensor, examples: Examples) -> Tensor:
        """The Gram, nearest-neighbour, adversarial and critic's losses."""
        own = examples.standardised(features)
        moments = self.remembered(gram(own), self.recent_gram), self.remembered(own.mean(-2), self.recent_mean)
        few = examples.units.shape[-2] <= MOST_NEIGHBOURS
        nearest = nearest_neighbour_loss(own, examples.units if few else pick(examples.units, MOST_NEIGHBOURS))
        critics = adversarial(self.critic, own, pick(examples.vectors, own.shape[-2]))
        return torch.stack([statistics_loss(*moments, examples.gram), nearest, *critics])


class TextureLosses(nn.Module):
    """Holds the critics, and the running statistics."""

    recent_colours: Tensor

    def __init__(self, first: Texture, memory: Memory, colour_neighbours: int = 1) -> None:
        super().__init__()
        self.colour_neighbours = colour_neighbours
        self.matches = nn.ModuleList(FeatureMatch(kind, memory.statistics) for kind in first.kinds)
        self.critic = patch_critic()
        self.register_buffer("recent_colours", pick(first.palette, memory.colour_steps * COLOURS_KEPT))

    def colour(self, results: Tensor, palette: Tensor) -> Tensor:
        new, recent = pick(grouped_like(dabs(results), palette), COLOURS_NEW), self.recent_colours
        together = torch.cat([new, recent], dim=-2)
        recent.copy_(torch.cat([new[..., :COLOURS_KEPT, :].detach(), recent], dim=-2)[..., : recent.shape[-2], :])
        spread = sliced_wasserstein(together, pick(palette, together.shape[-2])) * together.shape[-2] / COLOURS_NEW
        return spread + STRAYING_WEIGHT * straying(new, pick(palette, COLOURS_NEW), self.colour_neighbours)

    def forward(
        self, results: Tensor, features: Sequence[Tensor], texture: Texture, crops: Tensor
    ) -> dict[str, Tensor]:
        """`features` are those of `results`, and `crops` are as many pieces of the painting."""
        terms = torch.stack([match(*pair) for match, *pair in zip(self.matches, features, texture.kinds, strict=True)])
        statistics, nearest, fooling = (terms[:, :3] * terms.new_tensor(TextureFeatures.WEIGHTS)[:, None]).mean(0)
        fake, real = (x.contiguous(memory_format=torch.channels_last) for x in (results, crops))
        fooling_patches, patch_critic_loss = adversarial(self.critic, fake, real)
        return {
            "gram": statistics,
            "nearest": nearest,
            "adversarial": fooling + PATCH_CRITIC_WEIGHT * fooling_patches,
            "critic": terms[:, 3].sum() + patch_critic_loss,
            "colour": self.colour(results, texture.palette),
        }
