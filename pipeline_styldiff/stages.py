"""The paper's three stages (section 4), as training and painting both run them."""

import dataclasses
import functools
import itertools
from collections.abc import Iterator
from typing import Any

import torch
from diffusers import DDIMScheduler, UNet2DModel
from diffusers.utils.torch_utils import randn_tensor
from torch import Tensor

from .checks import check_range
from .ddim import (
    CLEAN,
    Denoiser,
    add_noise,
    alpha_bars_of,
    ddim_step,
    implied_noise,
    predict_clean,
    timestep_grid,
    walk,
)
from .networks import ThinNetwork, WholeNetwork
from .noise import Generators, drawn, stroke_noise, white_noise
from .pixels import rescale, shrink, without_colour
from .tiling import DEFAULT_TILE
from .tones import levelled

MAX_ADAPTER_STEPS = 8
BASE_REDUCTION = 4  # for an adapter, the base model sees pictures this many times smaller


@dataclasses.dataclass(frozen=True)
class Steps:
    """The timesteps of the forward and reverse processes."""

    method: str
    t_trans: int
    num_inversion_steps: int  # 0 is the closed form
    num_inference_steps: int

    @classmethod
    def of(cls, config: Any, **asked: int | None) -> "Steps":
        """A style's own steps, except for those `asked` for."""
        own = cls(config.method, config.t_trans, config.num_inversion_steps, config.num_inference_steps)
        changed = {name: value for name, value in asked.items() if value not in (None, getattr(own, name))}
        for name, value in changed.items():
            if own.method == "adapter":
                raise ValueError(
                    f"This style paints with {name}={getattr(own, name)} only. "
                    f"For {value}, train one with --{name} {value}."
                )
        return dataclasses.replace(own, **changed)  # type: ignore[arg-type]

    def check(self, num_train_timesteps: int) -> "Steps":
        adapter = self.method == "adapter"
        check_range("t_trans", self.t_trans, 2, num_train_timesteps, whole=True)
        most = self.t_trans - adapter
        check_range("num_inversion_steps", self.num_inversion_steps, 0, most, whole=True)
        check_range(
            "num_inference_steps",
            self.num_inference_steps,
            1,
            min(most, MAX_ADAPTER_STEPS) if adapter else most,
            whole=True,
        )
        if self.num_inversion_steps == 1 and not adapter:
            raise ValueError(
                "num_inversion_steps counts timesteps here, so it must be 0 (the closed form) or at least 2."
            )
        return self

    @property
    def random(self) -> bool:
        return self.method == "adapter" or not self.num_inversion_steps

    @property
    def rising(self) -> list[int]:
        """The paper counts the points of its grid; an adapter counts the moves between them."""
        return timestep_grid(self.t_trans, self.num_inversion_steps + (self.method == "adapter"))

    @property
    def falling(self) -> list[int]:
        """Where the painting model runs. An adapter spends no step at timestep 0, where little is left to do."""
        adapter = self.method == "adapter"
        return timestep_grid(self.t_trans, self.num_inference_steps + adapter)[adapter:][::-1]


class Stages:
    """The stages for one style's `config`, on one base model."""

    compiling = False

    def __init__(self, config: Any, base: UNet2DModel, scheduler: DDIMScheduler, dtype: torch.dtype) -> None:
        self.config, self.base, self.dtype = config, base, dtype
        self.alpha_bars = alpha_bars_of(scheduler)
        self.num_timesteps = len(self.alpha_bars) - 1
        self.adapter = config.method == "adapter"
        self.steps = Steps.of(config).check(self.num_timesteps)

    @functools.cached_property
    def base_network(self) -> WholeNetwork:
        network = WholeNetwork(self.base, self.dtype, self.config.class_label, attention=not self.adapter)
        return network.compiled() if self.compiling else network

    def thin_network(self) -> ThinNetwork:
        levels = {t: self.alpha_bars[t] for t in self.steps.falling}
        return ThinNetwork(self.base, self.config.widths, self.config.rank, levels, self.config.reflected_edges)

    @torch.no_grad()
    def remove_style(self, x: Tensor, t_remov: int, tile: int = DEFAULT_TILE) -> Tensor:
        """Stage 1: the content of `x`. With `t_remov` 0, only colour is removed."""
        check_range("t_remov", t_remov, 0, self.num_timesteps, whole=True)
        grey = without_colour(x)
        if t_remov < 2:
            return grey
        base, count = self.base_network.at_any_size(tile), self.config.num_removal_steps
        if not self.adapter:
            rising = timestep_grid(t_remov, min(count, t_remov))
            return walk(base, grey, [*rising, *rising[-2::-1], CLEAN], self.alpha_bars)
        # On a small base, DDIM there and back keeps every stroke. The mean of several denoisings does not.
        small, t, generator = shrink(grey, BASE_REDUCTION), t_remov - 1, torch.Generator().manual_seed(0)
        total = torch.zeros_like(small)
        for _ in range(count):
            noisy = add_noise(small, randn_tensor((1, *small.shape[1:]), generator, x.device), self.alpha_bars[t])
            total += predict_clean(noisy, base(noisy, t), self.alpha_bars[t])
        return without_colour(rescale(total / count, x.shape[2:])).clamp(-1, 1)

    def content(self, photos: Tensor, t_remov: int = 0, tile: int = DEFAULT_TILE) -> Tensor:
        """Stage 1 for a photo that is to be painted. Its exposure goes too, by the style's `levelling`."""
        return levelled(self.remove_style(photos, t_remov, tile), self.config.levelling)

    @torch.no_grad()
    def invert(self, content: Tensor, steps: Steps, tile: int = DEFAULT_TILE) -> Tensor:
        """The part of the latent at `t_trans` that has no chance in it: DDIM inversion by the base model, if any."""
        alpha_bar = self.alpha_bars[steps.t_trans - 1]
        if not steps.num_inversion_steps:
            return alpha_bar**0.5 * content
        base = self.base_network.at_any_size(tile)
        if not self.adapter:
            return walk(base, content, steps.rising, self.alpha_bars)
        small = shrink(content, BASE_REDUCTION)
        found = implied_noise(walk(base, small, steps.rising, self.alpha_bars), small, alpha_bar)
        return add_noise(content, rescale(found, content.shape[2:]), alpha_bar)

    def noised(self, latent: Tensor, steps: Steps, generators: Generators) -> Tensor:
        """Adds the random part (Eq. 2), with one generator for each picture."""
        if not steps.random:
            return latent
        noise = drawn(stroke_noise if self.adapter else white_noise, latent, generators)
        return latent + (1 - self.alpha_bars[steps.t_trans - 1]) ** 0.5 * noise

    def forward(self, content: Tensor, steps: Steps, generators: Generators, tile: int = DEFAULT_TILE) -> Tensor:
        """Stage 2: the latent at `t_trans`."""
        return self.noised(self.invert(content, steps, tile), steps, generators)

    def moves(self, steps: Steps) -> Iterator[tuple[int, int]]:
        """Stage 3's moves, as (from, to)."""
        return itertools.pairwise([*steps.falling, CLEAN])

    def step(self, painter: Denoiser, x: Tensor, t: int, t_next: int) -> tuple[Tensor, Tensor]:
        return ddim_step(painter, x, t, t_next, self.alpha_bars)

    def reverse(self, painter: Denoiser, x: Tensor, steps: Steps) -> Tensor:
        """Stage 3 in one go."""
        return walk(painter, x, [*steps.falling, CLEAN], self.alpha_bars)
