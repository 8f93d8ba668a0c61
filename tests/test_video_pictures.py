"""HDR, wide gamut, interlacing and sizes."""

import av
import numpy as np
import pytest
from clips import filtered, frames_of, rgb, unpainted, write_clip, write_frames
from conftest import levels, photo

HLG, PQ = 18, 16
STEPS = [0.2, 0.38, 0.5, 0.65, 0.75, 0.85, 0.95, 1]
MASTERED = "master-display=G(13250,34500)B(7500,3000)R(34000,16000)WP(15635,16450)L(10000000,1)"


def patches(path, signals, transfer, primaries=9, metadata=""):
    """What becomes of these RGB signals in 10-bit HEVC."""
    row = np.repeat(np.broadcast_to(np.reshape(signals, (len(signals), -1)), (len(signals), 3)), 32, axis=0)
    frame = av.VideoFrame.from_ndarray(np.tile(row * 65535, (64, 1, 1)).round().astype(np.uint16), "rgb48le")
    frame = frame.reformat(format="yuv420p10le", dst_colorspace="BT2020", dst_color_range=1)
    options = {"x265-params": f"log-level=none:lossless=1:bframes=0:{metadata}"}
    write_frames(path, [frame] * 2, "libx265", options, color_trc=transfer, color_primaries=primaries, colorspace=9)
    first, second = frames_of(unpainted(path))
    assert (first.color_trc, first.color_primaries, first.colorspace) == (1, 1, 1) and not len(second.side_data)
    assert levels(rgb(first), rgb(second)) < 1
    return np.asarray(rgb(first), int)[32, 16::32]


def pq(nits):
    power = (np.array(nits) / 10000) ** 0.1593017578125
    return ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375


@pytest.mark.parametrize("transfer", [HLG, PQ])
def test_hdr_steps_are_eight_rising_greys(transfer, tmp_path):
    greys = patches(tmp_path / "in.mp4", STEPS, transfer)
    assert np.ptp(greys, axis=1).max() <= 2 and np.diff(greys[:, 1]).min() >= 4 and greys[-1, 1] >= 253


@pytest.mark.parametrize("metadata", [MASTERED, "max-cll=1000,400", f"{MASTERED}:max-cll=200,100"])
def test_pq_with_a_stated_peak_looks_as_hlg_does(metadata, tmp_path):
    """Middle grey, reference white and the peak, as ITU-R BT.2408 gives them."""
    greys = patches(tmp_path / "in.mp4", pq([26, 203, 1000]), PQ, metadata=metadata)[:, 1]
    assert greys == pytest.approx([100, 210, 255], abs=3)
    assert greys == pytest.approx(patches(tmp_path / "in.mp4", [0.38, 0.75, 1], HLG)[:, 1], abs=3)


def test_hdr_keeps_a_colour_below_the_highlights(tmp_path):
    bt709_to_bt2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])
    light = bt709_to_bt2020 @ ((np.array([150, 90, 60]) / 255 + 0.055) / 1.055) ** 2.4
    assert patches(tmp_path / "in.mp4", [pq(203 * light)] * 2, PQ)[0] == pytest.approx([150, 90, 60], abs=3)


@pytest.mark.parametrize(
    ("primaries", "signal", "right"), [(12, (200, 60, 59), (217, 42, 52)), (9, (170, 110, 90), (198, 99, 86))]
)
def test_wide_gamut_becomes_srgb(primaries, signal, right, tmp_path):
    colour, white = patches(tmp_path / "in.mp4", np.array([signal, (255,) * 3]) / 255, 1, primaries)
    assert colour == pytest.approx(right, abs=4) and white.min() >= 253


def bar(left, size):
    pixels = np.full((size[1], size[0], 3), 30, np.uint8)
    pixels[:, left : left + 16] = 220
    return pixels


def combing(picture):
    return np.abs(np.diff(np.asarray(picture, float), axis=0)).mean()


@pytest.mark.parametrize(
    ("name", "codec", "order", "options"),
    [
        ("in.mts", "libx264", "tff", {}),
        ("in.mts", "libx264", "bff", {}),
        ("in.mov", "libx264", "tff", {"turn": 90}),
        ("in.mpg", "mpeg2video", "tff", {}),
        ("in.vob", "mpeg2video", "bff", {}),
        ("in.dv", "dvvideo", "bff", {}),
        ("in.mov", "v210", "bff", {"field_order": 3}),
    ],
)
def test_interlaced_footage_shows_its_first_fields_without_combing(name, codec, order, options, tmp_path):
    size, frames = (720, 576) if codec == "dvvideo" else (160, 48), []
    pixel_format = "yuv422p10le" if codec == "v210" else "yuv420p"
    for number in range(5):
        woven, later = bar(24 * number, size), slice(order == "tff", None, 2)
        woven[later] = bar(24 * number + 12, size)[later]
        frames.append(av.VideoFrame.from_ndarray(woven, "rgb24").reformat(format=pixel_format))
    encoding = {"flags": "+ildct+ilme", "b": "5M"}
    source = write_frames(tmp_path / name, filtered(frames, ("setfield", order)), codec, encoding, **options)
    assert combing(rgb(frames_of(source)[2])) > 5
    results = frames_of(unpainted(source))
    assert [frame.time for frame in results] == pytest.approx(np.arange(5) * 0.04)
    for number, frame in enumerate(results):
        assert combing(rgb(frame)) < 1 and levels(rgb(frame), bar(24 * number, size)) < 3
        assert not frame.interlaced_frame and frame.rotation == options.get("turn", 0)


def test_progressive_footage_keeps_its_fine_lines(tmp_path):
    lines = np.zeros((48, 64, 3), np.uint8)
    lines[::2] = 200
    frames = [av.VideoFrame.from_ndarray(pixels, "rgb24").reformat(format="yuv420p") for pixels in (lines, 200 - lines)]
    assert all(combing(rgb(frame)) > 180 for frame in frames_of(unpainted(write_frames(tmp_path / "in.mkv", frames))))


@pytest.mark.parametrize("suffix", [".mp4", ".webm"])
@pytest.mark.parametrize(
    ("size", "right"), [((97, 65), (96, 64)), ((1, 1), (2, 2)), ((1, 33), (2, 32)), ((40, 1), (40, 2))]
)
def test_any_size_comes_out_as_420(size, right, suffix, tmp_path):
    picture = photo(size).convert("L").convert("RGB")
    source = write_clip(tmp_path / "in.mkv", [picture] * 2, pix_fmt="yuv444p", sound=None)
    frame, _ = frames_of(unpainted(source, suffix))
    assert (frame.width, frame.height, frame.format.name) == (*right, "yuv420p")
    assert min(size) == 1 or levels(rgb(frame), picture.crop((0, 0, *right))) < 5  # cut, and not squeezed


def test_interlaced_footage_too_small_to_deinterlace_is_painted(tmp_path):
    frames = filtered([av.VideoFrame.from_image(photo((2, 2))).reformat(format="yuv420p")] * 2, ("setfield", "tff"))
    assert len(frames_of(unpainted(write_frames(tmp_path / "in.mkv", frames, field_order=2)))) == 2
