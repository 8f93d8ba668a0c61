"""Checks of options, and errors that name their cause in one line."""

import contextlib
from collections.abc import Iterator
from numbers import Integral, Real


def check_range(name: str, value: object, low: float, high: float, *, whole: bool = False) -> None:
    if not isinstance(value, Integral if whole else Real) or not low <= float(value) <= high:
        kind = "a whole number" if whole else "a number"
        raise ValueError(f"{name} must be {kind} from {low:.12g} to {high:.12g}, not {value!r}.")


def first_line(error: BaseException) -> str:
    return next(iter(str(error).strip().splitlines()), type(error).__name__)[:300]


@contextlib.contextmanager
def explained(what: str, advice: str) -> Iterator[None]:
    """Reports any failure of a reader or a download as `what`, its cause, and `advice`."""
    try:
        yield
    except Exception as error:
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
