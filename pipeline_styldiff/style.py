"""What a style is: its settings, and the weights by which it differs from its base model."""

import inspect
import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from diffusers import ConfigMixin, ModelMixin
from diffusers.configuration_utils import register_to_config
from safetensors.torch import load_file
from torch import Tensor

from .checks import check_range, explained

FORMAT_VERSION = 2
WEIGHTS_NAME = "diffusion_pytorch_model.safetensors"


def crc32(weights: Mapping[str, Tensor], dtype: torch.dtype | None = None) -> str:
    """Of the tensors' bytes, in the order of their names."""
    value = 0
    for _, weight in sorted(weights.items()):
        value = zlib.crc32(weight.to("cpu", dtype).contiguous().flatten().view(torch.uint8).numpy().data, value)
    return f"{value:08x}"


def read_safetensors(file: Path) -> dict[str, Tensor]:
    """Not memory-mapped: Windows would keep the file from being replaced, and elsewhere a change to it would show."""
    return load_file(file, backend="pread")


def check_card_fields(card: Any) -> None:
    kinds = {"name": str, "description": str, "license": str, "training": dict}
    if not isinstance(card, dict) or not all(isinstance(card.get(key), kind | None) for key, kind in kinds.items()):
        raise ValueError("its card is not a name, a description, a licence and training settings")


def check_counts(cls: type, config: dict[str, Any]) -> None:
    """A count that shapes no weight, such as that of attention's heads, would fail only in painting."""
    for name, parameter in inspect.signature(cls).parameters.items():
        value = config.get(name, parameter.default)
        if type(parameter.default) is int and not (type(value) is int and value > 0):
            raise ValueError(f"its {name} is not a whole number above 0")


class StoredModel(ModelMixin, ConfigMixin):
    """A versioned component that is read from JSON and safetensors alone, in the precision it was saved in."""

    config_name = "config.json"
    requested_dtype: torch.dtype | None = None  # the precision to paint in, if the loader was given one

    @classmethod
    def assemble(cls, config: dict[str, Any], weights: dict[str, Tensor]) -> Any:
        raise NotImplementedError

    @classmethod
    def from_pretrained(
        cls, folder: str | Path, *, subfolder: str = "", torch_dtype: torch.dtype | None = None, **_: Any
    ) -> Any:
        folder = Path(folder, subfolder)
        damaged = (f"The model in {folder} is damaged", "Copy or download it again.")
        with explained(*damaged):
            config = json.loads((folder / cls.config_name).read_bytes())
            newer = config["format_version"] > FORMAT_VERSION
        if newer:
            raise ValueError(
                f"{folder} is in format {config['format_version']}, newer than format {FORMAT_VERSION}, which this "
                "release reads. Upgrade pipeline_styldiff."
            )
        with explained(*damaged):
            check_card_fields(config.get("card") or {})
            weights = read_safetensors(folder / WEIGHTS_NAME)
            if "_weights_crc32" in config and config["_weights_crc32"] != crc32(weights):
                raise ValueError("its weights do not match their checksum")
            if not all(weight.isfinite().all() for weight in weights.values()):
                raise ValueError("its weights are not all finite")
            config["format_version"] = FORMAT_VERSION  # a setting that an older format lacks has its default
            check_counts(cls, config)
            model = cls.assemble({key: value for key, value in config.items() if not key.startswith("_")}, weights)
        model.requested_dtype = torch_dtype
        return model.eval().requires_grad_(False)

    def digest(self) -> str:
        """Tells this model from any other."""
        settings = sorted(item for item in json.loads(self.to_json_string()).items() if item[0][0] != "_")
        return f"{crc32(self.state_dict())}{zlib.crc32(repr(settings).encode()):08x}"


class Style(StoredModel):
    """Everything that one style changes. docs/format.md describes each setting."""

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
        card: dict[str, Any] | None = None,
        format_version: int = FORMAT_VERSION,
    ) -> None:
        super().__init__()
        if method not in ("adapter", "full"):
            raise ValueError(f"the method {method!r} is unknown")
        numbers = [t_trans, num_inversion_steps, num_inference_steps, t_remov, num_removal_steps]
        numbers += [rank or 0, *(widths or [0])] if method == "adapter" else []
        numbers += [] if class_label is None else [class_label]
        counts = all(isinstance(number, int) and number >= 0 for number in numbers)
        if not (counts and isinstance(base_checksums, list) and base_checksums):
            raise ValueError("its settings are incomplete")
        check_range("levelling", levelling, 0, 1)

    @classmethod
    def assemble(cls, config: dict[str, Any], weights: dict[str, Tensor]) -> "Style":
        style = cls(**config)
        for name, weight in weights.items():
            style.register_buffer(name.replace(".", "/"), weight)
        return style

    def weights(self) -> dict[str, Tensor]:
        """By the names that they have in the painting network."""
        return {name.replace("/", "."): weight for name, weight in self.named_buffers()}
