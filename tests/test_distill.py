import pytest
import torch
from conftest import FIXTURES, cli, levels, load, photo, train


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
