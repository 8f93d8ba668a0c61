"""Times each feature through Python, the command line and the studio, side by side in one run."""

import argparse
import collections
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from page_speed import page_times
from paper_speed import time_paper
from PIL import Image, ImageOps
from timing import STYLDIFF, Work, cold, print_table, seconds_of, taking_turns

from pipeline_styldiff.bundled import PAINTING
from pipeline_styldiff.calling.preparing import accepts, first_painter, painting_after
from pipeline_styldiff.cli.common import load_pipeline
from pipeline_styldiff.imaging.controls import WORKING_SIDE
from pipeline_styldiff.storage.hub import is_painting
from pipeline_styldiff.training.extractors import named_extractor

PHOTO = Path(__file__).parents[1] / "examples" / "photos" / "golden_temple.jpg"
PORTRAIT = PHOTO.with_name("astronaut.jpg")
SIZES = {"128": (128, 128), "512": (512, 512), "1080p": (1920, 1080), "4K": (3840, 2160)}
SIZES |= {"12MP": (4000, 3000), "24MP": (6000, 4000)}
PARTS = ("python", "command", "export", "page", "paper", "compile")


def crowded(photo: Image.Image) -> Image.Image:
    """With 20 copies of a portrait on it."""
    crowd, side = photo.copy(), min(photo.size) // 6
    person = Image.open(PORTRAIT).resize((side, side), box=(96, 0, 352, 256))
    for i in range(20):
        crowd.paste(person, (i % 5 * photo.width // 5, i // 5 * photo.height // 4))
    return crowd


def ready_to_paint(painting: str) -> None:
    first_painter(load_pipeline(painting, {}), {})


class Bench:
    def __init__(self, args: argparse.Namespace, folder: Path) -> None:
        self.args, self.folder = args, folder
        self.photos = {name: ImageOps.fit(Image.open(PHOTO), SIZES[name]) for name in args.sizes}
        for name, photo in self.photos.items():
            photo.save(folder / f"{name}.jpg", quality=92)
        self.pipes = {source: load_pipeline(source, {}) for source in args.styles}
        self.styles = {source: pipe for source, pipe in self.pipes.items() if not accepts(pipe, "style_image")}
        self.first = next(iter(self.styles))

    def features(self, photo: Image.Image) -> dict[str, Work]:
        works: dict[str, Work] = {}
        for source, pipe in self.pipes.items():
            works[Path(source).name] = call = partial(pipe, photo, **painting_after(pipe, PAINTING))
            if max(photo.size) <= WORKING_SIDE:  # in a larger photo, faces are a small part of the time
                works[f"{Path(source).name}, without faces"] = partial(call, preserve_faces=0)
        pipe, mask = self.styles[self.first], Image.linear_gradient("L").resize(photo.size)
        works["strength, colour and mask"] = partial(pipe, photo, strength=0.7, preserve_color=True, mask_image=mask)
        works["a portrait"] = partial(pipe, ImageOps.fit(Image.open(PORTRAIT).crop((96, 0, 352, 256)), photo.size))
        works["twenty people"] = partial(pipe, crowded(photo))
        works["blend of two"] = partial(pipe, photo, styles=[pipe.style] * 2)
        if photo.width * photo.height < 10**7:
            for source, pipe in self.styles.items():
                unreduced = min(1, WORKING_SIDE / min(photo.size))
                works[f"{Path(source).name}, at full size"] = partial(pipe, photo, brush_size=unreduced)
            if self.args.peer_function:
                works["peer"] = partial(named_extractor(self.args.peer_function), photo)
        return works

    def python(self) -> None:
        columns = [taking_turns(self.features(photo)) for photo in self.photos.values()]
        rows = {name: [column.get(name, "") for column in columns] for name in columns[0]}
        print_table("Python, warm, seconds", self.photos, rows)
        works = {Path(x).name: partial(ready_to_paint, x) for x in self.styles if is_painting(x)}
        for name, seconds in taking_turns(works).items():
            print(f"\nPreparing {name}: {seconds:.2f} s.")

    def command(self) -> None:
        rows = collections.defaultdict(list)
        for size in self.photos:
            files = {"input": self.folder / f"{size}.jpg", "output": self.folder / "painted.jpg"}
            for source in self.pipes:
                options = [] if source in self.styles else ["--style_image", PAINTING]
                arguments = (source, files["input"], "--output", files["output"], "--overwrite", *options)
                rows[Path(source).name].append(cold(*STYLDIFF, "apply", *arguments))
            if self.args.peer and self.photos[size].width * self.photos[size].height < 10**7:
                rows["peer"].append(cold(*(word.format(**files) for word in shlex.split(self.args.peer))))
        print_table("`styldiff apply`, cold", self.photos, rows)
        imports = cold(sys.executable, "-c", "from pipeline_styldiff import StyleDiffusionPipeline")
        print(f"\nImporting the pipeline in Python: {imports}. styldiff --help: {cold(*STYLDIFF, '--help')}.")

    def export(self) -> None:
        file, source = self.folder / "style.onnx", list(self.styles)[-1]
        whole = cold(*STYLDIFF, "export", source, "--output", file)
        session, photo = onnxruntime.InferenceSession(file), np.random.rand(1, 3, 512, 512).astype(np.float32)
        (seconds,) = taking_turns({"": partial(session.run, None, {"photo": photo})}).values()
        print(f"\nstyldiff export {Path(source).name}: {whole}. ONNX Runtime at 512 px: {seconds:.3f} s.")

    def page(self) -> None:
        from playwright.sync_api import sync_playwright  # only this part needs a browser

        command = [*STYLDIFF, "studio", "--folder", str(self.folder / "studio")]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as studio, sync_playwright() as playwright:
            try:
                address = next(found[0] for line in studio.stdout or () if (found := re.search(r"http\S+/", line)))
                page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
                rows = collections.defaultdict(list)
                for size in self.photos:
                    page.goto(address)
                    page.locator("#styles").get_by_title("starry").wait_for()
                    for name, seconds in page_times(page, self.folder / f"{size}.jpg").items():
                        rows[name].append(seconds)
            finally:
                studio.terminate()
        print_table("The studio, seconds", self.photos, rows)

    def paper(self) -> None:
        time_paper(self.args.paper_side, self.styles[self.first].device)

    def compile(self) -> None:
        if self.styles[self.first].device.type != "cuda":
            return print("\nCompiling needs a CUDA GPU.")
        plain, fast = self.styles[self.first], load_pipeline(self.first, {})
        fast.enable_compile()
        photos = {name: photo for name, photo in self.photos.items() if name in ("512", "1080p")}
        first = [seconds_of(partial(fast, photo)) for photo in photos.values()]
        warm = [taking_turns({"plain": partial(plain, x), "compiled": partial(fast, x)}) for x in photos.values()]
        rows = {name: [column[name] for column in warm] for name in warm[0]} | {"compiled, first call": first}
        print_table("`enable_compile`, seconds", photos, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--styles", nargs="+", default=["starry"], help="a style or a painting, then others or arbitrary-style models")
    add("--sizes", nargs="+", choices=list(SIZES), default=list(SIZES))
    add("--parts", nargs="+", choices=PARTS, default=PARTS)
    add("--peer", metavar="COMMAND", help="timed cold; {input} and {output} stand for its files")
    add("--peer_function", metavar="MODULE:FUNCTION", help="timed warm; from PIL image to PIL image")
    add("--paper_side", type=int, default=64, metavar="PX", help="of the picture that full-size ADM paints")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(args, Path(folder))
        pipe = bench.styles[bench.first]
        print(f"{pipe.device}, {pipe.dtype}, {torch.get_num_threads()} threads, torch {torch.__version__}")
        for part in args.parts:
            getattr(bench, part)()


if __name__ == "__main__":
    main()
