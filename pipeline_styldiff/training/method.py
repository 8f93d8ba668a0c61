"""What the runner needs of a way to train."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

import torch
from PIL import Image
from torch import Tensor, nn

Losses = dict[str, Tensor]


class Method(nn.Module):
    """Its parameters and buffers are the whole training state: checkpoints hold them, and processes share them.

    `forward` returns weighted losses. All randomness comes from torch's global generator, which the runner seeds.
    """

    settings: Any
    total_steps: int
    components: tuple[str, ...]  # of the result, without a base model
    updates_per_step = 1

    def pictures_digest(self) -> dict[str, str]:
        """Tells these pictures from any others."""
        raise NotImplementedError

    def prepare(self, device: torch.device, dtype: torch.dtype) -> torch.optim.Optimizer:
        """Does the work that comes before the first step."""
        raise NotImplementedError

    def compile_networks(self, on: bool) -> None:
        """After `prepare`: whether `torch.compile` runs what takes most of a step."""
        raise NotImplementedError

    def begin_step(self, step: int, optimizer: torch.optim.Optimizer) -> None:
        raise NotImplementedError

    def updates(self, model: Callable[..., Any], step: int, lane: int, lanes: int) -> Iterator[Losses]:
        """The losses of each update in a step. `model` is this method as accelerate wrapped it.

        A step has `lanes` shares, over processes and accumulation, and this is share number `lane`.
        """
        yield model(step)

    def clipped(self) -> list[nn.Parameter]:
        """The weights whose gradient is clipped to length 1."""
        return []

    def end_step(self, step: int) -> None:
        pass

    def preview(self) -> Image.Image:
        raise NotImplementedError

    def pipeline(self, card: dict[str, Any]) -> Any:
        """The finished result."""
        raise NotImplementedError

    def result_config(self) -> dict[str, Any]:
        """As much of the result's config as its card's metadata needs."""
        return {}

    def needs_base(self) -> bool:
        """Whether the result cannot name its base, and so must carry it."""
        return False

    def painting(self) -> Image.Image | None:
        return None

    def public_settings(self) -> dict[str, Any]:
        """For the model card: the numbers, and no text, since text may be a path."""
        return {name: value for name, value in dataclasses.asdict(self.settings).items() if not isinstance(value, str)}


def warm_then_decay(optimizer: torch.optim.Optimizer, step: int, total: int) -> None:
    """Scales each group that has a `peak_lr`: up over 20 steps, and down to 0 over the second half."""
    for group in optimizer.param_groups:
        if "peak_lr" in group:
            group["lr"] = group["peak_lr"] * min((step + 1) / min(20, total / 4), 1, 2 * (1 - step / total))
