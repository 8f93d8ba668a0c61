"""Which painter a stored style needs."""

from typing import Any

from ..models.weights import Weights
from .diffusing import DiffusingPainter, Setup
from .paper import PaperPainter
from .thin import ThinPainter

PAINTERS: dict[str, type[DiffusingPainter]] = {kind.method: kind for kind in (ThinPainter, PaperPainter)}


def painter_for(config: Any, weights: Weights, setup: Setup) -> DiffusingPainter:
    return PAINTERS[config.method](config, weights, setup)
