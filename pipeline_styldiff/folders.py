"""Writing a pipeline's folder, whole or not at all."""

import filecmp
import inspect
import json
import os
import tempfile
from pathlib import Path
from typing import Any

import diffusers
from diffusers import ModelMixin
from safetensors.torch import save_file

from .style import WEIGHTS_NAME, crc32

INDEX_NAME = "model_index.json"
COMPONENT_MODULE = "adapter"


def write_json(path: Path, values: dict[str, Any]) -> None:
    path.write_text(json.dumps(values, indent=2, sort_keys=True) + "\n", encoding="utf-8")


def write_component(component: Any, folder: Path) -> None:
    """diffusers' layout, but in one file however large, and without the path that the component was loaded from."""
    folder.mkdir()
    config = {key: value for key, value in json.loads(component.to_json_string()).items() if not key.startswith("_")}
    if hasattr(component, "requested_dtype"):  # one of ours, whose loader checks it
        config["_weights_crc32"] = crc32(component.state_dict())
    write_json(folder / component.config_name, config | {"_class_name": type(component).__name__})
    if isinstance(component, ModelMixin):
        weights = {name: weight.contiguous() for name, weight in component.state_dict().items()}
        save_file(weights, folder / WEIGHTS_NAME, {"format": "pt"})
        os.chmod(folder / WEIGHTS_NAME, (folder / component.config_name).stat().st_mode)


def sync(folder: Path) -> None:
    """Waits until the files are on the disk. A full disk may not show before."""
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("rb+") as file:
            os.fsync(file.fileno())


def move_in(staged: Path, folder: Path, overwrite: bool) -> None:
    """Moves the entries of `staged` into `folder`, the index last, and leaves the folder's other entries alone."""
    if not overwrite:
        for file in sorted(filter(Path.is_file, staged.rglob("*"))):
            old = folder / file.relative_to(staged)
            if old.exists() and not filecmp.cmp(old, file, shallow=False):
                raise FileExistsError(f"{old} exists and would change. Choose another folder, or pass overwrite=True.")
    sync(staged)
    for entry in sorted(staged.iterdir(), key=lambda entry: entry.name == INDEX_NAME):
        target = folder / entry.name
        if overwrite and target.is_dir():
            target.rename(staged / f"replaced-{entry.name}")
        if not target.is_dir():
            entry.replace(target)
        else:
            for file in entry.iterdir():
                file.replace(target / file.name)


class SavingMixin:
    """For a `DiffusionPipeline` whose folder carries its own code."""

    def _parts(self, include_base: bool | None) -> dict[str, Any]:
        """The components to save, by name."""
        raise NotImplementedError

    def _code_of(self, cls: type) -> str:
        """One self-contained file that defines `cls`."""
        return Path(inspect.getfile(cls)).read_text(encoding="utf-8")

    def _write(self, folder: Path, *, include_base: bool | None = None) -> None:
        index: dict[str, Any] = {"_class_name": type(self).__name__, "_diffusers_version": diffusers.__version__}
        for name, part in self._parts(include_base).items():
            index[name] = [None, None]
            if part is not None:
                stock = type(part).__module__.startswith("diffusers.")
                index[name] = ["diffusers" if stock else COMPONENT_MODULE, type(part).__name__]
                write_component(part, folder / name)
                if not stock:
                    (folder / name / f"{COMPONENT_MODULE}.py").write_text(self._code_of(type(part)), encoding="utf-8")
        (folder / "pipeline.py").write_text(self._code_of(type(self)), encoding="utf-8")
        write_json(folder / INDEX_NAME, index)

    def save_pretrained(
        self, save_directory: str | Path, *, overwrite: bool = False, safe_serialization: bool = True, **contents: Any
    ) -> None:
        """Saves to a folder. `include_base=True` adds the base model, for machines with no network."""
        if not safe_serialization:
            raise ValueError("Weights are saved as safetensors only. Leave safe_serialization out.")
        folder = Path(save_directory).expanduser()
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder) as staged:
            self._write(Path(staged), **contents)
            move_in(Path(staged), folder, overwrite)
