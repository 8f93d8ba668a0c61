import numpy as np
import pytest
import torch
from conftest import FIXTURES, cli, levels, load, photo, train
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch.utils.flop_counter import FlopCounterMode


def operations(pipe):
    pipe(photo())
    with FlopCounterMode(display=False) as counter:
        pipe(photo())
    return counter.get_total_flops()


def test_the_student_learns_its_teacher_at_a_third_of_the_work(starry, parts, tmp_path):
    options = ["--num_content", 4, "--resolution", 64, "--max_train_steps", 100, "--projector", parts / "dino"]
    assert cli("distill", "starry", "--output_dir", tmp_path, "--report_to", "tensorboard", *options) == 0
    student, picture = load(tmp_path), photo((192, 128), "horses")
    own, wanted = (pipe(picture).images[0] for pipe in (student, starry))
    assert levels(own.reduce(8), wanted.reduce(8)) < 0.5 * levels(picture.reduce(8), wanted.reduce(8))
    log = EventAccumulator(str(tmp_path / "logs" / "styldiff")).Reload()
    for name in ("teacher", "gram"):
        values = [event.value for event in log.Scalars(name)]
        assert np.mean(values[-20:]) < np.mean(values[:20]), name
    assert operations(student) < operations(starry) / 3
    assert student.style.config.base == starry.style.config.base and not (tmp_path / "unet").exists()
    assert levels(starry(picture, styles=["starry", tmp_path], strength=0.7).images[0], own) > 0


@pytest.mark.parametrize("kind", ["inverted", "full"])
def test_a_teacher_of_many_steps_gives_a_student_of_one(kind, parts, small_distill, tmp_path):
    base = ["--base_model", parts / "base"] if kind == "full" else []
    assert cli("distill", FIXTURES / "format-1" / kind, "--output_dir", tmp_path, *small_distill, *base) == 0
    student, steps = load(tmp_path), []
    student(photo(), generator=torch.Generator(), callback_on_step_end=lambda p, i, t, _: steps.append(t))
    assert steps == [300] and student.style.config.levelling == 0


def test_the_student_keeps_its_teachers_terms_and_is_shared_like_any_style(parts, small_distill, tmp_path, hub):
    teacher = train(parts, tmp_path / "teacher", license="cc-by-nc-4.0", description="After a friend's painting")
    push = ["--push_to_hub", "--hub_model_id", "user/fast", "--include_base"]
    assert cli("distill", teacher, "--output_dir", tmp_path / "fast", *small_distill, *push) == 0
    pulled = load("user/fast")
    assert (pulled.style.config.card["license"], pulled.style.config.card["name"]) == ("cc-by-nc-4.0", "fast")
    assert levels(pulled(photo()).images[0], load(tmp_path / "fast")(photo()).images[0]) == 0


def test_what_cannot_be_distilled_is_named(tiny_style, small_distill, tmp_path, refused):
    assert "arbitrary-style" in refused("distill", FIXTURES / "format-1" / "arbitrary", "--output_dir", tmp_path)
    assert "already holds a style" in refused("distill", tiny_style, "--output_dir", tiny_style, *small_distill)
