"""Holding a shot's colours. A painter spreads its palette over each picture, so a passing bus would tint the road."""

import torch
from torch import Tensor
from torch.nn import functional as F

from ..imaging.colouring import halved
from ..imaging.filters import rescale
from ..imaging.transport import spread_over

REMEMBERED, ASKED = 4096, 1024  # places of the earlier picture, and of the present one
SAME_COLOUR, NEAR_COLOUR = 0.05, 0.2  # distances in the colour cube, whose side is 2
KNOTS = 9
HELD = 0.96  # of the change, at each key. So a long shot does come round to its own colours


def samples_of(photo: Tensor, content: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Both as (count, 3)."""
    both = torch.cat([halved(photo), halved(content)], dim=1)[0].flatten(1).T
    return both[spread_over(len(both), count, both.device)].split(3, dim=1)


class HeldColours:
    """Gives each colour of a photo what it became in the last one."""

    earlier: tuple[Tensor, Tensor] | None = None

    def __call__(self, photo: Tensor, content: Tensor) -> Tensor:
        with torch.autocast(photo.device.type, enabled=False):
            if self.earlier:
                table = self.changes(*self.earlier, *samples_of(photo, content, ASKED))
                places = halved(photo).flip(1).clamp(-1, 1).permute(0, 2, 3, 1)[None]
                change = F.grid_sample(HELD * table, places, align_corners=True)[:, :, 0]
                content = content + rescale(change, content.shape[2:])
            self.earlier = samples_of(photo, content, REMEMBERED)
        return content

    @staticmethod
    def changes(old_colours: Tensor, old_contents: Tensor, colours: Tensor, contents: Tensor) -> Tensor:
        """For each knot of the colour cube."""
        distances, nearest = torch.cdist(colours, old_colours).min(1)
        knots = torch.cartesian_prod(*[torch.linspace(-1, 1, KNOTS, device=colours.device)] * 3)
        weights = (-((torch.cdist(knots, colours) / NEAR_COLOUR) ** 2) / 2 - (distances / SAME_COLOUR) ** 2).exp()
        table = weights @ (old_contents[nearest] - contents) / (weights.sum(1, keepdim=True) + 0.05)
        return table.T.reshape(1, 3, *[KNOTS] * 3)
