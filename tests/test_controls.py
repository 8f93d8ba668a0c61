import itertools

import numpy as np
import pytest
from conftest import levels, load, photo, portrait
from PIL import Image, ImageFilter, ImageOps

from pipeline_styldiff.imaging import enlarging, finishing

PHOTO = photo((192, 160), "chambord")


def array(picture):
    return np.asarray(picture, float)


def detail(picture):
    grey = picture.convert("L")
    return array(grey) - array(grey.filter(ImageFilter.GaussianBlur(3)))


def test_strength_runs_smoothly_from_the_photo_to_the_painting(starry):
    results = [starry(PHOTO, strength=strength).images[0] for strength in (0, 0.01, 0.25, 0.5, 0.75, 0.99, 1)]
    distances = [levels(result, PHOTO) for result in results]
    assert distances[0] == 0 and distances == sorted(set(distances))
    assert distances[1] < 1 and levels(*results[-2:]) < 1


@pytest.mark.parametrize("strength", [0.3, 0.5, 0.7])
def test_a_lower_strength_has_gentler_strokes_everywhere_and_no_flecks(starry, strength):
    flat = Image.new("RGB", (256, 256), "grey")
    full, light = (np.abs(detail(starry(flat, strength=x).images[0])) for x in (1, strength))
    shares = light.reshape(16, 16, 16, 16).mean((1, 3)) / full.reshape(16, 16, 16, 16).mean((1, 3))
    assert strength < shares.mean() < 1 and shares.std() < 0.1


@pytest.mark.parametrize("strength", [0.3, 0.5, 0.7])
@pytest.mark.parametrize("skin", [(235, 190, 165), (190, 130, 95), (105, 65, 45)])
def test_skin_does_not_turn_grey_on_the_way_to_blue(starry, skin, strength):
    red, _, blue = array(starry(Image.new("RGB", (96, 96), skin), strength=strength).images[0]).mean((0, 1))
    assert red - blue > 0.5 * (skin[0] - skin[2])


def test_the_dials_run_from_nothing_to_true(starry):
    for name in ("preserve_color", "preserve_tones"):
        none, no, half, whole, yes = (starry(PHOTO, **{name: x}).images[0] for x in (0, False, 0.5, 1, True))
        assert levels(none, no) == levels(none, starry(PHOTO).images[0]) == levels(whole, yes) == 0
        assert levels(none, PHOTO) > levels(half, PHOTO) > levels(whole, PHOTO)


@pytest.mark.parametrize("subject", [portrait(160), photo((160, 160), "coffee")], ids=["face", "thing"])
def test_with_colour_and_tones_kept_a_subject_is_alike_on_any_backdrop(starry, subject):
    results = []
    for level in (15, 128, 250):
        picture = ImageOps.expand(subject, 80, (level,) * 3)
        result = array(starry(picture, preserve_color=1, preserve_tones=1).images[0])
        assert abs(result[:60].mean() - level) < 3
        results.append(Image.fromarray(result[80:240, 80:240].astype(np.uint8)))
    assert result[:60].min() > 235 and detail(results[1]).std() > 5
    assert max(levels(a.reduce(4), b.reduce(4)) for a, b in itertools.combinations(results, 2)) < 8
    assert max(abs(array(x).mean() - array(subject).mean()) for x in results) < 4


def test_preserve_color_keeps_chroma_and_strokes(starry):
    kept, plain = (starry(PHOTO, preserve_color=keep).images[0] for keep in (True, False))
    assert np.abs(array(kept.convert("YCbCr")) - array(PHOTO.convert("YCbCr")))[..., 1:].mean() < 1.5
    assert np.corrcoef(detail(kept).ravel(), detail(plain).ravel())[0, 1] > 0.97


def test_a_masks_grey_paints_lightly_and_its_black_keeps_the_photo_exactly(starry):
    mask = np.zeros((160, 192), np.uint8)
    mask[:, 40:128], mask[:, 128:] = 128, 255
    masked, plain = array(starry(PHOTO, mask_image=mask).images[0]), array(starry(PHOTO).images[0])
    assert levels(masked[:, :40], array(PHOTO)[:, :40]) == levels(masked[:, 128:], plain[:, 128:]) == 0
    assert levels(masked[:, 70:128], array(starry(PHOTO, strength=0.5).images[0])[:, 70:128]) < 1
    assert levels(starry(PHOTO, mask_image=255 - mask, invert_mask=True).images[0], masked) == 0


def test_strokes_thin_out_towards_a_masks_edge(starry):
    flat, mask = Image.new("RGB", (256, 256), "red"), np.zeros((256, 256), np.uint8)
    mask[:, 128:] = 255
    masked, plain = (array(starry(flat, mask_image=x).images[0])[..., 0] for x in (mask, None))
    cover = (255 - masked) / (255 - plain).clip(1)
    across = cover.mean(0)
    assert across[127] == 0 and across[129] < 0.25 and 0.25 < across[135] < 0.75 and across[160:].min() > 0.97
    assert (cover[:, 135] > 0.9).mean() > 0.2 and (cover[:, 135] < 0.1).mean() > 0.2  # a feathered edge has neither


@pytest.mark.parametrize("width", [2, 6, 14])
def test_a_thin_line_of_a_mask_keeps_its_paint(starry, width):
    mask = np.zeros((160, 192), np.uint8)
    mask[:, 90 : 90 + width] = 255
    masked, plain = (array(starry(PHOTO, mask_image=x).images[0])[mask > 0] for x in (mask, None))
    assert levels(masked, array(PHOTO)[mask > 0]) > 0.6 * levels(plain, array(PHOTO)[mask > 0])


@pytest.mark.parametrize("colour", ["white", "black", "red"])
def test_a_mask_brushed_on_a_clear_layer_paints_where_it_was_brushed(starry, colour):
    layer, plain = Image.new("RGBA", (96, 80), (9, 200, 9, 0)), Image.new("L", (96, 80))
    layer.paste(colour, (0, 0, 40, 80)), plain.paste(255, (0, 0, 40, 80))
    assert levels(*(starry(PHOTO, mask_image=mask).images[0] for mask in (layer, plain))) == 0


def test_transparency_is_kept_and_hidden_colours_leave_no_mark(starry):
    alpha = Image.radial_gradient("L").resize(PHOTO.size).point(lambda value: max(0, 255 - 2 * value))
    results = []
    for hidden in ("black", "white"):
        picture = Image.composite(
            PHOTO, Image.new("RGB", PHOTO.size, hidden), alpha.point(lambda value: 255 * (value > 0))
        )
        picture.putalpha(alpha)
        results.append(starry(picture).images[0])
    assert levels(results[0].getchannel("A"), alpha) == levels(*results) == 0


def test_blends_run_between_their_styles(tiny_style, other_style):
    pipe = load(tiny_style)
    ends = [load(style)(PHOTO).images[0] for style in (tiny_style, other_style)]
    blends = [pipe(PHOTO, styles=[pipe.style, other_style], style_weights=[4 - i, i]).images[0] for i in range(5)]
    assert levels(blends[0], ends[0]) == levels(blends[-1], ends[1]) == 0
    assert all(levels(a, ends[1]) > levels(b, ends[1]) for a, b in itertools.pairwise(blends))


def test_a_blend_across_bases_is_refused(starry, tiny_style):
    with pytest.raises(ValueError, match="Wrong base model"):
        starry(PHOTO, styles=["starry", tiny_style])


def test_a_larger_brush_makes_larger_strokes(starry):
    flat = Image.new("RGB", (256, 256), "grey")
    fine, bold = (detail(starry(flat, brush_size=size, surface=0).images[0]) for size in (1, 3))
    assert (
        np.corrcoef(bold[2:].ravel(), bold[:-2].ravel())[0, 1]
        > np.corrcoef(fine[2:].ravel(), fine[:-2].ravel())[0, 1] + 0.15
    )


def test_a_large_photo_is_as_bold_as_a_small_one_and_sharper_than_an_enlargement(starry):
    large = photo((2048, 2048), "chambord")
    small = starry(ImageOps.fit(large, (512, 512), Image.Resampling.LANCZOS)).images[0]
    result = starry(large, surface=0).images[0]
    assert np.corrcoef(detail(result.resize(small.size)).ravel(), detail(small).ravel())[0, 1] > 0.85
    steepest = [np.quantile(np.abs(np.diff(array(p), axis=0)), 0.99) for p in (result, small.resize(large.size))]
    assert steepest[0] > 1.5 * steepest[1]


def test_strips_leave_no_trace(starry, monkeypatch):
    options = {"strength": 0.6, "brush_size": 3, "preserve_color": True, "surface": 0}
    options["mask_image"], picture = Image.radial_gradient("L"), portrait(192)
    whole = starry(picture, **options).images[0]
    monkeypatch.setattr(finishing, "STRIP_PIXELS", 192 * 7)
    monkeypatch.setattr(enlarging, "BAND_PIXELS", 1)
    assert np.abs(array(starry(picture, **options).images[0]) - array(whole)).max() <= 1
