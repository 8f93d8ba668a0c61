"""Excerpts, mask videos, folders, animations, and jobs that are interrupted."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from clips import beeps, flashes, frames_of, noisy, rgb, sound_of, view, write_clapper, write_clip
from conftest import FIXTURES, cli, levels, photo
from PIL import Image, ImageSequence

from pipeline_styldiff import paint_video
from pipeline_styldiff.video.journal import Encoded, Journal
from pipeline_styldiff.video.recording import Recording

SMALL = (64, 48)


@pytest.fixture(autouse=True)
def command(starry, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("pipeline_styldiff.cli.apply.load_pipeline", lambda *_: starry)


@pytest.mark.parametrize("name", ["in.mp4", "in.mkv", "in.ts", "in.avi"])
@pytest.mark.parametrize(("start", "count"), [(0.2, 15), (0.41, 14), (0, 15)])
def test_an_excerpt_has_its_frames_and_its_sound(name, start, count):
    source = write_clapper(Path(name), sound="mp2" if name == "in.avi" else "aac")
    paint_video(None, source, "whole.mp4", strength=0)
    duration = 0.6 if start else 0.59
    assert (
        cli("apply", "starry", source, "--output", "out.mp4", "--strength", 0, "--start", start, "--duration", duration)
        == 0
    )
    frames = frames_of("out.mp4")
    assert len(frames) == count and frames[0].time < 0.05
    sound, rate = sound_of("out.mp4")
    assert len(sound) / rate < 0.66
    if start:
        assert flashes("out.mp4") == pytest.approx(np.subtract(flashes("whole.mp4"), start), abs=0.002)
        assert beeps("out.mp4") == pytest.approx(np.subtract(beeps("whole.mp4"), start), abs=0.004)


def test_bad_excerpts_and_masks_are_named(refused):
    write_clip(Path("in.mp4"), [photo(SMALL)] * 25)
    write_clip(Path("short.mp4"), [photo(SMALL)] * 3)
    write_clip(Path("square.mp4"), [photo((48, 48))] * 25)
    photo().save("a.png")
    before = sorted(os.listdir())
    for *options, cause in [
        ("--start", 5, "lasts 1.00 seconds"),
        ("--start", -1, "start must be"),
        ("--duration", 0, "duration must be"),
        ("--mask_video", "none.mp4", "does not exist"),
        ("--mask_video", "short.mp4", "short.mp4 ends after"),
        ("--mask_video", "square.mp4", "same shape"),
        ("--mask_video", "in.mp4", "--mask_image", "a.png", "Pass one of the two"),
    ]:
        assert cause in refused("apply", "starry", "in.mp4", "--output", "out.mp4", *options)
    assert "one of the inputs" in refused(
        "apply", "starry", "in.mp4", "--output", "short.mp4", "--mask_video", "short.mp4", "--overwrite"
    )
    assert "only to a video" in refused("apply", "starry", "a.png", "--output", "b.png", "--start", 1)
    assert sorted(os.listdir()) == before


@pytest.mark.parametrize("inverted", [[], ["--invert_mask"]])
def test_a_mask_video_goes_by_time(inverted):
    write_clip(Path("in.mp4"), [view(200, 200, (192, 96))] * 12)
    masks = [Image.new("RGB", (96, 48)) for _ in range(3)]
    for i, mask in enumerate(masks):
        mask.paste("white", (32 * i, 0, 32 * i + 32, 48))
    write_clip(Path("mask.mkv"), masks, stamps=[0, 160, 320], sound=None)
    assert (
        cli("apply", "starry", "in.mp4", "--output", "out.mp4", "--mask_video", "mask.mkv", "--start", 0.08, *inverted)
        == 0
    )
    source, thirds = rgb(frames_of("in.mp4")[0]), [(64 * i + 20, 0, 64 * i + 44, 96) for i in range(3)]
    painted = [
        [levels(rgb(frame).crop(box), source.crop(box)) > 15 for box in thirds] for frame in frames_of("out.mp4")
    ]
    assert painted == [[(i == number // 4) != bool(inverted) for i in range(3)] for number in range(2, 12)]


def write_animation(path, durations=(40, 100, 250, 70), **options):
    frames = [view(200 + 3 * i, 200, SMALL).convert("RGBA") for i in range(len(durations))]
    for i, frame in enumerate(frames):
        frame.paste((0, 0, 0, 0), (12 * i, 0, 12 * i + 12, 12))
    frames[0].save(path, save_all=True, append_images=frames[1:], duration=durations, disposal=2, **options)
    return frames


def animation_in(path):
    with Image.open(path) as file:
        return [(x.convert("RGBA"), x.info["duration"]) for x in ImageSequence.Iterator(file)], file.info.get("loop")


@pytest.mark.parametrize("target", ["out.gif", "out.webp"])
@pytest.mark.parametrize("source", ["in.gif", "in.webp"])
def test_an_animation_keeps_its_timing_colours_and_transparency(source, target):
    frames = write_animation(source, loop=0, quality=100)
    paint_video(None, source, target, strength=0)
    result, loop = animation_in(target)
    assert [duration for _, duration in result] == [40, 100, 250, 70] and loop == 0
    for frame, (picture, _) in zip(frames, result, strict=True):
        assert levels(frame.getchannel("A"), picture.getchannel("A")) == 0
        assert levels(*(x.convert("RGB").crop((0, 14, *SMALL)) for x in (frame, picture))) < 6


@pytest.mark.parametrize(("options", "gif", "webp"), [({}, None, 1), ({"loop": 2}, 2, 3)])
def test_an_animation_plays_as_often_as_its_source(options, gif, webp):
    write_animation("in.gif", **options)
    for target, loop in (("out.gif", gif), ("out.webp", webp)):
        paint_video(None, "in.gif", target, strength=0)
        assert animation_in(target)[1] == loop


def test_animations_and_videos_become_each_other(starry, refused):
    write_animation("in.gif", (0, 0, 50))
    assert cli("apply", "starry", "in.gif", "--output", "out.mp4") == 0
    assert [frame.time for frame in frames_of("out.mp4")] == pytest.approx([0, 0.1, 0.2], abs=0.001)
    pictures = [view(200 + i, 200, SMALL) for i in range(12)]
    write_clip(Path("in.mov"), pictures, stamps=list(range(0, 120, 10)), turn=(90,))
    paint_video(starry, "in.mov", "out.gif")
    result, _ = animation_in("out.gif")
    assert [(picture.size, duration) for picture, duration in result[:-1]] == [(SMALL[::-1], 20)] * 5
    write_animation("whole.gif")
    Path("cut.gif").write_bytes(Path("whole.gif").read_bytes()[:-900])
    assert "cut.gif is cut short" in refused("apply", "starry", "cut.gif", "--output", "out.webp")


def test_a_folder_has_its_pictures_videos_and_animations_painted_once(capsys):
    Path("in/trip").mkdir(parents=True)
    photo().save("in/a.jpg"), photo().save("in/still.gif")
    write_animation("in/b.gif"), write_animation("in/c.webp")
    write_clip(Path("in/a.mov"), [photo(SMALL)] * 2), write_clip(Path("in/trip/d.mkv"), [photo(SMALL)] * 2)
    for summary in ("4 painted, 0 already done", "0 painted, 4 already done"):
        assert cli("apply", "starry", "in", "--output", "in/out") == 0
        assert f"Videos: {summary}" in capsys.readouterr().out
    found = {path.relative_to("in/out").as_posix() for path in Path("in/out").rglob("*.*")}
    assert found == {"a.png", "still.png", "b.gif", "c.webp", "a.mp4", "trip/d.mp4"}
    assert len(animation_in("in/out/b.gif")[0]) == len(animation_in("in/out/c.webp")[0]) == 4
    with Image.open("in/out/b.gif") as ours:
        ours.save("edited.gif", save_all=True)
    edited = Path("edited.gif").replace("in/out/b.gif").read_bytes()
    assert cli("apply", "starry", "in", "--output", "in/out", "--overwrite") == 1
    assert Path("in/out/b.gif").read_bytes() == edited
    shutil.rmtree("in/out")
    assert cli("apply", "starry", "in/trip", "--output", "videos") == 0 and os.listdir("videos") == ["d.mp4"]
    assert cli("apply", "starry", "in", "--output", "large", "--width", 80, "--format", "png") == 0
    assert sorted(os.listdir("large")) == ["a.png", "b.png", "c.png", "still.png"]


def test_without_the_extra_a_folder_has_its_pictures_painted_and_the_extra_named():
    Path("in").mkdir()
    photo().save("in/a.jpg"), write_clip(Path("in/b.mp4"), [photo(SMALL)])
    code = "import sys; sys.modules.update(av=None, cv2=None); from pipeline_styldiff.cli import main; sys.exit(main())"
    arguments = ["apply", "starry", "in", "--output", "out", "--strength", "0"]
    done = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)
    assert done.returncode == 1 and 'pip install ".[video]"' in done.stderr and os.listdir("out") == ["a.png"]


@pytest.fixture
def written(monkeypatch):
    """The times of the frames that are written. With `stop_at` of them, the job is interrupted."""

    class Times(list):
        stop_at = None

    times, write = Times(), Recording.write

    def counted(self, still):
        if len(times) == times.stop_at:
            raise KeyboardInterrupt
        times.append(float(still.time))
        write(self, still)

    monkeypatch.setattr(Recording, "write", counted)
    return times


def long_clip(count=330):
    stamps = [40 * i + 13 * (i % 3) for i in range(count)]
    return write_clip(Path("in.mp4"), [noisy(view(200 + i / 8, 200, SMALL), 1, i) for i in range(count)], stamps=stamps)


def interrupt(written, pipe, target, **options):
    written.clear()
    written.stop_at = 200
    with pytest.raises(KeyboardInterrupt):
        paint_video(pipe, "in.mp4", target, **options)
    written.clear()
    written.stop_at = None


@pytest.mark.parametrize(("target", "start"), [("out.mp4", 0), ("out.webm", 0), ("out.mkv", 1.01)])
def test_an_interrupted_job_goes_on_with_its_strokes(starry, written, target, start):
    long_clip()
    options, whole = {"start": start, "preserve_faces": 0}, Path("whole").with_suffix(Path(target).suffix)
    paint_video(starry, "in.mp4", whole, **options)
    interrupt(written, starry, target, **options)
    assert not Path(target).exists()
    paint_video(starry, "in.mp4", target, **options)
    frames, right = frames_of(target), frames_of(whole)
    assert len(written) == len(right) - 120 and [x.time for x in frames] == [x.time for x in right]
    assert levels(rgb(frames[119]), rgb(right[119])) == 0
    changes = [levels(rgb(frames[i]), rgb(frames[i + 1])) for i in range(len(frames) - 1)]
    assert changes[119] < 1.5 * max(changes[:110]) + 2
    assert np.array_equal(sound_of(target)[0], sound_of(whole)[0])
    assert sorted(os.listdir()) == ["in.mp4", target, whole.name]


@pytest.mark.parametrize("change", ["another option", "another source", "a torn end", "a damaged start"])
def test_a_job_goes_on_only_from_its_own_whole_frames(written, change):
    long_clip()
    interrupt(written, None, "out.mp4", strength=0)
    (journal,) = Path().glob(".*.journal")
    data = journal.read_bytes()
    damaged = {"a torn end": data[:-7], "a damaged start": data[:99] + bytes([data[99] ^ 1]) + data[100:]}
    journal.write_bytes(damaged.get(change, data))
    if change == "another source":
        write_clip(Path("in.mp4"), [photo(SMALL)] * 330)
    paint_video(None, "in.mp4", "out.mp4", strength=0, **{"seed": 1} if change == "another option" else {})
    assert len(written) == (210 if change == "a torn end" else 330) and len(frames_of("out.mp4")) == 330
    assert sorted(os.listdir()) == ["in.mp4", "out.mp4"]


def test_a_stored_journal_opens():
    journal = Journal(FIXTURES / "journal-1")
    assert list(journal.done()) == [Encoded(0, -40, 40, True, b"first"), Encoded(40, 0, 40, False, b"second")]
    assert journal.resumed == Encoded(2**40, 40, 33, True, b"third")
