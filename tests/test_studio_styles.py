"""The studio's runs, styles and logins, in a browser."""

import json
import re
import shutil
import zipfile
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import urlopen

import pytest
from browsing import (
    button,
    chromium,
    dial,
    drop,
    log_in,
    open_tab,
    result_of,
    running_studio,
    saved,
    state,
    tile,
    visit,
)
from conftest import FIXTURES, ROOT, levels, load, photo, train_options
from hub_stand_in import TOKEN
from PIL import Image
from playwright.sync_api import expect

from pipeline_styldiff.studio.trainer import Trainer

NAME = "तारों भरी रात 🌊 <b>${1+1}../"
TRAINING_PATIENCE = 400_000  # a real run, which without bfloat16 takes a minute to start on one core
STEP = re.compile(r"Step \d+ of \d+. Time left: \d")


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


def status(page):
    return page.locator("#card .status")


def choose(page, name):
    tile(page, name, "own").click()
    expect(page.locator("#card h3")).to_have_text(name)


def small_run(parts, folder):
    """As 0.2.0 kept a run for one browser, but on tiny models, and too long ever to end."""
    folder.mkdir(parents=True)
    words = train_options(parts, None, style=None, max_train_steps=10**6, checkpointing_steps=5, name=folder.name)
    options = {flag.removeprefix("--"): value for flag, value in zip(words[::2], words[1::2], strict=True)}
    (folder / "options.json").write_text(json.dumps(options))
    (folder / "log.txt").write_text("styldiff: Stopped.")
    shutil.copy(parts / "painting.png", folder)
    return folder


def test_from_a_painting_to_a_trained_style_that_is_renamed_packed_and_deleted(browser, tmp_path):
    Image.new("RGB", (1, 1)).save(tmp_path / "dot.png")
    photo().save(tmp_path / "macaw.png")
    shutil.copytree(FIXTURES / "format-6/instant", tmp_path / "kept/styles/earlier")
    with running_studio(tmp_path) as studio, visit(browser, studio) as page:
        result_of(page, lambda: drop(page, "photo", tmp_path / "macaw.png"))
        drop(page, "painting", tmp_path / "dot.png")
        state(page, "failed").wait_for()
        button(page, "Train this style").click()
        button(page, "Train").click()
        expect(page.locator(".toast-wrap")).to_contain_text("too small to give a style")

        open_tab(page, "Paint")
        result_of(page, lambda: drop(page, "painting", ROOT / "examples/paintings/cafe_terrace.jpg"))
        button(page, "Train this style").click()
        expect(page.locator("#card figure")).to_have_text("Its instant style")
        page.get_by_label("Name", exact=True).fill(NAME)
        dial(page, "Steps").fill("3")
        button(page, "Train").click()
        expect(page.locator("#card h3")).to_have_text(NAME)

        page.reload()
        tile(page, "starry").wait_for()
        result_of(page, lambda: drop(page, "photo", tmp_path / "macaw.png"))
        open_tab(page, "My styles")
        expect(page.locator("#card h3")).to_have_text(NAME)
        expect(button(page, "Stop")).to_be_visible()
        open_tab(page, "Paint")
        download = page.locator("#result a").get_attribute("href")
        tile(page, NAME).wait_for(timeout=TRAINING_PATIENCE)
        expect(tile(page, "Your painting")).to_have_attribute("aria-pressed", "true")
        assert page.locator("#result a").get_attribute("href") == download

        open_tab(page, "My styles")
        expect(page.locator("#card figure")).to_have_text(["The instant style", "The trained style"])
        folder = Path(re.search(r"from_pretrained\('(.*)'\)", page.locator("#card pre").inner_text())[1])
        assert folder == tmp_path / "kept/styles/तारों-भरी-रात-🌊-b-1-1"
        assert load(folder).style.config.card["name"] == NAME
        page.get_by_label("New name").fill("Café")
        button(page, "Rename").click()
        expect(page.locator("#card h3")).to_have_text("Café")
        for name in ("earlier", "Café"):
            choose(page, name)
            with zipfile.ZipFile(saved(page, button(page, "Download as a zip file")).path()) as archive:
                assert json.loads(archive.read(f"{name}/style/config.json"))["card"]["name"] == name
                assert not [file for file in archive.namelist() if file.endswith(("png", "jpg"))]

        button(page, "Paint with it").click()
        expect(page.locator("#result p")).to_contain_text("macaw-Café.png")
        assert levels(Image.open(saved(page, page.locator("#result a")).path()), load(folder)(photo())[0][0]) == 0
        with visit(browser, studio) as other_browser:
            tile(other_browser, "Café").wait_for()

        open_tab(page, "My styles")
        page.once("dialog", lambda question: question.dismiss())
        button(page, "Delete").click()
        choose(page, "earlier")
        assert folder.exists()
        choose(page, "Café")
        page.once("dialog", lambda question: question.accept())
        button(page, "Delete").click()
        expect(tile(page, "Café", "own")).to_have_count(0)
        assert [kept.name for kept in folder.parent.iterdir()] == ["earlier"]
        open_tab(page, "Paint")
        expect(page.locator("#result p")).to_contain_text("macaw-starry_night.png")
        expect(tile(page, "Café")).to_have_count(0)


def test_every_run_can_go_on_after_a_stop_a_crash_or_a_restart(browser, parts, tmp_path):
    first, second = (small_run(parts, tmp_path / "kept" / (32 * name) / name) for name in "ab")
    trainer = Trainer(tmp_path / "kept")
    photo().save(tmp_path / "macaw.png")
    try:
        with running_studio(tmp_path) as studio, visit(browser, studio) as page:
            result_of(page, lambda: drop(page, "photo", tmp_path / "macaw.png"))
            result_of(page, tile(page, "wave").click)
            open_tab(page, "My styles")
            choose(page, "a")
            button(page, "Continue").click()
            expect(page.locator("#card figure").last).to_have_text("The training so far", timeout=TRAINING_PATIENCE)
            trainer.running()[first].kill()
            expect(status(page)).to_contain_text(re.compile(r"crashed .* goes on from step \d+"))

            choose(page, "b")
            button(page, "Continue").click()
            expect(status(page)).to_contain_text(STEP, timeout=TRAINING_PATIENCE)
            open_tab(page, "Paint")
            studio.process.kill()
            with running_studio(tmp_path, "--port", studio.port):
                dial(page, "Strength").fill("0.5")
                note = page.locator("#result p")  # a page that was waiting for an answer reloads itself
                expect(note).to_contain_text(re.compile("no longer has your photo|chambord-starry_night.png"))
                result_of(page, lambda: drop(page, "photo", tmp_path / "macaw.png"))
                picked = page.locator("#styles [aria-pressed=true]").inner_text().strip()
                expect(note).to_contain_text({"wave": "macaw-wave", "Your painting": "macaw-starry_night"}[picked])

                open_tab(page, "My styles")
                choose(page, "a")
                button(page, "Continue").click()
                expect(page.locator(".toast-wrap")).to_contain_text("A style is being trained now")
                choose(page, "b")
                expect(status(page)).to_contain_text(STEP)
                assert list(trainer.running()) == [second]
                button(page, "Stop").click()
                expect(status(page)).to_contain_text(re.compile(r"Stopped. Continue goes on from step \d+"))
                choose(page, "a")
                button(page, "Continue").click()
                expect(status(page)).to_contain_text(STEP, timeout=TRAINING_PATIENCE)
                assert "Resuming from" in (first / "log.txt").read_text()
        assert trainer.statuses([first])[0].state == "stopped"  # with its studio
    finally:
        for process in trainer.running().values():
            process.kill()


def test_the_hub_behind_a_login(browser, hub_and_real_base, tmp_path):
    hub = hub_and_real_base
    hub.add_folder("user/waves", ROOT / "pipeline_styldiff/assets/wave")
    hub.repos["user/waves"]["private"] = True
    (tmp_path / "logins").write_text("first:one:1\n\nsecond:two\n")
    with running_studio(tmp_path, "--logins", tmp_path / "logins", "--no_training") as studio:
        with pytest.raises(HTTPError, match="401"):
            urlopen(f"{studio.address}config")
        with browser.new_page() as stranger:
            stranger.goto(studio.address)
            log_in(stranger, "first", "two")
            expect(stranger.get_by_text("Incorrect Credentials")).to_be_visible()

        with visit(browser, studio, login=("first", "one:1")) as page:
            toasts = page.locator(".toast-wrap")
            open_tab(page, "My styles")
            expect(button(page, "Train")).to_be_hidden()

            def add(source):
                tile(page, "New style", "own").click()
                page.get_by_label("Hub id or address").fill(source)
                button(page, "Add to my styles").click()

            add("<b>../kept</b>")
            expect(toasts).to_contain_text("'<b>../kept</b>' is not a Hub id")
            add("user/waves")
            expect(toasts).to_contain_text("paste a token that may read it")
            page.get_by_label("Token, for a private style").fill(TOKEN)
            for source in ("https://huggingface.co/user/waves/tree/main", "user/waves"):
                add(source)
                expect(page.locator("#card h3")).to_have_text("waves")
            expect(page.locator("#own button")).to_have_count(2)
            assert str(tmp_path) not in page.locator("#card").inner_text()

            def push(repository, token):
                page.get_by_label("Repository").fill(repository)
                page.get_by_label("With write access").fill(token)
                button(page, "Push to the Hub").click()

            button(page, "Share it on the Hub ▼").click()
            push("user/copy", "hf_wrong")
            expect(toasts).to_contain_text("Paste a valid token.")
            push("user/waves", TOKEN)
            expect(toasts).to_contain_text("or tick Replace")
            push("user/copy", TOKEN)
            expect(page.locator("#card")).to_contain_text("It was pushed to user/copy.")
            assert not re.search("hf auth|--overwrite", toasts.inner_text())
            page.get_by_label("New name").fill("Swell")
            button(page, "Rename").click()
            expect(page.locator("#card h3")).to_have_text("Swell")
            push("", TOKEN)
            expect(toasts).to_contain_text("Pushed Swell to")
            assert b"# Swell" in hub.files("user/copy")["README.md"]

        with visit(browser, studio, login=("second", "two")) as page:
            expect(tile(page, "Swell")).to_have_count(0)
        with visit(browser, studio, login=("first", "one:1")) as page:
            tile(page, "Swell").wait_for()
