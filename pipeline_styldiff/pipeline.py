"""StyleDiffusion (Wang, Zhao and Xing, ICCV 2023): repaints photos in the strokes of one painting.

```python
from diffusers import DiffusionPipeline
from PIL import Image

pipe = DiffusionPipeline.from_pretrained("user/style", custom_pipeline="user/style", trust_remote_code=True)
pipe(Image.open("photo.jpg"), strength=0.8).images[0].save("painted.png")
```
"""

import dataclasses
import itertools
from pathlib import Path
from typing import Any, Self

import torch
from diffusers import DDIMScheduler, DiffusionPipeline, ModelMixin, UNet2DModel
from PIL import Image
from torch import Tensor

from .calling.batches import batches_of, checked_painters, content_for, output_of, read_photos
from .calling.habits import Habits
from .declaring import taking
from .files.reading import open_picture
from .imaging.controls import blended, working_size
from .imaging.pictures import resized_tensor, to_picture, to_tensor, unbatch
from .models.stored import is_instant
from .options import CALLBACK_TENSORS, PaintingOptions, StyleOptions
from .painters.painter import Painter
from .storage.instant_styles import instant_style
from .storage.pretrained import Pretrained, hub_options
from .storage.style_folders import read_next_style, read_style_parts, style_to_blend


class StyleDiffusionPipeline(Habits, Pretrained, DiffusionPipeline):
    """Repaints photos in the strokes of one painting.

    Args:
        style: What was learned or kept of the painting. It brings the painter for its kind of style.
        scheduler: Gives the base model's noise schedule.
        unet: The untouched base model. When left out, the one that the style names, if any, is fetched.
        face_finder: Finds faces and skin. When left out, the package's is used.
    """

    options_class = StyleOptions
    _stored_name = "style"
    _optional_components = ["unet", "face_finder"]  # noqa: RUF012
    _callback_tensor_inputs = CALLBACK_TENSORS

    def __init__(
        self,
        style: ModelMixin,
        scheduler: DDIMScheduler,
        unet: UNet2DModel | None = None,
        face_finder: ModelMixin | None = None,
    ) -> None:
        super().__init__()
        if not hasattr(style, "painter"):
            raise ValueError("This style's code is older than this pipeline. Load it with its own pipeline.py.")
        self.register_modules(style=style, scheduler=scheduler, face_finder=face_finder)
        self.register_to_config(unet=("diffusers", "UNet2DModel"))
        self.unet, self._dtype = unet, style.requested_dtype

    @classmethod
    @taking(PaintingOptions)
    def from_painting(cls, painting: Any, **given: Any) -> Self:
        """An instant style, which needs no training and no download. It is not the paper's method.

        Args:
            painting: A picture, a file, a folder, or a list of them.
        """
        return cls(instant_style(painting, PaintingOptions(**given)), DDIMScheduler())

    @torch.no_grad()
    @taking(StyleOptions)
    def __call__(self, image: Any, **given: Any) -> Any:
        """Repaints `image`. Each result has its photo's transparency, and by default its size.

        Args:
            image: A picture, a batch or a list. Float arrays and tensors run from 0 to 1.
        """
        options = self.read_options(given)
        with self._on_its_device():
            painters = self.painters(options)
            # 1. Read the photos, and bring them to the size that they are painted at.
            photos = read_photos(image, options)
            for batch in batches_of(photos, options, self.device):
                paints = []
                for painter, share in painters:
                    # 2. Style removal (section 4.1).
                    canvas = dataclasses.replace(batch.canvas, content=content_for(painter, batch.canvas))
                    # 3. The forward process, to the return step (section 4.2).
                    latents = painter.forward_process(canvas)
                    # 4. The stylised reverse process.
                    moves = list(itertools.pairwise(painter.timesteps(options)))
                    for i, (t, t_next) in enumerate(moves if options.scene else self.progress_bar(moves)):
                        latents, clean = painter.reverse_step(canvas, latents, t, t_next)
                        latents = self._call_back(options, i, t, latents, clean)
                    paints.append((latents, share))
                # 5. Finish: blend the styles, paint the people, and apply the controls at each photo's own size.
                batch.finish(blended(paints), painters, self)
        return output_of(photos, options)

    def _call_back(self, options: StyleOptions, step: int, timestep: int, latents: Tensor, clean: Tensor) -> Tensor:
        if options.callback_on_step_end is None:
            return latents
        tensors = dict(zip(CALLBACK_TENSORS, (latents, clean), strict=True))
        asked = {name: tensors[name] for name in options.callback_tensors}
        return (options.callback_on_step_end(self, step, timestep, asked) or {}).get("latents", latents)

    def painters(self, options: StyleOptions) -> list[tuple[Painter, float]]:
        """Each with its share of the blend. Refuses the options that one of them cannot follow."""
        styles = [self.style] if options.styles is None else unbatch(options.styles)
        painters = [(self._painter(self._as_style(style)), share) for style, share in options.with_shares(styles)]
        return checked_painters(painters, options)

    def _painter(self, style: ModelMixin) -> Any:
        if type(self.scheduler) is not DDIMScheduler or self.scheduler.config.prediction_type != "epsilon":
            raise ValueError(
                f"A style predicts noise in DDIM's steps, so this {type(self.scheduler).__name__} does not apply. "
                "Keep the DDIMScheduler that it came with."
            )
        lacks_base = is_instant(self.style) and not is_instant(style)
        base, scheduler = style.own_diffusion() if lacks_base else (self._base, self.scheduler)
        return style.painter(base, scheduler, self.device, self.dtype, self._compiling)

    def _as_style(self, source: Any) -> ModelMixin:
        return source if isinstance(source, ModelMixin) else style_to_blend(source, type(self.style))

    @property
    def unet(self) -> UNet2DModel | None:
        """Built when it is first asked for. A thin style needs only a few of its weights, an instant one none."""
        return self._base and self._base.unet.to(self.style.device)

    @unet.setter
    def unet(self, unet: UNet2DModel | None) -> None:
        self._base = self.style.base_model(unet)

    def _parts(self) -> dict[str, Any]:
        return {"style": self.style, "scheduler": self.scheduler, "unet": self._base, "face_finder": self.face_finder}

    @torch.no_grad()
    def remove_style(self, image: Any, t_remov: int | None = None) -> Image.Image:
        """The content of a picture, as training extracts it from the painting. `t_remov` 0 removes colour alone."""
        if is_instant(self.style):
            raise ValueError("An instant style has no style removal. Name a trained style.")
        picture = open_picture(image)
        t_remov = self.style.config.t_remov if t_remov is None else t_remov
        with self._on_its_device():
            x = resized_tensor(picture, working_size(picture.size)) if t_remov else to_tensor(picture)[:, :3]
            content = self._painter(self.style).content_of(x.to(self.device), t_remov, kept=1)
        return to_picture(content).resize(picture.size, Image.Resampling.BICUBIC)

    def load_style(self, source: str | Path, *, revision: str | None = None, **options: Any) -> None:
        """Swaps in another style. The base model stays, unless that style has another."""
        style, scheduler, base, finder = read_next_style(source, self._base, revision, hub_options(options))
        self.register_modules(style=style.to(self.style.device), scheduler=scheduler, face_finder=finder)
        self.unet = base

    @staticmethod
    def _read_parts(folder: Path, hub: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
        return read_style_parts(folder, hub, given)

    def _loaded(self, options: StyleOptions) -> dict[str, Any]:
        return {"styles": list(map(self._as_style, unbatch(options.styles)))} if options.styles else {}
