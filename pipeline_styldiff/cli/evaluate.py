"""`styldiff evaluate`."""

from pathlib import Path
from typing import Any

from ..declaring import declared
from ..evaluation import MEASURES, Networks
from ..options import Options, PaintingOptions
from .common import (
    DOWNLOAD_OPTIONS,
    Flags,
    add_command,
    add_loading_options,
    add_painting_options,
    load_pipeline,
    take,
    take_as,
)
from .declared import add_declared


def add_commands(commands: Any) -> None:
    example = "--paintings painting.jpg --photos photos/ --model my-style --output_dir report/"
    parser = add_command(commands, "evaluate", evaluate, example)
    parser.add_argument("--paintings", type=Path, required=True, metavar="PATH", help="a painting, or a folder of them")
    parser.add_argument("--photos", type=Path, required=True, metavar="DIR")
    source = parser.add_mutually_exclusive_group(required=True).add_argument
    source("--model", help="a style, a folder of styles named after the paintings, or an arbitrary-style model")
    source("--instant", action="store_true", help="each painting's instant style")
    source(
        "--results", type=Path, metavar="DIR", help="anybody's results, by photo name, in a subfolder for each painting"
    )
    add_declared(parser, Options, ["preserve_faces"])
    add_painting_options(parser)
    parser.add_argument("--output_dir", type=Path, required=True, metavar="DIR")
    parser.add_argument("--overwrite", action="store_true", help="replace a report that the folder holds")
    parser.add_argument("--measures", nargs="+", choices=MEASURES, help="default: each one whose network can be had")
    add = parser.add_argument_group("the measuring networks").add_argument
    add("--clip", metavar="NAME", help=f"default: {Networks.clip}")
    add("--dino", metavar="NAME", help=f"default: {Networks.dino}")
    add("--judge", metavar="NAME", help=f"default: {Networks.judge}")
    add("--subject_judge", metavar="NAME", help=f"default: {Networks.subject_judge}")
    add("--vgg", metavar="FILE", help="VGG-19 weights (default: torchvision's)")
    add_loading_options(parser)


def evaluate(flags: Flags) -> None:
    """measure results against their photos and paintings"""
    from ..evaluation.report import evaluate_all
    from ..machine.devices import choose_device

    networks, loading = take_as(flags, Networks), take(flags, "dtype", *DOWNLOAD_OPTIONS, *declared(PaintingOptions))
    options = take(flags, "preserve_faces")
    Options(**options)
    if (loading or options) and "results" in flags:
        raise ValueError(f"--{next(iter(loading | options))} applies only with --model or --instant.")
    device = choose_device(flags.pop("device", None))

    def load(source: str) -> Any:
        return load_pipeline(source, loading | {"device": str(device)})

    print(evaluate_all(networks=networks, load=load, device=device, options=options, **flags))
    print(f"The table, results.json and sheet.jpg are in {flags['output_dir']}")
