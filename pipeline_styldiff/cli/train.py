"""`styldiff train`, `styldiff distill` and `styldiff train-arbitrary`."""

import argparse
import shlex
from pathlib import Path
from typing import Any

from ..training.presets import ARBITRARY_PRESETS, PRESETS, Run
from .common import (
    DOWNLOAD_OPTIONS,
    Options,
    add_command,
    add_device,
    add_download_options,
    add_style,
    load_pipeline,
    take,
    take_as,
)


def add_run_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("the run")
    add = group.add_argument
    add("--output_dir", type=Path, required=True, metavar="DIR", help="where the result goes")
    add("--overwrite", action="store_true", help="replace a style or run in the folder or on the Hub")
    add_device(group)
    add("--seed", type=int, metavar="N", help="default: 0")
    add("--max_train_steps", type=int, metavar="N")
    add("--learning_rate", type=float, metavar="R")
    add("--train_batch_size", type=int, metavar="N", help="crops a step, in each process")
    add("--resolution", type=int, metavar="PX", help="the side of the training crops")
    add("--mixed_precision", choices=["no", "fp16", "bf16"], help="default: bf16 where the hardware has it")
    add("--gradient_accumulation_steps", type=int, metavar="N")
    add("--checkpointing_steps", type=int, metavar="N", help="default: 200, deleted after a good end; 0 for none")
    add("--resume_from_checkpoint", metavar="latest|DIR")
    add("--report_to", metavar="TRACKER", help="tensorboard, wandb, or another of accelerate's trackers")
    add = parser.add_argument_group("sharing").add_argument
    add("--name", help="the title of the model card")
    add("--description", metavar="TEXT", help="for the model card")
    add("--license", metavar="ID", help="a Hub licence id (default: apache-2.0, or a teacher's own)")
    add("--push_to_hub", action="store_true")
    add("--hub_model_id", metavar="ID", help="default: the name of --output_dir")
    add("--hub_private_repo", action="store_true")
    add("--hub_token", metavar="TOKEN", help="default: the token of `hf auth login`")


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "train", train, "--style painting.jpg --output_dir my-style")
    add = parser.add_argument_group("what to learn").add_argument
    add("--style", type=Path, nargs="+", required=True, metavar="PAINTING", help="a painting, several, or a folder")
    add("--preset", choices=list(PRESETS), help="default: quality with a CUDA GPU, otherwise quick")
    add(
        "--faithfulness",
        type=float,
        metavar="F",
        help="from 0.1, bold, to 0.95, close to the photo (quick: 0.56, quality: 0.66, inverted: 0.68)",
    )
    add(
        "--style_crop",
        type=float,
        nargs="+",
        metavar="SHARE",
        help="cut a frame off: one share, or left top right bottom",
    )
    add("--style_size", type=int, metavar="PX", help="the painting's short side; more gives larger strokes")
    add("--content", type=Path, metavar="DIR", help="photos to practise on (default: the bundled ones)")
    add("--num_content", type=int, metavar="N", help="use at most this many of them")
    add("--include_painting", action="store_true", help="show the painting on the model card")
    add_run_options(parser)
    add = parser.add_argument_group("the method (docs/training.md has each preset's values)").add_argument
    add("--t_trans", type=int, metavar="T", help="the return step of style transfer")
    add("--num_inversion_steps", type=int, metavar="N", help="steps of DDIM inversion; 0 is the closed form")
    add("--num_inference_steps", type=int, metavar="N", help="steps of the reverse process")
    add("--t_remov", type=int, metavar="T", help="the return step of the painting's style removal")
    add("--num_removal_steps", type=int, metavar="N")
    add("--photorealistic", action="store_true", help="remove only colour, and so learn only colour")
    add("--content_extractor", metavar="MODULE:FUNCTION", help="your own style removal, from PIL image to picture")
    for loss in ("l1", "direction", "reconstruction", "gram"):
        add(f"--{loss}_weight", type=float, metavar="W")
    add("--num_train_epochs", type=int, metavar="N", help="paper only")
    add("--reconstruction_passes", type=int, metavar="N", help="paper only: in each epoch")
    add("--levelling", type=float, metavar="L", help="how far photos' tones are spread evenly first, from 0 to 1")
    add("--compile", action="store_true", help="use torch.compile where it gains: on a GPU, in a long run")
    add("--gradient_checkpointing", action="store_true", help="less memory, more time")
    add = parser.add_argument_group("the pretrained models").add_argument
    add(
        "--base_model",
        metavar="NAME",
        help="a pixel-space UNet2DModel or an ADM checkpoint: Hub id, path, adm-256, adm-512",
    )
    add("--attention_head_dim", type=int, metavar="N", help="of an ADM checkpoint (default: 64)")
    add("--use_new_attention_order", action="store_true", help="of an ADM checkpoint")
    add("--class_label", type=int, metavar="N", help="for a class-conditional base")
    add("--include_base", action="store_true", help="save and push the base model with the style")
    add("--projector", metavar="NAME", help="a CLIP or DINOv2 model: Hub id or folder")
    add("--vgg", metavar="FILE", help="paper only: VGG-19 weights for the Gram loss (default: torchvision's)")

    parser = add_command(commands, "distill", distill, "my-style --output_dir my-style-realtime")
    add_style(parser)
    add = parser.add_argument_group("what to learn").add_argument
    add("--content", type=Path, metavar="DIR", help="photos to practise on (default: the bundled ones)")
    add("--num_content", type=int, metavar="N", help="use at most this many of them")
    add("--base_model", metavar="NAME", help="default: an adapter's own, and otherwise that of quick")
    add("--include_base", action="store_true", help="save and push the base model with the style")
    add("--projector", metavar="NAME", help="a CLIP or DINOv2 model: Hub id or folder")
    add_run_options(parser)
    add_download_options(parser)

    parser = add_command(
        commands, "train-arbitrary", train_arbitrary, "--styles wikiart --content coco --output_dir my-model"
    )
    add = parser.add_argument_group("what to learn").add_argument
    add("--styles", type=Path, required=True, metavar="DIR", help="paintings, in any subfolders")
    add("--content", type=Path, metavar="DIR", help="photos, in any subfolders (default: the bundled ones)")
    add("--preset", choices=list(ARBITRARY_PRESETS), help="default: small")
    add("--faithfulness", type=float, metavar="F", help="small only: from 0.1, bold, to 0.95, close to the photo")
    add("--projector", metavar="NAME", help="small only: a CLIP or DINOv2 model")
    add("--vgg", metavar="FILE", help="paper only: VGG-19 weights (default: torchvision's)")
    add_run_options(parser)


def say_saved(run: Run, *options: str) -> None:
    command = ["styldiff", "apply", str(run.output_dir), "photo.jpg", *options, "--output", "painted.png"]
    print(f"Saved in {run.output_dir}. To paint with it: {shlex.join(command)}")


def train_arbitrary(options: Options) -> None:
    """train a model that takes any painting"""
    run = take_as(options, Run)
    from ..arbitrary.train import train_model

    if train_model(run=run, **options):
        say_saved(run, "--style_image", "painting.jpg")


def distill(options: Options) -> None:
    """turn a style into a real-time one"""
    run = take_as(options, Run)
    from ..realtime.distill import distill_style

    teacher = load_pipeline(options.pop("style"), take(options, *DOWNLOAD_OPTIONS) | {"device": "cpu"})
    if distill_style(teacher, run, **options):
        say_saved(run)


def train(options: Options) -> None:
    """learn a style from a painting"""
    run = take_as(options, Run)
    from ..training.train import train_style

    if train_style(run=run, **options):
        say_saved(run)
