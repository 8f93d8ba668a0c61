"""Checks of options, and errors that name their cause in one line."""

import contextlib
import errno
import re
from collections.abc import Iterator
from numbers import Integral, Real

# What torch's errors say when the machine is at fault and not the user's file, and what we say in their place.
MACHINE_TROUBLES = {
    r"out of memory|can't allocate memory|not enough memory|ALLOC_FAILED|^\w*MemoryError": (
        "The device is out of memory. Close other programs, lower --tile_size or --train_batch_size, "
        "or pass --device cpu."
    ),
    r"no kernel image": "This build of torch has no code for this GPU. Install one that has, or pass --device cpu.",
    r"torchvision::\w+ does not exist": (
        "The installed torchvision was built for another torch. Run: pip install --upgrade torch torchvision"
    ),
}
AT_ONCE_ADVICE = (
    "To paint after a painting at once, use StyleDiffusionPipeline.from_painting(painting), or "
    "`styldiff apply painting.jpg photo.jpg --output painted.png`."
)


def check_range(name: str, value: object, low: float, high: float, *, whole: bool = False) -> None:
    if not isinstance(value, Integral if whole else Real) or not low <= float(value) <= high:
        kind = "a whole number" if whole else "a number"
        raise ValueError(f"{name} must be {kind} from {low:.12g} to {high:.12g}, not {value!r}.")


def first_line(error: BaseException) -> str:
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return str(error.strerror)  # without the name of a scratch file
    return next(iter(str(error).strip().splitlines()), type(error).__name__)[:300]


def causes(error: BaseException | None) -> Iterator[BaseException]:
    """The error, then the one that it was raised from, and so on."""
    while error:
        yield error
        error = error.__cause__


def machine_trouble(error: BaseException) -> str | None:
    """One line, if the error comes from the device or the installation."""
    texts = [f"{type(e).__name__}: {e}" for e in causes(error) if isinstance(e, RuntimeError | MemoryError)]
    return next((line for sign, line in MACHINE_TROUBLES.items() if any(re.search(sign, t) for t in texts)), None)


@contextlib.contextmanager
def explained(what: str, advice: str) -> Iterator[None]:
    """Reports any failure of a reader or a writer as `what`, its cause, and `advice`."""
    try:
        yield
    except Exception as error:
        if machine_trouble(error):
            raise
        raise OSError(f"{what} ({first_line(error).rstrip('.')}). {advice}") from error


def install_advice(extra: str) -> str:
    return f'In the folder that you installed from, run: pip install ".[{extra}]"'


@contextlib.contextmanager
def needing(extra: str) -> Iterator[None]:
    """Around the imports of an optional part."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(f"This needs {error.name}. {install_advice(extra)}", name=error.name) from error
