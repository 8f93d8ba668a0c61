"""The studio's first two tabs, in a browser."""

import zipfile
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import unquote
from urllib.request import Request, urlopen

import numpy as np
import psutil
import pytest
from browsing import (
    button,
    chromium,
    dial,
    drop,
    on_the_screen,
    open_tab,
    result_of,
    running_studio,
    saved,
    state,
    tile,
    visit,
)
from clips import write_clip
from conftest import FIXTURES, ROOT, levels, photo, seeded
from PIL import Image
from playwright.sync_api import expect

from pipeline_styldiff import StyleDiffusionPipeline
from pipeline_styldiff.bundled import PAINTING, PHOTOS, STYLES
from pipeline_styldiff.loading import load_any_pipeline
from pipeline_styldiff.video.survey import survey

PICTURE, LARGE = photo((240, 160), "horses"), photo((2400, 1600), "horses")
CAFE = ROOT / "examples/paintings/cafe_terrace.jpg"
DRAG_AND_DROP = """(zone, [name, bytes]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
    const options = {dataTransfer, bubbles: true, cancelable: true};
    return ["dragover", "drop"].map(kind => zone.dispatchEvent(new DragEvent(kind, options)));
}"""
RECORD_STATES = """result => {
    window.seen = [];
    const record = () => seen.push([result.dataset.state, !!result.querySelector("a[href]")]);
    new MutationObserver(record).observe(result, {attributeFilter: ["data-state"]});
}"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("studio")
    PICTURE.save(folder / "horses.png")
    LARGE.save(folder / "large.png", compress_level=1)
    photo().save(folder / "other.png")
    (folder / "cut.png").write_bytes((folder / "horses.png").read_bytes()[:900])
    return folder


@pytest.fixture(scope="module")
def studio(home, tiny_style, browser):
    styles = [tiny_style, FIXTURES / "format-1" / "arbitrary"]
    with running_studio(home, "--styles", *styles, env={"GRADIO_SERVER_NAME": "0.0.0.0"}) as studio:
        yield studio


@pytest.fixture
def page(browser, studio, home):
    """With `PICTURE` in the style `starry`."""
    with visit(browser, studio) as page:
        result_of(page, lambda: drop(page, "photo", home / "horses.png"))
        result_of(page, tile(page, "starry").click)
        yield page


def test_the_first_screen_is_a_photo_a_painting_and_a_result(browser, studio, home):
    with visit(browser, studio) as page:
        wanted = StyleDiffusionPipeline.from_painting(PAINTING)(PHOTOS / "chambord.jpg")[0][0]
        assert levels(Image.open(saved(page, page.locator("#result a[href]")).path()), wanted) == 0
        for part in ("#photo .zone img", "#painting .zone img", "#result .after", "#result a"):
            expect(page.locator(part)).to_be_in_viewport()
        assert result_of(page, button(page, "Example: macaw").click).size == Image.open(PHOTOS / "macaw.jpg").size

        result_of(page, lambda: drop(page, "photo", home / "horses.png"))
        expect(page.locator("#styles .waiting")).to_have_count(0)
        thumbnails = page.locator("#styles .picture").evaluate_all("all => all.map(x => x.style.backgroundImage)")
        assert len(set(thumbnails)) == len(STYLES) + 4
        result_of(page, tile(page, "wave").click)
        result = result_of(page, lambda: drop(page, "painting", CAFE))
        expect(tile(page, "Your painting")).to_have_attribute("aria-pressed", "true")
        assert levels(result, StyleDiffusionPipeline.from_painting(CAFE)(PICTURE)[0][0]) == 0
        result = result_of(page, tile(page, "arbitrary").click)
        assert levels(result, load_any_pipeline(FIXTURES / "format-1" / "arbitrary")(PICTURE, CAFE)[0][0]) == 0


def test_each_way_of_setting_a_dial_repaints(page, starry):
    wanted = {}

    def check(action, **more):
        wanted.update(more)
        assert levels(result_of(page, action), starry(PICTURE, generator=seeded(1), **wanted)[0][0]) == 0

    check(button(page, "Another variation").click)
    check(lambda: dial(page, "Keep the photo's colours").fill("0.5"), preserve_color=0.5)
    check(lambda: dial(page, "Keep the photo's tones").press("ArrowUp"), preserve_tones=0.05)
    check(lambda: page.get_by_label("range slider for Strength").press("ArrowLeft"), strength=0.95)
    check(lambda: page.locator("#strength").get_by_label("Reset to default value").click(), strength=1)
    check(lambda: dial(page, "Keep faces").fill("0"), preserve_faces=0)
    assert result_of(page, tile(page, "scream").click).size == PICTURE.size  # which has only one variation


def test_the_last_action_wins_and_what_is_shown_is_downloaded(page, home, starry):
    drop(page, "photo", home / "large.png")
    state(page, "preview").wait_for()
    assert on_the_screen(page).size == (768, 512) and not page.locator("#result a[href]").count()

    def vary_and_then_leave_the_photo():
        button(page, "Another variation").click()
        expect(page.locator("#result p")).to_contain_text("Out of date")
        assert not page.locator("#result a[href]").count()
        dial(page, "Strength").fill("0")

    assert levels(result_of(page, vary_and_then_leave_the_photo), LARGE) == 0
    assert levels(on_the_screen(page), LARGE.resize((1600, 1067))) < 2

    def change_the_photo_during_a_repaint():
        dial(page, "Strength").fill("1")
        state(page, "preview").wait_for()
        drop(page, "photo", home / "other.png")
        expect(page.locator("#result p")).to_contain_text("other-starry.png")

    result = result_of(page, change_the_photo_during_a_repaint)
    assert levels(result, starry(photo(), generator=seeded(1))[0][0]) == 0
    assert on_the_screen(page).size == result.size


def test_a_fine_brush_shows_its_middle_first_with_nothing_to_download(page, home, starry):
    (picture := photo((512, 400), "horses")).save(home / "medium.png")
    result_of(page, lambda: drop(page, "photo", home / "medium.png"))
    page.locator("#result [data-state]").evaluate(RECORD_STATES)
    result = result_of(page, lambda: dial(page, "Brush size").fill("0.625"))
    seen = [tuple(x) for x in page.evaluate("seen") if x[0] != "stale"]
    assert seen == [("middle", False), ("done", True)]
    assert levels(result, starry(picture, brush_size=0.625)[0][0]) == 0


def test_a_print_has_its_size_resolution_and_format(page, starry):
    button(page, "Print size and format ▼").click()
    result_of(page, page.get_by_label("TIFF").check)
    result_of(page, lambda: page.get_by_label("Dots per inch").fill("300"))
    result = result_of(page, lambda: page.get_by_label("Width in pixels").fill("900"))
    assert (result.format, result.size, result.info["dpi"]) == ("TIFF", (900, 600), (300, 300))
    assert levels(result, starry(PICTURE, width=900)[0][0]) == 0
    page.get_by_label("Width in pixels").fill("90000")
    expect(state(page, "failed")).to_contain_text("past the limit")
    assert not page.locator("#result a[href]").count()


def test_a_mask_paints_or_protects_and_belongs_to_its_photo(page, home, starry):
    def changed(action):
        return (np.asarray(result_of(page, action)) != np.asarray(PICTURE)).any(2)

    def brush():
        canvas = page.locator("#mask canvas")
        expect(canvas).to_have_attribute("width", "240")
        canvas.hover()
        page.mouse.down()
        canvas.hover(position={"x": 160, "y": 80})
        page.mouse.up()

    button(page, "Mask ▼").click()
    stroke = changed(brush)
    assert 0.01 < stroke.mean() < 0.2 and stroke[80, 120] and stroke[80, 160]
    rest = changed(page.get_by_label("Protect it").check)
    assert rest.mean() > 0.8 and not rest[80, 120]
    assert (changed(button(page, "Invert").click) == stroke).all()
    assert not changed(button(page, "Fill").click).any()
    assert (changed(button(page, "Undo").click) == stroke).all()
    assert levels(result_of(page, button(page, "Clear").click), starry(PICTURE)[0][0]) == 0
    assert changed(brush).mean() < 0.99

    drop(page, "photo", home / "cut.png")
    expect(page.locator("#mask canvas")).to_be_hidden()
    assert levels(result_of(page, lambda: drop(page, "photo", home / "other.png")), starry(photo())[0][0]) == 0
    expect(page.locator("#mask canvas")).to_be_visible()


def test_a_blend(page, starry):
    button(page, "Variation, boldness and blend ▼").click()
    tile(page, "tiny", "second").click()
    expect(state(page, "failed")).to_contain_text("base")
    tile(page, "any", "second").click()
    expect(state(page, "failed")).to_contain_text("cannot be blended")
    blended = result_of(page, tile(page, "Your painting", "second").click)
    instant = StyleDiffusionPipeline.from_painting(PAINTING).style
    assert levels(blended, starry(PICTURE, styles=[starry.style, instant])[0][0]) == 0


def test_dropped_files_stay_on_the_page_and_bad_ones_are_explained_as_text(page, home, starry, tmp_path):
    with (tmp_path / "huge.jpg").open("wb") as file:
        file.truncate(210_000_000)
    drop(page, "photo", tmp_path / "huge.jpg")
    expect(page.locator("#photo")).to_contain_text("huge.jpg is larger than 200 MB")

    def let_fall(where, file):
        left_to_the_browser = page.locator(where).evaluate(DRAG_AND_DROP, [file.name, list(file.read_bytes())])
        assert left_to_the_browser == [False, False]

    let_fall("#result", home / "other.png")
    assert levels(result_of(page, lambda: let_fall("#photo .zone", home / "other.png")), starry(photo())[0][0]) == 0
    let_fall("#photo .zone", home / "cut.png")
    expect(page.locator("#result p")).to_contain_text("Out of date. cut.png is cut short")
    Image.new("RGB", (1, 1)).save(tmp_path / "dot.png")
    result_of(page, lambda: drop(page, "photo", home / "other.png"))
    drop(page, "painting", tmp_path / "dot.png")
    expect(state(page, "failed")).to_contain_text("too small to give a style")
    for typed, seen in (("7", "7"), ("", "None")):
        dial(page, "Strength").fill(typed)
        expect(state(page, "failed")).to_contain_text(f"Strength must be a number from 0 to 1, not {seen}.")
    page.route("**/queue/join*", lambda route: route.fulfill(status=503, json={"detail": "The queue is full."}))
    dial(page, "Strength").fill("1")
    expect(state(page, "failed")).to_contain_text("could not paint this")


def test_an_upload_that_the_studio_has_lost_is_asked_for_again(page, home, starry):
    photo((50, 40)).save(home / "lost.png")
    result_of(page, lambda: drop(page, "photo", home / "lost.png"))
    uploads = Path(unquote(page.locator("#result a").get_attribute("href").partition("=")[2])).parents[1]
    (upload,) = uploads.glob("*/lost.png")
    upload.unlink()
    dial(page, "Strength").fill("0.5")
    expect(state(page, "failed")).to_contain_text("no longer has your photo. Drop it in again.")
    result = result_of(page, lambda: drop(page, "photo", home / "lost.png"))
    assert levels(result, starry(photo((50, 40)), strength=0.5)[0][0]) == 0


def test_on_a_phone_the_page_scrolls_and_the_picture_stays_in_view(browser, studio):
    with visit(browser, studio, width=390, is_mobile=True, has_touch=True) as page:
        state(page, "done").wait_for()
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        screen = page.context.new_cdp_session(page)
        for y in range(250, 40, -20):  # a swipe over the picture
            kind = "touchStart" if y == 250 else "touchMove"
            screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": 195, "y": y}]})
        screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        page.wait_for_function("scrollY > 100")
        slider = page.get_by_label("range slider for Keep the photo's tones")
        result_of(page, slider.tap)
        for part in (slider, page.locator("#result .after"), page.locator("#result a")):
            expect(part).to_be_in_viewport(ratio=0.99)


def test_several_photos_and_a_video(page, home, starry, tmp_path):
    result_of(page, lambda: dial(page, "Strength").fill("0.5"))
    write_clip(clip := tmp_path / "clip.mp4", [photo((64, 48))] * 50, sound=None)
    open_tab(page, "Several")
    drop(page, "files", home / "horses.png", home / "cut.png", home / "other.png", clip)
    expect(page.locator("#files")).to_contain_text("4 files")
    dial(page, "Paint at most").fill("1")
    button(page, "Paint all").click()
    report = page.locator("#batch")
    expect(report).to_contain_text("Done. 3 of 4 painted with starry.")
    expect(report).to_contain_text("cut.png is cut short")
    expect(report).to_contain_text("clip.mp4 is painted up to second 1 only")
    assert "styldiff-studio" not in report.inner_text()
    page.wait_for_function("document.querySelector('#batch video').videoWidth == 64")
    zipfile.ZipFile(saved(page, report.get_by_text("Download all")).path()).extractall(tmp_path / "all")
    assert sorted(file.name for file in (tmp_path / "all").iterdir()) == ["clip.mp4", "horses.png", "other.png"]
    assert levels(Image.open(tmp_path / "all/horses.png"), starry(PICTURE, strength=0.5)[0][0]) == 0
    assert survey(tmp_path / "all/clip.mp4").clock.shown_until == pytest.approx(1, abs=0.05)


def test_a_video_shows_its_progress_and_can_be_cancelled(page, home, tmp_path):
    scenes = [photo((320, 240), name) for name in ("horses", "macaw", "cat")]
    write_clip(clip := tmp_path / "long.mp4", scenes * 300, sound=None)
    open_tab(page, "Several")
    drop(page, "files", home / "other.png", clip)
    expect(page.locator("#files")).to_contain_text("2 files")
    button(page, "Paint all").click()
    expect(page.locator("#batch")).to_contain_text("/900")
    button(page, "Cancel").click()
    expect(page.locator("#batch")).to_contain_text("Cancelled. 1 of 2 painted")
    assert Image.open(saved(page, page.locator("#batch a")).path()).size == photo().size


def test_it_listens_on_loopback_and_serves_only_its_own(studio, home):
    listening = [c.laddr for c in psutil.net_connections() if c.status == psutil.CONN_LISTEN]
    assert [ip for ip, own in listening if own == studio.port] == ["127.0.0.1"]
    assert '"analytics_enabled":false' in urlopen(f"{studio.address}config").read().decode()
    (home / "kept/note.txt").write_text("kept")
    files = [home / "horses.png", home / "kept/note.txt", STYLES["starry"] / "model_index.json"]
    for request in [
        *(f"{studio.address}gradio_api/file={file}" for file in files),
        Request(studio.address, headers={"Host": "a.test"}),
    ]:
        with pytest.raises(HTTPError) as refusal:
            urlopen(request)
        assert refusal.value.code in (400, 403)
