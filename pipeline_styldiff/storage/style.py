"""What a style is: its settings, its painting or how it differs from its base model, and the painter for them."""

from typing import Any, Self

import torch
from diffusers import DDIMScheduler
from diffusers.configuration_utils import register_to_config
from torch import nn

from ..checks import check_range
from ..imaging.surface import Surface
from ..imaging.swatches import FINEST_SURFACE, SURFACE_PREFIX, SWATCH, Swatches
from ..models.base import Base
from ..models.stored import FORMAT_VERSION, StoredModel, is_instant
from ..models.weights import fingerprint
from ..painters.diffusing import Setup
from ..painters.kinds import painter_for
from ..painters.painter import Painter
from .base_files import checked_reference, fetch_base
from .parts import read_base, read_scheduler
from .pinned_base import PinnedBase


class Style(StoredModel):
    """Everything that one style changes. docs/format.md describes each setting."""

    _built: tuple[Any, Painter] | None = None  # the last painter, and all that it was built from
    _beside: tuple[Any, DDIMScheduler] | None = None  # the base and the scheduler of its own folder

    @register_to_config
    def __init__(
        self,
        method: str,
        base: dict[str, str] | None,
        base_checksums: list[str],
        t_trans: int,
        num_inversion_steps: int,
        num_inference_steps: int,
        t_remov: int,
        num_removal_steps: int,
        widths: list[int] | None = None,
        rank: int | None = None,
        class_label: int | None = None,
        content_extractor: bool = False,
        levelling: float = 0.0,
        reflected_edges: bool = False,
        preserve_faces: float = 0.0,
        card: dict[str, Any] | None = None,
        format_version: int = FORMAT_VERSION,
        faithfulness: float | None = None,
        sees_colour: bool = False,
        preserve_detail: float = 0.0,
        surface_scale: float | None = None,
    ) -> None:
        super().__init__()
        check_range("preserve_detail", preserve_detail, 0, 1)
        if surface_scale is not None:
            check_range("surface_scale", surface_scale, 0.001, FINEST_SURFACE)
        if method == "instant":
            check_range("faithfulness", faithfulness, 0.1, 0.95)
            return
        if method not in ("adapter", "full"):
            raise ValueError(f"the method {method!r} is unknown")
        numbers = [t_trans, num_inversion_steps, num_inference_steps, t_remov, num_removal_steps]
        numbers += [number for number in (rank, class_label, *(widths or [])) if number is not None]
        counts = all(isinstance(number, int) and number >= 0 for number in numbers)
        if not (counts and isinstance(base_checksums, list) and base_checksums):
            raise ValueError("its settings are incomplete")
        check_range("levelling", levelling, 0, 1)

    def base_model(self, given: Any = None, **hub: Any) -> Any:
        """`given`, if it is this style's base, or else the one that the style names. An instant style needs none."""
        base = Base(given) if isinstance(given, nn.Module) else given
        if is_instant(self):
            return base
        if self.config.base:
            checked_reference(self.config.base)
        elif given is None:
            raise ValueError("This style names no base model and its folder holds none. Pass the base as `unet=`.")
        if given is None:
            return PinnedBase(fetch_base(self.config.base, **hub), self.config)
        if not base.is_base_of(self.config):
            base.check_whole(self.config)
        return base

    def own_diffusion(self) -> tuple[Base, DDIMScheduler]:
        """For a blend on a pipeline that has none to lend."""
        if self.folder is None:
            raise ValueError("This pipeline has no base model for a trained style. Blend on that style's pipeline.")
        self._beside = self._beside or (read_base(self.folder, self, {}), read_scheduler(self.folder))
        return self._beside

    def painter(
        self, base: Base, scheduler: DDIMScheduler, device: torch.device, dtype: torch.dtype, compiling: bool
    ) -> Painter:
        """Its networks hold the weights merged with the base's, so it is built anew when any of them has changed."""
        setup, weights = Setup(base, scheduler, device, dtype, compiling), self.weights()
        sources = (setup, self.config, fingerprint(weights))
        if self._built is None or self._built[0] != sources:
            self.base_model(base)
            own = {name: weight for name, weight in weights.items() if not name.startswith(SURFACE_PREFIX)}
            painter = painter_for(self.config, own, setup)
            painter.surface = self.surface(device)
            self._built = (sources, painter)
        return self._built[1]

    def surface(self, device: torch.device) -> Surface | None:
        if self.config.surface_scale is None:
            return None
        octaves = [x.to(device) for name, x in sorted(self.weights().items()) if name.startswith(SURFACE_PREFIX)]
        if not octaves or not all(x.shape[1:] == (SWATCH, SWATCH) and len(x) for x in octaves):
            raise ValueError("The style's surface is damaged. Copy or download it again.")
        return Surface(Swatches(self.config.surface_scale, octaves))

    def to(self, *args: Any, **kwargs: Any) -> Self:
        """Also frees the painter's networks, which would stay on the old device."""
        before, moved = self.device, super().to(*args, **kwargs)
        self._built = self._built if self.device == before else None
        return moved

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_built": None, "_beside": None}
