"""Declaring an option once. Python, the command line and the page all read its default, range and help from here."""

import dataclasses
import inspect
from collections.abc import Callable
from typing import Any

from .checks import check_range


def option(default: Any, help: str, *limits: float) -> Any:
    """A dataclass field. `limits` are its lowest and highest value, and whole ones ask for a whole number."""
    return dataclasses.field(default=default, metadata={"help": help, "limits": limits})


def option_as_in(kind: type, name: str, *limits: float) -> Any:
    """One that means what it does in `kind`, but has no default. It may have other limits."""
    metadata = declared(kind)[name].metadata
    return option(None, metadata["help"], *(limits or metadata["limits"]))


def declared(kind: type) -> dict[str, dataclasses.Field[Any]]:
    return {field.name: field for field in dataclasses.fields(kind)}


def help_of(field: dataclasses.Field[Any]) -> str:
    limits = field.metadata["limits"]
    return field.metadata["help"] + (f" From {limits[0]:.12g} to {limits[1]:.12g}." if limits else "")


def check_options(options: Any, prefix: str = "") -> None:
    for name, field in declared(type(options)).items():
        value, limits = getattr(options, name), field.metadata["limits"]
        if isinstance(field.default, bool) and value not in (True, False, None):
            raise ValueError(f"{prefix}{name} must be True or False, not {value!r}.")
        if limits and not (value is None and field.default is None):
            check_range(prefix + name, value, *limits, whole=isinstance(limits[0], int))


def taking(kind: type) -> Callable[[Any], Any]:
    """Shows the options of `kind` in the signature and the docstring of a function that takes `**options`."""

    def decorate(function: Any) -> Any:
        *parameters, _ = inspect.signature(function).parameters.values()
        fields = {name: field for name, field in declared(kind).items() if name not in [p.name for p in parameters]}
        parameters += [
            inspect.Parameter(n, inspect.Parameter.KEYWORD_ONLY, default=f.default) for n, f in fields.items()
        ]
        function.__signature__ = inspect.Signature(parameters)
        function.__doc__ = inspect.cleandoc(function.__doc__ or "") + "".join(
            f"\n    {name}: {help_of(field)}" for name, field in fields.items()
        )
        return function

    return decorate
