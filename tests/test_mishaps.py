"""Two commands at once, a kill, a closed terminal, a full disk and damaged settings."""

import contextlib
import errno
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from conftest import cli, levels, load, photo, train, train_options
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from PIL import Image
from test_lost_work import MODEL, PHOTO, STYLE, WEIGHTS, command, contents, evaluation  # noqa: F401

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX terminals, signals and limits")


def leftovers(folder):
    return list(folder.rglob(".*"))


def weights(folder):
    return [path.read_bytes() for path in sorted(folder.glob(f"*/{WEIGHTS}"))]


@contextlib.contextmanager
def disk_full_at(size):
    """No file can grow past `size` bytes. Python ignores the signal, so the write fails."""
    import resource

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def at_once(monkeypatch, *commands):
    """The exit statuses. Each command waits, before it first makes a folder, until all have passed their checks."""
    barrier, waited, mkdir = threading.Barrier(len(commands), timeout=60), set(), Path.mkdir

    def meeting(path, *arguments, **options):
        if threading.get_ident() not in waited:
            waited.add(threading.get_ident())
            loaded.release()
            barrier.wait()
        mkdir(path, *arguments, **options)

    loaded, running = threading.Semaphore(0), []
    with monkeypatch.context() as patch, ThreadPoolExecutor(len(commands)) as pool:
        patch.setattr(Path, "mkdir", meeting)
        for name in ("stdout", "stderr"):  # the commands swap them, and may not swap back in order
            patch.setattr(sys, name, getattr(sys, name))
        for arguments in commands:  # one by one, since building a network is not safe in two threads
            running.append(pool.submit(cli, *arguments))
            assert loaded.acquire(timeout=60)
        return [future.result() for future in running]


def test_two_commands_paint_one_file(tmp_path, monkeypatch):
    arguments = ["apply", STYLE, PHOTO, "--output", tmp_path / "out.png"]
    statuses = at_once(monkeypatch, [*arguments, "--strength", 0], arguments)
    assert sorted(statuses) == [0, 1] and not leftovers(tmp_path)
    assert (levels(Image.open(tmp_path / "out.png"), Image.open(PHOTO)) == 0) == (statuses[0] == 0)
    arguments[-1] = tmp_path / "same.png"
    assert at_once(monkeypatch, arguments, arguments) == [0, 0]


@pytest.mark.parametrize("flags", [[], ["--overwrite"]])
def test_two_commands_save_in_one_folder(flags, tiny_style, tmp_path, monkeypatch):
    styles = [STYLE, tiny_style]
    statuses = at_once(monkeypatch, *(["save", style, "--output_dir", tmp_path, *flags] for style in styles))
    assert sorted(statuses) == [0, 0 if flags else 1] and not leftovers(tmp_path)
    saved = [load(style).style.digest() for style, status in zip(styles, statuses, strict=True) if status == 0]
    assert load(tmp_path).style.digest() in saved


@posix
def test_a_training_keeps_a_second_out_and_saves_when_its_terminal_closes(parts, tmp_path, refused):
    import termios

    options = train_options(parts, tmp_path, max_train_steps=1000, checkpointing_steps=0)
    window, terminal = os.openpty()
    termios.tcsetwinsize(window, (24, 80))  # or there is no room for a progress bar
    code = "import os, sys; os.login_tty(0); from pipeline_styldiff.cli import main; sys.exit(main())"
    code = f"import signal; signal.signal(signal.SIGHUP, signal.SIG_DFL); {code}"  # the tests may be under nohup
    process = subprocess.Popen([sys.executable, "-c", code, "train", *options], stdin=terminal)
    try:
        os.close(terminal)
        with open(window, "rb", buffering=0) as screen:
            shown = b""
            while b"Training" not in shown:
                shown += screen.read(1000)
            for flags in ([], ["--overwrite"], ["--resume_from_checkpoint", "latest"]):
                assert "Another training is running" in refused("train", *options, *flags)
        assert process.wait(timeout=200) == 130
    finally:
        process.kill()
    (checkpoint,) = tmp_path.glob("checkpoint-*")
    assert sorted(path.name for path in checkpoint.iterdir()) == ["run.json", "state.pt"] and not leftovers(tmp_path)


def test_the_stop_file_saves_and_stops(parts, tiny_style, tmp_path, monkeypatch, capsys):
    replace = os.replace

    def asking_to_stop(source, target):
        replace(source, target)
        (tmp_path / ".styldiff-stop").touch()

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", asking_to_stop)
        assert cli("train", *train_options(parts, tmp_path, checkpointing_steps=2)) == 130
    assert "saved at step 3." in capsys.readouterr().err and not leftovers(tmp_path)
    (tmp_path / ".styldiff-stop").touch()  # one that came too late does not stop the next run
    assert weights(train(parts, tmp_path, resume_from_checkpoint="latest")) == weights(tiny_style)


def test_a_closed_output_does_not_fail_a_command(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "stdout", None)
    assert cli("save", STYLE, "--output_dir", tmp_path) == 0


@posix
def test_what_a_killed_save_leaves_goes_with_the_next(tiny_style, tmp_path):
    """The kill comes between two moves, which is the worst time."""
    code = """
import os, signal
from pipeline_styldiff.cli import main
replace = os.replace
os.replace = lambda a, b: (replace(a, b), "unet" in str(a) and os.kill(os.getpid(), signal.SIGKILL))
main()
"""
    assert cli("save", STYLE, "--output_dir", tmp_path) == 0
    names = contents(tmp_path).keys()
    arguments = ["save", str(tiny_style), "--output_dir", str(tmp_path), "--include_base", "--overwrite"]
    assert subprocess.run([sys.executable, "-c", code, *arguments], timeout=200).returncode == -signal.SIGKILL
    assert leftovers(tmp_path)
    assert cli(*arguments) == 0 and contents(tmp_path).keys() == names and not leftovers(tmp_path)
    assert levels(load(tmp_path)(photo()).images[0], load(tiny_style)(photo()).images[0]) == 0


@posix
@pytest.mark.parametrize("size", [100, 30_000])
def test_a_full_disk_leaves_a_style_whole(size, tiny_style, tmp_path, refused):
    assert cli("save", STYLE, "--output_dir", tmp_path) == 0
    before = contents(tmp_path)
    with disk_full_at(size):
        line = refused("save", tiny_style, "--output_dir", tmp_path, "--overwrite")
    assert "File too large" in line and contents(tmp_path) == before and not leftovers(tmp_path)


@posix
def test_a_full_disk_leaves_a_report_and_a_picture_whole(tmp_path, refused):
    for arguments in (evaluation(tmp_path), ["apply", STYLE, PHOTO, "--output", tmp_path]):
        assert cli(*arguments) == 0
        before = contents(tmp_path)
        with disk_full_at(1000):
            line = refused(*arguments, "--overwrite")
        assert "File too large" in line and contents(tmp_path) == before and not leftovers(tmp_path)


@posix
def test_a_full_disk_at_a_checkpoint_is_named(parts, tmp_path, refused):
    with disk_full_at(100_000):
        line = refused("train", *train_options(parts, tmp_path, checkpointing_steps=1))
    assert "File too large" in line and not list(tmp_path.iterdir())


def test_a_move_that_fails_takes_back_those_before_it(tiny_style, tmp_path, refused, monkeypatch):
    assert cli("save", STYLE, "--output_dir", tmp_path) == 0
    before, replace = contents(tmp_path), os.replace

    def failing(source, target):
        if Path(source).match(f"new/unet/{WEIGHTS}"):
            raise PermissionError(errno.EACCES, "The file is in use")
        replace(source, target)

    monkeypatch.setattr(os, "replace", failing)
    assert "in use" in refused("save", tiny_style, "--output_dir", tmp_path, "--overwrite")
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["train", "distill", "train-arbitrary"])
def test_a_training_whose_last_save_fails_can_be_resumed(name, command, tmp_path, refused, monkeypatch):  # noqa: F811
    arguments, write = command(name, tmp_path / "broken", steps=2), Path.write_bytes

    def filling(path, data):
        if path.name == "pipeline.py":
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return write(path, data)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", filling)
        line = refused(*arguments)
    assert "No space left" in line and "--resume_from_checkpoint latest" in line
    assert cli(*arguments, "--resume_from_checkpoint", "latest") == cli(*command(name, tmp_path / "whole", 2)) == 0
    assert weights(tmp_path / "broken") == weights(tmp_path / "whole") != [] and not leftovers(tmp_path)


def places(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value))[:1]:
            yield from places(value[key], (*path, key))


def changed(value, path, new):
    if path:
        value[path[0]] = changed(value[path[0]], path[1:], new)
    return value if path else new


PLACES = [
    (folder, file.relative_to(folder).as_posix(), path)
    for folder in (STYLE, MODEL)
    for file in sorted(folder.rglob("*.json"))
    for path in places(json.loads(file.read_text()))
    if path[:2] != ("card", "training") or len(path) == 2
]
SCALARS = st.none() | st.booleans() | st.integers(-2, 2000) | st.floats() | st.text("x0 ", max_size=2)
VALUES = SCALARS | st.lists(SCALARS, max_size=3) | st.dictionaries(st.sampled_from(["id", "name", ""]), SCALARS)


@settings(max_examples=30, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(PLACES), VALUES)
@example((STYLE, "model_index.json", ("unet",)), None)
@example((STYLE, "style/config.json", ("card",)), "x")
@example((MODEL, "model/config.json", ("card",)), "x")
@example((MODEL, "model/config.json", ("heads",)), -1)
@example((MODEL, "model/config.json", ("heads",)), True)
def test_any_value_in_the_settings_works_or_gives_one_line(tmp_path_factory, capsys, hub, place, value):
    (source, name, path), scratch = place, tmp_path_factory.mktemp("changed")
    folder = shutil.copytree(source, scratch / "source")
    (folder / name).write_text(json.dumps(changed(json.loads((folder / name).read_text()), path, value)))
    photo((16, 16)).save(small := scratch / "small.png")
    painting = ["--style_image", small] if source == MODEL else []
    for arguments in (
        ["apply", folder, small, *painting, "--dtype", "float32", "--output", scratch / "out.png"],
        ["save", folder, "--output_dir", scratch / "saved"],
    ):
        capsys.readouterr()
        if cli(*arguments):
            (line,) = capsys.readouterr().err.splitlines()
            assert line.startswith("styldiff: ")
