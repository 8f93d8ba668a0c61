"""What a painted result keeps of its photo's metadata: the resolution, the author and the copyright."""

from collections.abc import Mapping
from typing import Any


def for_print(info: Mapping[Any, Any], dpi: float | None) -> dict[Any, Any]:
    """A result's `info`, from its plain photo's. They are Pillow's save options: `result.save(path, **result.info)`."""
    return dict(info) | ({"dpi": (dpi, dpi)} if dpi else {})
