"""A style as one ONNX graph, from photo to painting, with free height and width."""

import logging
import math
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..bundled import SAMPLE_PHOTOS
from ..checks import needing
from ..images import load_picture
from ..noise import Pattern
from ..pixels import resized_tensor
from ..stages import Stages
from ..tiling import mirrored
from ..writing import check_free, replacing, write_whole

with needing("export"):
    import onnxruntime
    import onnxscript  # noqa: F401  (torch's exporter)

STORED_NUMBERS = 2**19  # enough for a megapixel; past that they repeat
CHECKED_SIZES = ((203, 117), (128, 256))


class WholeStyle(nn.Module):
    """The three stages, on (1, 3, height, width) from 0 to 1. Its noise is the start of what seed 0 draws."""

    numbers: Tensor

    def __init__(self, pipe: Any) -> None:
        super().__init__()
        self.stages = Stages(pipe.style.config, pipe.unet, pipe.scheduler, torch.float32)
        self.painter = self.stages.thin_network().settle(pipe.style.weights(), torch.float32)
        self.register_buffer("numbers", torch.randn(STORED_NUMBERS, generator=torch.Generator().manual_seed(0)))

    def noise(self, pattern: Pattern, x: Tensor) -> Tensor:
        used = 0

        def normal(shape: tuple[int, ...]) -> Tensor:
            nonlocal used
            start, used = used, used + math.prod(shape)
            return self.numbers[(torch.arange(math.prod(shape)) + start) % STORED_NUMBERS].view(shape)

        return pattern(x, normal)

    def forward(self, photo: Tensor) -> Tensor:
        stages, multiple = self.stages, self.painter.multiple
        x = stages.forward(stages.content(photo * 2 - 1), stages.steps, [self.noise])
        for dim in (2, 3):
            x = mirrored(x, dim, 0, (photo.shape[dim] + multiple - 1) // multiple * multiple)
        x = stages.reverse(self.painter, x, stages.steps)
        for dim in (2, 3):
            x = x.index_select(dim, torch.arange(photo.shape[dim]))
        return (x / 2 + 0.5).clamp(0, 1)


@torch.no_grad()
def export_onnx(pipe: Any, path: str | Path, *, overwrite: bool = False) -> float:
    """Writes the style of `pipe`. Returns how far ONNX Runtime's pictures are from torch's, in levels on average."""
    path = Path(path).expanduser()
    if path.suffix.lower() != ".onnx" or path.is_dir():
        raise ValueError(f"Cannot export to {path}. Name a file that ends in .onnx.")
    check_free(path, replacing(overwrite))
    if not hasattr(pipe, "style"):
        raise ValueError("An arbitrary-style model cannot be exported. Train a style on the painting, and export that.")
    config = pipe.style.config
    if config.content_extractor:
        raise ValueError("This style needs its own content extraction, which cannot be exported.")
    if config.method != "adapter" or config.num_inversion_steps:
        raise ValueError("This style runs its whole base model to paint. Export what `styldiff distill` makes of it.")

    model = WholeStyle(pipe).eval()
    photos = [resized_tensor(load_picture(SAMPLE_PHOTOS[0]), size).contiguous() / 2 + 0.5 for size in CHECKED_SIZES]
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it reports each torchvision operator that it lacks
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # of torch, about its own internals
        program: Any = torch.onnx.export(
            model,
            (photos[0],),
            input_names=["photo"],
            output_names=["painted"],
            dynamic_shapes=[{2: "height", 3: "width"}],
            verbose=False,
        )
    graph = program.model.graph
    graph.outputs[0].shape = graph.inputs[0].shape
    for part in (graph, *graph, *graph.inputs, *graph.outputs, *graph.initializers.values()):
        part.metadata_props.clear()  # stack traces, with the paths of this computer
    data = program.model_proto.SerializeToString()
    session = onnxruntime.InferenceSession(data, providers=["CPUExecutionProvider"])
    gaps = [np.abs(session.run(None, {"photo": x.numpy()})[0] - model(x).numpy()).mean() * 255 for x in photos]
    if not np.max(gaps) < 0.5:
        raise ValueError(f"ONNX Runtime's picture is {np.max(gaps):.1f} levels from torch's. Nothing was written.")
    write_whole(path, data, replacing(overwrite))
    return float(np.max(gaps))
