import itertools
from fractions import Fraction

import av
import numpy as np
import pytest
import torch
from clips import frames_of, noisy, rgb, sound_of, view, write_clip
from conftest import FIXTURES, cli, levels, load, photo, seeded
from PIL import Image, ImageFilter

from pipeline_styldiff import ArbitraryStylePipeline, paint_frames, paint_video

SMOOTH = photo().filter(ImageFilter.GaussianBlur(4))


@pytest.fixture(scope="module")
def pipe(tiny_style):
    return load(tiny_style)


@pytest.mark.parametrize("size", [(1, 1), (3, 70), (97, 65)])
def test_the_first_frame_is_the_still_picture_and_a_stream_may_be_endless(pipe, size):
    first, second = itertools.islice(paint_frames(pipe, itertools.repeat(photo(size)), seed=4, strength=0.8), 2)
    assert levels(first, pipe(photo(size), generator=seeded(4), strength=0.8).images[0]) == levels(first, second) == 0


def test_other_kinds_of_model_paint_streams(paper_style):
    frames = [view(200 + 3 * i, 100, (64, 48)) for i in range(2)]
    arbitrary = ArbitraryStylePipeline.from_pretrained(FIXTURES / "format-1" / "arbitrary")
    for pipe, options in ((load(paper_style), {}), (arbitrary, {"style_image": photo()})):
        first, second = paint_frames(pipe, frames, **options)
        assert levels(first, pipe(frames[0], **options).images[0]) == 0 < levels(first, second)


@pytest.mark.parametrize("suffix", [".mp4", ".mov", ".mkv", ".webm"])
def test_sound_and_uneven_timing_are_kept_and_the_location_is_not(pipe, suffix, tmp_path):
    stamps = [0, 33, 70, 71, 300, 340, 900]
    source, target = write_clip(tmp_path / "in.mp4", [SMOOTH] * 7, stamps=stamps), tmp_path / f"out{suffix}"
    paint_video(pipe, source, target)
    times = [frame.time for frame in frames_of(target)]
    assert np.multiply(times, 1000) == pytest.approx(stamps, abs=0.6)
    (before, rate), (after, new_rate) = sound_of(source), sound_of(target)
    assert len(after) / new_rate == pytest.approx(len(before) / rate, abs=0.04)
    assert after.std() == pytest.approx(before.std(), rel=0.1)
    assert suffix != ".mp4" or np.array_equal(before, after)
    with av.open(str(source)) as old, av.open(str(target)) as new:
        assert "48.858" in str(old.metadata) and "48.858" not in str(new.metadata)


@pytest.mark.parametrize("colour_range", [1, 2])
def test_colours_range_and_pixel_shape_come_through(pipe, colour_range, tmp_path):
    source = write_clip(tmp_path / "in.mp4", [SMOOTH], color_range=colour_range, sample_aspect_ratio=Fraction(4, 3))
    paint_video(pipe, source, tmp_path / "out.mp4", strength=0)
    (frame,) = frames_of(tmp_path / "out.mp4")
    assert frame.color_range == colour_range
    assert levels(rgb(frame), SMOOTH) < 3.5
    assert np.mean(rgb(frame), (0, 1)) == pytest.approx(np.mean(SMOOTH, (0, 1)), abs=1.5)
    with av.open(str(tmp_path / "out.mp4")) as file:
        assert file.streams.video[0].sample_aspect_ratio == Fraction(4, 3)


def as_played(frame, degrees, mirror=False):
    picture = rgb(frame).rotate(degrees, expand=True)
    return picture.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if mirror else picture


@pytest.mark.parametrize("turn", [(90,), (-90,), (180,), (0, True), (90, True)])
def test_phone_footage_is_painted_upright_and_keeps_its_rotation(pipe, turn, tmp_path):
    source = write_clip(tmp_path / "in.mov", [SMOOTH], turn=turn)
    (before,) = frames_of(source)
    upright = as_played(before, *turn)
    mask = Image.new("L", upright.size)
    mask.paste(255, (0, 0, 32, 32))
    paint_video(pipe, source, tmp_path / "out.mp4", mask_image=mask)
    (after,) = frames_of(tmp_path / "out.mp4")
    assert bytes(after.side_data["DISPLAYMATRIX"]) == bytes(before.side_data["DISPLAYMATRIX"])
    changed = np.abs(np.asarray(as_played(after, *turn), float) - np.asarray(upright))
    assert changed[:32, :32].mean() > 5 * changed[34:, 34:].mean()


@pytest.mark.parametrize(
    ("name", "size", "options"),
    [
        ("odd.mkv", (97, 65), {"pix_fmt": "yuv444p", "sound": "pcm_s16le"}),
        ("odd.webm", (33, 47), {"codec": "libvpx-vp9", "sound": None}),
        ("old.avi", (96, 64), {"codec": "mpeg4", "sound": "mp2"}),
        ("camcorder.ts", (96, 64), {"sound": "ac3"}),
        ("hdr.mov", (96, 64), {"codec": "libx265", "pix_fmt": "yuv420p10le", "color_trc": 18, "color_primaries": 9}),
    ],
)
def test_the_command_takes_footage_as_people_have_it(name, size, options, tiny_style, tmp_path):
    source = write_clip(tmp_path / name, [SMOOTH.resize(size)] * 3, **options)
    assert cli("apply", tiny_style, source, "--output", tmp_path / "out", "--seed", 2) == 0
    frames = frames_of(tmp_path / "out" / f"{source.stem}.mp4")
    even = [side - side % 2 for side in size]
    assert [(frame.width, frame.height, frame.color_trc) for frame in frames] == [(*even, 1)] * 3
    assert np.diff([frame.time for frame in frames]) == pytest.approx(0.04, abs=0.002)


def test_bad_videos_are_named_and_nothing_is_lost(tiny_style, tmp_path, refused, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frames = [noisy(SMOOTH, 20, seed) for seed in range(40)]
    for suffix in ("mp4", "mkv"):
        whole = write_clip(tmp_path / f"in.{suffix}", frames, sound=None).read_bytes()
        (tmp_path / f"cut.{suffix}").write_bytes(whole[: len(whole) // 3])
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile in.mp4\n")
    photo().save("a.png")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for source, output, *options, cause in [
        ("cut.mp4", "out.mp4", "cut short"),
        ("cut.mkv", "out.mp4", "cut short"),
        ("list.mp4", "out.mp4", "is not a video"),
        ("none.mp4", "out.mp4", "does not exist"),
        ("a.png", "out.mp4", "is not a video"),
        ("in.mp4", "out.png", "Cannot write a video"),
        ("in.mp4", "in.mkv", "exists"),
        ("in.mp4", "in.mp4", "--overwrite", "one of the inputs"),
        ("in.mp4", "out.mp4", "--variations", 2, "does not apply"),
        ("in.mp4", "out.mp4", "--format", "png", "does not apply"),
        ("in.mp4", "out", "--format", "png", "does not apply"),
        ("in.mp4", "in.mkv", "--overwrite", "--t_trans", 5, "t_trans"),
    ]:
        assert cause in refused("apply", tiny_style, source, "--output", output, *options)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_frames_are_painted_without_recording_gradients(pipe):
    recording = []
    (frame,) = paint_frames(
        pipe,
        [torch.rand(3, 8, 8)],
        output_type="pt",
        callback_on_step_end=lambda *_: recording.append(torch.is_grad_enabled()),
    )
    assert frame.shape == (3, 8, 8) and recording == [False] and torch.is_grad_enabled()
