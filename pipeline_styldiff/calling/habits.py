"""What users of diffusers expect of a pipeline: devices, precision, offloading and reuse."""

import contextlib
from collections.abc import Iterator
from typing import Any, NoReturn, Self

import torch
from PIL import Image

from ..checks import AT_ONCE_ADVICE
from ..declaring import declared
from ..files.reading import open_picture
from ..machine.devices import best_dtype
from ..models.face_finder import usual_finder
from ..options import Options


class Habits:
    """For a `DiffusionPipeline`. Stored weights keep their precision; `dtype` is the one that painting runs in."""

    options_class: type[Options]
    _stored_name: str  # of the component that was trained
    _dtype: torch.dtype | None = None
    _offload_device: torch.device | None = None
    _compiling = False

    @property
    def stored_model(self) -> Any:
        return getattr(self, self._stored_name)

    @property
    def device(self) -> torch.device:
        return self._offload_device or self.stored_model.device

    @property
    def dtype(self) -> torch.dtype:
        return self._dtype or best_dtype(self.device)

    def to(self, *targets: Any, device: Any = None, dtype: Any = None, torch_dtype: Any = None, **_: Any) -> Self:
        """Takes a device, a precision, or both."""
        self._dtype = next((x for x in targets if isinstance(x, torch.dtype)), dtype or torch_dtype or self._dtype)
        device = next((x for x in targets if not isinstance(x, torch.dtype | None)), device)
        if device is not None:
            self._offload_device = None
            self.stored_model.to(device)
        return self

    def enable_model_cpu_offload(self, gpu_id: int | None = None, device: Any = None) -> None:
        """Keeps the model on the CPU between calls."""
        device = device or torch.accelerator.current_accelerator(check_available=True)
        if device is None:
            raise ValueError("There is no GPU here, so enable_model_cpu_offload does not apply. Leave it out.")
        self.to("cpu")._offload_device = torch.device(device if gpu_id is None else f"{device}:{gpu_id}")

    def enable_sequential_cpu_offload(self, *_: Any, **__: Any) -> NoReturn:
        raise ValueError("Offloading layer by layer does not apply. Use enable_model_cpu_offload, or lower tile_size.")

    enable_group_offload = enable_sequential_cpu_offload

    @contextlib.contextmanager
    def _on_its_device(self) -> Iterator[None]:
        resting = self.stored_model.device
        try:
            if self._offload_device:
                self.stored_model.to(self._offload_device)
            yield
        finally:
            if self._offload_device:
                self.stored_model.to(resting)

    def enable_compile(self) -> None:
        """On a CUDA GPU, a style paints through `torch.compile`. The next picture waits for the compiler."""
        self._compiling = True

    def disable_compile(self) -> None:
        self._compiling = False

    @classmethod
    def from_pipe(cls, pipeline: Any, *, torch_dtype: Any = None, dtype: Any = None, **components: Any) -> Self:
        """A pipeline that shares the components of another, except for those given."""
        if type(pipeline).__name__ != cls.__name__:
            raise ValueError(f"A {type(pipeline).__name__} has no style. Pass its unet to from_pretrained as unet=.")
        return cls(**pipeline._parts() | components).to(torch_dtype or dtype or pipeline._dtype)

    def _finder(self: Any) -> Any:
        return self.face_finder or usual_finder()

    @torch.no_grad()
    def find_faces(self, image: Any) -> Image.Image:
        """The map of a picture's people: white on faces, and mid grey on other skin. Correct it, and pass it as
        `face_mask`."""
        return self._finder().find(open_picture(image), self.device).as_map()

    def read_options(self, given: dict[str, Any]) -> Any:
        if unknown := sorted(given.keys() - declared(self.options_class).keys()):
            advice = AT_ONCE_ADVICE if unknown[0] == "style_image" else "help(pipe.__call__) lists all."
            raise TypeError(f"{unknown[0]} does not apply to a {type(self).__name__}. {advice}")
        return self.options_class(**given)
