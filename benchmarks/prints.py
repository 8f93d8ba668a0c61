"""Measures whether large results have their painting's surface at full zoom, and stay as bold when seen whole.

    python benchmarks/prints.py PHOTOS SCAN[=STYLE]...

Each photo is painted at 3000 px square. Without a STYLE, the scan's instant style paints.
"""

import statistics
import sys
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageChops, ImageFilter, ImageOps
from timing import print_table
from torch import Tensor

from pipeline_styldiff.cli.common import load_pipeline
from pipeline_styldiff.evaluation import Networks
from pipeline_styldiff.evaluation.measures import brushwork, texture_judge
from pipeline_styldiff.files.finding import find_pictures
from pipeline_styldiff.files.reading import load_picture

SIDE, LARGE = 512, 3000
torch.set_grad_enabled(False)
texture = texture_judge(Networks.judge, torch.device("cpu"))
boldness = brushwork(Networks.judge, torch.device("cpu"))


def square(picture: Image.Image, side: int) -> Image.Image:
    return ImageOps.fit(picture, (side, side), Image.Resampling.LANCZOS)


def grain_of(grey: Image.Image) -> float:
    """The contrast of its finest octave, against that of its strokes."""
    stroke = grey.width / SIDE
    blurs = [np.asarray(grey.filter(ImageFilter.GaussianBlur(x)), float) for x in (0, 0.8, stroke, 3 * stroke)]
    finest, _, strokes = np.abs(np.diff(blurs, axis=0)).mean((1, 2))
    return float(finest / strokes)


def surface_of(grey: Image.Image) -> Tensor:
    """The texture of what is finer than its strokes, in four crops."""
    fine = ImageChops.subtract(grey, grey.filter(ImageFilter.GaussianBlur(grey.width / SIDE)), offset=128)
    starts = [round(share * (grey.width - SIDE)) for share in (0.15, 0.85)]
    return torch.stack([texture(fine.crop((x, y, x + SIDE, y + SIDE))) for x in starts for y in starts]).sum(0)


def measured(scan: Image.Image, style: str, photos: list[Image.Image]) -> list[float]:
    pipe, side = load_pipeline(style, {}), min(scan.size)
    grey = square(scan.convert("L"), side)
    wanted, rows, large, small = surface_of(grey), [], [], []
    for photo in photos:
        result, seen = pipe(photo, width=LARGE, height=LARGE).images[0], square(photo, SIDE)
        own = square(result.convert("L"), side)
        soft = square(own, SIDE).resize(own.size, Image.Resampling.BICUBIC)
        after, before = (float(torch.linalg.matrix_norm(surface_of(x) - wanted).sum()) for x in (own, soft))
        rows.append((grain_of(own) / grain_of(grey), 1 - after / before))
        large.append((seen, square(result, SIDE)))
        small.append((seen, pipe(seen).images[0]))
    kept = boldness.of(square(scan, SIDE), large) / boldness.of(square(scan, SIDE), small)
    return [*map(statistics.fmean, zip(*rows, strict=True)), kept]


folder, *pairs = sys.argv[1:]
pictures, table = [load_picture(file) for file in find_pictures(Path(folder))], {}
for pair in pairs:
    file, _, trained = pair.partition("=")
    table[f"{Path(file).stem}, {Path(trained).name or 'instant'}"] = measured(
        load_picture(file), trained or file, pictures
    )
print_table("Scan and style", ("Grain", "Surface", "Brushwork kept"), table)
