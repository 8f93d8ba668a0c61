"""Trains a style for each painting and scores it.

    python benchmarks/quality.py PHOTOS OUTPUT_DIR PAINTING... [-- OPTIONS]

OPTIONS go to `styldiff train`. A style that OUTPUT_DIR already holds is scored again, not trained again.
"""

import sys
import time
from pathlib import Path

from pipeline_styldiff.cli import main

split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
(photos, output_dir, *paintings), options = sys.argv[1:split], sys.argv[split + 1 :]
for painting in paintings:
    style = Path(output_dir, Path(painting).stem)
    if not (style / "model_index.json").exists():
        start = time.perf_counter()
        if main(["train", "--style", painting, "--output_dir", str(style), *options]):
            sys.exit(1)
        print(f"{style.name} trained in {time.perf_counter() - start:.0f} s")
    sources = ["--paintings", painting, "--photos", photos, "--model", str(style)]
    measures = ["--measures", "structure", "likeness", "brushwork", "ghost"]
    if main(["evaluate", *sources, *measures, "--output_dir", str(style / "report"), "--overwrite"]):
        sys.exit(1)
