"""The files of a saved pipeline."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import diffusers
from diffusers import ModelMixin
from safetensors.torch import save_file

from ..files.writing import json_bytes
from ..models.stored import CUT_CHECKSUM, is_instant
from ..models.weights import WEIGHTS_NAME, crc32
from .ownership import BLANK_SEAL, INDEX_NAME, sealed

MODULE_OF = {"style": "adapter", "model": "adapter", "face_finder": "finder"}  # the parts with our code


def write_component(component: Any, folder: Path) -> None:
    """diffusers' layout, but in one file however large, and without the path that the component was loaded from."""
    folder.mkdir()
    fields = json.loads(component.to_json_string())
    config = {key: value for key, value in fields.items() if key[0] != "_" or key == CUT_CHECKSUM}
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
    data = ["config.json", WEIGHTS_NAME]
    files = {part: [*data, f"{module}.py"] for part, module in MODULE_OF.items()}
    files |= {"scheduler": ["scheduler_config.json"], "unet": data}
    return [INDEX_NAME, "pipeline.py", *(f"{part}/{name}" for part in components for name in files[part])]


def check_saving_habits(habits: dict[str, Any]) -> None:
    """diffusers' own options for saving may be passed, as long as they ask for what is done anyway."""
    usual = {"safe_serialization": True, "variant": None, "max_shard_size": None, "push_to_hub": False}
    for name, value in habits.items():
        if name not in usual or value != usual[name]:
            raise ValueError(f"{name}={value!r} does not apply: weights are saved whole, as safetensors.")


def parts_to_save(pipe: Any, include_base: bool | None) -> dict[str, Any]:
    """By name. The base is `None`, unless it is asked for or the style cannot name it."""
    parts, named = pipe._parts() | {"face_finder": pipe._finder()}, pipe.stored_model.config.get("base")
    if "unet" not in parts or is_instant(pipe.stored_model):
        if include_base:
            raise ValueError("include_base does not apply: this model has no base.")
        return parts | dict.fromkeys(parts.keys() & {"unet"})
    if include_base is False and not named:
        raise ValueError("This style's base is not on the Hub, so the style cannot go without it. Pass include_base.")
    return parts | {"unet": parts["unet"].unet if include_base or not named else None}


def write_pipeline(folder: Path, pipe: Any, parts: dict[str, Any], code_of: Callable[[Any], str]) -> None:
    """Into an empty folder. `code_of` gives the file that defines the pipeline, or one of our components."""
    index: dict[str, Any] = {"_class_name": type(pipe).__name__, "_diffusers_version": diffusers.__version__}
    for name, part in parts.items():
        index[name] = [None, None]
        if part is not None:
            index[name] = [MODULE_OF.get(name, "diffusers"), type(part).__name__]
            write_component(part, folder / name)
        if name in MODULE_OF:
            (folder / name / f"{MODULE_OF[name]}.py").write_bytes(code_of(part).encode())
    (folder / "pipeline.py").write_bytes(code_of(pipe).encode())
    (folder / INDEX_NAME).write_bytes(json_bytes(index))
