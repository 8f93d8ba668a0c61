"""Paints example photos in several styles, a row each: python examples/gallery.py FIGURE.jpg STYLE..."""

import sys
from pathlib import Path

from PIL import Image, ImageOps

from pipeline_styldiff import StyleDiffusionPipeline
from pipeline_styldiff.imaging.sheets import contact_sheet

NAMES = ("chenonceau", "astronaut", "lemur", "liberty")
figure, *styles = sys.argv[1:]
photos = [ImageOps.fit(Image.open(Path(__file__).parent / "photos" / f"{name}.jpg"), (512, 512)) for name in NAMES]
pipe = StyleDiffusionPipeline.from_pretrained("starry")
pipe.set_progress_bar_config(disable=True)

pictures, labels = [], []
for style in styles:
    pipe.load_style(style)
    pictures += pipe(photos).images
    labels += [pipe.style.config.card["name"], *[""] * (len(photos) - 1)]
contact_sheet(pictures, len(photos), labels=labels).save(figure, quality=80)
