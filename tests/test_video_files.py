"""Which videos are refused, and what writing one may and may not do to other files."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import av
import pytest
from clips import frames_of, join, unpainted, write_clapper
from conftest import cli, shared

from pipeline_styldiff import paint_video


@pytest.fixture(autouse=True)
def clip(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_clapper(Path("in.mp4"))


@pytest.fixture
def command(starry, monkeypatch):
    """The start of one that loads nothing and paints fast."""
    monkeypatch.setattr("pipeline_styldiff.cli.apply.load_pipeline", lambda *_: starry)
    return "apply", "--strength", 0, "starry"


def contents():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def rewritten(source, target, tags):
    """As an editor that keeps tags would."""
    with av.open(str(source)) as old, av.open(str(target), "w") as new:
        streams = [new.add_stream_from_template(stream) for stream in old.streams]
        for holder in (new, *streams):
            holder.metadata.update(old.metadata | tags)
        for packet in old.demux():
            if packet.size:
                packet.stream = streams[packet.stream.index]
                new.mux(packet)
    return Path(target)


@pytest.mark.parametrize("name", ["tagged.mov", "tagged.mkv"])
def test_tags_need_not_be_utf8(name, clip):
    source = rewritten(clip, name, {"title": "Cafe!", "handler_name": "Cafe!", "language": "fra"})
    source.write_bytes(source.read_bytes().replace(b"Cafe!", b"Caf\xe9!").replace(b"fra", b"fr\xe9"))
    result = unpainted(source)
    assert len(frames_of(result)) == 25 and b"Caf" not in result.read_bytes()


def test_the_language_of_sound_is_kept(clip):
    with av.open(str(unpainted(rewritten(clip, "tagged.mov", {"language": "fra"})))) as file:
        assert file.streams.audio[0].language == "fra"


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("cut.mp4", {"options": {"movflags": "faststart"}}),
        ("cut.mkv", {"start": 3600, "sound": "pcm_s16le"}),
        ("cut.avi", {"sound": "pcm_s16le"}),
        ("cut.ts", {}),
    ],
)
def test_a_file_that_is_cut_short_is_refused_before_painting(name, options):
    source = write_clapper(Path(name), **options)
    with av.open(name) as file:
        places = sorted(packet.pos for packet in file.demux() if packet.pos)
    # An index shows the loss of even one packet.
    between = [places[-1]] if name == "cut.mp4" else [] if name == "cut.ts" else [places[len(places) // 4] - 8]
    for size in [*between, places[len(places) // 5] + 3]:
        os.truncate(source, size)
        with pytest.raises(OSError, match=f"{name} is cut short"):
            paint_video(None, source, "out.mp4")


def test_a_stream_that_changes_its_codec_is_not_painted_by_half():
    with pytest.raises(OSError, match="changes its codec"):
        unpainted(join(Path("in.ts"), {}, *[{"codec": "mpeg2video"}] * 3))


def test_in_a_folder_only_our_own_videos_are_replaced(command, clip, refused):
    into_folder, result = (*command, clip, "--output", "out"), Path("out/in.mp4")
    assert cli(*into_folder) == 0
    written = result.stat().st_mtime_ns
    assert cli(*into_folder) == 0 and result.stat().st_mtime_ns == written
    assert "--overwrite" in refused(*into_folder, "--seed", 1)
    assert cli(*into_folder, "--overwrite") == 0
    ours = result.rename("ours.mp4")
    for theirs in (clip.read_bytes(), rewritten(ours, "edited.mp4", {}).read_bytes(), b"notes"):
        result.write_bytes(theirs)
        assert "did not write it" in refused(*into_folder, "--overwrite")
        assert result.read_bytes() == theirs
    assert cli(*command, clip, "--output", result, "--overwrite") == 0


def test_no_result_replaces_the_source_of_another(command, clip, refused):
    assert cli(*command, clip, "--output", "out") == 0
    os.link("out/in.mp4", "other.mp4")
    before = contents()
    assert "one of the inputs" in refused(*command, clip, "other.mp4", "--output", "out", "--overwrite")
    assert contents() == before


def test_the_longest_names_work(command, clip):
    sources = [rewritten(clip, f"{'é' * 125}{letter}.mkv", {}).rename(f"{'é' * 125}a{letter}.ts") for letter in "bc"]
    assert cli(*command, *sources, "--output", "out") == 0
    assert [len(frames_of(path)) for path in Path("out").iterdir()] == [25, 25]


def test_bad_videos_do_not_stop_the_others(command, clip, capsys):
    Path("bad.mp4").write_text("no video")
    assert cli(*command, "bad.mp4", "none.mp4", clip, "--output", "out") == 1
    out, errors = capsys.readouterr()
    assert (
        "1 painted, 0 already done, 2 failed" in out
        and "bad.mp4 is not a video" in errors
        and "none.mp4 does not exist" in errors
    )
    assert os.listdir("out") == ["in.mp4"]


def test_two_commands_at_once_leave_one_whole_video(command, clip):
    sources = {25: clip, 50: join(Path("long.ts"), {}, {})}
    with ThreadPoolExecutor() as pool:
        statuses = list(pool.map(lambda source: cli(*command, source, "--output", "out/a.mp4"), sources.values()))
    assert sorted(statuses) == [0, 1] and os.listdir("out") == ["a.mp4"]
    assert len(frames_of("out/a.mp4")) == list(sources)[statuses.index(0)]


STALLING = """
from pipeline_styldiff import paint_video
paint_video(lambda *_, **__: input("painting\\n"), "in.mp4", "out/a.mp4", overwrite=True)
"""


def test_a_kill_leaves_the_old_video_and_the_next_run_tidies_up(command, clip, refused, monkeypatch):
    monkeypatch.setattr("pipeline_styldiff.files.writing.scratch_for.__wrapped__.__defaults__", (0,))  # no patience
    again = (*command, clip, "--output", "out/a.mp4", "--overwrite")
    assert cli(*again) == 0
    old = Path("out/a.mp4").read_bytes()
    with subprocess.Popen([sys.executable, "-c", STALLING], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline().strip() == b"painting"
        assert "Another command is writing" in refused(*again)
        process.kill()
    assert Path("out/a.mp4").read_bytes() == old
    assert cli(*again) == 0 and os.listdir("out") == ["a.mp4"]


@pytest.mark.parametrize("name", ["out.mp4", "out.webm"])
def test_a_full_disk_is_one_line_and_changes_nothing(name, command, clip, refused):
    resource = pytest.importorskip("resource")
    assert cli(*command, clip, "--output", name) == 0
    before, limits = contents(), resource.getrlimit(resource.RLIMIT_FSIZE)
    for room in (10, len(before[Path(name)]) - 50):
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
        try:
            line = refused(*command, clip, "--output", name, "--overwrite")
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert f"Cannot write {name}" in line and contents() == before


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("starts_at_one_hour.ts", 25),
        ("interlaced.mts", 25),
        ("b_frames.avi", 25),
        ("latin1_handler.mov", 25),
        ("repeated_sound_time.mkv", 25),
        ("four_channels.mov", 5),
        ("joined.ts", 50),
    ],
)
def test_the_reported_files(name, count):
    Path(name).write_bytes(shared("reports", "files", name).read_bytes())
    times = [frame.time for frame in frames_of(unpainted(Path(name), ".webm"))]
    assert times == pytest.approx([0.04 * number for number in range(count)], abs=0.005)
