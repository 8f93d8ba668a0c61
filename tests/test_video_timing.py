"""Clocks and sound. Each clip flashes and beeps at once, so the result shows whether the two stayed together."""

import av
import numpy as np
import pytest
from clips import beeps, flashes, frames_of, join, rgb, unpainted, write_clapper

MPEG2 = {"codec": "mpeg2video", "sound": "mp2"}
WRAP = 2**33 / 90000


def check(result, count=25, claps=(0.6,), within=0.03):
    frames = frames_of(result)
    assert len(frames) == count and frames[0].time == 0
    assert flashes(result) == pytest.approx(
        claps, abs=0.001 + 0.06 * (len(claps) - 1)
    )  # a join waits for the sound to end
    assert beeps(result) == pytest.approx(flashes(result), abs=within)
    return frames


def shift(packets, seconds):
    for packet in packets:
        ticks = round(seconds / packet.time_base)
        packet.pts, packet.dts = packet.pts + ticks, packet.dts + ticks


def sound_kind(path):
    with av.open(str(path)) as file:
        return file.streams.audio[0].codec_context.codec.canonical_name, file.streams.audio[0].layout.name


@pytest.mark.parametrize(
    ("name", "start", "suffix"),
    [
        ("in.ts", 3600, ".mp4"),
        ("in.ts", 3600, ".mkv"),
        ("in.ts", 3600, ".webm"),
        ("in.ts", WRAP - 0.5, ".mp4"),
        ("in.mkv", 3600, ".mp4"),
        ("in.mp4", 3600, ".mov"),
        ("in.flv", 3600, ".mp4"),
    ],
)
def test_time_starts_at_zero(name, start, suffix, tmp_path):
    result = unpainted(write_clapper(tmp_path / name, start=round(start * 25) / 25), suffix)
    assert np.diff([frame.time for frame in check(result)]) == pytest.approx(0.04)
    with av.open(str(result)) as file:
        assert file.duration / av.time_base == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("sound", ["aac", "ac3"])
@pytest.mark.parametrize("delay", [-0.4, 0.4])
def test_sound_that_starts_before_or_after_the_picture_still_does(delay, sound, tmp_path):
    result = unpainted(write_clapper(tmp_path / "in.ts", sound=sound, start=100, sound_start=100 + delay))
    assert beeps(result)[0] - flashes(result)[0] == pytest.approx(delay, abs=0.005)
    assert min(beeps(result) + flashes(result)) == pytest.approx(0.6, abs=0.03)


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".webm"])
def test_what_an_edit_list_leaves_out_stays_out(suffix, tmp_path):
    check(unpainted(write_clapper(tmp_path / "in.mp4", start=-0.28), suffix), count=18, claps=[0.32], within=0.01)


@pytest.mark.parametrize(("name", "codec"), [("in.avi", "libx264"), ("in.avi", "mpeg4"), ("in.mp4", "libx264")])
def test_b_frames_without_their_own_times_come_evenly(name, codec, tmp_path):
    def as_in_avi(pictures, _):
        for number, packet in enumerate(pictures):
            packet.pts = packet.dts = number

    source = write_clapper(
        tmp_path / name, codec=codec, sound="pcm_s16le" if "avi" in name else "aac", change=as_in_avi
    )
    assert any(frame.pict_type == av.video.frame.PictureType.B for frame in frames_of(source))
    assert [frame.time for frame in check(unpainted(source))] == pytest.approx(np.arange(25) * 0.04)


def test_a_repeated_time_of_a_frame_moves_no_other(tmp_path):
    def repeat(pictures, _):
        pictures[5].pts = pictures[5].dts = pictures[4].pts

    check(unpainted(write_clapper(tmp_path / "in.mkv", codec="ffv1", change=repeat), ".mkv"))


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("back.ts", [{}, {}]),
        ("forward.ts", [{}, {"start": 5}, {"start": 9000}, {"start": 2}]),
        ("sound_changes.ts", [{}, {"rate": 32000, "layout": "5.1", "channel": 0}, {"rate": 44100, "layout": "stereo"}]),
        ("only_the_picture_jumps.ts", [{"start": 10}, {"start": 10, "sound_start": 11}]),
        ("size_changes.ts", [{}, {"size": (128, 96)}]),
        ("other_tracks.ts", [{}, {"options": {"mpegts_start_pid": "300"}}]),
        ("dvd.mpg", [MPEG2] * 3),
    ],
)
def test_joined_streams_play_on(name, parts, tmp_path):
    result = unpainted(join(tmp_path / name, *parts))
    frames = check(result, 25 * len(parts), 0.6 + np.arange(len(parts)), within=0.04)
    assert np.median(steps := np.diff([frame.time for frame in frames])) == pytest.approx(0.04) and steps.max() < 0.1


def test_a_joined_part_with_no_sound_is_silent(tmp_path):
    result = unpainted(join(tmp_path / "in.ts", {}, {"sound": None}, {}))
    assert beeps(result) == pytest.approx(flashes(result)[::2], abs=0.01) and len(flashes(result)) == 3


def test_a_pause_of_the_picture_alone_is_kept(tmp_path):
    def pause(pictures, sounds):
        shift(pictures[10:], 3)

    source = write_clapper(tmp_path / "in.ts", codec="mpeg2video", sound=None, change=pause)
    assert flashes(unpainted(source)) == pytest.approx([3.6])


def test_a_recording_may_begin_between_keyframes(tmp_path):
    def tune_in(pictures, _):
        del pictures[:3]

    result = unpainted(write_clapper(tmp_path / "in.ts", change=tune_in))
    assert beeps(result) == pytest.approx(flashes(result), abs=0.01)
    assert np.mean(rgb(frames_of(result)[-1])) == pytest.approx(140, abs=3)
    result = unpainted(write_clapper(tmp_path / "in.ts", sound=None, change=tune_in))
    assert frames_of(result)[0].time == 0


def gap(_, sounds):
    del sounds[5:15]


def repeated_time(_, sounds):
    sounds[9].pts = sounds[9].dts = sounds[8].pts


def overlap(_, sounds):
    for packet in sounds[6:16]:
        packet.pts = packet.dts = sounds[5].pts


def broken_packet(_, sounds):
    sounds[9].update(b"\x13" * sounds[9].size)


def broken_first_packet(_, sounds):
    sounds[0].update(b"\x13" * sounds[0].size)


@pytest.mark.parametrize("suffix", [".mp4", ".webm"])
@pytest.mark.parametrize("fault", [gap, repeated_time, overlap, broken_packet, broken_first_packet])
def test_faulty_sound_is_mended(fault, suffix, tmp_path, caplog):
    check(unpainted(write_clapper(tmp_path / "in.mkv", change=fault), suffix))
    assert ("is silent there" in caplog.text) == (fault is broken_packet)


def test_sound_on_a_clock_of_its_own_is_brought_to_the_picture(tmp_path):
    check(unpainted(write_clapper(tmp_path / "in.ts", start=10, sound_start=5000)))


@pytest.mark.parametrize(
    ("name", "layout", "channel", "right"),
    [
        ("in.mov", "quad", 3, "stereo"),
        ("in.mov", "3.0", 2, "stereo"),
        ("in.mov", "5.0", 4, "stereo"),
        ("in.mov", "5.1(side)", 5, "5.1"),
        ("in.mov", "7.1", 7, "5.1"),
        # Matroska keeps no labels for PCM.
        ("in.mkv", "mono", 0, "mono"),
        ("in.mkv", "5.1", 3, "stereo"),
        ("in.mkv", "9 channels", 8, "stereo"),
        ("in.mkv", "hexadecagonal", 15, "stereo"),
    ],
)
def test_every_channel_is_heard_in_a_layout_that_players_have(name, layout, channel, right, tmp_path):
    source = write_clapper(tmp_path / name, sound="pcm_s16le", layout=layout, channel=channel)
    for suffix, codec in ((".mp4", "aac"), (".webm", "opus")):
        check(result := unpainted(source, suffix))
        assert sound_kind(result) == (codec, right)


@pytest.mark.parametrize("sound", ["ac3", "eac3", "alac", "flac", "libopus", "mp3", "mp2"])
def test_sound_in_mp4_is_aac(sound, tmp_path):
    check(result := unpainted(write_clapper(tmp_path / "in.mkv", sound=sound, layout="stereo")))
    assert sound_kind(result) == ("aac", "stereo")


def test_other_formats_keep_the_sound_as_it_is(tmp_path):
    source = write_clapper(tmp_path / "in.ts", sound="ac3", layout="5.1(side)")
    check(result := unpainted(source, ".mkv"))
    assert sound_kind(result) == ("ac3", "5.1(side)")


def test_a_track_that_cannot_be_heard_is_left_out(tmp_path):
    def ruin(_, sounds):
        for packet in sounds:
            packet.update(b"\x13" * packet.size)

    with av.open(str(unpainted(write_clapper(tmp_path / "in.mkv", change=ruin)))) as file:
        assert [stream.type for stream in file.streams] == ["video"]
