"""What instant styles make of a painting, and what they must never show of it."""

import numpy as np
import pytest
import torch
from conftest import levels, photo, portrait, seeded, train_options
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageFilter, ImageOps
from test_instant import instant, paint

from pipeline_styldiff.bundled import PAINTING
from pipeline_styldiff.imaging.filters import from_ycc, luma, to_ycc
from pipeline_styldiff.imaging.palette import in_palette
from pipeline_styldiff.imaging.pictures import to_tensor
from pipeline_styldiff.imaging.transport import fair_prices
from pipeline_styldiff.patches import mosaic
from pipeline_styldiff.patches.bank import BARRED_LEVEL, Bank
from pipeline_styldiff.storage.instant_styles import canvas_of
from pipeline_styldiff.training.losses.distances import ssim

STARRY = Image.open(PAINTING).convert("RGB").resize((320, 256))
SKY = Image.new("RGB", (192, 192), (120, 160, 220))


@pytest.fixture(scope="module")
def pipe():
    return instant(STARRY, style_size=256)


@pytest.fixture(scope="module")
def painted_in():
    return {mode: instant(STARRY.convert(mode), style_size=96) for mode in ("1", "L", "RGB")}


def grey(picture):
    return np.asarray(picture.convert("L"), float)


def strokes(picture):
    return grey(picture) - grey(picture.filter(ImageFilter.GaussianBlur(3)))


def magenta_share(picture):
    red, green, blue = np.asarray(picture, float).transpose(2, 0, 1)
    return np.mean(np.minimum(red, blue) - green > 80)


@given(st.integers(0, 2**31))
def test_colours_go_to_ycc_and_back(seed):
    x = torch.rand(1, 3, 5, 7, generator=seeded(seed)) * 2 - 1
    assert torch.allclose(from_ycc(to_ycc(x)), x, atol=1e-5)


@given(st.integers(0, 2**31))
def test_the_quick_search_finds_the_cheapest(seed):
    bids, terms = (torch.randn(shape, generator=seeded(seed)) for shape in ((300, 5), (5, 192)))
    assert torch.equal(mosaic.cheapest(bids, terms), (bids @ terms).argmin(1))


@given(st.integers(0, 2**31))
def test_prices_give_each_choice_its_share(seed):
    costs = torch.rand(400, 4, generator=seeded(seed)) + torch.tensor([0, 0.5, 1, 2])
    shares = torch.tensor([0.1, 0.2, 0.3, 0.4])
    chosen = (costs + fair_prices(costs, shares, 0.2, 100)).argmin(1)
    assert torch.allclose(chosen.bincount(minlength=4) / 400, shares, atol=0.12)


def test_a_pictures_own_patches_lay_it_again():
    x = to_ycc(to_tensor(photo((64, 48))))
    padded, nothing = torch.nn.functional.pad(x, [4] * 4, "replicate"), torch.zeros(1, 1, 56, 72)
    own = mosaic.Mosaic(Bank(padded, nothing, nothing, 0), nothing[:, :, :48, :64])
    own.look_at(x)
    own.names = own.places
    assert torch.allclose(own.laid(), x, atol=1e-5)


@pytest.mark.parametrize("name", ["macaw", "cameraman"])
def test_any_photo_gets_the_whole_palette_and_no_other_hue(name):
    colours = torch.tensor([[-0.5, 0.4, 0.0], [0.5, -0.4, 0.0]]).repeat(20, 1)
    _, blue, red = in_palette(to_ycc(to_tensor(photo(name=name))), colours)[0]
    assert red.abs().max() < 1e-4 and 0.35 < (blue > 0).float().mean() < 0.65


@given(st.tuples(*[st.sampled_from([0, 128, 255])] * 3), st.sampled_from(["1", "L", "RGB"]))
def test_a_photo_of_one_colour_gets_finite_paint_from_any_palette(painted_in, colour, mode):
    seen = []
    painted_in[mode](Image.new("RGB", (40, 24), colour), callback_on_step_end=lambda *given: seen.append(given[3]))
    assert seen[0]["latents"].abs().max() < 2


def test_faithfulness_runs_from_bold_to_close():
    original = photo((160, 128), "chambord")
    results = [paint(instant(STARRY, style_size=256, faithfulness=x), original) for x in (0.1, 0.56, 0.95)]
    bold, usual, close = (float(ssim(luma(to_tensor(x)), luma(to_tensor(original)))) for x in results)
    assert bold + 0.1 < usual < close - 0.1


def test_a_larger_style_size_gives_larger_strokes():
    fine, broad = (strokes(paint(instant(PAINTING, style_size=side), SKY)) for side in (192, 768))
    assert np.diff(broad, axis=0).std() / broad.std() < 0.8 * np.diff(fine, axis=0).std() / fine.std()


def test_each_of_several_paintings_gives_its_colours_and_the_sheets_padding_none():
    red, green = (ImageOps.colorize(STARRY.convert("L"), dark, "white") for dark in ("darkred", "darkgreen"))
    result = np.asarray(paint(instant([red, green.crop((0, 0, 150, 256))], style_size=128), photo((160, 128))), float)
    assert 0.2 < np.mean(result[..., 0] > result[..., 1]) < 0.8
    assert np.mean(result.max(2) < 40) < 0.01


def test_a_flat_sky_gets_strokes_that_do_not_repeat_or_mirror(pipe):
    marks = strokes(paint(pipe, SKY))
    assert marks.std() > 8
    spectrum = np.fft.rfft2(marks)
    repeats = np.fft.irfft2(spectrum * spectrum.conj()) / (marks**2).sum()
    repeats = np.roll(repeats, (7, 7), (0, 1))
    repeats[:15, :15] = 0
    mirrors = np.fft.irfft2(spectrum * np.fft.rfft2(marks[:, ::-1]).conj()) / (marks**2).sum()
    assert repeats.max() < 0.15 and mirrors.max() < 0.15


def test_white_paper_shows_no_grid():
    drawing = ImageOps.colorize(STARRY.convert("L"), "black", "ivory", whitepoint=110)
    marks = strokes(paint(instant(drawing, style_size=256), Image.new("RGB", (128, 128), "white")))
    assert marks.reshape(32, 4, 32, 4).mean((0, 2)).std() < 0.1 * marks.std()


@pytest.mark.parametrize("corner", [(6, 236), (270, 236), (140, 242), (4, 4)])
def test_a_signature_is_never_used(corner):
    signed = STARRY.copy()
    ImageDraw.Draw(signed).text(corner, "Vincent", "magenta", stroke_width=1)
    pipe = instant(signed, style_size=256)
    magenta = Image.blend(photo((128, 128)), Image.new("RGB", (128, 128), "magenta"), 0.5)
    assert magenta_share(signed) > 0.002 and magenta_share(paint(pipe, magenta)) == 0


def test_a_portraits_face_is_never_used():
    rarity = instant(portrait(256).filter(ImageFilter.ModeFilter(5)), style_size=256).style.weights()["rarity"]
    assert (rarity[24:38, 26:39] == BARRED_LEVEL).all() and (rarity[8:56, 8:16] < BARRED_LEVEL).all()


def test_a_thing_in_the_painting_stays_out_of_the_sky():
    furnished = STARRY.copy()
    ImageDraw.Draw(furnished).rectangle((140, 100, 175, 125), "magenta", "black", 4)
    assert magenta_share(paint(instant(furnished, style_size=256), SKY)) < 0.1 * magenta_share(furnished)


def hung(frame, margins, turn):
    framed = ImageOps.expand(ImageOps.expand(STARRY, frame // 3, (200, 0, 220)), frame, "magenta")
    return ImageOps.expand(framed, margins, (225, 220, 210)).rotate(turn, Image.BICUBIC, fillcolor=(225, 220, 210))


@settings(max_examples=10)
@given(st.integers(9, 30), st.tuples(*[st.integers(20, 90)] * 4), st.floats(-3, 3))
def test_a_frame_and_its_wall_are_cut_off(frame, margins, turn):
    canvas = canvas_of(hung(frame, margins, turn), None)
    assert magenta_share(canvas) < 0.005 and canvas.width * canvas.height > 0.6 * 320 * 256


def test_a_dull_photo_of_a_wall_is_brightened_and_a_dull_scan_is_not():
    bright, dull = (canvas_of(hung(12, 80, 0).point(lambda level, x=x: level * x), None) for x in (1, 0.65))
    assert abs(grey(dull).mean() - grey(bright).mean()) < 0.15 * grey(bright).mean()
    assert levels(canvas_of(scan := STARRY.point(lambda level: level * 0.65), None), scan) == 0


def test_what_has_no_frame_and_what_the_user_crops_is_left_alone():
    for picture in (STARRY, photo((320, 256), "brandenburg_gate"), photo((320, 256), "pyramid")):
        assert canvas_of(picture, None).size == picture.size
    assert canvas_of(framed := hung(12, 40, 0), 0).size == framed.size


def test_ink_stays_black_and_white_and_clear_paper_counts_as_white():
    ink = STARRY.convert("L").filter(ImageFilter.GaussianBlur(1.5)).point(lambda level: 255 * (level > 70))
    clear = Image.merge("LA", [Image.new("L", ink.size), ImageOps.invert(ink)])
    result = paint(instant(ink, style_size=256), photo((192, 128)))
    assert np.mean(abs(grey(result) - 128) < 64) < 0.15 and 0.1 < np.mean(grey(result) < 128) < 0.7
    assert levels(paint(instant(clear, style_size=256), photo((192, 128))), result) == 0


@pytest.mark.parametrize("tones", [(0, 70), (185, 255)])
def test_a_dark_or_a_pale_painting_keeps_the_subject_and_clips_nothing(tones):
    original = photo((192, 128), "chambord")
    painting = STARRY.point(lambda level: tones[0] + level * (tones[1] - tones[0]) // 255)
    result = grey(paint(instant(painting, style_size=256), original))
    assert np.corrcoef(result.ravel(), grey(original).ravel())[0, 1] > 0.75 and result.std() > 20
    assert np.mean((result <= 1) | (result >= 254)) < 0.02


def test_tiles_and_strips_leave_no_seam(pipe):
    wide = photo((700, 300), "pyramid")
    whole, tiled = (paint(pipe, wide, tile_size=side, preserve_faces=0) for side in (768, 128))
    assert levels(whole, tiled) < 2
    steps = np.abs(np.diff(grey(paint(pipe, SKY.resize((700, 300)), preserve_faces=0)), axis=0)).mean(1)
    assert 0.6 * np.median(steps) < steps.min() and steps.max() < 1.5 * np.median(steps)


POOR = {
    "too small": STARRY.resize((200, 40)),
    "too flat": Image.new("RGB", (300, 300), "white"),
    "hardly any strokes": Image.radial_gradient("L").filter(ImageFilter.GaussianBlur(8)),
}


@pytest.mark.parametrize("cause", POOR)
def test_a_poor_painting_is_refused_at_once_and_in_training(cause, parts, tmp_path, refused):
    POOR[cause].save(file := tmp_path / "poor.jpg")
    with pytest.raises(ValueError, match=f"Painting 2 is .*{cause}"):
        instant([STARRY, POOR[cause]], style_size=64)
    for command in (
        ["apply", file, PAINTING, "--output", tmp_path / "a.png"],
        ["train", *train_options(parts, tmp_path / "style", style=file)],
    ):
        line = refused(*command)
        assert cause in line and str(file) in line


@pytest.mark.parametrize(
    ("painting", "options", "cause"),
    [
        ([], {}, "0 paintings"),
        ([STARRY] * 65, {}, "65 paintings"),
        (STARRY, {"faithfulness": 1}, "faithfulness must be"),
        (STARRY, {"style_size": 8}, "style_size must be"),
        (STARRY, {"style_crop": (0.1, 0.2)}, "four shares"),
        (STARRY, {"style_crop": "frame"}, "four shares"),
        (STARRY, {"style_crop": 0.45}, "too small"),
    ],
)
def test_bad_settings_are_named(painting, options, cause):
    with pytest.raises(ValueError, match=cause):
        instant(painting, **options)


@pytest.mark.parametrize(("size", "style_size"), [((64, 64), 64), ((64, 900), None), ((900, 70), 64)])
def test_odd_shapes_of_painting_paint(size, style_size):
    assert levels(paint(instant(STARRY.resize(size), style_size=style_size)), photo()) > 30
