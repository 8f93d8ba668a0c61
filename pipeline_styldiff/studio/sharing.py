"""Styles on their way in and out: from the Hub, to it, and as a zip file."""

import re
import shutil
import tempfile
from pathlib import Path
from typing import Any

from PIL import Image

from ..bundled import PAINTING, STYLES
from ..calling.preparing import first_painter
from ..files.writing import replacing, whole_files
from ..loading import load_any_pipeline
from ..storage.hub import download_folder, read_index
from ..storage.ownership import INDEX_NAME, fields_of
from ..storage.style import Style
from . import served
from .shelf import Entry, Shelf
from .workshop import Look, Source, Workshop

LARGEST_PUBLIC_STYLE = 200_000_000  # bytes, where strangers choose what is downloaded
HUB_ADDRESS = re.compile(r"(?:https?://)?(?:www\.)?(?:huggingface|hf)\.co/([^/?#]+/[^/?#]+).*")


def hub_id(typed: str) -> str:
    """From an id, or the address of one of its pages."""
    address = HUB_ADDRESS.fullmatch(typed.strip())
    return address[1] if address else typed.strip()


def base_of(folder: Path) -> Any:
    return fields_of(folder / "style" / Style.config_name).get("base")


def fetch(shelf: Shelf, workshop: Workshop, home: str, typed: str, token: str) -> Entry:
    """Copies a style from the Hub, once. Strangers do not get the use of this computer's login."""
    repo_id = hub_id(typed)
    for entry in shelf.own(home):
        if str(entry.notes.get("source")).casefold() == repo_id.casefold():
            return entry
    limits = {"token": token or False, "largest": LARGEST_PUBLIC_STYLE} if shelf.public else {"token": token or None}
    source = Source.of_style(download_folder(repo_id, **limits))
    if shelf.public and (
        base_of(source.path) != base_of(STYLES["starry"]) or first_painter(workshop.load(source), {}).slow
    ):
        raise ValueError("This studio takes only quick, quality and real-time styles on the usual base model.")
    workshop.paint(Image.new("RGB", (1, 1)), Look(source, PAINTING))  # what cannot paint is refused before it is kept
    entry = shelf.new_entry(home, repo_id.rpartition("/")[2])
    with whole_files(entry.folder / INDEX_NAME, replacing(False)) as staged:
        shutil.copytree(source.path, staged, dirs_exist_ok=True)
    entry.note(name=entry.name, source=repo_id)
    return entry


def under_its_name(entry: Entry) -> Any:
    pipe = load_any_pipeline(entry.folder)
    pipe.set_progress_bar_config(disable=True)
    pipe.stored_model.register_to_config(card=(pipe.stored_model.config.card or {}) | {"name": entry.name})
    return pipe


def push(shelf: Shelf, entry: Entry, typed: str, token: str, *, private: bool, replace: bool) -> str:
    """With no repository named, to the one that it last went to. There it replaces its earlier self."""
    earlier = entry.notes.get("pushed_to")
    if not (repo_id := hub_id(typed) or earlier):
        raise ValueError("Name a repository first, such as user/style.")
    if shelf.public and not token:
        raise ValueError("Paste a Hugging Face token with write access.")
    overwrite = replace or repo_id == earlier
    address = under_its_name(entry).push_to_hub(repo_id, token=token or None, private=private, overwrite=overwrite)
    entry.note(pushed_to=repo_id)
    return address


def packed(entry: Entry) -> Path:
    """A fresh save, so the painting and the previews stay behind."""
    name = served.file_name(entry.name)
    with tempfile.TemporaryDirectory() as scratch:
        under_its_name(entry).save_pretrained(Path(scratch, name))
        return Path(shutil.make_archive(str(served.download_folder() / name), "zip", scratch))


def snippet(entry: Entry, public: bool) -> str:
    """A stranger loads the folder in their zip file, and is not told where this computer keeps its own."""
    kind = read_index(entry.folder)["_class_name"]
    source = served.file_name(entry.name) if public else str(entry.folder)
    painting = ', style_image="painting.jpg"' if kind == "ArbitraryStylePipeline" else ""
    return (
        f"from pipeline_styldiff import {kind}\n\n"
        f"pipe = {kind}.from_pretrained({source!r})\n"
        f'pipe("photo.jpg"{painting}).images[0].save("painted.png")'
    )
