"""Times large results, warm, with and without what prints get, and then a new process with its peak memory.

python benchmarks/print_speed.py PHOTO STYLE...
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

from PIL import Image, ImageOps
from timing import STYLDIFF, cold, print_table, seconds_of

from pipeline_styldiff.cli.common import load_pipeline

SIZES = {"12 MP": (4000, 3000), "24 MP": (6000, 4000), "100 MP": (12240, 8160)}
BARE = {"surface": 0, "preserve_detail": 0}

source, *styles = sys.argv[1:]
photos = [ImageOps.fit(Image.open(source), size) for size in SIZES.values()]
rows = {}
with tempfile.TemporaryDirectory() as folder:
    photos[1].save(file := Path(folder, "photo.jpg"), quality=92)
    for style in styles:
        pipe, name = load_pipeline(style, {}), Path(style).stem
        pipe(photos[0].reduce(3))
        rows[name] = [seconds_of(partial(pipe, photo)) for photo in photos]
        rows[f"{name}, bare"] = [seconds_of(partial(pipe, photo, **BARE)) for photo in photos]
        command = ("apply", style, file, "--output", file.with_stem("out"), "--overwrite")
        print(f"styldiff apply {name}, 24 MP: {cold(*STYLDIFF, *command)}")
print_table("Seconds", SIZES, rows)
