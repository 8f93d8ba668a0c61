import os

import pytest
from conftest import cli, levels, load, photo, python, seeded
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from pipeline_styldiff.cli import build_parser
from pipeline_styldiff.files.jobs import plan_jobs


def names(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


@pytest.fixture
def album(tmp_path):
    for name, size in {"a.jpg": (40, 30), "a.png": (9, 50), "trip/B.v2.JPG": (20, 20), ".hidden/c.jpg": (8, 8)}.items():
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        photo(size).save(tmp_path / "in" / name)
    for name in ("notes.txt", "._a.jpg"):
        (tmp_path / "in" / name).write_text("no picture")
    return tmp_path / "in"


def test_help_imports_nothing_heavy():
    done = python("-X", "importtime", "-c", "from pipeline_styldiff.cli import main; main(['train', '--help'])")
    assert "--style" in done.stdout
    assert not {"torch", "diffusers", "numpy", "PIL"} & {
        line.split("|")[-1].strip() for line in done.stderr.splitlines()
    }


APPLY_AND_TELL = """
import gc, sys
from pipeline_styldiff.cli import main
assert main(sys.argv[1:]) == 0 and gc.isenabled()
print("transformers.image_processing_utils" in sys.modules)
import scipy, transformers
"""


@pytest.mark.parametrize("own_code", [[], ["--content_extractor", "PIL.ImageOps:grayscale"]])
def test_a_new_process_imports_less_unless_a_users_code_may_need_it(own_code, tiny_style, tmp_path):
    photo().save(tmp_path / "a.png")
    done = python(
        "-c", APPLY_AND_TELL, "apply", tiny_style, tmp_path / "a.png", "--output", tmp_path / "b.png", *own_code
    )
    assert done.stdout.split()[-1] == str(bool(own_code))
    wanted = load(tiny_style)(photo(), content_extractor=ImageOps.grayscale if own_code else None)[0][0]
    assert levels(Image.open(tmp_path / "b.png"), wanted) == 0


def test_each_commands_example_parses():
    parser = build_parser()
    for command in parser._subparsers._group_actions[0].choices.values():
        assert parser.parse_args(command.epilog.split()[2:]).command


def test_the_command_paints_what_python_paints(tiny_style, other_style, tmp_path):
    mask = Image.linear_gradient("L").resize((96, 64))
    photo().save(tmp_path / "a.png"), mask.save(tmp_path / "mask.png")
    flags = [
        "--strength",
        0.8,
        "--brush_size",
        2,
        "--preserve_color",
        "--mask_image",
        tmp_path / "mask.png",
        "--seed",
        5,
    ]
    flags += ["--blend", other_style, "--style_weights", 1, 2, "--variations", 2, "--t_remov", 101]
    assert cli("apply", tiny_style, tmp_path / "a.png", "--output", tmp_path / "out", *flags) == 0
    options = {"strength": 0.8, "brush_size": 2, "preserve_color": True, "mask_image": mask, "t_remov": 101}
    wanted = load(tiny_style)(
        photo(), styles=[tiny_style, other_style], style_weights=[1, 2], generator=seeded(6), **options
    )
    assert levels(Image.open(tmp_path / "out" / "a-2.png"), wanted.images[0]) == 0


def test_a_folder_goes_on_past_a_bad_file(tiny_style, album, tmp_path, refused):
    (album / "0-bad.jpg").write_text("no picture")
    assert "0-bad.jpg is not a picture" in refused("apply", tiny_style, album, "--output", tmp_path / "out")
    assert names(tmp_path / "out") == ["a_jpg.png", "a_png.png", "trip/B.v2.png"]
    assert Image.open(tmp_path / "out" / "a_png.png").size == (9, 50)


@pytest.mark.parametrize("kind", ["png", "jpg", "webp"])
def test_a_job_is_continued_but_never_mixed_with_another(kind, tiny_style, other_style, album, capsys):
    command = [album, "--output", album / "out", "--format", kind]
    assert cli("apply", tiny_style, *command) == 0
    (album / "out" / f"a_png.{kind}").unlink()
    assert cli("apply", tiny_style, *command) == 0
    assert "1 painted, 2 already done, 0 failed" in capsys.readouterr().out
    before = (album / "out" / f"a_jpg.{kind}").read_bytes()
    assert cli("apply", tiny_style, *command, "--strength", 0.5) == cli("apply", other_style, *command) == 1
    assert "--overwrite" in capsys.readouterr().err and (album / "out" / f"a_jpg.{kind}").read_bytes() == before
    assert cli("apply", other_style, *command, "--overwrite") == 0
    assert (album / "out" / f"a_jpg.{kind}").read_bytes() != before


def test_originals_are_never_overwritten(tiny_style, album, tmp_path, refused):
    before = (album / "a.png").read_bytes()
    os.symlink(album, tmp_path / "link")
    for output in (album / "a.png", tmp_path / "link"):
        assert "one of the inputs" in refused("apply", tiny_style, album / "a.png", "--output", output, "--overwrite")
    assert "holds the photos" in refused("apply", tiny_style, album, "--output", album, "--overwrite")
    assert "exists" in refused("apply", tiny_style, album / "a.jpg", "--output", album)
    assert (album / "a.png").read_bytes() == before


def test_a_failed_write_leaves_nothing(tiny_style, album, tmp_path, refused, monkeypatch):
    def fail(path, data):
        path.write_text("half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(type(tmp_path), "write_bytes", fail)
    assert "No space" in refused("apply", tiny_style, album / "a.jpg", "--output", tmp_path / "out")
    assert not list((tmp_path / "out").iterdir())


@given(
    st.sets(st.tuples(*map(st.sampled_from, (["x", "y"], ["a", "A", "a_jpg", "a_jpg_2"], ["jpg", "png"]))), min_size=1)
)
def test_no_two_results_share_a_name(tmp_path_factory, parts_of_names):
    root = tmp_path_factory.mktemp("names")
    files = [root / folder / f"{stem}.{suffix}" for folder, stem, suffix in sorted(parts_of_names)]
    for file in files:
        file.parent.mkdir(exist_ok=True), file.touch()
    assert len({str(job.target).lower() for job in plan_jobs(files, root / "out")}) == len(files)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--strength", 2], "strength must be"),
        (["--num_inference_steps", 3], "train one with --num_inference_steps 3"),
        (["--mask_image", "nowhere.png"], "nowhere.png does not exist"),
        (["--content_extractor", "no.such:thing"], "Cannot import"),
        (["--device", "abacus"], "Cannot use the device"),
        (["--seed", -1], "--seed must be"),
    ],
)
def test_bad_options_stop_before_any_work(flags, cause, tiny_style, album, tmp_path, refused):
    assert cause in refused("apply", tiny_style, album, "--output", tmp_path / "out", *flags)
    assert not (tmp_path / "out").exists()


def test_other_bad_input(tiny_style, album, tmp_path, refused):
    Image.new("RGBA", (8, 8)).save(album / "clear.png")
    assert "transparency" in refused("apply", tiny_style, album / "clear.png", "--output", tmp_path / "out.jpg")
    assert "does not exist" in refused("apply", tmp_path / "no-style", album, "--output", tmp_path / "out")
    assert "does not apply" in refused(
        "apply", tiny_style, album, "--output", tmp_path / "out", "--style_image", album / "a.jpg"
    )


def test_remove_style(paper_style, album, tmp_path):
    assert cli("remove-style", paper_style, album / "a.jpg", "--output", tmp_path / "c.png", "--t_remov", 201) == 0
    assert levels(Image.open(tmp_path / "c.png"), load(paper_style).remove_style(album / "a.jpg", 201)) == 0
