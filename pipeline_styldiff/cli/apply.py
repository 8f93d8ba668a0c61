"""`styldiff apply` and `styldiff remove-style`."""

import functools
import inspect
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ..checks import check_range
from ..realtime import VIDEO_SUFFIXES
from .common import Options, add_command, add_loading_options, add_style, compiled_if_it_pays, load_pipeline, take


def add_files(parser: Any) -> None:
    add_style(parser)
    parser.add_argument(
        "inputs", type=Path, nargs="+", metavar="INPUT", help="pictures or folders; apply also takes videos"
    )
    parser.add_argument("--output", type=Path, required=True, metavar="PATH", help="a file, or a folder")
    parser.add_argument("--format", choices=["png", "jpg", "webp"], help="of the results in a folder (default: png)")
    parser.add_argument(
        "--overwrite", action="store_true", help="replace earlier results, or the file named as --output"
    )
    add_loading_options(parser)


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "apply", apply, "starry photos/ --output painted/ --strength 0.7")
    add_files(parser)
    add = parser.add_argument_group("the look").add_argument
    add("--strength", type=float, metavar="S", help="from 0, the photo, to 1 (default)")
    add("--brush_size", type=float, metavar="B", help="the size of the strokes, from 0.125 to 8 (default: 1)")
    add("--preserve_color", action="store_true", help="keep the photo's colours")
    add("--mask_image", type=Path, metavar="MASK", help="white paints, black keeps the photo")
    add("--seed", type=int, metavar="N", help="default: 0")
    add("--variations", type=int, metavar="N", help="paint each photo with N seeds")
    add("--blend", nargs="+", metavar="STYLE", help="more styles to blend with STYLE")
    add("--style_image", type=Path, nargs="+", metavar="PAINTING", help="for an arbitrary-style model; several blend")
    add("--style_weights", type=float, nargs="+", metavar="W", help="one for each style or painting in a blend")
    add("--tile_size", type=int, metavar="PX", help="lower it to save memory (default: 768)")
    add("--compile", action="store_true", help="use torch.compile where it gains: on a GPU, in a long job")
    add = parser.add_argument_group("the paper's controls").add_argument
    add("--t_trans", type=int, metavar="T", help="the return step of style transfer")
    add("--num_inversion_steps", type=int, metavar="N", help="0 is the stochastic forward process")
    add("--num_inference_steps", type=int, metavar="N")
    add("--t_remov", type=int, metavar="T", help="first remove the input's own strokes, by diffusion to this step")
    add("--content_extractor", metavar="MODULE:FUNCTION", help="your own style removal, from PIL image to picture")

    parser = add_command(
        commands, "remove-style", remove_style, "starry painting.jpg --output content.png --t_remov 401"
    )
    add_files(parser)
    parser.add_argument("--t_remov", type=int, metavar="T", help="0 removes colour alone (default: the style's own)")


def plan(options: Options, variations: int = 1, protected: Sequence[Path] = ()) -> list[Any]:
    from ..jobs import plan_jobs, protect

    suffix = f".{options.pop('format')}" if "format" in options else None
    jobs = plan_jobs(options.pop("inputs"), options.pop("output"), suffix, variations)
    protect([*protected, *(job.source for job in jobs)], jobs)
    return jobs


def work_through(jobs: list[Any], paint: Callable[..., Any], recipe: str, overwrite: bool) -> int:
    from tqdm.auto import tqdm

    from ..jobs import run_jobs

    counts = Counter[str]()
    for _, outcome in tqdm(run_jobs(jobs, paint, recipe, overwrite), "Painting", len(jobs), disable=len(jobs) == 1):
        counts["failed" if isinstance(outcome, Exception) else outcome] += 1
        if isinstance(outcome, Exception):
            tqdm.write(f"styldiff: {outcome}", sys.stderr)
    if len(jobs) > 1:
        print(f"{counts['painted']} painted, {counts['kept']} already done, {counts['failed']} failed.")
    elif not counts["failed"]:
        print(f"{'Already done:' if counts['kept'] else 'Wrote'} {jobs[0].target}")
    return 1 if counts["failed"] else 0


def ready_to_paint(options: Options, files: Sequence[Path]) -> tuple[Any, list[object]]:
    """Turns `options` into those of a call. Returns the pipeline, and all else that decides the result."""
    from ..controls import Controls
    from ..extractors import named_extractor
    from ..images import load_picture
    from ..jobs import file_digest

    Controls(**take(dict(options), "strength", "brush_size"))
    pictures = [load_picture(file) for file in files]
    pipe = load_pipeline(options.pop("style"), options)
    accepted = inspect.signature(pipe.__call__).parameters
    for name in options:
        if ("styles" if name == "blend" else name) not in accepted:
            raise ValueError(f"--{name} does not apply to a {type(pipe).__name__}. Leave it out.")
    recipe = [sorted(options.items()), *map(file_digest, files), pipe._stored().digest()]
    if "style_image" in accepted:
        if "style_image" not in options:
            raise ValueError("This model takes any painting. Name one with --style_image.")
        options["style_image"] = [pipe.encode_style(picture) for picture in pictures[: len(options["style_image"])]]
    if "blend" in options:
        options["styles"] = [pipe.style, *map(pipe._as_style, options.pop("blend"))]
        recipe += [style.digest() for style in options["styles"]]
    if "content_extractor" in options:
        options["content_extractor"] = named_extractor(options["content_extractor"])
    if "mask_image" in options:
        options["mask_image"] = pictures[-1]
    return pipe, recipe


def apply_to_videos(options: Options, files: Sequence[Path], seed: int | None, overwrite: bool) -> int:
    from .apply_video import paint_videos

    return paint_videos(options, lambda: ready_to_paint(options, files)[0], seed, overwrite)


def apply(options: Options) -> int:
    """repaint pictures, folders or videos"""
    seed, overwrite = options.pop("seed", None), options.pop("overwrite", False)
    check_range("--seed", seed or 0, 0, 2**63 - 1001, whole=True)
    files = [*options.get("style_image", []), *take(dict(options), "mask_image").values()]
    if any(path.suffix.lower() in VIDEO_SUFFIXES for path in [*options["inputs"], options["output"]]):
        return apply_to_videos(options, files, seed, overwrite)
    variations = options.pop("variations", 1)
    check_range("--variations", variations, 1, 1000, whole=True)
    jobs, compiling = plan(options, variations, files), options.pop("compile", False)
    pipe, recipe = ready_to_paint(options, files)

    import torch
    from PIL import Image

    def paint(call: Callable[..., Any], photo: Image.Image, variation: int, **changes: Any) -> Image.Image:
        seeded = seed is not None or variations > 1
        generator = torch.Generator().manual_seed((seed or 0) + variation) if seeded else None
        return call(photo, generator=generator, **options | changes).images[0]

    # A wrong option stops here, not at every file.
    paint(pipe, Image.new("RGB", (1, 1)), 0, strength=0, mask_image=None)
    call = compiled_if_it_pays(pipe, len(jobs)) if compiling else pipe
    return work_through(jobs, functools.partial(paint, call), repr([seed or 0, *recipe]), overwrite)


def remove_style(options: Options) -> int:
    """extract the content of pictures, as training does with the painting"""
    check_range("--t_remov", options.get("t_remov", 0), 0, 1000, whole=True)
    jobs = plan(options)
    pipe = load_pipeline(options.pop("style"), options)
    if not hasattr(pipe, "remove_style"):
        raise ValueError("An arbitrary-style model has no style removal. Name a style.")
    t_remov = options.get("t_remov")
    recipe = f"remove {t_remov} {pipe.style.digest()}"
    return work_through(jobs, lambda picture, _: pipe.remove_style(picture, t_remov), recipe, "overwrite" in options)
