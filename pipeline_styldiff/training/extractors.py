"""A user's own content extraction, named on the command line."""

import pkgutil
import sys
from collections.abc import Callable
from typing import Any

from ..checks import explained


def named_extractor(name: str) -> Callable[..., Any]:
    """`module:function`, from the Python path or the current folder."""
    if "" not in sys.path:
        sys.path.append("")
    with explained(f"Cannot import the content extractor {name}", "Name it as module:function."):
        extractor = pkgutil.resolve_name(name)
        if not callable(extractor):
            raise TypeError("it is not a function")
    return extractor
