"""Loading a pipeline without running its code, saving it, and pushing it."""

import inspect
import json
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from PIL import ImageOps

from ..bundled import PAINTING, SAMPLE_PHOTOS
from ..calling.preparing import painting_after
from ..files.reading import open_picture
from ..files.results import encoded
from ..files.writing import cannot_write, replacing_own, whole_files
from ..imaging.sheets import contact_sheet
from ..machine.devices import check_torch, choose_device
from ..models.stored import check_leave_to_push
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
from .folders import check_saving_habits, parts_to_save, saved_names, write_pipeline
from .hub import find_pipeline
from .own_code import own_code
from .ownership import INDEX_NAME
from .pushing import open_repository

check_torch()

SAMPLE_SIZE = (512, 512)
HUB_OPTIONS = ("token", "cache_dir", "local_files_only", "force_download")


def hub_options(options: dict[str, Any]) -> dict[str, Any]:
    """The download options that hold for a style and its base alike. Refuses what would be ignored."""
    # diffusers' habits: none of them changes anything, since only the installed code and safetensors are used.
    habits = ("custom_pipeline", "trust_remote_code", "use_safetensors", "low_cpu_mem_usage")
    if options.pop("variant", None):
        raise ValueError("variant does not apply: a style has one set of weights. torch_dtype sets the precision.")
    if unknown := sorted(set(options) - {*HUB_OPTIONS, *habits}):
        raise TypeError(f"{unknown[0]} does not apply. The download options are revision, {', '.join(HUB_OPTIONS)}.")
    return {name: options[name] for name in HUB_OPTIONS if name in options}


class Pretrained:
    """For a `DiffusionPipeline` with `Habits`, in place of diffusers' own loading and saving."""

    stored_model: Any
    __call__: Callable[..., Any]

    @classmethod
    def from_pretrained(
        cls: Any,
        pretrained_model_name_or_path: str | Path,
        *,
        torch_dtype: torch.dtype | None = None,
        dtype: torch.dtype | None = None,
        device_map: str | None = None,
        revision: str | None = None,
        **options: Any,
    ) -> Any:
        """Loads a folder, a bundled name or a Hub id. It runs none of its code and unpickles nothing.

        Args:
            torch_dtype: The precision to paint in; also called `dtype`. By default the fastest that the device has.
            device_map: A device's name, or "balanced" for the quickest that works. A model is never split.
            options: Components that you have already, such as `unet`. And `token`, `cache_dir`, `local_files_only`
                and `force_download`, for the style and its base.
        """
        offered = {name: options.pop(name, None) for name in inspect.signature(cls).parameters}
        given, hub = {name: part for name, part in offered.items() if part is not None}, hub_options(options)
        folder = find_pipeline(pretrained_model_name_or_path, cls.__name__, without=given, revision=revision, **hub)
        device = device_map and choose_device(None if device_map in ("auto", "balanced") else device_map)
        return cls(**cls._read_parts(folder, hub, given)).to(device, torch_dtype or dtype)

    def _config(self) -> dict[str, Any]:
        return json.loads(self.stored_model.to_json_string())

    def _card_files(self: Any, source: str, samples: bool, painting: Any) -> dict[str, bytes]:
        """The model card and its pictures. `source` is what its snippets load."""
        pictures = {}
        if samples:
            photos = [ImageOps.fit(open_picture(path), SAMPLE_SIZE) for path in SAMPLE_PHOTOS]
            options = painting_after(self, PAINTING)
            pictures[SAMPLES_NAME] = contact_sheet([self(photo, **options).images[0] for photo in photos], len(photos))
        if painting is not None:
            pictures[PAINTING_NAME] = ImageOps.contain(open_picture(painting).convert("RGB"), (1024, 1024))
        card = model_card(type(self).__name__, self._config(), source, list(pictures))
        return {CARD_NAME: card.encode()} | {name: bytes(encoded(x, Path(name))) for name, x in pictures.items()}

    def _write(self, folder: Path, parts: dict[str, Any], card_files: dict[str, bytes]) -> None:
        for name, data in card_files.items():
            (folder / name).write_bytes(data)
        write_pipeline(folder, self, parts, lambda part: own_code(part, self))

    def save_pretrained(
        self,
        save_directory: str | Path,
        *,
        overwrite: bool = False,
        include_base: bool | None = None,
        samples: bool = False,
        painting: Any = None,
        push_to_hub: bool = False,
        **options: Any,
    ) -> None:
        """Saves to a folder, and with `push_to_hub` pushes to `repo_id`, or to a repository named like the folder.

        Args:
            overwrite: Replaces another style in the folder.
            include_base: Adds the base model, for machines with no network.
            samples: Adds bundled photos, repainted, to the card.
            painting: A picture to show on the card.
        """
        pushed = ("repo_id", "private", "token", "commit_message", "create_pr", "license", "include_painting")
        push = {name: options.pop(name) for name in pushed if push_to_hub and name in options}
        check_leave_to_push(self.stored_model, push.get("include_painting", not push_to_hub))
        check_saving_habits(options)
        folder = Path(save_directory).expanduser()
        parts, card_files = parts_to_save(self, include_base), self._card_files(".", samples, painting)
        if os.path.lexists(card := folder / CARD_NAME) and (card.is_symlink() or not is_own_file(folder, card)):
            del card_files[CARD_NAME]
            say_card_kept(card)
        guard = replacing_own(lambda path: is_own_file(folder, path), overwrite)
        with whole_files(folder / INDEX_NAME, guard) as staged:
            self._write(staged, parts, card_files)
        if push_to_hub:
            push |= {"overwrite": overwrite, "include_base": bool(include_base), "painting": painting}
            self.push_to_hub(push.pop("repo_id", folder.name), **push)

    def push_to_hub(
        self,
        repo_id: str,
        *,
        private: bool | None = None,
        token: str | None = None,
        include_base: bool = False,
        include_painting: bool = False,
        painting: Any = None,
        overwrite: bool = False,
        commit_message: str | None = None,
        create_pr: bool = False,
        license: str | None = None,
    ) -> str:
        """Pushes a fresh save, so nothing else that lies in a training folder can leave. Returns the commit's address.

        Args:
            include_base: Uploads the base model too. A base that is not on the Hub needs this.
            include_painting: Your word that an instant style may go, since it holds the painting itself.
            painting: A picture to show on the card, without its metadata.
            overwrite: Replaces a style that the repository already holds.
            license: One of the Hub's licence ids, which this pipeline then has in place of its own.
        """
        check_leave_to_push(self.stored_model, include_painting)
        parts, config = parts_to_save(self, include_base), self._config()
        painting = None if painting is None else open_picture(painting)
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
            self.stored_model.register_to_config(card=card | {"license": license})
        card_files = self._card_files(repository.id, True, painting)
        with tempfile.TemporaryDirectory() as folder:
            with cannot_write(Path(folder)):
                self._write(Path(folder), parts, card_files)
            return repository.upload(Path(folder), commit_message, create_pr)
