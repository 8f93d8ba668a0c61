"""One round trip, on the real Hub if STYLDIFF_TEST_HUB_TOKEN holds a write token, and always on the stand-in."""

import os
import uuid
from pathlib import Path

import pytest
from conftest import FIXTURES, load
from hub_stand_in import TOKEN
from huggingface_hub import HfApi, ModelCard

REAL_TOKEN = os.environ.get("STYLDIFF_TEST_HUB_TOKEN")


class Secret(str):
    def __repr__(self):  # pytest prints the arguments of every call that led to a failure
        return "<token>"


def round_trip(token, cache):
    api, pipe = HfApi(token=token), load(FIXTURES / "format-2" / "adapter")
    name = f"{api.whoami()['name']}/styldiff-test-{uuid.uuid4().hex}"

    def push(**options):
        pipe.push_to_hub(name, private=True, token=token, include_base=True, **options)

    def card():
        return Path(api.hf_hub_download(name, "README.md", cache_dir=cache)).read_text(encoding="utf-8")

    try:
        with pytest.raises(ValueError, match=r"must be one of .*cc-by-4\.0.*--license"):
            push(license="no-such-license")
        assert not api.repo_exists(name)
        push(license="CC-BY-4.0")
        assert api.model_info(name).private and ModelCard(card()).data.license == "cc-by-4.0"
        with pytest.raises(OSError, match="hf auth login"):
            load(name, token=False, cache_dir=cache / "stranger")
        with pytest.raises(FileExistsError, match="--overwrite"):
            push()
        push(overwrite=True, license="mit")
        assert ModelCard(card()).data.license == "mit"
        mine = card() + "\nEdited on the Hub.\n"
        api.upload_file(path_or_fileobj=mine.encode(), path_in_repo="README.md", repo_id=name)
        push(overwrite=True, license="cc0-1.0")
        assert card() == mine
        pulled = load(name, token=token, cache_dir=cache)
        assert pulled.style.digest() == pipe.style.digest()
    finally:
        api.delete_repo(name, missing_ok=True)


def test_the_round_trip_on_the_stand_in(hub, tmp_path):
    round_trip(Secret(TOKEN), tmp_path / "cache")
    assert not hub.repos


@pytest.mark.skipif(not REAL_TOKEN, reason="needs a write token for the real Hub in STYLDIFF_TEST_HUB_TOKEN")
def test_the_round_trip_on_the_real_hub(tmp_path):
    round_trip(Secret(REAL_TOKEN), tmp_path)
