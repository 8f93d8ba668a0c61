"""Finding a pipeline's folder by name, and sending one to the Hugging Face Hub."""

import json
from pathlib import Path
from typing import Any

from huggingface_hub import HfApi, snapshot_download

from .base import HUB_ID
from .bundled import STYLES
from .cards import PAINTING_NAME, SAMPLES_NAME
from .checks import explained
from .folders import INDEX_NAME
from .style import WEIGHTS_NAME

DATA_FILES = [INDEX_NAME, "*/config.json", "scheduler/scheduler_config.json", f"*/{WEIGHTS_NAME}"]
OPTIONAL_FILES = ["unet/*", PAINTING_NAME, SAMPLES_NAME]


def find_folder(source: str | Path, **hub: Any) -> Path:
    """A folder, a bundled style's name or a Hub id, in that order. From the Hub come data files only, and no code."""
    folder = Path(source).expanduser()
    if not (folder / INDEX_NAME).is_file():
        if source in STYLES:
            return STYLES[str(source)]
        if folder.exists() or not (isinstance(source, str) and HUB_ID.fullmatch(source)):
            cause = f"has no {INDEX_NAME}" if folder.exists() else "does not exist"
            raise FileNotFoundError(
                f"{source} {cause}. Name a style's folder, a Hub id, or one of: {', '.join(STYLES)}."
            )
        return download_folder(source, **hub)
    return folder


def download_folder(repo_id: str, *, largest: int | None = None, **hub: Any) -> Path:
    """A repository's data files, if together they have at most `largest` bytes."""
    if not HUB_ID.fullmatch(repo_id):
        raise ValueError(f"{repo_id!r} is not a Hub id. One looks like user/style.")
    with explained(
        f"{repo_id} is no folder here, and cannot be fetched from the Hub", "Check the name and the network."
    ):
        if largest is not None:
            files = snapshot_download(repo_id, allow_patterns=DATA_FILES, dry_run=True, **hub)
            if sum(file.file_size or 0 for file in files) > largest:
                raise ValueError(f"it is larger than {largest // 10**6} MB")
        return Path(snapshot_download(repo_id, allow_patterns=DATA_FILES, **hub))


def read_index(folder: Path) -> dict[str, Any]:
    with explained(f"{folder} has no readable {INDEX_NAME}", "Copy or download it again."):
        index = json.loads((folder / INDEX_NAME).read_bytes())
        return {**index, "_class_name": index["_class_name"]}


def open_repository(repo_id: str, private: bool | None, token: str | None) -> str:
    """Makes sure that the repository exists and that the token may write to it. Returns its full id."""
    api = HfApi(token=token)
    with explained(f"Cannot push to {repo_id}", "Check the name, and log in with a write token: hf auth login."):
        api.whoami()
        repo_id = api.create_repo(repo_id, private=private, exist_ok=True).repo_id
        api.auth_check(repo_id, write=True)
        is_private = api.model_info(repo_id).private
    if private and not is_private:
        raise ValueError(f"{repo_id} exists and is public. Make it private on the Hub, or choose another name.")
    return repo_id


def holds_a_pipeline(repo_id: str, token: str | None) -> bool:
    with explained(f"Cannot read {repo_id}", "Check the network."):
        return INDEX_NAME in {file.rfilename for file in HfApi(token=token).model_info(repo_id).siblings or []}


def upload(folder: Path, repo_id: str, token: str | None, **commit: Any) -> str:
    """One commit, which also removes what an earlier push brought and this one leaves out."""
    with explained(f"The upload to {repo_id} failed", "Nothing there has changed."):
        api = HfApi(token=token)
        return api.upload_folder(
            repo_id=repo_id, folder_path=str(folder), delete_patterns=OPTIONAL_FILES, **commit
        ).commit_url
