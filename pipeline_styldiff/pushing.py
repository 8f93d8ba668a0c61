"""Sending a pipeline to the Hugging Face Hub, without replacing anything of the user's there."""

import dataclasses
import os
import tempfile
from pathlib import Path

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, ModelCard, get_session
from huggingface_hub.utils import build_hf_headers, hf_raise_for_status

from .cards import CARD_NAME, PAINTING_NAME, SAMPLES_NAME, is_own_file, say_card_kept
from .checks import explained
from .hub_errors import asking_hub
from .ownership import INDEX_NAME
from .style import WEIGHTS_NAME

BASE_FILES = ["unet/config.json", f"unet/{WEIGHTS_NAME}"]
OPTIONAL_FILES = [*BASE_FILES, PAINTING_NAME, SAMPLES_NAME]


@dataclasses.dataclass(frozen=True)
class Repository:
    id: str
    api: HfApi
    commit: str | None
    own_files: set[str]  # those of an earlier push
    keeps_card: bool  # the user wrote or edited the one that is there
    chosen_license: str | None  # the one picked on the Hub's page for a new repository

    def check_room(self) -> None:
        """Only an upload shows that the storage is full. These few bytes are never committed."""
        with asking_hub(f"Cannot push to {self.id}"):
            self.api.preupload_lfs_files(self.id, [CommitOperationAdd(f"trial/{WEIGHTS_NAME}", os.urandom(64))])

    def upload(self, folder: Path, commit_message: str | None, create_pr: bool) -> str:
        """One commit, which also removes what an earlier push brought and this one leaves out."""
        files = {file.relative_to(folder).as_posix(): file for file in sorted(folder.rglob("*")) if file.is_file()}
        if self.keeps_card:
            del files[CARD_NAME]
            say_card_kept(f"{self.id}/{CARD_NAME}")
        left_out = [name for name in OPTIONAL_FILES if name in self.own_files and name not in files]
        with asking_hub(f"The upload to {self.id} failed"):
            return self.api.create_commit(
                self.id,
                [*map(CommitOperationDelete, left_out), *(CommitOperationAdd(*item) for item in files.items())],
                commit_message=commit_message or "Upload with styldiff",
                create_pr=create_pr,
                parent_commit=self.commit,
            ).commit_url


def check_card(api: HfApi, repo_id: str, front_matter: str) -> None:
    """Asks the Hub, whose list of licences grows. `ModelCard.validate` would ignore the endpoint and the token."""
    with asking_hub(f"Cannot push to {repo_id}"):
        answer = get_session().post(
            f"{api.endpoint}/api/validate-yaml",
            json={"content": f"{front_matter}\n", "repoType": "model"},
            headers=build_hf_headers(token=api.token),
        )
        if answer.status_code != 400:
            return hf_raise_for_status(answer)
        reason = " ".join(" ".join(error["message"].split()) for error in answer.json()["errors"])
    advice = " Pass one of those as --license." if "license" in reason else ""
    raise ValueError(f"The Hub refuses the model card of {repo_id}: {reason.rstrip('.')}.{advice}")


def open_repository(
    repo_id: str, names: list[str], front_matter: str, *, private: bool | None, token: str | None, overwrite: bool
) -> Repository:
    """Makes sure that the repository exists, and would take files of these `names` and a card that starts so."""
    api = HfApi(token=token)
    with asking_hub(f"Cannot push to {repo_id}"):
        api.whoami()
    check_card(api, repo_id, front_matter)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        with asking_hub(f"Cannot push to {repo_id}"):
            repo_id = api.create_repo(repo_id, private=private, exist_ok=True).repo_id
            api.auth_check(repo_id, write=True)
            info = api.model_info(repo_id)
            there = {file.rfilename for file in info.siblings or []} & {*names, *OPTIONAL_FILES, CARD_NAME}
            for name in there:
                if not name.endswith(WEIGHTS_NAME):  # weights are known by their config
                    api.hf_hub_download(repo_id, name, revision=info.sha, local_dir=folder)
        own = {name for name in there if is_own_file(folder, folder / name)}
        with explained(f"Cannot read the model card of {repo_id}", "Mend it on the Hub."):
            card = ModelCard.load(folder / CARD_NAME) if CARD_NAME in there - own else None
    if private and not info.private:
        raise ValueError(f"{repo_id} exists and is public. Make it private on the Hub, or choose another name.")
    if INDEX_NAME in own and not overwrite:
        raise FileExistsError(f"{repo_id} already holds a model. Choose another name, or pass --overwrite.")
    if in_the_way := sorted((there - own - {CARD_NAME}) & set(names)):
        raise FileExistsError(
            f"{repo_id} already holds {in_the_way[0]}, and styldiff did not write it as it is, so not even "
            "--overwrite replaces it. Choose another name."
        )
    keeps_card = bool(card and card.text.strip())
    return Repository(repo_id, api, info.sha, own, keeps_card, card.data.license if card else None)
