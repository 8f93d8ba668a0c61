"""Makes the figure of docs/prints.md: python examples/prints_figure.py FIGURE.jpg [WIDTH]"""

import sys
from pathlib import Path

from pipeline_styldiff import StyleDiffusionPipeline
from pipeline_styldiff.imaging.sheets import contact_sheet

figure, width = sys.argv[1], int(sys.argv[2]) if sys.argv[2:] else 4000
photo, height = Path(__file__).parent / "photos" / "chenonceau.jpg", width * 3 // 4
left, top = width * 11 // 20, height * 3 // 10
crop = (left, top, left + 512, top + 384)
pictures, labels = [], []
for name in ("starry", "scream", "mosaic"):
    pipe = StyleDiffusionPipeline.from_pretrained(name)
    bare, whole = (pipe(photo, width=width, height=height, surface=amount).images[0] for amount in (0, 1))
    pictures += [whole, bare.crop(crop), whole.crop(crop)]
    labels += [f"{name}, {width} x {height}", "at full zoom, surface=0", "at full zoom"]
contact_sheet(pictures, columns=3, cell=(512, 384), labels=labels).save(figure, quality=88)
