"""What the Hub refuses, and what a push leaves alone, with the real client against the stand-in."""

import re
import time
import types

import pytest
from conftest import FIXTURES, cli, load
from hub_stand_in import (
    BAD_LICENSE,
    BAD_TOKEN,
    FINE_TOKEN,
    NO_TOKEN,
    NOT_FOUND,
    OTHERS_TOKEN,
    STALE,
    STORAGE_FULL,
    TOKEN,
)
from huggingface_hub import HfApi, ModelCard, constants, file_download
from huggingface_hub.errors import BadRequestError
from huggingface_hub.utils import _http

from pipeline_styldiff.storage import pretrained
from pipeline_styldiff.storage.hub import download_folder

STYLE = FIXTURES / "format-2" / "adapter"
PUSH = ("push", STYLE, "user/style", "--include_base")
WEIGHTS = "diffusion_pytorch_model.safetensors"
CODE_OF_0_2_0 = b'"""A pipeline.\n\nGenerated from the modules of pipeline_styldiff (Apache-2.0).\n"""\n'
CARD_OF_0_2_0 = rb"""---
library_name: diffusers
license: apache-2.0
pipeline_tag: image-to-image
tags:
- style-transfer
- styldiff
---

# style

A StyleDiffusion style: it repaints photos in the strokes of the painting that it was trained on.

![Public-domain photos, repainted](card_samples.jpg)

![The painting](card_painting.jpg)

## Use

With the `pipeline_styldiff` package, which runs none of the code in this repository:

```python
from pipeline_styldiff import StyleDiffusionPipeline

pipe = StyleDiffusionPipeline.from_pretrained('user/style')
pipe('photo.jpg').images[0].save("painted.png")
```

With diffusers alone, which runs `pipeline.py` and `adapter.py` from this repository:

```python
from diffusers import DiffusionPipeline
from PIL import Image

pipe = DiffusionPipeline.from_pretrained('user/style', custom_pipeline='user/style', trust_remote_code=True)
pipe(Image.open('photo.jpg')).images[0].save("painted.png")
```

## Settings

| Setting | Value |
| --- | --- |
| format\_version | 2 |
"""


@pytest.fixture(autouse=True)
def quick(hub, monkeypatch):
    """No painting of samples, and no pauses between the client's retries."""
    monkeypatch.setattr(pretrained, "SAMPLE_PHOTOS", list(pretrained.SAMPLE_PHOTOS)[:1])
    monkeypatch.setattr(pretrained, "SAMPLE_SIZE", (16, 16))
    monkeypatch.setattr(_http, "time", types.SimpleNamespace(**vars(time) | {"sleep": lambda seconds: None}))


@pytest.fixture
def fetch(refused, tmp_path):
    return lambda *options: refused("save", "user/style", "--output_dir", tmp_path / "copy", *options)


def licenses(hub):
    """That of the card, and that of the style."""
    card = ModelCard(hub.files("user/style")["README.md"].decode())
    return card.data.license, load("user/style").style.config.card["license"]


def change(hub, files):
    hub.commit("user/style", hub.files("user/style") | files)


def test_push_changes_the_license(hub, refused, tmp_path):
    pipe = load(STYLE)
    pipe.style.register_to_config(card={"license": "Mine alone"})
    pipe.save_pretrained(tmp_path / "style", include_base=True)
    push = ("push", tmp_path / "style", "user/style", "--include_base")
    assert refused(*push).endswith(f"{BAD_LICENSE}. Pass one of those as --license.")
    assert not hub.repos
    assert cli(*push, "--license", "CC-BY-4.0") == 0
    assert licenses(hub) == ("cc-by-4.0", "cc-by-4.0")


def test_the_stand_in_checks_a_card_at_the_commit_too(hub):
    hub.commit("user/style", {})
    hub.before["validate-yaml"] = lambda handler: handler.reply()
    with pytest.raises(BadRequestError, match=re.escape(BAD_LICENSE)):
        HfApi().upload_file(path_or_fileobj=b"---\nlicense: MIT\n---\n", path_in_repo="README.md", repo_id="user/style")


def test_a_license_picked_on_the_hubs_page_stays(hub):
    hub.commit("user/style", {"README.md": b"---\r\nlicense: mit\r\n---\r\n"})
    assert cli(*PUSH) == 0
    assert licenses(hub) == ("mit", "mit") and b"## Use" in hub.files("user/style")["README.md"]


@pytest.mark.parametrize(("name", "token"), [("user/granted", FINE_TOKEN), ("granted", FINE_TOKEN), ("team/a", TOKEN)])
def test_a_token_needs_only_the_right_to_that_repository(name, token, hub):
    hub.commit("user/granted", {}, private=True)
    assert cli("push", STYLE, name, "--include_base", "--token", token) == 0
    assert "model_index.json" in hub.files(name if "/" in name else f"user/{name}")


def test_a_push_without_a_token_asks_to_log_in(refused, monkeypatch):
    monkeypatch.delenv("HF_TOKEN")
    assert refused(*PUSH).endswith("Log in with a write token: hf auth login.")


@pytest.mark.parametrize(("token", "reason"), [("", NO_TOKEN), (OTHERS_TOKEN, NOT_FOUND), ("hf_wrong", BAD_TOKEN)])
def test_a_private_repository_asks_to_log_in(token, reason, hub, fetch, monkeypatch):
    hub.add_folder("user/style", STYLE)
    hub.repos["user/style"]["private"] = True
    monkeypatch.setenv("HF_TOKEN", token)
    assert "hf auth login" in fetch().partition(f"({reason.rstrip('.')})")[2]


def test_what_else_stops_a_download_is_named(hub, fetch):
    hub.commit("user/style", {"notes.txt": b"Soon"})
    assert "user/style is on the Hub, but holds no style" in fetch()
    hub.add_folder("user/style", STYLE)
    assert fetch("--revision", "v9").endswith("(Invalid rev id: v9). Check the revision.")
    with pytest.raises(OSError, match=r"larger than 0 MB\. Choose a smaller"):
        download_folder("user/style", largest=1000)
    hub.fail("/resolve/", 403, "Access to model user/style is restricted.", X_Error_Code="GatedRepo")
    assert "is restricted). Ask for access on its page" in fetch()


def test_offline_mode_is_named(refused, fetch, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert all(line.endswith("Unset HF_HUB_OFFLINE to go online.") for line in (refused(*PUSH), fetch()))


@pytest.mark.parametrize("xet", [False, True])
def test_full_storage_is_found_before_anything_is_sent(xet, hub, refused, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", not xet)
    hub.storage_full = True
    assert f"Cannot push to user/style ({STORAGE_FULL}). Free some storage" in refused(*PUSH, "--private")
    assert not hub.blobs


def test_storage_that_fills_after_the_check(hub, refused):
    hub.before["/preupload/"] = lambda handler: setattr(hub, "storage_full", True)
    assert f"failed ({STORAGE_FULL}). Free some storage" in refused(*PUSH, "--private")


@pytest.mark.parametrize(
    ("part", "status", "advice"),
    [
        ("whoami", 429, "Wait a few minutes"),
        ("validate-yaml", 503, "Try again later"),
        ("repos/create", 402, "See your plan"),
        ("/blobs/", 500, "Try again later"),
        ("/commit/", 400, "Mend that"),
    ],
)
def test_any_reason_comes_whole(part, status, advice, hub, refused):
    reason = " ".join(["A long reason."] * 40) + " Its end"
    hub.fail(part, status, reason)
    assert advice in refused(*PUSH).partition(f"({reason}). ")[2]


@pytest.mark.parametrize("part", ["whoami", "validate-yaml", "repos/create", "auth-check", "/batch", "/commit/"])
def test_a_hang_ends_a_push(part, hub, refused, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 0.1)
    hub.hang(part)
    assert "(the Hub did not answer in time). Check the network" in refused(*PUSH)


@pytest.mark.parametrize("part", ["/revision/", "/tree/", "/resolve/"])
def test_a_hang_ends_a_download(part, hub, fetch, monkeypatch):
    hub.add_folder("user/style", STYLE)
    hub.hang(part)
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 0.05)
    monkeypatch.setattr(file_download, "_ETAG_RETRY_TIMEOUT", 0.05)  # the client's own, for its retries
    assert "(the Hub did not answer in time). Check the network" in fetch()


def test_an_endless_timeout_does_not_stop_a_push(monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 1_500_000_000)
    assert cli(*PUSH) == 0


def test_a_commit_made_meanwhile_is_not_undone(hub, refused):
    hub.before["/commit/"] = lambda handler: change(hub, {"README.md": b"Mine"})
    assert refused(*PUSH).endswith(f"({STALE[:-1]}). The repository changed meanwhile. Try again.")
    assert hub.files("user/style")["README.md"] == b"Mine"


def test_a_pull_request_leaves_the_main_branch(hub):
    head = hub.add_folder("user/style", STYLE)
    load(STYLE).push_to_hub("user/style", include_base=True, create_pr=True)
    assert hub.repos["user/style"]["main"] == head and len(hub.repos["user/style"]["commits"]) == 2


@pytest.mark.parametrize(
    "card",
    [b"# Mine\n", b"---\nlicense: mit\ntags: [mine]\n---\n", b"---\n[broken\n---\nMine", "Caf\xe9".encode("latin-1")],
)
def test_the_users_card_and_other_files_stay(card, hub, caplog):
    mine = {"README.md": card, "notes.txt": b"a", "card_painting.jpg": b"b", "unet/notes.txt": b"c"}
    hub.commit("user/style", mine)
    assert cli(*PUSH) == 0 and cli(*PUSH, "--overwrite") == 0
    assert mine.items() < hub.files("user/style").items()
    assert "user/style/README.md is your own" in caplog.text


def test_what_the_user_edited_stays(hub, refused):
    assert cli(*PUSH) == 0
    card = hub.files("user/style")["README.md"] + b"\nThanks to my aunt.\n"
    change(hub, {"README.md": card})
    assert cli(*PUSH, "--overwrite") == 0
    assert hub.files("user/style")["README.md"] == card
    change(hub, {"pipeline.py": hub.files("user/style")["pipeline.py"] + b"# mine\n"})
    assert "already holds pipeline.py" in refused(*PUSH, "--overwrite")


@pytest.mark.parametrize(
    "name", ["model_index.json", "card_samples.jpg", f"unet/{WEIGHTS}", "style/config.json", "style"]
)
def test_a_file_of_the_users_is_not_overwritten(name, hub, refused):
    hub.commit("user/style", {name: b'{"_class_name": "Mine"}'})
    assert f"already holds {name}, " in refused(*PUSH, "--overwrite")
    assert len(hub.repos["user/style"]["commits"]) == 1


@pytest.mark.parametrize(
    "card",
    [
        CARD_OF_0_2_0,
        CARD_OF_0_2_0 + b"\nThanks to my aunt.\n",
        CARD_OF_0_2_0.replace(b"## Use", b"## Story\n\n## Use"),
        CARD_OF_0_2_0.replace(b"- styldiff\n", b"- styldiff\n- art\n"),
        b"# Mine\n",
    ],
    ids=["as pushed", "thanks", "section", "tag", "rewritten"],
)
def test_a_push_of_release_0_2_0_can_be_overwritten(card, hub, refused):
    hub.add_folder("user/style", FIXTURES / "format-1" / "adapter")
    picture = (FIXTURES / "format-1" / "photo.png").read_bytes()
    change(hub, dict.fromkeys(["pipeline.py", "style/adapter.py"], CODE_OF_0_2_0))
    change(hub, {"README.md": card, "card_samples.jpg": picture, "card_painting.jpg": picture})
    assert "pass --overwrite" in refused(*PUSH)
    assert cli(*PUSH, "--overwrite") == 0
    files = hub.files("user/style")
    assert load("user/style").style.config.format_version == 6 and files["pipeline.py"] != CODE_OF_0_2_0
    assert (files["README.md"] == card) == (card != CARD_OF_0_2_0)
    assert ("card_painting.jpg" in files) == (files["card_samples.jpg"] == picture) == (card == b"# Mine\n")
