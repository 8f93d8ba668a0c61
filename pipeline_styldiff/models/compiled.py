"""Running a network through `torch.compile`."""

import contextlib
import logging
from typing import Any

import torch
from torch import Tensor

from ..checks import first_line
from ..machine.compiling import can_compile, say_not_compiling
from .network import Network

SMALLEST_COMPILED = 256  # below this side torch picks other kernels layer by layer, and would compile for each


def backward_compiled_too() -> contextlib.AbstractContextManager[None]:
    """Left for later, a backward pass is compiled where nothing catches its failure. torch 2.9 has no such switch."""
    from torch._functorch import config

    switch = "force_non_lazy_backward_lowering"
    return config.patch({switch: True} if hasattr(config, switch) else {})


def compiled(network: Network, *, training: bool = False) -> Network:
    """In painting, one compilation serves every size, and a GPU replays each size's kernels as one graph."""
    if not can_compile(next(network.parameters()).device):
        return network
    # For a picture of any size, torch 2.11 warns a thousand times of bounds that it then does without.
    logging.getLogger("torch.utils._sympy.interp").setLevel(logging.ERROR)
    fast = torch.compile(type(network).evaluate, mode=None if training else "reduce-overhead")

    def call(network: Network, x: Tensor, t: Any) -> Tensor:
        if min(x.shape[2:]) < SMALLEST_COMPILED and not training:
            return network.evaluate(x, t)
        x = x.clone(memory_format=torch.contiguous_format)  # a tile's strides would be one more thing to guard
        torch._dynamo.maybe_mark_dynamic(x, () if training else (0, 2, 3))
        try:
            with backward_compiled_too():
                return fast(network, x, t).clone()  # the next replay writes over a graph's result
        except Exception as error:  # one that is not the compiler's comes again
            say_not_compiling(first_line(error))
        return uncompiled(network).evaluate(x, t)

    network.call = call
    if training:  # the optimiser's state has the layout that the weights have now
        return network
    return network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]


def uncompiled(network: Network) -> Network:
    network.call = type(network).evaluate
    return network
