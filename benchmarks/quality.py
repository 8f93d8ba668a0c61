"""Trains a style for each painting, and prints its time and the table of their scores.

    python benchmarks/quality.py PHOTOS OUTPUT_DIR PAINTING... [-- OPTIONS]

OPTIONS go to `styldiff train`. A style that OUTPUT_DIR already holds is scored again, not trained again.
"""

import json
import statistics
import sys
from pathlib import Path

from timing import STYLDIFF, cold, print_table

MEASURES = ("structure", "subject", "likeness", "brushwork", "ghost")

split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
(photos, output_dir, *paintings), options = sys.argv[1:split], sys.argv[split + 1 :]
rows = {}
for painting in paintings:
    style = Path(output_dir, Path(painting).stem)
    if not (style / "model_index.json").exists():
        print(f"{style.name}: {cold(*STYLDIFF, 'train', '--style', painting, '--output_dir', style, *options)}")
    sources = ["--paintings", painting, "--photos", photos, "--model", style]
    cold(*STYLDIFF, "evaluate", *sources, "--measures", *MEASURES, "--output_dir", style / "report", "--overwrite")
    scores = json.loads((style / "report" / "results.json").read_bytes())["mean"]
    rows[style.name] = [scores[name] for name in MEASURES]
rows["mean"] = [statistics.fmean(column) for column in zip(*rows.values(), strict=True)]
print_table("Painting", MEASURES, {name: [f"{score:.3f}" for score in row] for name, row in rows.items()})
