"""StyleDiffusion (Wang, Zhao and Xing, ICCV 2023): repaints photos in the strokes of one painting."""

import weakref
from collections.abc import Callable, Sequence
from typing import Any

import torch
from diffusers import DDIMScheduler, DiffusionPipeline, ModelMixin, UNet2DModel
from PIL import Image
from torch import Tensor

from .base import check_base, fetch_base
from .checks import check_range, explained
from .compiling import can_compile
from .controls import Controls, blend, shares
from .folders import SavingMixin
from .networks import Network, WholeNetwork
from .noise import Generators
from .painting import Follower, OneOrMoreGenerators, PaintingMixin
from .pixels import as_picture, resized_tensor, to_picture, to_tensor
from .stages import Stages, Steps
from .style import Style
from .tiling import DEFAULT_TILE, MIN_TILE

ContentExtractor = Callable[[Image.Image], Any]
StepCallback = Callable[[Any, int, int, dict[str, Tensor]], dict[str, Tensor] | None]


def extract_content(extractor: ContentExtractor, x: Tensor) -> Tensor:
    """A user's own style removal, from picture to picture, applied to a batch."""
    size = (x.shape[3], x.shape[2])
    return torch.cat([resized_tensor(as_picture(extractor(to_picture(one))), size) for one in x.split(1)]).to(x.device)


class StyleDiffusionPipeline(PaintingMixin, SavingMixin, DiffusionPipeline):
    """Repaints photos in the strokes of one painting.

    Args:
        style: The settings and weights learned from the painting.
        scheduler: Gives the base model's noise schedule.
        unet: The untouched base model. When left out, the one that the style names is fetched.
    """

    _optional_components = ["unet"]  # noqa: RUF012
    _callback_tensor_inputs = ["latents", "pred_original_sample"]  # noqa: RUF012
    _compiling = False
    style: Style
    scheduler: DDIMScheduler
    unet: UNet2DModel

    def __init__(self, style: ModelMixin, scheduler: DDIMScheduler, unet: UNet2DModel | None = None) -> None:
        super().__init__()
        self.register_modules(style=style, scheduler=scheduler, unet=unet or fetch_base(style.config.base))
        self._dtype = style.requested_dtype
        self._built: weakref.WeakKeyDictionary[Style, tuple[Any, Stages, Network]] = weakref.WeakKeyDictionary()
        self._checked: tuple[Any, ...] = ()
        self._check_base(style)

    @torch.no_grad()
    def __call__(
        self,
        image: Any,
        *,
        strength: float = 1.0,
        brush_size: float = 1.0,
        preserve_color: bool = False,
        mask_image: Any = None,
        styles: Sequence[Any] | None = None,
        style_weights: Sequence[float] | None = None,
        t_trans: int | None = None,
        num_inversion_steps: int | None = None,
        num_inference_steps: int | None = None,
        t_remov: int = 0,
        content_extractor: ContentExtractor | None = None,
        tile_size: int = DEFAULT_TILE,
        num_images_per_prompt: int = 1,
        generator: OneOrMoreGenerators = None,
        output_type: str = "pil",
        return_dict: bool = True,
        callback_on_step_end: StepCallback | None = None,
        callback_on_step_end_tensor_inputs: Sequence[str] = ("latents",),
        scene: Follower | None = None,
    ) -> Any:
        """Repaints `image`. Each result has its photo's size and transparency.

        Args:
            image: A picture, a batch or a list. Float arrays and tensors run from 0 to 1.
            strength: From 0, the photo, to 1. Less means fewer strokes and less of the painting's colour.
            brush_size: The size of the strokes, from 0.125 to 8.
            preserve_color: Keeps the photo's colours.
            mask_image: White paints, black keeps the photo, grey mixes.
            styles: Styles on the same base to paint with, in place of the pipeline's own.
            style_weights: Their shares in the blend; equal by default.
            t_trans: The paper's return step for style transfer. `None`, here and below, takes the style's own.
            num_inversion_steps: The steps of DDIM inversion, or 0 for the closed form with noise.
            num_inference_steps: The steps of the stylised reverse process.
            t_remov: Above 0, also removes the input's own strokes by diffusion to this return step.
            content_extractor: Your own style removal, from PIL image to picture, in place of luma and `t_remov`.
            tile_size: The side of a tile, without its overlap. Lower it to save memory.
            num_images_per_prompt: How many variations to paint of each photo.
            generator: Draws the noise. Without one, the variations have the seeds 0, 1, 2 and so on.
            output_type: "pil", "np" or "pt".
            return_dict: Whether to return an `ImagePipelineOutput` or a tuple.
            callback_on_step_end: Called as `(pipe, step, timestep, tensors)` after each reverse step. It may
                return new `latents`.
            callback_on_step_end_tensor_inputs: Its tensors: "latents", "pred_original_sample".
            scene: What carries strokes from one frame of a video to the next. `paint_frames` passes it.
        """
        controls = Controls(strength, brush_size, preserve_color)
        check_range("tile_size", tile_size, MIN_TILE, 2**16, whole=True)
        check_range("t_remov", t_remov, 0, self.scheduler.config.num_train_timesteps, whole=True)
        if content_extractor and t_remov:
            raise ValueError("content_extractor replaces style removal, so t_remov does not apply. Pass one of them.")
        if unknown := set(callback_on_step_end_tensor_inputs) - set(self._callback_tensor_inputs):
            raise ValueError(f"A callback can have {self._callback_tensor_inputs}, not {sorted(unknown)}.")
        chosen = [self.style] if styles is None else [self._as_style(style) for style in styles]
        used = [
            (style, share) for style, share in zip(chosen, shares(style_weights, len(chosen)), strict=True) if share
        ]
        asked = {
            "t_trans": t_trans,
            "num_inversion_steps": num_inversion_steps,
            "num_inference_steps": num_inference_steps,
        }
        plans = [(style, Steps.of(style.config, **asked).check(len(self.scheduler))) for style, _ in used]
        if not content_extractor and any(style.config.content_extractor for style, _ in used):
            raise ValueError("This style was trained with its own content extraction. Pass the same content_extractor.")
        if (generator is not None or num_images_per_prompt > 1) and not any(steps.random for _, steps in plans):
            raise ValueError(
                "This style inverts with DDIM and draws no noise, so seeds and variations do not apply. For diverse "
                "results, set num_inversion_steps to 0."
            )

        def three_stages(style: Style, steps: Steps, photos: Tensor, generators: Generators) -> Tensor:
            stages, painter = self._build(style)
            if content_extractor:
                content = extract_content(content_extractor, photos)
            else:
                content = stages.content(photos, t_remov, tile_size)
            x = stages.forward(content, steps, generators, tile_size)
            moves = list(stages.moves(steps))
            for i, (t, t_next) in enumerate(moves if scene else self.progress_bar(moves)):
                x, clean = stages.step(painter.at_any_size(tile_size), x, t, t_next)
                if callback_on_step_end:
                    tensors = {"latents": x, "pred_original_sample": clean}
                    tensors = {name: tensors[name] for name in callback_on_step_end_tensor_inputs}
                    x = (callback_on_step_end(self, i, t, tensors) or {}).get("latents", x)
            return x

        def paint(photos: Tensor, generators: Generators) -> Tensor:
            return blend([three_stages(*plan, photos, generators) for plan in plans], [share for _, share in used])

        return self._repaint(
            paint, image, controls, mask_image, num_images_per_prompt, generator, output_type, return_dict, scene
        )

    @torch.no_grad()
    def remove_style(self, image: Any, t_remov: int | None = None) -> Image.Image:
        """The content of a picture, as training extracts it from the painting. `t_remov` 0 removes colour alone."""
        picture = self._open(image)
        x = resized_tensor(picture, Controls().working_size(picture.size)).to(self.device)
        t_remov = self.style.config.t_remov if t_remov is None else t_remov
        content = self._build(self.style)[0].remove_style(x if t_remov else to_tensor(picture)[:, :3], t_remov)
        return to_picture(content).resize(picture.size, Image.Resampling.BICUBIC)

    def enable_compile(self) -> None:
        """On a CUDA GPU, paints through `torch.compile` and CUDA graphs. The next picture waits for the compiler."""
        self._compiling = True

    def disable_compile(self) -> None:
        self._compiling = False

    def _as_style(self, source: Any) -> Style:
        return source if isinstance(source, ModelMixin) else Style.from_pretrained(source, subfolder="style")

    def _check_base(self, style: Style) -> None:
        checked = (weakref.ref(self.unet), style.config.base_checksums)
        if checked != self._checked:
            check_base(self.unet, style.config)
            self._checked = checked

    def _build(self, style: Style) -> tuple[Stages, Network]:
        """A style's painting model, built once for the present device and precision."""
        compiling = self._compiling and can_compile(self.device)
        key = (self.unet, self.scheduler, self.device, self.dtype, compiling)
        if style not in self._built or self._built[style][0] != key:
            self._check_base(style)
            stages = Stages(style.config, self.unet, self.scheduler, self.dtype)
            with explained("The style's weights do not fit its settings", "Copy or download it again."):
                if stages.adapter:
                    painter: Network = stages.thin_network().settle(style.weights(), self.dtype)
                else:
                    painter = WholeNetwork(self.unet, self.dtype, style.config.class_label, difference=style.weights())
            painter.to(self.device)
            stages.compiling = compiling
            self._built[style] = (key, stages, painter.compiled() if compiling else painter)
        return self._built[style][1:]

    def _parts(self, include_base: bool | None) -> dict[str, Any]:
        if include_base is False and not self.style.config.base:
            raise ValueError(
                "This style's base is not on the Hub, so the style cannot go without it. Pass include_base."
            )
        with_base = include_base or not self.style.config.base
        return {"style": self.style, "scheduler": self.scheduler, "unet": self.unet if with_base else None}
