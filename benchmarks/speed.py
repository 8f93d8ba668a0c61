"""Times painting through Python and the command line, from a thumbnail up, with peak memory (Linux)."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

PHOTO = Path(__file__).parents[1] / "examples" / "photos" / "neuschwanstein.jpg"
SIZES = {"128": (128, 128), "512": (512, 512), "1MP": (1224, 816), "10MP": (3873, 2582), "24MP": (6000, 4000)}
SIZES["100MP"] = (12248, 8165)
MAKE_PHOTO = "from PIL import Image; Image.open({!r}).resize({}).save({!r})"


def median_seconds(work: Callable[[], object], repeats: int) -> float:
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)


def cold(*command: object) -> str:
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *map(str, command)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: {command}")
    return f"{time.perf_counter() - start:.2f} s, {usage.ru_maxrss / 2**20:.2f} GB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--style", default="starry", help="a style, or an arbitrary-style model")
    parser.add_argument("--style_image", help="for an arbitrary-style model")
    parser.add_argument("--sizes", nargs="+", choices=list(SIZES), default=list(SIZES))
    args = parser.parse_args()
    styldiff = ("-m", "pipeline_styldiff")
    print(f"styldiff --help: {cold(*styldiff, '--help')}")
    print(f"importing torch and diffusers: {cold('-c', 'from diffusers import DiffusionPipeline, UNet2DModel')}")

    with tempfile.TemporaryDirectory() as folder:
        # The commands go first: a child's peak memory starts from its parent's, and the imports below are large.
        commands, painting = {}, ["--style_image", args.style_image] if args.style_image else []
        for name in args.sizes:
            cold("-c", MAKE_PHOTO.format(str(PHOTO), SIZES[name], f"{folder}/{name}.jpg"))
            files = (f"{folder}/{name}.jpg", "--output", f"{folder}/{name}-painted.jpg")
            commands[name] = cold(*styldiff, "apply", args.style, *files, *painting)

        import torch

        from pipeline_styldiff.cli.common import load_pipeline
        from pipeline_styldiff.images import load_picture

        pipe = load_pipeline(args.style, {})
        options = {"style_image": pipe.encode_style(args.style_image)} if args.style_image else {}
        print(f"\n| Photo | Python, {pipe.dtype} | Python, float32 | styldiff apply, cold |\n| --- | --- | --- | --- |")
        best = pipe.dtype
        for name in args.sizes:
            photo, seconds = load_picture(f"{folder}/{name}.jpg"), []
            for dtype in (best, torch.float32):
                pipe.to(dtype)(photo.resize((64, 64)), **options)
                seconds.append(median_seconds(partial(pipe, photo, **options), 7 if photo.width < 2000 else 1))
            print(f"| {name} | {seconds[0]:.3f} s | {seconds[1]:.3f} s | {commands[name]} |")
        if not args.style_image:
            seconds_to_swap = median_seconds(lambda: (pipe.load_style(args.style), pipe(photo.resize((1, 1), 0))), 5)
            print(f"\nload_style, with the first call's set-up: {seconds_to_swap:.2f} s")


if __name__ == "__main__":
    main()
