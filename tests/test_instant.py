"""Instant styles as styles: calls, blends, folders, the Hub and the command line."""

import copy
import json
import pickle

import pytest
import torch
from clips import frames_of, write_clip
from conftest import FIXTURES, cli, levels, load, photo, portrait, python, seeded
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from safetensors.torch import load_file
from test_folders import edit, stock_results

from pipeline_styldiff import Style, StyleDiffusionPipeline, export_onnx, paint_frames
from pipeline_styldiff.bundled import PAINTING, STYLES
from pipeline_styldiff.storage import instant_styles
from pipeline_styldiff.studio.workshop import Look, Source, Workshop

TRAINED = FIXTURES / "format-2" / "adapter"


def instant(painting, **options):
    pipe = StyleDiffusionPipeline.from_painting(painting, **options)
    pipe.set_progress_bar_config(disable=True)
    return pipe


def paint(pipe, picture=None, **options):
    return pipe(picture or photo(), **options).images[0]


@pytest.fixture(scope="module")
def painting(parts):
    return parts / "painting.png"


@pytest.fixture(scope="module")
def pipe(painting):
    return instant(painting)


def test_it_needs_no_download_and_no_base(painting, hub):
    pipe = instant(painting)
    assert levels(paint(pipe), photo()) > 30
    assert pipe.unet is None and not hub.downloads


def test_a_painting_may_come_in_any_form(pipe, painting, tmp_path):
    picture = Image.open(painting)
    picture.save(tmp_path / "only.png")
    tensor = torch.frombuffer(bytearray(picture.tobytes()), dtype=torch.uint8).view(96, 120, 3)
    for source in (str(painting), picture, [picture], tmp_path, tensor.numpy(), tensor.permute(2, 0, 1)[None]):
        assert instant(source).style.digest() == pipe.style.digest()


@given(st.integers(1, 90), st.integers(1, 90))
def test_any_size_comes_back(pipe, width, height):
    assert paint(pipe, photo((width, height))).size == (width, height)


def test_seeds_repeat_and_differ_and_company_changes_nothing(pipe):
    first, second = pipe(photo(), num_images_per_prompt=2).images
    assert levels(first, paint(pipe)) == 0 == levels(second, paint(pipe, generator=seeded(1)))
    assert levels(first, second) > 3
    assert levels(pipe([photo(name="owl"), photo()]).images[1], first) == 0


def test_precision_changes_nothing(pipe, painting):
    with torch.autocast("cpu", torch.bfloat16):
        assert levels(paint(instant(painting).to(torch.float16), preserve_faces=0), paint(pipe, preserve_faces=0)) == 0


def test_the_controls_act(pipe):
    whole, half = paint(pipe), Image.new("L", (96, 64))
    half.paste(255, (0, 0, 48, 64))
    assert levels(paint(pipe, mask_image=half).crop((48, 0, 96, 64)), photo().crop((48, 0, 96, 64))) == 0
    for control in ({"strength": 0.5}, {"preserve_color": 1}, {"preserve_tones": 1}):
        assert levels(paint(pipe, **control), photo()) < levels(whole, photo()) - 3
    assert levels(paint(pipe, brush_size=2), whole) > 5
    face = portrait(128).crop((52, 40, 76, 72))
    kept, plain = (paint(pipe, portrait(128), preserve_faces=care).crop((52, 40, 76, 72)) for care in (None, 0))
    assert levels(kept, face) < 0.7 * levels(plain, face)


def test_a_callback_sees_and_changes_the_paint(pipe):
    steps = []

    def darken(_, step, timestep, tensors):
        steps.append((step, tensors["latents"].shape))
        return {"latents": torch.full_like(tensors["latents"], -1)}

    assert paint(pipe, callback_on_step_end=darken).getextrema() == ((0, 0),) * 3
    assert steps == [(0, (1, 3, 64, 96))]


@pytest.mark.parametrize(
    "option", [{"t_trans": 301}, {"num_inversion_steps": 0}, {"t_remov": 50}, {"content_extractor": lambda x: x}]
)
def test_the_papers_controls_are_refused(pipe, option):
    with pytest.raises(ValueError, match=f"{next(iter(option))} does not apply: an instant style"):
        paint(pipe, **option)


def test_what_needs_a_network_is_refused(pipe, tmp_path):
    with pytest.raises(ValueError, match="no style removal"):
        pipe.remove_style(photo())
    with pytest.raises(ValueError, match="styldiff distill"):
        export_onnx(pipe, tmp_path / "a.onnx")
    with pytest.raises(ValueError, match="has no base"):
        pipe.save_pretrained(tmp_path, include_base=True)


def test_a_blend_with_a_trained_style_is_the_same_on_either_pipeline(pipe, painting):
    trained = load(TRAINED)
    wanted = paint(trained, styles=[pipe.style, trained.style])
    bare = Style.from_pretrained(TRAINED, subfolder="style")
    for styles in ([pipe.style, trained.style], [painting, TRAINED], [Image.open(painting), bare]):
        assert levels(paint(pipe, styles=styles), wanted) == 0
    assert min(levels(wanted, paint(pipe)), levels(wanted, paint(trained))) > 3


def test_styles_of_both_kinds_swap(pipe, painting, tmp_path):
    pipe.save_pretrained(tmp_path)
    swapping = instant(painting)
    for source, wanted in ((TRAINED, load(TRAINED)), (tmp_path, pipe), (TRAINED, load(TRAINED))):
        swapping.load_style(source)
        assert levels(paint(swapping), paint(wanted)) == 0


def test_copies_paint_the_same(pipe):
    for other in (copy.deepcopy(pipe), pickle.loads(pickle.dumps(pipe)), StyleDiffusionPipeline.from_pipe(pipe)):
        assert levels(paint(other), paint(pipe)) == 0


def test_a_saved_one_paints_the_same_here_and_in_stock_diffusers(pipe, tmp_path):
    pipe.save_pretrained(tmp_path / "style")
    wanted = paint(pipe, portrait(96), strength=0.9)
    assert levels(stock_results(tmp_path, tmp_path / "style", picture=portrait(96))[0], wanted) == 0
    for folder in ("style", "again0"):
        assert levels(paint(load(tmp_path / folder), portrait(96), strength=0.9), wanted) == 0
    assert "was not trained" in (tmp_path / "style" / "README.md").read_text()


def test_a_format_4_style_paints_its_picture():
    folder = FIXTURES / "format-4"
    assert levels(paint(load(folder / "instant"), portrait(128)), Image.open(folder / "instant.png")) <= 2


def test_a_damaged_one_is_named(pipe, tmp_path):
    tensors = pipe.style.weights()
    for damage in ({"painting": tensors["painting"][:2]}, {"rarity": torch.full_like(tensors["rarity"], 255)}):
        damaged = StyleDiffusionPipeline(Style.assemble(dict(pipe.style.config), tensors | damage), pipe.scheduler)
        with pytest.raises(OSError, match="painting is damaged"):
            paint(damaged)
    pipe.save_pretrained(tmp_path)
    edit(tmp_path / "style" / "config.json", faithfulness=1)
    with pytest.raises(OSError, match="faithfulness must be"):
        load(tmp_path)


STOCK_PUSH = """
import sys
sys.modules["pipeline_styldiff"] = None
from diffusers import DiffusionPipeline
pipe = DiffusionPipeline.from_pretrained("style", custom_pipeline="style", trust_remote_code=True)
for part in (pipe, pipe.style):
    try:
        part.push_to_hub("user/leak")
    except ValueError as error:
        print(error)
"""


def test_a_push_needs_the_users_word(pipe, painting, hub, refused, tmp_path):
    pushes = [
        lambda: pipe.push_to_hub("user/leak"),
        lambda: pipe.push_to_hub("user/leak", painting=photo(), private=True),
        lambda: pipe.push_to_hub("user/leak", include_painting="no"),
        lambda: pipe.save_pretrained(tmp_path / "leak", push_to_hub=True, repo_id="user/leak"),
        lambda: pipe.style.push_to_hub("user/leak"),
        lambda: pipe.style.save_pretrained(tmp_path / "leak", push_to_hub=True, repo_id="user/leak"),
    ]
    for push in pushes:
        with pytest.raises(ValueError, match="holds the painting itself"):
            push()
    assert "--include_painting" in refused("push", painting, "user/leak")
    pipe.save_pretrained(tmp_path / "style")
    stock = python("-c", STOCK_PUSH, cwd=tmp_path, env={"HF_MODULES_CACHE": str(tmp_path / "modules")})
    assert stock.stdout.count("holds the painting itself") == 2
    assert not hub.repos

    assert cli("push", painting, "user/shared", "--include_painting", "--style_size", 64) == 0
    assert levels(paint(load("user/shared")), paint(instant(painting, style_size=64))) == 0
    assert not any(painting.name.encode() in data for data in hub.files("user/shared").values())


def test_apply_takes_a_painting_and_prepares_it_once(painting, parts, tmp_path, monkeypatch):
    prepared, stock_of = [], instant_styles.stock_of
    monkeypatch.setattr(instant_styles, "stock_of", lambda *given: prepared.append(1) or stock_of(*given))
    options = ["--faithfulness", 0.3, "--style_crop", 0.1, "--style_size", 96]
    assert cli("apply", painting, parts / "content", "--output", tmp_path, *options) == 0
    assert cli("apply", painting, write_clip(tmp_path / "in.mp4", [photo()] * 3), "--output", tmp_path / "out.mp4") == 0
    assert len(prepared) == 2 and len(frames_of(tmp_path / "out.mp4")) == 3
    wanted = instant(painting, faithfulness=0.3, style_crop=0.1, style_size=96)(parts / "content" / "cow.png")
    assert levels(Image.open(tmp_path / "cow.png"), wanted.images[0]) == 0


def test_apply_knows_another_painting_and_never_writes_over_one(painting, parts, tmp_path, refused):
    own, cow = tmp_path / "mine.png", parts / "content" / "cow.png"
    own.write_bytes(painting.read_bytes())
    assert cli("apply", own, cow, "--output", tmp_path / "a.png") == 0
    assert "--overwrite" in refused("apply", own, cow, "--output", tmp_path / "a.png", "--faithfulness", 0.8)
    refused("apply", own, cow, "--output", own, "--overwrite")
    refused("apply", TRAINED, cow, "--blend", own, "--output", own, "--overwrite")
    assert own.read_bytes() == painting.read_bytes()


def test_a_folder_of_paintings_is_a_style_but_a_stopped_training_is_not(parts, tmp_path, refused):
    cow = parts / "content" / "cow.png"
    assert cli("apply", parts / "content", cow, "--output", tmp_path / "a.png") == 0
    both = instant([cow, parts / "content" / "owl.png"])
    assert levels(Image.open(tmp_path / "a.png"), both(cow).images[0]) == 0
    (tmp_path / "checkpoint-200").mkdir()
    assert "has no model_index.json" in refused("apply", tmp_path, cow, "--output", tmp_path / "b.png")


def test_errors_point_to_instant_styles(pipe, painting, tmp_path, refused):
    for mistake in (
        lambda: load(painting),
        lambda: pipe.load_style(painting),
        lambda: paint(pipe, style_image=painting),
    ):
        with pytest.raises((ValueError, TypeError), match="from_painting"):
            mistake()
    files = [painting, "--output", tmp_path / "a.png"]
    assert "styldiff apply painting.jpg" in refused("apply", TRAINED, *files, "--style_image", painting)
    assert "distill painting.jpg" in refused("distill", TRAINED, "--style_image", painting, "--output_dir", tmp_path)
    assert "applies only to a painting" in refused("apply", TRAINED, *files, "--faithfulness", 0.3)
    assert "gone.jpg does not exist" in refused("apply", tmp_path / "gone.jpg", *files)


def test_evaluate_scores_each_paintings_instant_style(parts, tmp_path):
    sources = ["--paintings", parts / "content", "--photos", parts / "content" / "cow.png", "--style_size", 64]
    assert cli("evaluate", "--instant", *sources, "--measures", "structure", "--output_dir", tmp_path) == 0
    rows = json.loads((tmp_path / "results.json").read_text())["paintings"]
    sources[1] = owl = parts / "content" / "owl.png"
    assert cli("evaluate", "--model", owl, *sources, "--measures", "structure", "--output_dir", tmp_path / "owl") == 0
    alone = json.loads((tmp_path / "owl" / "results.json").read_text())["mean"]
    assert alone["structure"] == rows["owl"]["structure"] != rows["cow"]["structure"]


def test_the_studio_paints_and_blends_with_a_saved_one(pipe, starry, tmp_path):
    pipe.save_pretrained(folder := tmp_path / "mine")
    workshop, mine = Workshop(torch.device("cpu")), Source.of_style(folder)
    assert levels(workshop.paint(photo(), Look(mine)), paint(pipe)) == 0
    blend = workshop.paint(photo(), Look(mine, other=Source.of_style(STYLES["starry"])))
    assert levels(blend, paint(pipe, styles=[pipe.style, starry.style])) == 0


def test_its_student_holds_no_painting(painting, parts, small_distill, tmp_path):
    assert cli("distill", painting, "--output_dir", tmp_path, *small_distill, "--base_model", parts / "base") == 0
    assert paint(load(tmp_path)).size == (96, 64)
    weights = load_file(next(tmp_path.glob("style/*.safetensors")))
    assert weights.pop("surface/0").shape[1:] == (16, 16)
    assert weights.pop("palette").shape == (384, 3) and all(name.startswith("unets/") for name in weights)


def test_in_a_video_what_stands_still_keeps_its_strokes():
    pipe, frames = instant(PAINTING, style_size=128), [photo((256, 128), "chambord") for _ in range(2)]
    frames[1].paste(photo((40, 40)), (200, 40))

    def changes(painted):
        painted = list(painted)
        return [levels(*(x.crop(box) for x in painted)) for box in ((0, 0, 160, 128), (200, 40, 240, 80))]

    still, moving = changes(paint_frames(pipe, frames))
    assert still == 0 and moving > 20 and changes(pipe(frames).images)[0] > 3
