import itertools
import pickle

import numpy as np
import pytest
import torch
from conftest import FIXTURES, ROOT, cli, levels, load, photo, portrait, seeded
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageEnhance, ImageOps

from pipeline_styldiff import ArbitraryStylePipeline, paint_frames
from pipeline_styldiff.cli.declared import with_bare_dials_set
from pipeline_styldiff.imaging.people import Face, People
from pipeline_styldiff.imaging.pictures import to_tensor
from pipeline_styldiff.imaging.portraits import Palette
from pipeline_styldiff.models.face_finder import FaceFinder, usual_finder
from pipeline_styldiff.video.following import Cast

FACE = (90, 80, 168, 160)  # in `portrait()`
CHEEK, NECK, BACKDROP = (98, 118, 112, 130), (112, 176, 136, 186), (215, 20, 250, 70)


def faces_in(picture):
    with torch.no_grad():
        return usual_finder().find(picture, torch.device("cpu")).faces


def part(picture, box):
    return np.asarray(picture.crop(box), float)


def warmth(picture, box):
    red, _, blue = part(picture, box).mean((0, 1))
    return red - blue


def likeness(a, b, box=FACE):
    return np.corrcoef(*(part(x.convert("L"), box).ravel() for x in (a, b)))[0, 1]


def test_faces_are_painted_in_skin_colours_and_the_rest_as_before(starry):
    kept, half, plain = (starry(portrait(), preserve_faces=x).images[0] for x in (None, 0.5, 0))
    assert warmth(plain, CHEEK) < warmth(half, CHEEK) < warmth(kept, CHEEK)
    assert min(warmth(kept, CHEEK), warmth(kept, NECK)) > 30
    assert likeness(plain, portrait()) + 0.05 < likeness(kept, portrait()) < 0.97
    assert levels(part(kept, BACKDROP), part(plain, BACKDROP)) < 0.1


@pytest.mark.parametrize("name", ["chambord", "coffee", "eiffel_tower", "machu_picchu", "pont_du_gard", "macaw"])
def test_a_photo_without_faces_paints_the_same(starry, name):
    picture = photo((256, 192), name)
    assert levels(*(starry(picture, preserve_faces=x).images[0] for x in (0, 1))) == 0
    assert starry.find_faces(picture).getbbox() is None


def test_a_bare_sky_beside_a_face_is_not_skin(starry):
    people = np.asarray(starry.find_faces(ROOT / "examples" / "photos" / "liberty.jpg").convert("L").resize((500, 500)))
    assert people.max() == 255 and people[80:260, :200].max() == 0


@pytest.mark.parametrize("side", [48, 128, 700, 2600])
@pytest.mark.parametrize("light", [1, 0.4])
def test_one_face_is_found_at_any_size_and_in_little_light(side, light):
    (face,) = faces_in(ImageEnhance.Brightness(portrait(side)).enhance(light))
    assert np.allclose([face.x / side, face.y / side, face.size / side], [0.5, 0.45, 0.38], atol=0.07)


def test_twenty_small_faces_are_painted_from_the_photos_own_pixels(starry):
    group = photo((3000, 2000), "pont_du_gard")
    corners = list(itertools.product(range(200, 2800, 550), range(150, 1900, 450)))
    for corner in corners:
        group.paste(portrait(), corner)
    assert len(faces_in(group)) == 20
    kept, plain = (starry(group, preserve_faces=x).images[0] for x in (1, 0))
    for left, top in corners:
        kept_one, plain_one = (x.crop((left, top, left + 256, top + 256)) for x in (kept, plain))
        assert likeness(kept_one, portrait()) > max(0.9, likeness(plain_one, portrait()) + 0.03)


def test_skin_takes_the_paintings_colours_and_keeps_its_own_tone(starry):
    skin, lit = torch.tensor([0.6, 0.2, 0.0]).view(1, 3, 1, 1), torch.zeros(1, 1, 1, 1)
    grey, yellow, red = (
        Palette.of(to_tensor(Image.new("RGB", (8, 8), colour))).flesh(skin, lit, lit).flatten()
        for colour in ("grey", "gold", "orangered")
    )
    assert grey.abs().max() < 0.01 and yellow[1] > red[1] and min(yellow[0] - yellow[2], red[0] - red[2]) > 0.4
    for light in (1, 0.45):
        picture = ImageEnhance.Brightness(portrait()).enhance(light)
        assert (
            abs(part(starry(picture).images[0].convert("L"), FACE).mean() - part(picture.convert("L"), FACE).mean())
            < 20
        )


def test_new_styles_keep_faces_and_stored_ones_paint_as_they_did(tiny_style, paper_style, tmp_path):
    assert load(tiny_style).style.config.preserve_faces == load(paper_style).style.config.preserve_faces == 1
    old = [load(FIXTURES / folder) for folder in ("format-1/adapter", "format-1/full", "format-2/adapter")]
    old.append(ArbitraryStylePipeline.from_pretrained(FIXTURES / "format-1" / "arbitrary"))
    for pipe in old:
        given = [portrait(64), *[photo()] * hasattr(pipe, "encode_style")]
        usual, off, on = (pipe(*given, preserve_faces=x).images[0] for x in (None, 0, 1))
        assert levels(usual, off) == 0 and levels(usual, on) > 1
    old[0].save_pretrained(tmp_path)
    assert load(tmp_path).style.config.preserve_faces == 0


def test_with_the_dial_at_0_no_finder_is_built(tiny_style):
    pipe = load(tiny_style)
    pipe(portrait(64), preserve_faces=0)
    assert isinstance(pipe.face_finder, FaceFinder) and "network" not in vars(pipe.face_finder)
    wanted = pipe(portrait(64)).images[0]
    assert levels(pickle.loads(pickle.dumps(pipe))(portrait(64)).images[0], wanted) == 0


def test_a_face_follows_the_seed_and_not_its_company(starry):
    first, second = (starry(portrait(128), generator=seeded(seed)).images[0] for seed in (1, 2))
    together = starry([portrait(200), portrait(128)], generator=[seeded(5), seeded(1)]).images[1]
    assert levels(first, together) == 0 and levels(*(part(x, (45, 40, 84, 80)) for x in (first, second))) > 1


def test_the_map_comes_back_unchanged_or_corrected(starry):
    found, usual = starry.find_faces(portrait()), starry(portrait()).images[0]
    assert [found.getpixel(place) for place in (CHEEK[:2], (124, 182), BACKDROP[:2])] == [255, 128, 0]
    assert levels(starry(portrait(), face_mask=found).images[0], usual) < 0.01
    erased = starry(portrait(), face_mask=Image.new("L", found.size)).images[0]
    assert levels(erased, starry(portrait(), preserve_faces=0).images[0]) == 0
    castle, marked = photo((256, 192), "chambord"), Image.new("L", (256, 192))
    ImageDraw.Draw(marked).ellipse((100, 70, 140, 120), 255)
    kept, plain = (starry(castle, face_mask=x).images[0] for x in (marked, None))
    assert likeness(kept, castle, (108, 80, 132, 110)) > likeness(plain, castle, (108, 80, 132, 110)) + 0.05


@given(st.integers(30, 170), st.integers(30, 120), st.integers(14, 50))
def test_a_brushed_oval_is_one_face_of_its_size(x, y, size):
    nobody = People((200, 150), [], torch.zeros(1, 1, 150, 200))
    (face,) = nobody.corrected(People(nobody.size, [Face(x, y, size)], nobody.skin).as_map()).faces
    assert np.allclose([face.x, face.y, face.size], [x, y, size], atol=0.2 * size)


@pytest.mark.parametrize("size", [(1, 1), (3, 200), (200, 2), (40, 40)])
def test_any_shape_takes_a_map_that_is_all_face(starry, size):
    result = starry(photo(size), face_mask=Image.new("L", size, 255), strength=0.8).images[0]
    assert result.size == size and levels(result, photo(size)) < 60


def test_precision_and_a_users_autocast_change_little(starry):
    usual, exact = (pipe(portrait(), strength=0.9).images[0] for pipe in (starry, load("starry").to(torch.float32)))
    with torch.autocast("cpu", torch.bfloat16):
        assert max(levels(usual, exact), levels(usual, starry(portrait(), strength=0.9).images[0])) < 2


def test_tiles_leave_no_seam_in_a_face(starry):
    whole, tiled = (starry(portrait(512), strength=0.8, tile_size=size).images[0] for size in (768, 128))
    assert levels(whole, tiled) < 2


def test_a_face_at_the_edge_and_behind_a_mask(starry):
    cut = portrait().crop((100, 60, 256, 256))
    assert warmth(starry(cut).images[0], (40, 58, 56, 72)) > 30
    assert levels(starry(cut, mask_image=Image.new("L", cut.size)).images[0], cut) == 0


def test_a_still_face_does_not_flicker_and_leaves_with_its_shot(starry):
    grain = np.random.default_rng(0).normal(0, 3, (5, 160, 160, 3))
    frames = [*(np.asarray(portrait(160)) + grain).clip(0, 255).astype(np.uint8), photo((160, 160), "chambord")]
    *still, cut = paint_frames(starry, frames)
    assert max(levels(*(part(x, (56, 50, 105, 100)) for x in pair)) for pair in itertools.pairwise(still)) < 1.5
    assert levels(cut, list(paint_frames(starry, frames, preserve_faces=0))[-1]) == 0


def test_a_face_that_is_lost_moves_on_with_its_head_and_fades():
    def after(keys, *faces):
        for _ in range(keys):
            found = People((64, 64), faces, torch.full((1, 1, 64, 64), float(bool(faces))))
            people = cast.follow(Image.new("RGB", (64, 64)), lambda _, found=found: found)
        return people

    cast = Cast()
    assert after(1, Face(30, 30, 16)).faces == [Face(30, 30, 16)]
    assert after(1, Face(31, 30, 25)).faces == [Face(31, 30, 20)]
    onward = np.full((32, 32, 2), (2, 0), np.float32)
    cast.move(-onward, onward)
    lost = after(1)
    assert lost.faces == [Face(35, 30, 20, 0.75)] and lost.skin[0, 0, 30, 35] == 0.75
    assert not after(3).present
    assert after(1, Face(10, 10, 20)).faces == [Face(10, 10, 20)]


def test_the_map_on_the_command_line(starry, tmp_path, refused):
    portrait(128).save(file := tmp_path / "a.png")
    marks = tmp_path / "map.png"
    assert cli("find-faces", "starry", file, "--output", marks) == 0
    assert levels(Image.open(marks).convert("L"), starry.find_faces(portrait(128))) == 0
    ImageOps.mirror(Image.open(marks)).save(marks)
    flags = ["--face_mask", marks, "--mask_image", marks, "--invert_mask", "--preserve_tones", 0.5]
    assert (
        cli("apply", "--preserve_color", "starry", "--preserve_faces", file, *flags, "--output", tmp_path / "b.png")
        == 0
    )
    wanted = starry(file, face_mask=marks, mask_image=marks, invert_mask=True, preserve_tones=0.5, preserve_color=True)
    assert levels(Image.open(tmp_path / "b.png"), wanted.images[0]) == 0
    photo((30, 90)).save(marks)
    for flags, cause in [
        (["--face_mask", marks], "face_mask is 30 x 90"),
        (["--preserve_faces", 1.5], "preserve_faces must be a number from 0 to 1"),
        (["--invert_mask"], "without a mask_image"),
    ]:
        assert cause in refused("apply", "starry", file, "--output", tmp_path / "c.png", *flags)


def test_a_bare_dial_takes_no_folder_for_its_value(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "2026").mkdir()
    for after, wanted in [
        ("2026", "--preserve_color=1"),
        ("0.5", "--preserve_color"),
        ("--seed", "--preserve_color=1"),
    ]:
        assert with_bare_dials_set(["--preserve_color", after]) == [wanted, after]
