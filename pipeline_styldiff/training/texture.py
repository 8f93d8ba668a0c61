"""The terms that make results look like the painting up close: adversarial, nearest-neighbour, Gram and colour."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn import functional as F

from .features import colours, pick
from .losses import centre_and_spread, gram, nearest_neighbour_loss, sliced_wasserstein, statistics_loss

# A crop of sky should not be made to hold the whole painting, so the statistics of recent steps count too.
MEMORY = 0.9
PATCH_CRITIC_WEIGHT = 0.4
COLOUR_STEPS, COLOURS_KEPT, COLOURS_NEW = 12, 256, 1024


def adversarial(critic: nn.Module, fake: Tensor, real: Tensor) -> tuple[Tensor, Tensor]:
    """The painter's loss and the critic's. Each reaches only its own side, so one backward pass serves both."""
    frozen = {name: weight.detach() for name, weight in critic.named_parameters()}
    painter_loss = F.softplus(-functional_call(critic, frozen, fake).float()).mean()
    return painter_loss, F.softplus(critic(fake.detach()).float()).mean() + F.softplus(-critic(real).float()).mean()


def patch_critic(channels: int = 3) -> nn.Module:
    """Judges raw pixels, about 38 across."""
    layers: list[nn.Module] = []
    for inputs, outputs in ((channels, 32), (32, 64), (64, 128)):
        layers += [nn.Conv2d(inputs, outputs, 4, 2), nn.LeakyReLU(0.2)]
    return nn.Sequential(*layers, nn.Conv2d(128, 1, 3)).to(memory_format=torch.channels_last)  # type: ignore[call-overload]


class FeatureMatch(nn.Module):
    """Holds the painting's vectors of one kind of feature, and measures how far others are from them."""

    recent_gram: Tensor
    recent_mean: Tensor

    def __init__(self, examples: Tensor, dtype: torch.dtype) -> None:
        super().__init__()
        self.centre, self.spread = centre_and_spread(examples.flatten(0, 1))
        examples = self.standardised(examples)
        self.gram = gram(examples)
        self.examples, self.unit_examples = examples.to(dtype), F.normalize(examples, dim=-1).to(dtype)
        self.critic = nn.Sequential(nn.Linear(examples.shape[1], 256), nn.LeakyReLU(0.2), nn.Linear(256, 1))
        self.register_buffer("recent_gram", self.gram.clone())
        self.register_buffer("recent_mean", torch.zeros_like(self.centre[0]))

    def standardised(self, features: Tensor) -> Tensor:
        return (features.flatten(0, 1) - self.centre) / self.spread

    def forward(self, features: Tensor) -> Tensor:
        """The Gram, nearest-neighbour, adversarial and critic's losses."""
        features = self.standardised(features)
        moments = remembered(gram(features), self.recent_gram), remembered(features.mean(0), self.recent_mean)
        statistics = statistics_loss(*moments, self.gram)
        nearest = nearest_neighbour_loss(features, pick(self.unit_examples, 2048))
        return torch.stack(
            [statistics, nearest, *adversarial(self.critic, features, pick(self.examples, len(features)))]
        )


def remembered(value: Tensor, recent: Tensor) -> Tensor:
    """The running mean `recent`, updated with `value`, and with the gradient of `value`."""
    recent.lerp_(value.detach(), 1 - MEMORY)
    return value - value.detach() + recent


def dabs(x: Tensor) -> Tensor:
    """The colours of 2 x 2 blocks. A gradient on single pixels would be grain."""
    return colours(F.avg_pool2d(x, 2))


class TextureLosses(nn.Module):
    recent_colours: Tensor

    def __init__(self, examples: Sequence[Tensor], crops: Callable[[int], Tensor], dtype: torch.dtype) -> None:
        """`examples` are the painting's features, and `crops` draws so many crops of it."""
        super().__init__()
        self.crops = crops
        self.matches = nn.ModuleList(FeatureMatch(kind, dtype) for kind in examples)
        self.critic = patch_critic()
        self.palette = torch.cat([pick(dabs(crops(4)), 2048) for _ in range(64)])
        self.register_buffer("recent_colours", pick(self.palette, COLOUR_STEPS * COLOURS_KEPT))

    def colour(self, results: Tensor) -> Tensor:
        new = pick(dabs(results), COLOURS_NEW)
        together = torch.cat([new, self.recent_colours])
        self.recent_colours.copy_(torch.cat([new[:COLOURS_KEPT].detach(), self.recent_colours[:-COLOURS_KEPT]]))
        return sliced_wasserstein(together, pick(self.palette, len(together))) * len(together) / COLOURS_NEW

    def forward(self, results: Tensor, features: Sequence[Tensor], weights: Sequence[float]) -> dict[str, Tensor]:
        terms = torch.stack([match(kind) for match, kind in zip(self.matches, features, strict=True)])
        statistics, nearest, fooling = (terms[:, :3] * terms.new_tensor(weights)[:, None]).mean(0)
        fake, real = (x.contiguous(memory_format=torch.channels_last) for x in (results, self.crops(len(results))))
        fooling_patches, patch_critic_loss = adversarial(self.critic, fake, real)
        return {
            "gram": statistics,
            "nearest": nearest,
            "adversarial": fooling + PATCH_CRITIC_WEIGHT * fooling_patches,
            "critic": terms[:, 3].sum() + patch_critic_loss,
        }
