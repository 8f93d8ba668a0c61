"""Makes the figures of docs/method.md: the paper's two sweeps (Figs. 4 and 5) and its loss ablation (Fig. 7).

    python examples/paper_figures.py PAINTING PHOTO OUTPUT_DIR SIDE [options of styldiff train ...]

It trains nine styles, each from the preset `paper` and the options given, with one setting changed,
and paints squares of SIDE pixels.
"""

import sys
import tempfile
from pathlib import Path
from typing import Any

from PIL import Image, ImageOps

from pipeline_styldiff import StyleDiffusionPipeline
from pipeline_styldiff.cli import main
from pipeline_styldiff.files.reading import load_picture
from pipeline_styldiff.imaging.sheets import contact_sheet
from pipeline_styldiff.machine.devices import choose_device

painting_file, photo_file, output_dir, side, *shared_options = sys.argv[1:]
painting, photo = (ImageOps.fit(load_picture(file), (int(side),) * 2) for file in (painting_file, photo_file))


def trained(**changes: float) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        changed = [f"--{name}={value}" for name, value in changes.items()]
        if main(
            ["train", "--preset=paper", "--style", painting_file, "--output_dir", folder, *shared_options, *changed]
        ):
            sys.exit(1)
        return StyleDiffusionPipeline.from_pretrained(folder).to(choose_device())


def painted(pipe: Any, **options: int) -> Image.Image:
    return pipe(photo, **options).images[0]


def save(name: str, cells: dict[str, Image.Image], columns: int) -> None:
    contact_sheet(list(cells.values()), columns, (256, 256), list(cells)).save(Path(output_dir, name), quality=95)


full = trained()
default = painted(full)

removals = (0, 301, 601, 801)
contents = {f"content, T_remov {t}": full.remove_style(painting, t) for t in removals}
results = {f"result, T_remov {t}": default if t == 601 else painted(trained(t_remov=t)) for t in removals}
save("t_remov.jpg", {"painting": painting, **contents, "photo": photo, **results}, 5)

transfers = (101, 301, 501)
in_training = {f"trained at {t}": default if t == 301 else painted(trained(t_trans=t), t_trans=301) for t in transfers}
save("t_trans.jpg", in_training | {f"painted at {t}": painted(full, t_trans=t) for t in transfers}, 3)

ablations = {
    "L1": painted(trained(direction_weight=0, reconstruction_weight=0)),
    "L1 + direction": painted(trained(reconstruction_weight=0)),
    "L1 + direction + prior": default,
    "prior alone": painted(trained(l1_weight=0, direction_weight=0)),
}
save("losses.jpg", ablations, 4)
