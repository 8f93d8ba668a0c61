"""`torch.compile`, only where it works and gains."""

import functools
import logging
import statistics
import time
from collections.abc import Callable
from typing import ParamSpec, TypeVar

import torch

from ..checks import first_line

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

SHORTEST_COMPILED_JOB = 20 * 60  # seconds; a fifth saved of this repays the minutes that compiling takes
WARM_UP_CALLS, TIMED_CALLS = 3, 7
TOO_SHORT = "the job is too short to gain by it"


def say_not_compiling(reason: str) -> None:
    logging.getLogger(__name__).warning("Not compiling: %s.", reason.rstrip("."))


@functools.cache
def can_compile(device: torch.device) -> bool:
    """Says why not, once. A trial finds whatever is missing: Triton, a C compiler, or support for the GPU."""
    if device.type != "cuda":
        say_not_compiling(f"on {device.type} it is no quicker")
        return False
    try:
        with torch.inference_mode(False), torch.enable_grad():
            torch.compile(lambda x: x.sin().sum())(torch.ones(8, device=device, requires_grad=True)).backward()
    except Exception as error:
        say_not_compiling(first_line(error))
        return False
    return True


def compiling_if_it_pays(
    work: Callable[Arguments, Result], total: int, device: torch.device, switch: Callable[[bool], None]
) -> Callable[Arguments, Result]:
    """`work`, which will be called `total` times. `switch` turns the compiler on if the first calls show that the
    job is long, and off again if the calls after that are no quicker."""
    span = WARM_UP_CALLS + TIMED_CALLS
    seconds: list[float] = []
    compiled = False
    if device.type != "cuda" or total <= span:
        say_not_compiling(TOO_SHORT if device.type == "cuda" else f"on {device.type} it is no quicker")
        return work

    @functools.wraps(work, assigned=(), updated=())
    def timed(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        nonlocal compiled
        start = time.perf_counter()
        result = work(*arguments, **options)
        seconds.append(time.perf_counter() - start)
        plain = statistics.median(seconds[WARM_UP_CALLS:span] or [0])
        if len(seconds) == span:
            if plain * (total - span) < SHORTEST_COMPILED_JOB:
                say_not_compiling(TOO_SHORT)
            elif compiled := can_compile(device):
                switch(True)
        elif len(seconds) == 2 * span and compiled and statistics.median(seconds[-TIMED_CALLS:]) >= plain:
            say_not_compiling("it turned out no quicker")
            switch(False)
        return result

    return timed
