import itertools

import numpy as np
import pytest
from conftest import levels, load, photo
from PIL import Image, ImageFilter, ImageOps

from pipeline_styldiff.imaging import controls, enlarging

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


def test_half_strength_is_fewer_strokes_and_no_double_exposure(starry):
    flat = Image.new("RGB", (256, 256), "grey")
    full, half = (detail(starry(flat, strength=strength).images[0]) for strength in (1, 0.5))
    opacity = (half / np.where(full, full, 1))[np.abs(full) > 8]
    assert (opacity > 0.8).mean() > 0.3 and (opacity < 0.2).mean() > 0.1  # a cross-fade has 0.5 everywhere


def test_preserve_color_keeps_chroma_and_strokes(starry):
    kept, plain = (starry(PHOTO, preserve_color=keep).images[0] for keep in (True, False))
    assert np.abs(array(kept.convert("YCbCr")) - array(PHOTO.convert("YCbCr")))[..., 1:].mean() < 1.5
    assert np.corrcoef(detail(kept).ravel(), detail(plain).ravel())[0, 1] > 0.97


def test_a_soft_mask_mixes_and_black_keeps_the_photo_exactly(starry):
    mask = np.zeros((160, 192), np.uint8)
    mask[:, 64:128], mask[:, 128:] = 128, 255
    masked, plain = array(starry(PHOTO, mask_image=mask).images[0]), array(starry(PHOTO).images[0])
    assert levels(masked[:, :64], array(PHOTO)[:, :64]) == levels(masked[:, 128:], plain[:, 128:]) == 0
    assert levels(masked[:, 64:128], (plain + array(PHOTO))[:, 64:128] / 2) < 1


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
    fine, bold = (detail(starry(flat, brush_size=size).images[0]) for size in (1, 3))
    assert (
        np.corrcoef(bold[2:].ravel(), bold[:-2].ravel())[0, 1]
        > np.corrcoef(fine[2:].ravel(), fine[:-2].ravel())[0, 1] + 0.15
    )


def test_a_large_photo_is_as_bold_as_a_small_one_and_sharper_than_an_enlargement(starry):
    large = photo((2048, 2048), "chambord")
    small = starry(ImageOps.fit(large, (512, 512), Image.Resampling.LANCZOS)).images[0]
    result = starry(large).images[0]
    assert np.corrcoef(detail(result.resize(small.size)).ravel(), detail(small).ravel())[0, 1] > 0.85
    steepest = [np.quantile(np.abs(np.diff(array(p), axis=0)), 0.99) for p in (result, small.resize(large.size))]
    assert steepest[0] > 1.5 * steepest[1]


def test_strips_leave_no_trace(starry, monkeypatch):
    options = {"strength": 0.6, "brush_size": 3, "preserve_color": True}
    whole = starry(PHOTO, **options).images[0]
    monkeypatch.setattr(controls, "STRIP_PIXELS", 192 * 7)
    monkeypatch.setattr(enlarging, "BAND_PIXELS", 1)
    assert np.abs(array(starry(PHOTO, **options).images[0]) - array(whole)).max() <= 1
