"""Adam, with Muon's orthogonal updates (Jordan et al., 2024) for the groups that ask for them."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)
ITERATIONS = 4


def orthogonalised(matrices: Sequence[Tensor]) -> list[Tensor]:
    """Wide matrices of one height, with their singular values brought near 1.

    `torch.optim.Muon` iterates on each whole matrix in bfloat16, which many CPUs emulate. An adapter's matrices are
    flat, so here the iteration runs on their small Gram matrices, all at once.
    """
    grams = torch.stack([matrix @ matrix.T for matrix in matrices])
    scale = grams.diagonal(dim1=1, dim2=2).sum(1).clamp_min(1e-20)[:, None, None]
    grams, identity = grams / scale, torch.eye(grams.shape[1], device=grams.device)
    total = identity * scale.rsqrt()
    a, b, c = NEWTON_SCHULZ
    for _ in range(ITERATIONS):
        factor = a * identity + b * grams + c * grams @ grams
        grams, total = factor @ grams @ factor, factor @ total
    return [factor @ matrix for factor, matrix in zip(total, matrices, strict=True)]


class OrthogonalAdam(torch.optim.Adam):
    """A group with `orthogonal=True` holds matrices or convolution kernels, and uses only the first of its betas."""

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            if group.get("orthogonal"):
                self.orthogonal_step(group)
        return super().step(closure)

    def orthogonal_step(self, group: dict[str, Any]) -> None:
        beta = group["betas"][0]
        by_height = defaultdict(list)
        for weight in group["params"]:
            state = self.state[weight]
            if not state:
                state.update(step=torch.zeros(()), momentum=torch.zeros_like(weight))
            update = weight.grad.lerp(state["momentum"].lerp_(weight.grad, 1 - beta), beta)
            weight.grad = None  # so that Adam passes it over
            update = update.flatten(1)
            by_height[min(update.shape)].append((weight, update if len(update) <= update.shape[1] else update.T))
        for pairs in by_height.values():
            for (weight, _), update in zip(pairs, orthogonalised([update for _, update in pairs]), strict=True):
                rate = group["lr"] * 0.2 * update.shape[1] ** 0.5  # as large as Adam's updates
                weight.sub_((update if len(update) == len(weight) else update.T).reshape(weight.shape), alpha=rate)


def warm_then_decay(optimizer: torch.optim.Optimizer, step: int, total: int) -> None:
    """Scales each group that has a `peak_lr`: up over 20 steps, and down to 0 over the second half."""
    for group in optimizer.param_groups:
        if "peak_lr" in group:
            group["lr"] = group["peak_lr"] * min((step + 1) / min(20, total / 4), 1, 2 * (1 - step / total))
