"""What a painter paints from, and what it must do."""

import dataclasses
import itertools
from typing import Any

from torch import Tensor

from ..diffusion.noise import Noise
from ..imaging.surface import Surface


@dataclasses.dataclass(frozen=True)
class Canvas:
    """A batch at the size that it is painted at. Pictures run from -1 to 1."""

    photo: Tensor  # (n, 3, height, width)
    content: Tensor  # the same, once its style is removed
    mask: Tensor | None  # (n, 1, height, width), from 0 to 1: where the paint will show
    noise: Noise
    options: Any  # those of the call


def check_kind(config: Any, method: str) -> None:
    """A saved style's code has the painter of its own kind alone."""
    if config.method != method:
        raise ValueError("This code paints another kind of style. Load that style with its own code.")


class Painter:
    """One kind of style, as the paper's three stages. It keeps nothing from one call to the next."""

    config: Any  # the settings of its style or model
    palette: Tensor | None = None  # that of `imaging.palette`, if it sees colour
    surface: Surface | None = None  # for large results, if its style has one
    slow = False  # whether a picture takes dozens of calls of a large network
    restless = False  # the pipelines stored with earlier styles read it, when they blend with this one
    exportable = False  # whether its stages are plain arithmetic around one small `network`

    def check(self, options: Any) -> None:
        """Refuses the options that it cannot follow."""

    def draws_noise(self, options: Any) -> bool:
        raise NotImplementedError

    def remove_style(self, canvas: Canvas) -> Tensor:
        """Stage 1: the content of the canvas's photo."""
        raise NotImplementedError

    def coloured(self, grey: Tensor, photo: Tensor) -> Tensor:
        """The content for the light that is left of `photo`. A painter that sees colour gives it its palette."""
        return grey

    def forward_process(self, canvas: Canvas) -> Tensor:
        """Stage 2: the latents of the canvas's content."""
        raise NotImplementedError

    def timesteps(self, options: Any) -> list[int]:
        """Those of stage 3, falling to `CLEAN`."""
        raise NotImplementedError

    def reverse_step(self, canvas: Canvas, latents: Tensor, t: int, t_next: int) -> tuple[Tensor, Tensor]:
        """Stage 3: the latents at `t_next`, and the picture that they are heading for."""
        raise NotImplementedError

    def paint_content(self, canvas: Canvas) -> Tensor:
        """Stages 2 and 3, with nobody watching."""
        latents = self.forward_process(canvas)
        for t, t_next in itertools.pairwise(self.timesteps(canvas.options)):
            latents, _ = self.reverse_step(canvas, latents, t, t_next)
        return latents

    def inherited_settings(self) -> dict[str, Any]:
        """What a real-time student takes over. With "base" among them, the two can be blended."""
        return {}
