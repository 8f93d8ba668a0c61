"""The component that a training makes, as it is stored."""

import inspect
import json
import zlib
from pathlib import Path
from typing import Any

import torch
from diffusers import ConfigMixin, ModelMixin
from torch import Tensor

from ..checks import check_range, explained
from .weights import WEIGHTS_NAME, crc32, read_safetensors

FORMAT_VERSION = 6
# As a model from before them has them.
LATER_SETTINGS = (
    ("preserve_faces", 0),
    ("faithfulness", None),
    ("sees_colour", False),
    ("preserve_detail", 0),
    ("surface_scale", None),
)
CUT_CHECKSUM = "_base_cut_crc32"  # a key in the config of a thin style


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


def is_instant(model: Any) -> bool:
    """Whether it holds a painting, and so needs no base model."""
    return model.config.get("method") == "instant"


def check_leave_to_push(model: Any, include_painting: bool) -> None:
    if is_instant(model) and include_painting is not True:
        raise ValueError(
            "An instant style holds the painting itself, and a push would share it. If you may, pass "
            "include_painting=True (--include_painting) to the pipeline's push. A trained style holds no painting."
        )


class StoredModel(ModelMixin, ConfigMixin):
    """A versioned component that is read from JSON and safetensors alone, in the precision it was saved in."""

    config_name = "config.json"
    requested_dtype: torch.dtype | None = None  # the precision to paint in, if the loader was given one
    folder: Path | None = None  # that of the pipeline which it was read from

    @classmethod
    def assemble(cls, config: dict[str, Any], weights: dict[str, Tensor]) -> Any:
        """It holds the weights as they are stored. Its network is built from them when it is needed."""
        model = cls(**config)
        for name, weight in weights.items():
            model.register_buffer(name.replace(".", "/"), weight)
        return model

    def weights(self) -> dict[str, Tensor]:
        """By the names that they have in its network."""
        return {name.replace("/", "."): weight for name, weight in self.state_dict().items()}

    @classmethod
    def from_pretrained(
        cls,
        folder: str | Path,
        *,
        subfolder: str = "",
        torch_dtype: torch.dtype | None = None,
        device_map: Any = None,
        **_: Any,
    ) -> Any:
        folder = Path(folder, subfolder)
        if not folder.is_dir():
            raise FileNotFoundError(f"{folder} is missing, so the model is damaged or elsewhere. Check the path.")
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
            check_range("its preserve_faces", config.get("preserve_faces", 0), 0, 1)
            model = cls.assemble({key: value for key, value in config.items() if not key.startswith("_")}, weights)
        model.register_to_config(**{key: config[key] for key in config.keys() & {CUT_CHECKSUM}})
        model.requested_dtype, model.folder = torch_dtype, folder.absolute().parent
        device = device_map[""] if isinstance(device_map, dict) else device_map
        return model.to(device or "cpu").eval().requires_grad_(False)

    def push_to_hub(self, *args: Any, **kwargs: Any) -> Any:
        check_leave_to_push(self, False)
        return super().push_to_hub(*args, **kwargs)

    def save_pretrained(self, *args: Any, push_to_hub: bool = False, **kwargs: Any) -> Any:
        check_leave_to_push(self, not push_to_hub)
        return super().save_pretrained(*args, push_to_hub=push_to_hub, **kwargs)

    def digest(self) -> str:
        """Tells this model from any other. Results and checkpoints hold it, so a newer format must not change it."""
        config = json.loads(self.to_json_string()) | {"format_version": 2}
        settings = sorted(item for item in config.items() if item[0][0] != "_" and item not in LATER_SETTINGS)
        return f"{crc32(self.state_dict())}{zlib.crc32(repr(settings).encode()):08x}"
