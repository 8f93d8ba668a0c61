"""The settings of each training method, and the presets: one row of settings each. Imports nothing heavy."""

import dataclasses
from dataclasses import dataclass
from typing import Any, TypeVar

from ..declaring import declared
from .options import TrainingOptions

Row = TypeVar("Row")


@dataclass(frozen=True, kw_only=True)
class StyleSettings:
    """What every way of learning a style needs, with the paper's values."""

    base_model: str = "adm-256"
    projector: str = "openai/clip-vit-base-patch32"
    attention_head_dim: int = 64
    use_new_attention_order: bool = False
    class_label: int | None = None
    t_trans: int = 301
    num_inversion_steps: int = 40
    num_inference_steps: int = 6
    t_remov: int = 601
    num_removal_steps: int = 40
    photorealistic: bool = False
    content_extractor: str | None = None
    resolution: int = 256
    style_size: int = 256
    style_crop: tuple[float, ...] = (0.0,)
    num_content: int = 50
    max_train_steps: int | None = None
    learning_rate: float = 4e-6
    l1_weight: float = 10.0
    direction_weight: float = 1.0
    reconstruction_weight: float = 1.0
    gram_weight: float = 0.0
    gradient_checkpointing: bool = False
    levelling: float = 0.0

    def photo_side(self) -> int:
        return self.resolution


@dataclass(frozen=True, kw_only=True)
class ThinSettings(StyleSettings):
    base_model: str = "google/ddpm-cifar10-32"
    projector: str = "facebook/dinov2-small"
    num_inversion_steps: int = 0
    num_inference_steps: int = 1
    t_remov: int = 301
    num_removal_steps: int = 8
    resolution: int = 192
    style_size: int = 512
    num_content: int = 64
    learning_rate: float = 0.01
    l1_weight: float = 0.5
    direction_weight: float = 0.2
    reconstruction_weight: float = 0.3
    gram_weight: float = 0.3
    levelling: float = 0.5
    sees_colour: bool = True
    warm_start: bool = False
    wide_colour: float = 1.0  # see `TextureFeatures`
    colour_neighbours: int = 1  # a colour counts as foreign unless so many in 1024 of the painting's are near it
    train_batch_size: int
    widths: tuple[int, ...]
    rank: int

    def __post_init__(self) -> None:
        if self.resolution % 16 or not 48 <= self.resolution <= self.style_size:
            raise ValueError(
                f"--resolution is {self.resolution}: it must be a multiple of 16, from 48 to {self.style_size}, the "
                "painting's size in training."
            )

    def photo_side(self) -> int:
        return self.resolution * 7 // 3


@dataclass(frozen=True, kw_only=True)
class DistillSettings(ThinSettings):
    max_train_steps: int = 1500
    train_batch_size: int = 2
    widths: tuple[int, ...] = (16, 16, 32, 64)
    rank: int = 48


@dataclass(frozen=True, kw_only=True)
class AdapterSettings(ThinSettings):
    widths: tuple[int, ...] = (32, 64, 128, 128)
    rank: int = 48
    faithfulness: float | None = None
    usual_faithfulness: float = 0.5
    wide_colour: float = 0.3
    colour_neighbours: int = 8
    paper_losses_every: int = 8  # the paper's two losses need the whole projector, so not every step pays for them


@dataclass(frozen=True, kw_only=True)
class PaperSettings(StyleSettings):
    vgg: str | None = None
    num_train_epochs: int = 5
    reconstruction_passes: int = 50


PRESETS: dict[str, StyleSettings] = {
    "quick": AdapterSettings(warm_start=True, max_train_steps=640, train_batch_size=2, learning_rate=0.016),
    "quality": AdapterSettings(
        warm_start=True, max_train_steps=2000, train_batch_size=3, learning_rate=0.012, usual_faithfulness=0.74
    ),
    "paper": PaperSettings(),
}


DISTILL_PRESETS = {"real-time": DistillSettings()}


def default_preset(device: str) -> str:
    return "quality" if device == "cuda" else "quick"


@dataclass(frozen=True, kw_only=True)
class ArbitrarySettings:
    """A model that takes any painting."""

    width: int
    heads: int
    encoder_layers: int
    decoder_widths: tuple[int, ...]
    collage: bool
    sees_colour: bool = False
    resolution: int
    train_batch_size: int
    max_train_steps: int
    learning_rate: float


@dataclass(frozen=True, kw_only=True)
class SmallArbitrarySettings(ArbitrarySettings):
    projector: str = "facebook/dinov2-small"
    faithfulness: float = 0.6
    gram_weight: float = 0.6
    sees_colour: bool = True


@dataclass(frozen=True, kw_only=True)
class PaperArbitrarySettings(ArbitrarySettings):
    vgg: str | None = None


ARBITRARY_PRESETS: dict[str, ArbitrarySettings] = {
    "small": SmallArbitrarySettings(
        width=96,
        heads=3,
        encoder_layers=1,
        decoder_widths=(96, 64, 32),
        collage=True,
        resolution=192,
        train_batch_size=3,
        max_train_steps=800,
        learning_rate=4e-3,
    ),
    "large": SmallArbitrarySettings(
        width=128,
        heads=2,
        encoder_layers=1,
        decoder_widths=(128, 96, 32),
        collage=True,
        resolution=192,
        faithfulness=0.55,
        train_batch_size=3,
        max_train_steps=6000,
        learning_rate=3e-3,
    ),
    "paper": PaperArbitrarySettings(
        width=512,
        heads=8,
        encoder_layers=3,
        decoder_widths=(256, 128, 64),
        collage=False,
        resolution=256,
        train_batch_size=8,
        max_train_steps=160_000,
        learning_rate=1e-4,
    ),
}


def customised(presets: dict[str, Row], name: str, changes: dict[str, Any]) -> Row:
    """A preset with some settings changed. One that its method does not have is refused."""
    if name not in presets:
        raise ValueError(f"There is no preset {name!r}. Choose from {', '.join(presets)}.")
    for key in changes:
        if not hasattr(presets[name], key):
            others = " or ".join(f"--preset {other}" for other, row in presets.items() if hasattr(row, key))
            raise ValueError(
                f"--{key} does not apply to the preset {name}. Leave it out{others and ', or use '}{others}."
            )
    TrainingOptions(**{key: value for key, value in changes.items() if key in declared(TrainingOptions)})
    return dataclasses.replace(presets[name], **changes)  # type: ignore[type-var]
