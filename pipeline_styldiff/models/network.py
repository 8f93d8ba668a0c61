"""What a network that predicts noise offers to a painter."""

from collections.abc import Callable
from typing import Any

from torch import Tensor, nn

from ..diffusion.ddim import Denoiser
from ..imaging.tiling import at_any_size


class Network(nn.Module):
    """Latents (n, 3, height, width) and a timestep -> noise in float32, for sides that `multiple` divides."""

    multiple: int

    def __init__(self) -> None:
        super().__init__()
        self.call: Callable[..., Tensor] = type(self).evaluate  # or that, compiled

    def evaluate(self, x: Tensor, t: Any) -> Tensor:
        """The part that is worth compiling."""
        raise NotImplementedError

    def at_any_size(self, tile: int) -> Denoiser:
        return lambda x, t: at_any_size(lambda part: self(part, t), x, multiple=self.multiple, tile=tile)
