"""`styldiff train`, `styldiff distill` and `styldiff train-arbitrary`."""

import argparse
import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ..declaring import declared
from ..options import ArbitraryOptions, PaintingOptions
from ..training.options import Run, TrainingOptions
from ..training.presets import ARBITRARY_PRESETS, DISTILL_PRESETS, PRESETS
from .common import (
    DOWNLOAD_OPTIONS,
    PAINTINGS,
    Flags,
    add_command,
    add_download_options,
    add_style,
    load_pipeline,
    take,
    take_as,
)
from .declared import add_declared

PHOTOS_HELP = "photos to practise on, in any subfolders (default: the bundled ones)"


def add_training_options(
    parser: argparse.ArgumentParser, presets: dict[str, Any], names: Iterable[str], left_out: Iterable[str] = ()
) -> None:
    """`names` are those of `TrainingOptions` that the command has, and `left_out` those of `Run` that it lacks."""
    add_declared(parser.add_argument_group("the method"), TrainingOptions, names, presets)
    add_declared(
        parser.add_argument_group("the run, and sharing its result"),
        Run,
        [name for name in declared(Run) if name not in left_out],
        output_dir={"required": True},
        mixed_precision={"choices": ["no", "fp16", "bf16"], "metavar": None},
    )


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "train", train, "--style painting.jpg --output_dir my-style")
    parser.add_argument("--style", **PAINTINGS, required=True, help="a painting, several, or a folder")
    parser.add_argument("--preset", choices=list(PRESETS), help="default: quality with a CUDA GPU, otherwise quick")
    parser.add_argument("--content", type=Path, metavar="DIR", help=PHOTOS_HELP)
    add_training_options(parser, PRESETS, declared(TrainingOptions))

    common = ["max_train_steps", "learning_rate", "train_batch_size", "resolution", "projector"]
    parser = add_command(commands, "distill", distill, "my-style --output_dir my-style-realtime")
    add_style(parser)
    add_declared(parser, ArbitraryOptions, ["style_image"], style_image=PAINTINGS)
    parser.add_argument("--content", type=Path, metavar="DIR", help=PHOTOS_HELP)
    add_training_options(parser, DISTILL_PRESETS, [*common, "num_content", "base_model"], ["include_painting"])
    add_download_options(parser)

    example = "--styles wikiart --content coco --output_dir my-model"
    parser = add_command(commands, "train-arbitrary", train_arbitrary, example)
    parser.add_argument("--styles", type=Path, required=True, metavar="DIR", help="paintings, in any subfolders")
    parser.add_argument("--preset", choices=list(ARBITRARY_PRESETS), help="default: small")
    parser.add_argument("--content", type=Path, metavar="DIR", help=PHOTOS_HELP)
    left_out = ["include_painting", "include_base", "compile"]
    add_training_options(parser, ARBITRARY_PRESETS, [*common, "faithfulness", "vgg"], left_out)


def beginning(flags: Flags) -> Run:
    run = take_as(flags, Run)
    print("Loading the models.", flush=True)
    return run


def say_saved(run: Run, *options: str) -> None:
    command = ["styldiff", "apply", str(run.output_dir), "photo.jpg", *options, "--output", "painted.png"]
    print(f"Saved in {run.output_dir}. To paint with it: {shlex.join(command)}")


def train_arbitrary(flags: Flags) -> None:
    """train a model that takes any painting"""
    run = beginning(flags)
    from ..training.train import train_model

    if train_model(run=run, **flags):
        say_saved(run, "--style_image", "painting.jpg")


def distill(flags: Flags) -> None:
    """turn a style into a real-time one"""
    run = beginning(flags)
    from ..training.train import distill_style

    loading = take(flags, *DOWNLOAD_OPTIONS, *declared(PaintingOptions))
    teacher = load_pipeline(flags.pop("style"), loading | {"device": "cpu"})
    if distill_style(teacher, run, **flags):
        say_saved(run)


def train(flags: Flags) -> None:
    """learn a style from a painting"""
    run = beginning(flags)
    from ..training.train import train_style

    if train_style(run=run, **flags):
        say_saved(run)
