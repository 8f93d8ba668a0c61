"""Repaints photos in the manner of any painting, with no training for that painting.

```python
from diffusers import DiffusionPipeline
from PIL import Image

pipe = DiffusionPipeline.from_pretrained("user/model", custom_pipeline="user/model", trust_remote_code=True)
pipe(Image.open("photo.jpg"), Image.open("painting.jpg")).images[0].save("painted.png")
```
"""

from pathlib import Path
from typing import Any, NoReturn

import torch
from diffusers import DiffusionPipeline, ModelMixin

from .calling.batches import batches_of, checked_painters, output_of, painted_by, read_photos
from .calling.habits import Habits
from .declaring import taking
from .files.reading import open_picture
from .imaging.controls import WORKING_SIDE
from .imaging.pictures import at_short_side, unbatch
from .models.transformer import ArbitraryStyleModel, EncodedPainting
from .options import ArbitraryOptions
from .painters.painter import Painter
from .painters.transformer import in_precision, painter_of
from .storage.parts import read_finder
from .storage.pretrained import Pretrained


class ArbitraryStylePipeline(Habits, Pretrained, DiffusionPipeline):
    """Repaints photos in the manner of any painting.

    Args:
        model: The transformer. `from_pretrained("any")` has a trained one.
        face_finder: Finds faces and skin. When left out, the package's is used.
    """

    options_class = ArbitraryOptions
    _stored_name = "model"
    _optional_components = ["face_finder"]  # noqa: RUF012

    def __init__(self, model: ModelMixin, face_finder: ModelMixin | None = None) -> None:
        super().__init__()
        self.register_modules(model=model, face_finder=face_finder)
        self._dtype = model.requested_dtype

    @torch.no_grad()
    @taking(ArbitraryOptions)
    def __call__(self, image: Any, style_image: Any = None, **given: Any) -> Any:
        """Repaints `image`. Each result has its photo's transparency, and by default its size.

        Args:
            image: A picture, a batch or a list. Float arrays and tensors run from 0 to 1.
            style_image: A painting, its encoding, or a list of them to blend.
        """
        options = self.read_options(given | {"style_image": style_image})
        with self._on_its_device():
            painters, photos = self.painters(options), read_photos(image, options)
            for batch in batches_of(photos, options, self.device):
                batch.finish(painted_by(painters, batch.canvas), painters, self)
        return output_of(photos, options)

    def painters(self, options: ArbitraryOptions) -> list[tuple[Painter, float]]:
        """One for each painting, with its share of the blend."""
        paintings = options.with_shares(unbatch(options.style_image))
        painters = [(painter_of(self.model, self.encode_style(x), self.dtype), share) for x, share in paintings]
        return checked_painters(painters, options)

    @torch.no_grad()
    def encode_style(self, painting: Any) -> EncodedPainting:
        """Pass the result as `style_image` to paint many photos with one encoding."""
        if hasattr(painting, "tokens"):  # by its field, since a saved model's own code has its own class
            return painting
        with self._on_its_device(), in_precision(self.device, self.dtype):
            return self.model.encode(at_short_side(open_picture(painting), WORKING_SIDE).to(self.device))

    def remove_style(self, image: Any, t_remov: int | None = None) -> NoReturn:
        raise ValueError("An arbitrary-style model has no style removal. Name a style.")

    def _parts(self) -> dict[str, Any]:
        return {"model": self.model, "face_finder": self.face_finder}

    @staticmethod
    def _read_parts(folder: Path, hub: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
        model = given.get("model") or ArbitraryStyleModel.from_pretrained(folder, subfolder="model")
        return {"model": model, "face_finder": given.get("face_finder") or read_finder(folder)}

    def _loaded(self, options: ArbitraryOptions) -> dict[str, Any]:
        return {"style_image": list(map(self.encode_style, unbatch(options.style_image)))}
