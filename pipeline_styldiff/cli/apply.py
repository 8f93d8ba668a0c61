"""`styldiff apply`, `styldiff remove-style` and `styldiff find-faces`."""

import sys
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ..checks import AT_ONCE_ADVICE, check_range
from ..declaring import declared
from ..options import DIALS, MASKS, ArbitraryOptions, Options, StyleOptions
from ..training.options import Run
from .common import (
    PAINTINGS,
    Flags,
    add_command,
    add_loading_options,
    add_style,
    compiled_if_it_pays,
    load_pipeline,
    take,
    take_as,
)
from .declared import add_declared
from .importing import import_for_painting


def add_files(parser: Any, *, paintings: bool = False) -> None:
    add_style(parser, paintings=paintings)
    parser.add_argument(
        "inputs", type=Path, nargs="+", metavar="INPUT", help="pictures or folders; apply also takes videos"
    )
    parser.add_argument("--output", type=Path, required=True, metavar="PATH", help="a file, or a folder")
    parser.add_argument("--format", choices=["png", "jpg", "webp"], help="of the results in a folder (default: png)")
    parser.add_argument("--overwrite", action="store_true", help="replace earlier results, or the file named")
    add_loading_options(parser)


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "apply", apply, "painting.jpg photos/ --output painted/ --strength 0.7")
    add_files(parser, paintings=True)
    look = parser.add_argument_group("the look")
    add_declared(look, Options, ["strength", "brush_size", *DIALS, "style_weights", "tile_size"])
    spelled: Flags = {name: {"type": Path, "metavar": "MASK"} for name in MASKS}
    spelled |= {"invert_mask": {}, "num_images_per_prompt": {"flag": "variations"}}
    add_declared(look, Options, spelled, None, **spelled)
    add_declared(look, ArbitraryOptions, ["style_image"], style_image=PAINTINGS)
    look.add_argument("--seed", type=int, metavar="N", help="default: 0")
    look.add_argument("--blend", nargs="+", metavar="STYLE", help="more styles or paintings to blend with STYLE")
    add_declared(look, Run, ["compile"])
    add_declared(parser.add_argument_group("the print"), Options, ["width", "height", "dpi"])
    add = parser.add_argument_group("videos").add_argument
    add("--start", type=float, metavar="SECONDS", help="of the part to paint (default: 0)")
    add("--duration", type=float, metavar="SECONDS", help="of the part to paint (default: up to the end)")
    add("--mask_video", type=Path, metavar="VIDEO", help="a mask for each frame, in place of --mask_image")
    add_declared(
        parser.add_argument_group("the paper's controls"),
        StyleOptions,
        ["t_trans", "num_inversion_steps", "num_inference_steps", "t_remov", "content_extractor"],
        content_extractor={"type": str, "nargs": None, "metavar": "MODULE:FUNCTION"},
    )

    parser = add_command(
        commands, "remove-style", remove_style, "starry painting.jpg --output content.png --t_remov 401"
    )
    add_files(parser)
    parser.add_argument("--t_remov", type=int, metavar="T", help="0 removes colour alone (default: the style's own)")

    add_files(add_command(commands, "find-faces", find_faces, "starry photo.jpg --output people.png"))


def suffix_in(flags: Flags) -> str | None:
    return f".{flags.pop('format')}" if "format" in flags else None


def protect_inputs(flags: Flags, jobs: list[Any], others: Sequence[Path] = ()) -> None:
    from ..files.finding import find_pictures
    from ..files.jobs import protect
    from ..storage.hub import is_painting

    styles = filter(is_painting, [flags["style"], *flags.get("blend", [])])
    paintings = [file for name in styles for file in find_pictures(Path(name).expanduser())]
    protect([*others, *paintings, *(job.source for job in jobs)], jobs)


def plan(flags: Flags) -> list[Any]:
    from ..files.jobs import plan_jobs

    jobs = plan_jobs(flags.pop("inputs"), flags.pop("output"), suffix_in(flags))
    import_for_painting()
    protect_inputs(flags, jobs)
    return jobs


def work_through(jobs: list[Any], paint: Callable[..., Any], recipe: str, overwrite: bool) -> int:
    from tqdm.auto import tqdm

    from ..files.jobs import run_jobs

    counts = Counter[str]()
    alone: Flags = {"disable": None, "leave": False} if len(jobs) == 1 else {}  # shown on a terminal, while it lasts
    for _, outcome in tqdm(run_jobs(jobs, paint, recipe, overwrite), "Painting", len(jobs), **alone):
        counts["failed" if isinstance(outcome, Exception) else outcome] += 1
        if isinstance(outcome, Exception):
            tqdm.write(f"styldiff: {outcome}", sys.stderr)
    if len(jobs) > 1:
        print(f"{counts['painted']} painted, {counts['kept']} already done, {counts['failed']} failed.")
    elif not counts["failed"]:
        print(f"{'Already done:' if counts['kept'] else 'Wrote'} {jobs[0].target}")
    return 1 if counts["failed"] else 0


def pictures_in(flags: Flags) -> list[Path]:
    return [*flags.get("style_image", []), *take(dict(flags), *MASKS).values()]


def ready_to_paint(flags: Flags, seeded: bool) -> tuple[Any, Flags, list[object]]:
    """The pipeline, the options of its calls, and all that decides their results. The quickest checks come first."""
    import torch

    from ..calling.preparing import accepts, prepared
    from ..files.jobs import file_digest
    from ..files.reading import load_picture
    from ..training.extractors import named_extractor

    take_as(dict(flags), Options)
    pictures = {file: load_picture(file) for file in pictures_in(flags)}
    pipe = load_pipeline(flags.pop("style"), flags)
    readers: dict[str, Callable[[Any], Any]] = {
        "blend": lambda others: [pipe.stored_model, *others],
        "content_extractor": named_extractor,
        **dict.fromkeys(MASKS, pictures.get),
        "style_image": lambda files: [pictures[file] for file in files],
    }
    given = {}
    for flag, value in flags.items():
        if not accepts(pipe, name := "styles" if flag == "blend" else flag):
            advice = AT_ONCE_ADVICE if flag == "style_image" else "Leave it out."
            raise ValueError(f"--{flag} does not apply to a {type(pipe).__name__}. {advice}")
        given[name] = readers[flag](value) if flag in readers else value
    options = prepared(pipe, given | {"generator": torch.Generator() if seeded else None})
    del options["generator"]
    models = [pipe.stored_model, *options.get("styles", [])]
    digests = [*map(file_digest, pictures_in(flags)), *(model.digest() for model in models)]
    return pipe, options, [sorted(flags.items()), *digests]


def apply(flags: Flags) -> int:
    """repaint pictures, folders or videos"""
    seed, overwrite, compiling = flags.pop("seed", None), flags.pop("overwrite", False), flags.pop("compile", False)
    check_range("--seed", seed or 0, 0, 2**63 - 1001, whole=True)
    variations = flags.pop("variations", Options.num_images_per_prompt)
    check_range("--variations", variations, *declared(Options)["num_images_per_prompt"].metadata["limits"], whole=True)

    from ..video.jobs import plan_all
    from .apply_video import Videos

    suffix, for_videos = suffix_in(flags), take(flags, "start", "duration", "mask_video")
    pictures, moving = plan_all(flags.pop("inputs"), flags.pop("output"), suffix, variations)
    if "content_extractor" not in flags:
        import_for_painting()
    protect_inputs(flags, pictures + moving, [*pictures_in(flags), *take(dict(for_videos), "mask_video").values()])
    for_pictures = take(dict(flags), "width", "height", "dpi") | ({"variations": variations} if variations > 1 else {})
    videos = Videos(moving, for_videos, for_pictures, bool(pictures), overwrite)
    if not pictures and not videos.checked:
        return 1
    seeded = seed is not None or variations > 1
    inverted = take(flags, "invert_mask") if "mask_video" in for_videos else {}
    pipe, options, recipe = ready_to_paint(flags, seeded)
    call = compiled_if_it_pays(pipe, len(pictures)) if compiling and pictures else pipe

    import torch

    def paint(photo: Any, variation: int) -> Any:
        generator = torch.Generator().manual_seed((seed or 0) + variation) if seeded else None
        return call(photo, generator=generator, **options).images[0]

    status = work_through(pictures, paint, repr([seed or 0, *recipe]), overwrite) if pictures else 0
    return max(status, videos.paint(pipe, options | inverted | {"seed": seed}, compiling))


def remove_style(flags: Flags) -> int:
    """extract the content of pictures, as training does with the painting"""
    check_range("--t_remov", flags.get("t_remov", 0), 0, 1000, whole=True)
    jobs = plan(flags)
    pipe = load_pipeline(flags.pop("style"), flags)
    t_remov = flags.get("t_remov")
    recipe = f"remove {t_remov} {pipe.stored_model.digest()}"
    return work_through(jobs, lambda picture, _: pipe.remove_style(picture, t_remov), recipe, "overwrite" in flags)


def find_faces(flags: Flags) -> int:
    """draw a map of the faces and skin in pictures, to correct and pass to apply as --face_mask"""
    jobs = plan(flags)
    pipe = load_pipeline(flags.pop("style"), flags)
    recipe = f"faces {pipe._finder().digest()}"
    return work_through(jobs, lambda picture, _: pipe.find_faces(picture).convert("RGB"), recipe, "overwrite" in flags)
