"""The paper's diffusion equations, for training and painting alike.

`DDIMScheduler.step` works out the next timestep from the number of steps, which is wrong on the paper's
grid. Only the scheduler's `alphas_cumprod` is used, and each step here is told where it goes.
"""

import itertools
import math
from collections.abc import Callable, Sequence

from diffusers import DDIMScheduler
from torch import Tensor

Denoiser = Callable[[Tensor, int], Tensor]  # (latent, timestep) -> predicted noise
CLEAN = -1  # the timestep below 0, where no noise is left


def alpha_bars_of(scheduler: DDIMScheduler) -> list[float]:
    """The share of signal at each timestep, with 1 at index `CLEAN`."""
    return [*scheduler.alphas_cumprod.tolist(), 1.0]


def timestep_grid(return_step: int, points: int) -> list[int]:
    """Evenly spaced timesteps from 0 to the last one below `return_step`: (301, 6) gives 0, 60, ..., 300."""
    last = return_step - 1
    return [last * i // (points - 1) for i in range(points)] if points > 1 else [last]


def add_noise(clean: Tensor, noise: Tensor, alpha_bar: float) -> Tensor:
    """The forward process in closed form (Eq. 2)."""
    return math.sqrt(alpha_bar) * clean + math.sqrt(1 - alpha_bar) * noise


def predict_clean(x: Tensor, noise: Tensor, alpha_bar: float) -> Tensor:
    """The clean image that `x` and its predicted noise imply (Eq. 7)."""
    return (x - math.sqrt(1 - alpha_bar) * noise) / math.sqrt(alpha_bar)


def implied_noise(x: Tensor, clean: Tensor, alpha_bar: float) -> Tensor:
    """The noise that turns `clean` into `x` (Eq. 7, solved for the noise)."""
    return (x - math.sqrt(alpha_bar) * clean) / math.sqrt(1 - alpha_bar)


def ddim_step(denoiser: Denoiser, x: Tensor, t: int, t_next: int, alpha_bars: Sequence[float]) -> tuple[Tensor, Tensor]:
    """The latent at `t_next` and the predicted clean image: Eq. 8 downwards, Eq. 9 upwards."""
    noise = denoiser(x, t)
    clean = predict_clean(x, noise, alpha_bars[t])
    return add_noise(clean, noise, alpha_bars[t_next]), clean


def walk(denoiser: Denoiser, x: Tensor, timesteps: Sequence[int], alpha_bars: Sequence[float]) -> Tensor:
    """Deterministic DDIM: falling timesteps sample, rising ones invert."""
    for t, t_next in itertools.pairwise(timesteps):
        x, _ = ddim_step(denoiser, x, t, t_next, alpha_bars)
    return x
