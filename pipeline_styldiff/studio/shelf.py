"""The styles that each visitor may use, and painting with them."""

import contextlib
import dataclasses
import functools
import re
import secrets
import shutil
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from PIL import Image, ImageOps

from ..bundled import PAINTING, SAMPLE_PHOTOS, STYLES
from ..calling.preparing import accepts, first_painter, painting_after
from ..files.reading import load_picture
from ..files.results import is_own_picture, save_picture
from ..files.writing import replacing, replacing_own, whole_files
from ..loading import load_any_pipeline
from ..machine.devices import choose_device
from ..storage.hub import download_folder, find_folder
from ..storage.ownership import INDEX_NAME, fields_of
from ..storage.style import Style
from ..storage.style_folders import find_style

VISITOR = re.compile("[0-9a-f]{32}")
THUMBNAIL = "thumbnail.jpg"
LARGEST_PUBLIC_STYLE = 200_000_000  # bytes, where strangers choose what is downloaded


@dataclasses.dataclass(frozen=True)
class Entry:
    name: str
    folder: Path
    thumbnail: Path


def known_or_new(visitor: object) -> str:
    """A visitor is a random name that only their browser knows."""
    return visitor if isinstance(visitor, str) and VISITOR.fullmatch(visitor) else secrets.token_hex(16)


def folder_name(text: str) -> str:
    return re.sub(r"[^\w]+", "-", text).strip("-")[:40] or "style"


class Shelf:
    """Every visitor has the `common` styles, and those in a folder of their own."""

    def __init__(self, folder: Path, common: Sequence[str], public: bool, device: str | None = None) -> None:
        self.folder, self.public = folder, public
        self.training_device = None if device == "mps" else device  # a Mac paints on its GPU, and trains on its CPU
        self.lock = threading.Lock()  # one pipeline paints for everybody, a request at a time
        self.device = choose_device(device)
        self.loaded = functools.lru_cache(1)(self.load)
        self.read_style = functools.lru_cache(2)(
            lambda path: Style.from_pretrained(find_style(path), subfolder="style")
        )
        self.common: list[Entry] = []
        for source in [*STYLES, *common]:
            name = Path(source).resolve().name
            while name in [entry.name for entry in self.common]:
                name += "+"
            self.common.append(self.entry(name, find_folder(source), folder / "common" / f"{name}.jpg", fresh=True))

    def load(self, folder: Path) -> Any:
        pipe = load_any_pipeline(folder).to(self.device)
        pipe.set_progress_bar_config(disable=True)
        return pipe

    def entry(self, name: str, folder: Path, thumbnail: Path, *, fresh: bool = False) -> Entry:
        if fresh or not thumbnail.exists():
            sample = self.paint(ImageOps.fit(load_picture(SAMPLE_PHOTOS[0]), (320, 320)), folder)
            sample.info = {}  # it is for the screen
            with contextlib.suppress(FileExistsError):  # a picture of the user's own serves as well
                save_picture(sample, thumbnail, replacing_own(is_own_picture, overwrite=True))
        return Entry(name, folder, thumbnail)

    def home(self, visitor: str) -> Path:
        if not isinstance(visitor, str) or not VISITOR.fullmatch(visitor):
            raise ValueError("The studio does not know this page yet. Reload it.")
        return self.folder / visitor

    def free_folder(self, visitor: str, name: str) -> Path:
        """For a new style. No other of the visitor's has its name."""
        home, stem, number = self.home(visitor), folder_name(name), 1
        name = stem
        while (home / name).exists() or name in [entry.name for entry in self.common]:
            number += 1
            name = f"{stem}-{number}"
        return home / name

    def own(self, visitor: str) -> list[Entry]:
        entries = []
        for index in sorted(self.home(visitor).glob(f"*/{INDEX_NAME}"), key=lambda path: path.stat().st_mtime):
            with contextlib.suppress(OSError, ValueError):  # one damaged folder must not hide the others
                entries.append(self.entry(index.parent.name, index.parent, index.with_name(THUMBNAIL)))
        return entries

    def entries(self, visitor: str) -> list[Entry]:
        return [*self.common, *self.own(visitor)]

    def find(self, visitor: str, name: str) -> Path:
        for entry in self.entries(visitor):
            if entry.name == name:
                return entry.folder
        raise ValueError("That style is not in your gallery. Pick another.")

    def fetch(self, visitor: str, repo_id: str) -> str:
        """Copies a style from the Hub, and returns its name. Strangers do not get the use of this computer's login."""
        target = self.free_folder(visitor, repo_id.rpartition("/")[2])
        limits: dict[str, Any] = {"token": False, "largest": LARGEST_PUBLIC_STYLE} if self.public else {}
        source = download_folder(repo_id, **limits)
        if self.public:
            usual = self.read_style(self.common[0].folder).config.base
            if (
                fields_of(source / "style" / Style.config_name).get("base") != usual
                or first_painter(self.load(source), {}).slow
            ):
                raise ValueError("This studio takes only quick, quality and real-time styles on the usual base model.")
        self.paint(Image.new("RGB", (1, 1)), source)  # what cannot paint is refused before it is kept
        with whole_files(target / INDEX_NAME, replacing(False)) as staged:
            shutil.copytree(source, staged, dirs_exist_ok=True)
        return target.name

    def paint(
        self,
        photo: Image.Image,
        style: Path,
        other: Path | None = None,
        share: float = 0,
        seed: int = 0,
        painting: Image.Image | None = None,
        **options: Any,
    ) -> Image.Image:
        """`painting` is for a model that takes any; by default it is the bundled one."""
        with self.lock:
            pipe = self.loaded(style)
            options |= painting_after(pipe, painting or PAINTING)
            if other:
                if not accepts(pipe, "styles"):
                    raise ValueError("This model cannot be blended with a style. Choose no second style.")
                options |= {"styles": [pipe.stored_model, self.read_style(other)], "style_weights": [1 - share, share]}
            generator = torch.Generator().manual_seed(seed) if seed else None
            return pipe(photo, generator=generator, **options).images[0]

    def usual_face_care(self, style: Path) -> float:
        """Its own `preserve_faces`."""
        with self.lock:
            return self.loaded(style).stored_model.config.preserve_faces

    def push(self, style: Path, repo_id: str, token: str, private: bool) -> str:
        if self.public and not token:
            raise ValueError("Paste a Hugging Face token with write access.")
        return self.load(style).push_to_hub(repo_id, token=token or None, private=private)
