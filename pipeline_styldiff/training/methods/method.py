"""What the runner needs of a way to train."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

import torch
from PIL import Image
from torch import Tensor, nn

from ...models.compiled import compiled, uncompiled
from ...models.weights import Weights
from ..optimizer import warm_then_decay

Losses = dict[str, Tensor]


class Method(nn.Module):
    """Its parameters and buffers are the whole training state: checkpoints hold them, and processes share them.

    `forward` returns weighted losses. All randomness comes from torch's global generator, which the runner seeds.
    """

    settings: Any
    network: Any  # the one that is trained
    total_steps: int
    components: tuple[str, ...]  # of the result, without a base model
    digests: dict[str, str]  # tell its pictures and models from any others
    config: dict[str, Any]  # of the result
    needs_base = False  # whether the result cannot name its base, and so must carry it
    updates_per_step = 1

    def prepare(self, device: torch.device, dtype: torch.dtype) -> torch.optim.Optimizer:
        """Does the work that comes before the first step."""
        raise NotImplementedError

    def compile_networks(self, on: bool) -> None:
        """After `prepare`: whether `torch.compile` runs what takes most of a step."""
        if on:
            compiled(self.network, training=True)
        else:
            uncompiled(self.network)

    def begin_step(self, step: int, optimizer: torch.optim.Optimizer) -> None:
        warm_then_decay(optimizer, step, self.total_steps)

    def updates(self, model: Callable[..., Any], step: int, micro_batch: int, micro_batches: int) -> Iterator[Losses]:
        """The losses of each update in a step. `model` is this method as accelerate wrapped it.

        A step has `micro_batches`, over processes and accumulation, and this is number `micro_batch`.
        """
        yield model(step)

    def clipped(self) -> list[nn.Parameter]:
        """The weights whose gradient is clipped to length 1."""
        return list(self.network.parameters())

    def end_step(self, step: int) -> None:
        pass

    def preview(self) -> Image.Image:
        raise NotImplementedError

    def learned(self) -> Weights:
        return self.network.state_dict()

    def pipeline(self, config: dict[str, Any], weights: Weights) -> Any:
        """The finished result."""
        raise NotImplementedError

    def painting(self) -> Image.Image | None:
        return None

    def public_settings(self) -> dict[str, Any]:
        """For the model card: the numbers, and no text, since text may be a path."""
        return {name: value for name, value in dataclasses.asdict(self.settings).items() if not isinstance(value, str)}
