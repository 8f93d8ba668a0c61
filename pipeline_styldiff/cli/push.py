"""`styldiff push` and `styldiff save`."""

from pathlib import Path
from typing import Any

from .common import Flags, add_command, add_device, add_loading_options, add_style, load_pipeline


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "push", push, "my-style user/my-style --private")
    add_style(parser)
    parser.add_argument("repo_id", metavar="ID")
    parser.add_argument("--private", action="store_true")
    parser.add_argument("--token", help="default: the token of `hf auth login`")
    parser.add_argument("--include_base", action="store_true", help="upload the base model too")
    parser.add_argument("--include_painting", action="store_true", help="an instant style needs this: it holds one")
    parser.add_argument("--painting", type=Path, metavar="FILE", help="show this picture on the model card")
    parser.add_argument("--license", metavar="ID", help="a Hub licence id, in place of the style's own")
    parser.add_argument("--overwrite", action="store_true", help="replace a style that the repository holds")
    add_device(parser)

    parser = add_command(commands, "save", save, "user/starry --output_dir starry-offline --include_base")
    add_style(parser)
    parser.add_argument("--output_dir", type=Path, required=True, metavar="DIR")
    parser.add_argument("--include_base", action="store_true", help="add the base model, for machines with no network")
    parser.add_argument("--overwrite", action="store_true", help="replace a style that the folder holds")
    add_loading_options(parser)


def push(flags: Flags) -> None:
    """send a style or model to the Hugging Face Hub"""
    pipe = load_pipeline(flags.pop("style"), flags)
    print(f"Pushed to {pipe.push_to_hub(**flags)}")


def save(flags: Flags) -> None:
    """copy a style or model into a folder"""
    pipe, folder = load_pipeline(flags.pop("style"), flags), flags.pop("output_dir")
    pipe.save_pretrained(folder, **flags)
    print(f"Saved in {folder}")
