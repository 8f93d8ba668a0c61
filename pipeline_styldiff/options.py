"""The options of a call, and of an instant style."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

from .checks import check_range
from .declaring import check_options, option

DEVICE_HELP = "cpu, cuda, cuda:N or mps. By default the quickest on which the job works."
DIALS = (
    "preserve_faces",
    "preserve_detail",
    "preserve_color",
    "preserve_tones",
    "surface",
)  # `True`, or the bare flag, is 1
MASKS = ("mask_image", "face_mask")
USUAL_FAITHFULNESS = 0.56
CALLBACK_TENSORS = ["latents", "pred_original_sample"]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """What every kind of painter takes."""

    strength: float = option(1.0, "Less gives gentler strokes and less of the painting's colour.", 0.0, 1.0)
    brush_size: float = option(1.0, "The size of the strokes.", 0.125, 8.0)
    preserve_faces: float | None = option(None, "Keeps people recognisable. Each style has its own default.", 0.0, 1.0)
    preserve_detail: float | None = option(
        None, "Gives lettering and thin lines in a large photo a finer brush. Each style has its own default.", 0.0, 1.0
    )
    preserve_color: float = option(0.0, "How much of the photo's colour to keep.", 0.0, 1.0)
    preserve_tones: float = option(0.0, "How much of the photo's light and dark to keep.", 0.0, 1.0)
    surface: float = option(1.0, "How much of the painting's canvas, bristle or paper a large result gets.", 0.0, 1.0)
    width: int | None = option(None, "Of the result. With both sides given, the photo is cropped to fit.", 1, 100_000)
    height: int | None = option(None, "Of the result. One side alone keeps the photo's proportions.", 1, 100_000)
    dpi: float | None = option(None, "The result's resolution in print. By default the photo's.", 10.0, 20_000.0)
    mask_image: Any = option(None, "White paints, black keeps the photo, and grey paints lightly.")
    invert_mask: bool = option(False, "Paint where the mask is black.")
    face_mask: Any = option(None, "A corrected map of the people: white on faces, and mid grey on other skin.")
    style_weights: Sequence[float] | None = option(None, "A share for each style or painting in a blend.")
    tile_size: int = option(768, "The side of a tile, without its overlap. Lower it to save memory.", 128, 2**16)
    num_images_per_prompt: int = option(1, "How many variations to paint of each photo.", 1, 1000)
    generator: Any = option(None, "Draws the noise. Without one, the variations have the seeds 0, 1, 2 and so on.")
    output_type: str = option("pil", '"pil", "np" or "pt".')
    return_dict: bool = option(True, "Whether to return an `ImagePipelineOutput` or a tuple.")
    scene: Any = option(None, "Ties the picture to a video's frame and shot. `paint_frames` passes it.")

    def __post_init__(self) -> None:
        for name in DIALS:
            if (value := getattr(self, name)) in (True, False) or (
                value is None and getattr(Options, name) is not None
            ):
                object.__setattr__(self, name, float(bool(value)))
        check_options(self)
        if self.invert_mask and self.mask_image is None:
            raise ValueError("invert_mask does not apply without a mask_image. Pass one.")
        if self.output_type not in ("pil", "np", "pt"):
            raise ValueError(f"output_type must be 'pil', 'np' or 'pt', not {self.output_type!r}.")

    @property
    def varied(self) -> bool:
        return self.generator is not None or self.num_images_per_prompt > 1

    def with_shares(self, sources: Sequence[Any]) -> list[tuple[Any, float]]:
        """The styles or paintings that count in a blend, each with its share of 1."""
        weights = [1.0] * len(sources) if self.style_weights is None else list(self.style_weights)
        for weight in weights:
            check_range("Each of style_weights", weight, 0, 1e6)
        if len(weights) != len(sources) or not sum(weights):
            raise ValueError(f"style_weights needs one weight for each style ({len(sources)}), not all 0: {weights}.")
        return [(source, weight / sum(weights)) for source, weight in zip(sources, weights, strict=True) if weight]


@dataclasses.dataclass(frozen=True, kw_only=True)
class StyleOptions(Options):
    """Where `None` is the default, a style has its own."""

    styles: Sequence[Any] | None = option(None, "Styles or paintings to blend, in place of the pipeline's own.")
    t_trans: int | None = option(None, "The paper's return step for style transfer.")
    num_inversion_steps: int | None = option(None, "The steps of DDIM inversion, or 0 for the closed form.")
    num_inference_steps: int | None = option(None, "The steps of the stylised reverse process.")
    t_remov: int = option(0, "Above 0, first remove the input's own strokes, by diffusion to this step.")
    content_extractor: Callable[..., Any] | None = option(None, "Your own style removal, from PIL image to picture.")
    callback_on_step_end: Any = option(None, "Gets `(pipe, step, timestep, tensors)`, and may return new `latents`.")
    callback_on_step_end_tensor_inputs: Sequence[str] = option(("latents",), f"Its tensors, of {CALLBACK_TENSORS}.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.content_extractor and self.t_remov:
            raise ValueError("content_extractor replaces style removal, so t_remov does not apply. Pass one of them.")
        if unknown := set(self.callback_tensors) - set(CALLBACK_TENSORS):
            raise ValueError(f"A callback can have {CALLBACK_TENSORS}, not {sorted(unknown)}.")

    @property
    def callback_tensors(self) -> Sequence[str]:
        """A `PipelineCallback` names its own."""
        return getattr(self.callback_on_step_end, "tensor_inputs", self.callback_on_step_end_tensor_inputs)


@dataclasses.dataclass(frozen=True, kw_only=True)
class ArbitraryOptions(Options):
    style_image: Any = option(None, "The painting for an arbitrary-style model. Several blend.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.style_image is None:
            raise ValueError("An arbitrary-style model takes any painting. Name one with style_image (--style_image).")


@dataclasses.dataclass(frozen=True, kw_only=True)
class PaintingOptions:
    """How a painting becomes an instant style. Training has the same three."""

    faithfulness: float = option(USUAL_FAITHFULNESS, "Less is bolder, more is closer to the photo.", 0.1, 0.95)
    style_crop: tuple[float, ...] | None = option(None, "Cut a frame off: one share, or left top right bottom.")
    style_size: int | None = option(None, "The painting's short side. More gives larger strokes.", 64, 2048)

    def __post_init__(self) -> None:
        if self.faithfulness is None:
            object.__setattr__(self, "faithfulness", USUAL_FAITHFULNESS)
        check_options(self)
