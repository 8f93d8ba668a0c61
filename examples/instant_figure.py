"""Each painting, and example photos in its instant style: python examples/instant_figure.py FIGURE.jpg PAINTING..."""

import sys
from pathlib import Path

from PIL import Image, ImageOps

from pipeline_styldiff import StyleDiffusionPipeline
from pipeline_styldiff.imaging.sheets import contact_sheet

NAMES = ("chenonceau", "astronaut", "mont_saint_michel")
figure, *paintings = sys.argv[1:]
photos = [ImageOps.fit(Image.open(Path(__file__).parent / "photos" / f"{name}.jpg"), (512, 512)) for name in NAMES]

pictures = []
for painting in paintings:
    pipe = StyleDiffusionPipeline.from_painting(painting)
    pipe.set_progress_bar_config(disable=True)
    pictures += [Image.open(painting), *pipe(photos).images]
contact_sheet(pictures, 1 + len(photos)).save(figure, quality=80)
