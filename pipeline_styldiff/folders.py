"""Writing a pipeline's folder, whole or not at all."""

import inspect
import json
import os
from pathlib import Path
from typing import Any

import diffusers
from diffusers import ModelMixin
from safetensors.torch import save_file

from .ownership import BLANK_SEAL, INDEX_NAME, is_own_part, sealed
from .style import WEIGHTS_NAME, crc32
from .writing import json_bytes, replacing_own, whole_files

COMPONENT_MODULE = "adapter"


def write_component(component: Any, folder: Path) -> None:
    """diffusers' layout, but in one file however large, and without the path that the component was loaded from."""
    folder.mkdir()
    config = {key: value for key, value in json.loads(component.to_json_string()).items() if not key.startswith("_")}
    if hasattr(component, "requested_dtype"):  # one of ours, whose loader checks it
        config["_weights_crc32"] = crc32(component.state_dict())
    else:  # its class does not tell it from one of the user's
        config["_seal"] = BLANK_SEAL
    text = json_bytes(config | {"_class_name": type(component).__name__}).decode()
    (folder / component.config_name).write_bytes((sealed(text) if "_seal" in config else text).encode())
    if isinstance(component, ModelMixin):
        weights = {name: weight.contiguous() for name, weight in component.state_dict().items()}
        save_file(weights, folder / WEIGHTS_NAME, {"format": "pt"})
        os.chmod(folder / WEIGHTS_NAME, (folder / component.config_name).stat().st_mode)


def saved_names(components: list[str]) -> list[str]:
    """The files of a pipeline with these components, for checks that come before there is one to save."""
    own = ["config.json", WEIGHTS_NAME, f"{COMPONENT_MODULE}.py"]
    stock = {"scheduler": ["scheduler_config.json"], "unet": own[:2]}
    return [INDEX_NAME, "pipeline.py", *(f"{part}/{name}" for part in components for name in stock.get(part, own))]


class SavingMixin:
    """For a `DiffusionPipeline` whose folder carries its own code."""

    def _parts(self, include_base: bool | None) -> dict[str, Any]:
        """The components to save, by name."""
        raise NotImplementedError

    def _code_of(self, cls: type) -> str:
        """One self-contained file that defines `cls`."""
        return Path(inspect.getfile(cls)).read_text(encoding="utf-8")

    def _is_own(self, folder: Path, path: Path) -> bool:
        return is_own_part(folder, path)

    def _extra_files(self, folder: Path) -> dict[str, bytes]:
        """What is saved in `folder` beside the pipeline itself."""
        return {}

    def _write(self, folder: Path, parts: dict[str, Any], extra_files: dict[str, bytes]) -> None:
        for name, data in extra_files.items():
            (folder / name).write_bytes(data)
        index: dict[str, Any] = {"_class_name": type(self).__name__, "_diffusers_version": diffusers.__version__}
        for name, part in parts.items():
            index[name] = [None, None]
            if part is not None:
                stock = type(part).__module__.startswith("diffusers.")
                index[name] = ["diffusers" if stock else COMPONENT_MODULE, type(part).__name__]
                write_component(part, folder / name)
                if not stock:
                    (folder / name / f"{COMPONENT_MODULE}.py").write_bytes(self._code_of(type(part)).encode())
        (folder / "pipeline.py").write_bytes(self._code_of(type(self)).encode())
        (folder / INDEX_NAME).write_bytes(json_bytes(index))

    def save_pretrained(
        self,
        save_directory: str | Path,
        *,
        overwrite: bool = False,
        safe_serialization: bool = True,
        include_base: bool | None = None,
        **card_options: Any,
    ) -> None:
        """Saves to a folder. `include_base=True` adds the base model, for machines with no network."""
        if not safe_serialization:
            raise ValueError("Weights are saved as safetensors only. Leave safe_serialization out.")
        folder = Path(save_directory).expanduser()
        parts, extra_files = self._parts(include_base), self._extra_files(folder, **card_options)
        guard = replacing_own(lambda path: self._is_own(folder, path), overwrite)
        with whole_files(folder / INDEX_NAME, guard) as staged:
            self._write(staged, parts, extra_files)
