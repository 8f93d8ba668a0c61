"""Large results: the painting's surface, a finer brush for fine things, and any size."""

import io

import numpy as np
import pytest
import torch
from conftest import FIXTURES, ROOT, cli, levels, load, photo, portrait, seeded, train
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageFilter

from pipeline_styldiff import StyleDiffusionPipeline, paint_frames
from pipeline_styldiff.bundled import PAINTING, STYLES
from pipeline_styldiff.imaging import finishing
from pipeline_styldiff.imaging.controls import result_size
from pipeline_styldiff.imaging.fine_things import fine_things_in
from pipeline_styldiff.imaging.octaves import Octave
from pipeline_styldiff.imaging.pictures import to_tensor
from pipeline_styldiff.imaging.surface import Surface
from pipeline_styldiff.imaging.swatches import pooled_swatches, swatches_of

# A large brush paints a small photo at a quarter of its size, as the usual one does with a large photo.
QUARTER = {"brush_size": 4, "preserve_faces": 0}
HORSES = photo((384, 256), "horses")


def grain(picture):
    grey = picture.convert("L")
    return levels(grey, grey.filter(ImageFilter.GaussianBlur(0.8)))


def relief_for(scan, picture, zoom=4, style_size=128):
    size = tuple(side // zoom for side in picture.size)
    return Surface(pooled_swatches([swatches_of(scan, style_size)])).relief(picture, size, 0)[0, 0]


def blotches(side, seed=0):
    values = np.random.default_rng(seed).integers(0, 256, (side // 16, side // 16), np.uint8)
    return Image.fromarray(values).resize((side, side), Image.Resampling.BICUBIC)


@pytest.fixture(scope="module")
def instant():
    return StyleDiffusionPipeline.from_painting(PAINTING, style_size=160)


@pytest.mark.parametrize("kind", ["starry", "instant"])
def test_a_large_result_has_grain_and_looks_the_same_from_afar(kind, request):
    pipe = request.getfixturevalue(kind)
    bare, half, whole = (pipe(HORSES, surface=x, preserve_detail=0, **QUARTER).images[0] for x in (0, 0.5, 1))
    assert 1.3 * grain(bare) < grain(half) < grain(whole)
    assert levels(bare.reduce(32), whole.reduce(32)) < 2


def test_a_result_at_the_size_of_its_paint_has_no_surface(starry):
    assert levels(starry(HORSES).images[0], starry(HORSES, surface=0, preserve_detail=0).images[0]) == 0


def test_the_surface_is_the_paintings_own():
    weave = np.asarray(blotches(512)) * 0.7 + 30 + 20 * np.sin(np.arange(512) * 2.2)
    for scan, along in ((weave, 0), (weave.T, 1)):
        relief = relief_for(Image.fromarray(scan.astype(np.uint8)), blotches(256, 1))
        assert relief.diff(dim=1 - along).std() > 3 * relief.diff(dim=along).std()


def test_a_print_on_smooth_paper_keeps_clean_edges():
    def shapes(seed):
        return blotches(128, seed).resize((512, 512), Image.Resampling.BICUBIC).point(lambda x: 255 * (x > 128))

    assert relief_for(shapes(0), shapes(1)).abs().max() < 2 / 127.5


@pytest.mark.parametrize("quality", [20, 95])
def test_a_flat_sky_gets_no_repeats_seams_or_blocks(quality):
    data = io.BytesIO()
    Image.open(PAINTING).save(data, "JPEG", quality=quality)
    relief = relief_for(Image.open(data), Image.new("L", (512, 512), 120), style_size=140)
    for dim in (0, 1):
        for shift in (8, 16, 32):
            assert torch.cosine_similarity(relief.flatten(), relief.roll(shift, dim).flatten(), 0) < 0.3
        by_phase = relief.square().mean(dim).view(-1, 16).mean(0).sqrt()
        assert by_phase.max() < 1.3 * by_phase.min()


@given(st.integers(1, 40), st.integers(1, 40), st.integers(0, 255), st.integers(0, 255))
def test_any_swatches_give_finite_detail_of_any_size(height, width, darkest, spread):
    swatches = (darkest + spread * torch.rand(3, 16, 16, generator=seeded(0))).clamp(0, 255).byte()
    detail = Octave(swatches).detail_for(torch.rand(1, 1, height, width, generator=seeded(1)), seeded(2))
    assert detail.shape == (1, 1, 2 * height, 2 * width) and detail.isfinite().all()


@pytest.mark.parametrize(("side", "scale", "octaves"), [(64, 0.5, 1), (256, 2, 1), (400, 3.125, 2), (1024, 4, 2)])
def test_a_scan_is_used_up_to_the_limit(side, scale, octaves):
    swatches = swatches_of(blotches(side), 128)
    assert (swatches.scale, len(swatches.octaves)) == (scale, octaves)


def test_swatches_do_not_touch_and_tell_no_place():
    ramp = Image.fromarray(np.tile(np.arange(250, dtype=np.uint8), (250, 1)))
    (swatches,) = pooled_swatches([swatches_of(ramp, 250)]).octaves
    assert swatches.shape[1:] == (16, 16) and swatches.numel() < 0.65 * 250**2
    assert (swatches[:, 0, 0].unique().diff() > 16).all() and (swatches.sum((1, 2)).diff() >= 0).all()


def test_masks_and_transparency_hold_under_a_surface(starry):
    mask, clear = Image.new("L", HORSES.size), HORSES.copy()
    mask.paste(255, (0, 0, 192, 256))
    clear.putalpha(Image.linear_gradient("L").resize(HORSES.size))
    result = np.asarray(starry(clear, mask_image=mask, **QUARTER).images[0])
    assert (result[:, 192:] == np.asarray(clear)[:, 192:]).all() and (result[..., 3] == clear.getchannel("A")).all()


def test_strips_leave_no_trace_in_a_surface(starry, monkeypatch):
    paint, results = torch.zeros(1, 3, 64, 96), [HORSES.copy(), HORSES.copy()]
    for result, pixels in zip(results, (10**6, 384 * 7), strict=True):
        monkeypatch.setattr(finishing, "STRIP_PIXELS", pixels)
        finishing.lay_surface(
            result, starry.style.surface("cpu"), finishing.Coat((0, 0, 384, 256), paint, paint), 1, None, 0
        )
    assert levels(results[0], HORSES) > 2 and np.abs(np.subtract(*results, dtype=int)).max() <= 1


def test_a_face_takes_less_of_the_surface(starry):
    cheek, options = (98, 110, 150, 150), {"brush_size": 3, "preserve_detail": 0}

    def added(faces):
        results = (starry(portrait(), surface=x, preserve_faces=faces, **options).images[0] for x in (0, 1))
        return levels(*(x.crop(cheek) for x in results))

    assert 0 < added(1) < 0.6 * added(0)


def test_the_bundled_styles_and_new_ones_have_a_surface(tiny_style, paper_style, parts, small_distill, tmp_path):
    assert cli("distill", tiny_style, "--output_dir", tmp_path / "student", *small_distill) == 0
    for source in (*STYLES, tiny_style, tmp_path / "student"):
        assert load(source).style.weights()["surface.0"].shape[1:] == (16, 16)
    for folder in STYLES.values():
        assert sum(file.stat().st_size for file in folder.rglob("*")) < 5e6
    photographic = train(parts, tmp_path / "photographic", photorealistic=True, max_train_steps=1)
    assert not any(load(source).style.config.surface_scale for source in (paper_style, photographic))


@pytest.mark.parametrize("stored", ["format-4/instant", "format-5/adapter"])
def test_a_stored_style_gets_neither_surface_nor_finer_brush(stored):
    pipe = load(FIXTURES / stored)
    assert levels(*(pipe(sign(), **QUARTER, **x).images[0] for x in ({}, {"surface": 0, "preserve_detail": 0}))) == 0


def test_format_6_paints_its_picture():
    result = load(FIXTURES / "format-6" / "instant")(FIXTURES / "format-1" / "photo.png", width=192, brush_size=3)
    assert levels(result.images[0], Image.open(FIXTURES / "format-6" / "instant.png")) <= 2


def test_a_damaged_surface_is_named(instant):
    weights = instant.style.weights() | {"surface.0": torch.zeros(4, 8, 8)}
    config = {key: value for key, value in instant.style.config.items() if not key.startswith("_")}
    with pytest.raises(ValueError, match="surface is damaged"):
        instant(photo(), styles=[type(instant.style).assemble(config, weights)])


def sign():
    picture = photo((800, 800), "horses")
    ImageDraw.Draw(picture).rectangle((90, 10, 290, 80), "wheat")
    ImageDraw.Draw(picture).text((110, 25), "Harbour Street 42\nopen daily from nine", "black", font_size=15)
    return picture


@pytest.mark.parametrize("kind", ["starry", "instant"])
def test_lettering_gets_a_finer_brush_and_the_sky_keeps_its_own(kind, request):
    pipe, words, sky = request.getfixturevalue(kind), (110, 25, 250, 65), (400, 0, 800, 150)
    fine, bold = (pipe(sign(), surface=0, preserve_detail=x, **QUARTER).images[0] for x in (None, 0))
    read, blurred = (
        np.corrcoef(*(np.ravel(y.convert("L").crop(words)) for y in (x, sign())))[0, 1] for x in (fine, bold)
    )
    assert read > 0.8 > 0.6 > blurred and levels(fine.crop(sky), bold.crop(sky)) == 0


def test_the_grain_of_the_photo_does_not_show_beside_lettering(starry):
    grain = np.random.default_rng(0).normal(0, 4, (1200, 1200))
    wall = Image.fromarray((200 + grain).astype(np.uint8)).convert("RGB")
    ImageDraw.Draw(wall).text((400, 600), "HARBOUR STREET", "black", font_size=26)
    result = np.asarray(starry(wall, surface=0, **QUARTER).images[0].convert("L"), float)
    rim = np.s_[596:601, 400:600]
    assert np.corrcoef(*(np.diff(x[rim]).ravel() for x in (result, grain)))[0, 1] < 0.2


def test_a_broad_brush_on_a_small_photo_stays_broad(starry):
    assert levels(*(starry(HORSES, preserve_detail=x, **QUARTER).images[0] for x in (0, 1))) == 0


def test_wires_are_fine_things_and_edges_grass_and_noise_are_not():
    def share(picture):
        return float(fine_things_in(to_tensor(picture.convert("L"))).mean())

    wire, edge = Image.new("L", (128, 128), 180), Image.new("L", (128, 128), 180)
    ImageDraw.Draw(wire).line((0, 20, 128, 90), 90, 2)
    edge.paste(20, (0, 0, 64, 128))
    grass = Image.open(ROOT / "examples" / "photos" / "dog.jpg").crop((0, 0, 256, 128))
    noise = Image.fromarray(np.random.default_rng(0).normal(128, 12, (128, 128)).astype(np.uint8))
    assert share(wire) > 0.05 and share(edge) == share(noise) == 0 and share(grass) < 0.01


@given(st.integers(1, 3000), st.integers(1, 3000), st.integers(1, 200))
def test_one_side_keeps_the_proportions(width, height, side):
    own = result_size((width, height), side, None)
    assert own[0] == side and abs(own[1] - max(1, height * side / width)) <= 0.5 + 1e-9
    assert result_size((height, width), None, side) == own[::-1]


@pytest.mark.parametrize(
    ("asked", "size"),
    [({"width": 300}, (300, 200)), ({"height": 32}, (48, 32)), ({"width": 70, "height": 90}, (70, 90))],
)
def test_width_and_height_set_the_size(starry, asked, size):
    mask = Image.linear_gradient("L").resize((96, 64))
    for options in ({}, {"strength": 0}, {"mask_image": mask, "face_mask": mask}):
        assert starry(photo(), **asked, **options).images[0].size == size


def test_both_sides_crop_and_do_not_stretch(starry):
    result = starry(photo(), width=64, height=64, strength=0).images[0]
    assert levels(result, photo().crop((16, 0, 80, 64))) < 1


def test_sizes_on_the_command_line_and_past_the_limits(starry, tmp_path, refused):
    photo().save(tmp_path / "a.png")
    command = ["apply", "starry", tmp_path / "a.png", "--output", tmp_path / "b.png"]
    assert "150 megapixels" in refused(*command, "--width", 20000) and "width" in refused(*command, "--width", 0)
    assert cli(*command, "--width", 150, "--surface", 0) == 0 and Image.open(tmp_path / "b.png").size == (150, 100)
    with pytest.raises(ValueError, match="does not apply to a video"):
        next(paint_frames(starry, [photo()], width=150))


def test_a_video_has_no_surface_to_stick_to_the_screen(starry):
    assert levels(*(next(paint_frames(starry, [sign()], surface=x, **QUARTER)) for x in (0, 1))) == 0
