"""A user's own content extraction, named on the command line."""

import pkgutil
import sys

from .checks import explained
from .pipeline import ContentExtractor


def named_extractor(name: str) -> ContentExtractor:
    """`module:function`, from the Python path or the current folder."""
    if "" not in sys.path:
        sys.path.append("")
    with explained(f"Cannot import the content extractor {name}", "Name it as module:function."):
        extractor = pkgutil.resolve_name(name)
        if not callable(extractor):
            raise TypeError("it is not a function")
    return extractor
