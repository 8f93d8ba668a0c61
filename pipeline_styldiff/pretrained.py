"""The pipelines as the package gives them: they read picture files, load without running code, and push."""

import inspect
import json
import os
import tempfile
from pathlib import Path
from typing import Any

import torch
from diffusers import DDIMScheduler, UNet2DModel
from PIL import Image, ImageOps

from . import pipeline
from .base import check_base, fetch_base, read_unet
from .bundled import SAMPLE_PHOTOS
from .cards import (
    CARD_NAME,
    DEFAULT_LICENSE,
    PAINTING_NAME,
    SAMPLES_NAME,
    front_matter,
    is_own_file,
    model_card,
    say_card_kept,
)
from .checks import explained
from .devices import check_torch
from .folders import SavingMixin, saved_names
from .hub import find_folder, read_index
from .images import open_picture
from .pushing import open_repository
from .results import encoded
from .sheets import contact_sheet
from .standalone import standalone_source
from .style import WEIGHTS_NAME, StoredModel, Style
from .writing import cannot_write

check_torch()

HUB_OPTIONS = ("token", "cache_dir", "local_files_only", "force_download")


def hub_options(options: dict[str, Any]) -> dict[str, Any]:
    """The download options that hold for a style and its base alike. Refuses what would be ignored."""
    # diffusers' habits: none of them changes anything, since only the installed code and safetensors are used.
    habits = ("custom_pipeline", "trust_remote_code", "use_safetensors", "low_cpu_mem_usage")
    if unknown := sorted(set(options) - {*HUB_OPTIONS, *habits}):
        raise TypeError(
            f"Unknown options: {', '.join(unknown)}. The download options are revision, {', '.join(HUB_OPTIONS)}."
        )
    return {name: options[name] for name in HUB_OPTIONS if name in options}


class PackagedMixin(SavingMixin):
    """Adds to a core pipeline what its generated, self-contained copy leaves out."""

    _summary: str  # the card's first paragraph
    _example_call: str  # the arguments in its snippets; {0} is a photo and {1} a painting

    def _stored(self) -> StoredModel:
        raise NotImplementedError

    def _paint_samples(self, photos: list[Image.Image]) -> list[Image.Image]:
        raise NotImplementedError

    @classmethod
    def _find(cls, source: str | Path, revision: str | None, hub: dict[str, Any]) -> Path:
        folder = find_folder(source, revision=revision, **hub)
        if (found := read_index(folder)["_class_name"]) != cls.__name__:
            raise ValueError(f"{source} holds a {found}, not a {cls.__name__}. Load it with that class.")
        return folder

    def _open(self, source: Any) -> Image.Image:
        return open_picture(source)

    def _code_of(self, cls: type) -> str:
        core = next(
            c for c in cls.__mro__ if c.__module__.startswith(f"{__package__}.") and not issubclass(c, PackagedMixin)
        )
        return standalone_source(Path(inspect.getfile(core)))

    def _is_own(self, folder: Path, path: Path) -> bool:
        return is_own_file(folder, path)

    def _config(self) -> dict[str, Any]:
        return json.loads(self._stored().to_json_string())

    def _card_files(self, source: str, samples: bool, painting: Any) -> dict[str, bytes]:
        """The model card and its pictures. `source` is what its snippets load."""
        pictures = {}
        if samples:
            photos = [ImageOps.fit(self._open(path), (512, 512)) for path in SAMPLE_PHOTOS]
            pictures[SAMPLES_NAME] = contact_sheet(self._paint_samples(photos), len(photos))
        if painting is not None:
            pictures[PAINTING_NAME] = ImageOps.contain(self._open(painting).convert("RGB"), (1024, 1024))
        texts = {"summary": self._summary, "call": self._example_call}
        card = model_card(type(self).__name__, self._config(), source, **texts, pictures=list(pictures))
        return {CARD_NAME: card.encode()} | {name: bytes(encoded(x, Path(name))) for name, x in pictures.items()}

    def _extra_files(self, folder: Path, *, samples: bool = False, painting: Any = None) -> dict[str, bytes]:
        files, card = self._card_files(".", samples, painting), folder / CARD_NAME
        if os.path.lexists(card) and (card.is_symlink() or not is_own_file(folder, card)):
            del files[CARD_NAME]
            say_card_kept(card)
        return files

    def save_pretrained(self, save_directory: str | Path, *, push_to_hub: bool = False, **options: Any) -> None:
        """Saves to a folder, and with `push_to_hub` pushes to `repo_id`, or to a repository named like the folder.

        Args:
            overwrite: Replaces another style in the folder.
            include_base: Adds the base model, for machines with no network.
            samples: Adds bundled photos, repainted, to the card.
            painting: A picture to show on the card.
        """
        pushed = ("repo_id", "private", "token", "commit_message", "create_pr", "license") if push_to_hub else ()
        push = {name: options.pop(name) for name in pushed if name in options}
        super().save_pretrained(save_directory, **options)
        if push_to_hub:
            push |= {name: options[name] for name in ("overwrite", "include_base", "painting") if name in options}
            self.push_to_hub(push.pop("repo_id", Path(save_directory).name), **push)

    def push_to_hub(
        self,
        repo_id: str,
        *,
        private: bool | None = None,
        token: str | None = None,
        include_base: bool = False,
        painting: Any = None,
        overwrite: bool = False,
        commit_message: str | None = None,
        create_pr: bool = False,
        license: str | None = None,
    ) -> str:
        """Pushes a fresh save, so nothing else that lies in a training folder can leave. Returns the commit's address.

        Args:
            include_base: Uploads the base model too. A base that is not on the Hub needs this.
            painting: A picture to show on the card, without its metadata.
            overwrite: Replaces a style that the repository already holds.
            license: One of the Hub's licence ids, which this pipeline then has in place of its own.
        """
        parts, config = self._parts(include_base), self._config()
        painting = None if painting is None else self._open(painting)
        license = (license or "").strip().lower()
        card = (config.get("card") or {}) | ({"license": license} if license else {})
        names = saved_names([name for name, part in parts.items() if part is not None])
        repository = open_repository(
            repo_id,
            [*names, SAMPLES_NAME, *([] if painting is None else [PAINTING_NAME])],
            front_matter(config | {"card": card}),
            private=private,
            token=token,
            overwrite=overwrite or create_pr,
        )
        repository.check_room()
        if repository.chosen_license and not license and card.get("license") in (None, DEFAULT_LICENSE):
            license = repository.chosen_license
        if license:
            self._stored().register_to_config(card=card | {"license": license})
        card_files = self._card_files(repository.id, True, painting)
        with tempfile.TemporaryDirectory() as folder:
            with cannot_write(Path(folder)):
                self._write(Path(folder), parts, card_files)
            return repository.upload(Path(folder), commit_message, create_pr)


class StyleDiffusionPipeline(PackagedMixin, pipeline.StyleDiffusionPipeline):
    __doc__ = pipeline.StyleDiffusionPipeline.__doc__
    _summary = "A StyleDiffusion style: it repaints photos in the strokes of the painting that it was trained on."
    _example_call = "{0}"

    @classmethod
    def from_pretrained(
        cls,
        pretrained_model_name_or_path: str | Path,
        *,
        unet: UNet2DModel | None = None,
        torch_dtype: torch.dtype | None = None,
        dtype: torch.dtype | None = None,
        revision: str | None = None,
        **options: Any,
    ) -> "StyleDiffusionPipeline":
        """Loads a style from a folder, a bundled name or a Hub id. It runs none of its code and unpickles nothing.

        Args:
            unet: The base model, if you have it already.
            torch_dtype: The precision to paint in; also called `dtype`. By default the fastest that the device has.
            options: `token`, `cache_dir`, `local_files_only` and `force_download`, for the style and its base.
        """
        hub = hub_options(options)
        folder = cls._find(pretrained_model_name_or_path, revision, hub)
        style = Style.from_pretrained(folder, subfolder="style", torch_dtype=torch_dtype or dtype)
        return cls(style, read_scheduler(folder), unet or read_base(folder, style, hub))

    def load_style(self, source: str | Path, *, revision: str | None = None, **options: Any) -> None:
        """Swaps in another style. The base model stays, unless that style has another."""
        hub = hub_options(options)
        folder = self._find(source, revision, hub)
        style, unet, device = Style.from_pretrained(folder, subfolder="style"), self.unet, self.device
        if style.config.base_checksums != self.style.config.base_checksums:
            unet = read_base(folder, style, hub).to(device)
            check_base(unet, style.config)
        self.register_modules(style=style.to(device), scheduler=read_scheduler(folder), unet=unet)

    def _as_style(self, source: Any) -> Style:
        return super()._as_style(self._find(source, None, {}) if isinstance(source, str | Path) else source)

    def _stored(self) -> StoredModel:
        return self.style

    def _paint_samples(self, photos: list[Image.Image]) -> list[Image.Image]:
        return [self(photo)[0][0] for photo in photos]


def read_scheduler(folder: Path) -> DDIMScheduler:
    with explained(f"The scheduler in {folder} is damaged", "Copy or download the style again."):
        config = json.loads((folder / "scheduler" / DDIMScheduler.config_name).read_bytes())
        return DDIMScheduler.from_config({**config})  # a string in its place would be fetched from the Hub


def read_base(folder: Path, style: Style, hub: dict[str, Any]) -> UNet2DModel:
    if read_index(folder).get("unet", [None])[0]:
        return read_unet(folder / "unet" / WEIGHTS_NAME)
    return fetch_base(style.config.base, **hub)
