import re
import shutil
import zipfile
from concurrent.futures import ThreadPoolExecutor
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import numpy as np
import psutil
import pytest
from browsing import running_studio, visit
from conftest import FIXTURES, ROOT, levels, load, photo, seeded
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from pipeline_styldiff.bundled import PAINTING, STYLES
from pipeline_styldiff.loading import load_any_pipeline
from pipeline_styldiff.studio.shelf import Shelf, known_or_new

PICTURE = photo((240, 160), "horses")
expect.set_options(timeout=90_000)
TRAINING_PATIENCE = 300_000  # a real run, which without bfloat16 takes a minute to start on one core


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("studio")
    PICTURE.save(folder / "horses.png")
    return folder


@pytest.fixture(scope="module")
def address(home, tiny_style, browser):
    with running_studio(
        home, "--styles", tiny_style, FIXTURES / "format-1" / "arbitrary", env={"GRADIO_SERVER_NAME": "0.0.0.0"}
    ) as address:
        yield address


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def drop(page, where, file):
    page.locator(f"#{where} input[type=file]").set_input_files(file)


def result_of(page, action):
    """The full-size download that `action` leads to."""
    sources = "[...document.querySelectorAll('#result img')].map(picture => picture.src)"
    before = page.evaluate(sources)
    action()
    page.wait_for_function(f"old => new Set({sources}.filter(source => !old.includes(source))).size == 2", arg=before)
    with page.expect_download() as download:
        button(page, "Download at full size").click()
    return Image.open(download.value.path())


def set_number(page, label, value):
    page.get_by_label(f"number input for {label}").fill(str(value))


def test_upload_paint_adjust_and_download(browser, address, home, starry, tiny_style):
    with visit(browser, address) as page:
        assert levels(result_of(page, lambda: drop(page, "photo", home / "horses.png")), starry(PICTURE)[0][0]) == 0
        expect(page.locator("#result img")).to_have_count(2)
        result = result_of(page, button(page, "Another variation").click)
        assert levels(result, starry(PICTURE, generator=seeded(1))[0][0]) == 0

        for label, value in (("Keep the photo's colours", 1), ("Keep the photo's tones", 0.5)):
            set_number(page, label, value)
            result_of(page, lambda: page.keyboard.press("Tab"))
        result_of(page, page.locator("#styles img").nth(len(STYLES)).click)
        set_number(page, "Strength", 0.6)
        result = result_of(page, lambda: page.keyboard.press("Tab"))
        wanted = load(tiny_style)(PICTURE, strength=0.6, preserve_color=True, preserve_tones=0.5, generator=seeded(1))
        assert levels(result, wanted[0][0]) == 0

        with visit(browser, address, width=390) as phone:
            expect(phone.locator("#result img")).to_have_count(0)
            result = result_of(phone, lambda: drop(phone, "photo", home / "horses.png"))
            assert levels(result, starry(PICTURE)[0][0]) == 0
            assert phone.evaluate("document.documentElement.scrollWidth") <= 390
            phone.screenshot(path=home / "phone.png", full_page=True)


def test_a_brushed_mask_and_a_blend(browser, address, home, starry, tiny_style, tmp_path):
    with visit(browser, address) as page:
        result_of(page, lambda: drop(page, "photo", home / "horses.png"))
        page.get_by_text("Paint only where I brush").click()
        canvas = page.locator("#mask canvas").first
        canvas.scroll_into_view_if_needed()
        page.wait_for_timeout(2000)  # the editor draws itself, and gives no sign when it is done
        box = canvas.bounding_box()
        x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        page.mouse.move(x - 20, y)
        page.mouse.down()
        page.mouse.move(x + 20, y, steps=5)
        page.mouse.up()
        changed = (np.asarray(result_of(page, button(page, "Paint").click)) != np.asarray(PICTURE)).any(2)
        page.screenshot(path=home / "paint.png", full_page=True)
        assert 0.01 < changed.mean() < 0.4 and changed[80, 120]
        rest = np.asarray(result_of(page, page.get_by_label("Keep what I brush").check)) != np.asarray(PICTURE)
        assert rest.any(2).mean() > 0.6 and not rest[80, 120].any()

        page.locator("#photo").get_by_label("Clear").click()
        photo().save(tmp_path / "other.png")
        plain = result_of(page, lambda: drop(page, "photo", tmp_path / "other.png"))
        assert levels(plain, starry(photo())[0][0]) == 0 == levels(plain, result_of(page, button(page, "Paint").click))

        page.get_by_text("Blend with a second style").click()
        page.get_by_label("Second style").click()
        with pytest.raises(ValueError, match="base"):
            starry(photo(), styles=["starry", tiny_style])
        page.get_by_role("option", name="tiny").click()
        expect(page.locator(".toast-wrap")).to_contain_text("base")
        blended = result_of(page, page.locator("#styles img").nth(len(STYLES)).click)
        assert levels(blended, load(tiny_style)(photo(), styles=[tiny_style] * 2)[0][0]) == 0


def test_an_arbitrary_model_paints_after_the_visitors_painting(browser, address, home, parts):
    model = load_any_pipeline(FIXTURES / "format-1" / "arbitrary")
    with visit(browser, address) as page:
        result_of(page, lambda: drop(page, "photo", home / "horses.png"))
        result = result_of(page, page.locator("#styles img").nth(len(STYLES) + 1).click)
        assert levels(result, model(PICTURE, PAINTING)[0][0]) == 0
        page.get_by_text("A painting, for a model that takes any").click()
        result = result_of(page, lambda: drop(page, "any-painting", parts / "content" / "owl.png"))
        assert levels(result, model(PICTURE, parts / "content" / "owl.png")[0][0]) == 0


def test_bad_files_are_explained_as_text(browser, address, home, tmp_path):
    (tmp_path / "cut.png").write_bytes((home / "horses.png").read_bytes()[:900])
    with (tmp_path / "huge.jpg").open("wb") as file:
        file.truncate(70_000_000)
    with visit(browser, address) as page:
        button(page, "Paint").click()
        expect(page.get_by_text("Drop in a photo first.")).to_be_visible()
        drop(page, "photo", tmp_path / "huge.jpg")
        expect(page.get_by_text("size").and_(page.locator(".toast-body *"))).to_be_visible()
        drop(page, "photo", tmp_path / "cut.png")
        expect(page.locator(".toast-wrap")).to_contain_text("cut.png is cut short")
        page.get_by_text("Add a style from the Hub").click()
        page.get_by_label("Hub id").fill("<b>../kept</b>")
        button(page, "Add to the gallery").click()
        expect(page.locator(".toast-wrap")).to_contain_text("'<b>../kept</b>' is not a Hub id")
        assert "styldiff-studio-" not in page.locator(".toast-wrap").inner_text()


def test_train_stop_go_on_and_use_the_style(browser, address, home):
    with visit(browser, address) as page:
        page.get_by_role("tab", name="Train a style").click()
        drop(page, "painting", ROOT / "examples/photos/lemur.jpg")
        expect(page.locator("#preview img")).to_be_visible()
        page.get_by_label("Name").fill("../my <b>own")
        set_number(page, "Steps", 16)
        button(page, "Train").click()
        progress = page.get_by_label("Progress")
        expect(progress).to_have_value(re.compile(r"Step \d+ of 16. Time left: \d"), timeout=TRAINING_PATIENCE)
        button(page, "Stop").click()
        expect(progress).to_have_value(re.compile("Stopped"))
        assert len(list(home.glob("kept/*/my-b-own/checkpoint-*"))) == 1
        button(page, "Continue").click()
        expect(button(page, "Stop")).to_be_enabled()

        page.reload()
        page.get_by_role("tab", name="Train a style").click()
        expect(progress).to_have_value(re.compile("Done: my-b-own is in your gallery"), timeout=TRAINING_PATIENCE)
        expect(page.locator("#preview img")).to_be_visible()
        folder = re.search(r"from_pretrained\('(.*)'\)", progress.input_value())[1]
        button(page, "Pack as a zip file").click()
        with page.expect_download() as download:
            button(page, "Download the zip file").click()
        names = zipfile.ZipFile(download.value.path()).namelist()
        assert "my-b-own/model_index.json" in names and not [name for name in names if name.endswith(("png", "jpg"))]
        page.screenshot(path=home / "train.png", full_page=True)

        page.get_by_role("tab", name="Paint").click()
        result = result_of(page, lambda: drop(page, "photo", home / "horses.png"))
        assert levels(result, load(folder)(PICTURE)[0][0]) == 0
        expect(page.locator("#styles img")).to_have_count(len(STYLES) + 3)
        with visit(browser, address) as stranger:
            expect(stranger.locator("#styles img")).to_have_count(len(STYLES) + 2)


def test_it_listens_on_loopback_and_serves_only_its_own(address, home):
    port = int(address.rstrip("/").rpartition(":")[2])
    listening = [c.laddr for c in psutil.net_connections() if c.status == psutil.CONN_LISTEN]
    assert [ip for ip, own in listening if own == port] == ["127.0.0.1"]
    assert '"analytics_enabled":false' in urlopen(f"{address}config").read().decode()
    files = [home / "horses.png", home / "kept/common/starry.jpg", STYLES["starry"] / "model_index.json"]
    for request in [
        *(f"{address}gradio_api/file={file}" for file in files),
        Request(address, headers={"Host": "a.test"}),
    ]:
        with pytest.raises(HTTPError) as refusal:
            urlopen(request)
        assert refusal.value.code in (400, 403)


def test_requests_at_once_do_not_mix_styles(tiny_style, other_style, tmp_path):
    shelf, styles = Shelf(tmp_path, [], public=False), [tiny_style, other_style] * 4
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda style: shelf.paint(photo(), style), styles))
    wanted = {style: load(style)(photo())[0][0] for style in styles[:2]}
    assert all(levels(result, wanted[style]) == 0 for result, style in zip(results, styles, strict=True))
    blended = load(tiny_style)(photo(), styles=styles[:2], style_weights=[3, 1])[0][0]
    assert levels(shelf.paint(photo(), tiny_style, other_style, 0.25), blended) == 0


def test_the_hub_and_what_strangers_may_not_do(tiny_style, hub_and_real_base, tmp_path):
    own, public = (Shelf(tmp_path / str(public), [], public) for public in (False, True))
    hub, visitor = hub_and_real_base, known_or_new("../elsewhere")
    with pytest.raises(ValueError, match="token"):
        public.push(tiny_style, "user/tiny", "", private=True)
    assert not hub.repos
    hub.add_folder("user/tiny", tiny_style)
    assert [own.fetch(visitor, "user/tiny") for _ in range(2)] == ["tiny", "tiny-2"]
    assert levels(own.paint(photo(), own.find(visitor, "tiny")), load(tiny_style)(photo())[0][0]) == 0
    with pytest.raises(ValueError, match="not in your gallery"):
        own.find(known_or_new(None), "tiny")
    with pytest.raises(ValueError, match="usual base"):
        public.fetch(visitor, "user/tiny")
    hub.add_folder("user/starry", STYLES["starry"])
    assert public.fetch(visitor, "user/starry") == "starry-2"
    hub.repos["user/starry"]["private"] = True
    with pytest.raises(OSError, match="cannot be fetched"):
        public.fetch(visitor, "user/starry")
    with pytest.raises(ValueError, match="not a Hub id"):
        own.fetch(visitor, str(tiny_style))
