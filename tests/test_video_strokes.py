"""What strokes do from frame to frame. Where the true motion is needed, real photos are moved by a known one."""

import itertools

import av
import cv2
import numpy as np
import pytest
from clips import WIDE, noisy, view
from conftest import levels, photo, shared
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageEnhance, ImageOps

from pipeline_styldiff import StyleDiffusionPipeline, paint_frames
from pipeline_styldiff.video.arrays import grey_of
from pipeline_styldiff.video.bars import NO_BARS, bars_in
from pipeline_styldiff.video.moments import follow, moments_of
from pipeline_styldiff.video.motion import motion_between

SIZE, MIDDLE = (256, 192), (48, 40, 208, 152)
OWL = photo(SIZE, "owl")
PLAIN = {"preserve_faces": 0}


@pytest.fixture(scope="module")
def instant():
    return StyleDiffusionPipeline.from_painting(photo((256, 256), "horses"), style_size=128)


def flicker(pictures):
    return np.mean([levels(*pair) for pair in itertools.pairwise(pictures)])


def contrast(picture):
    grey = np.asarray(picture.convert("L"), np.float32)
    return np.abs(grey - cv2.GaussianBlur(grey, None, 1.5)).mean()


def camera(across=0.0, down=0.0, degrees=0.0, zoom=1.0):
    """From `WIDE` to a frame."""
    matrix = cv2.getRotationMatrix2D((340, 270), degrees, zoom)
    matrix[:, 2] -= (212 + across, 174 + down)
    return np.vstack([matrix, (0, 0, 1)])


def warped(picture, matrix):
    return Image.fromarray(cv2.warpAffine(np.asarray(picture), matrix[:2], SIZE, flags=cv2.INTER_CUBIC))


def filmed(cameras):
    return [noisy(warped(WIDE, matrix), 2, seed) for seed, matrix in enumerate(cameras)]


def slip(painted, cameras):
    pairs = zip(itertools.pairwise(painted), itertools.pairwise(cameras), strict=True)
    return np.mean([levels(warped(a, n @ np.linalg.inv(m)).crop(MIDDLE), b.crop(MIDDLE)) for (a, b), (m, n) in pairs])


MOVES = {
    "a slow pan": lambda i: camera(0.37 * i, 0.2 * i),
    "a quick pan": lambda i: camera(7.3 * i, -2.1 * i),
    "a zoom and a roll": lambda i: camera(degrees=0.5 * i, zoom=1.012**i),
    "a shake": lambda i: camera(2.5 * np.sin(2.1 * i), 2 * np.cos(1.3 * i), 0.4 * np.sin(i)),
}


@pytest.mark.parametrize("move", MOVES)
@pytest.mark.parametrize("kind", ["starry", "instant"])
def test_strokes_follow_the_camera(kind, move, request):
    pipe, cameras = request.getfixturevalue(kind), [MOVES[move](i) for i in range(10)]
    frames = filmed(cameras)
    painted, alone = list(paint_frames(pipe, frames, **PLAIN)), pipe(frames[-3:], **PLAIN).images
    assert slip(painted, cameras) < 0.5 * slip(alone, cameras[-3:])
    assert min(map(contrast, painted[-6:])) > 0.85 * contrast(alone[-1])


@pytest.mark.parametrize("deviation", [0.7, 3, 10])
def test_strokes_hold_still_under_sensor_noise(starry, deviation):
    frames = [noisy(view(200, 60), deviation, seed) for seed in range(5)]
    assert flicker(paint_frames(starry, frames)) < 0.5 * flicker(frames)


@given(st.floats(-6, 6), st.floats(-6, 6), st.floats(-1, 1), st.floats(0.98, 1.02))
def test_the_camera_is_found_to_a_fraction_of_a_pixel(across, down, degrees, zoom):
    cameras = [camera(), camera(across, down, degrees, zoom)]
    shifts = motion_between(*(grey_of(np.asarray(frame.convert("RGBX"))) for frame in filmed(cameras)))
    places = np.dstack(np.meshgrid(*map(np.arange, SIZE))).astype(np.float32)
    for found, (start, end) in zip(shifts, (cameras[::-1], cameras), strict=True):
        right = cv2.perspectiveTransform(places, end @ np.linalg.inv(start)) - places
        assert np.median(np.linalg.norm(found - right, axis=2)) < 0.2


def with_a_bus(count, step=6):
    frames = [view(200, 200) for _ in range(count)]
    for i, frame in enumerate(frames):
        frame.paste(OWL.crop((60, 40, 220, 130)), (step * i - 20, 0))
    return frames


def test_a_passing_thing_takes_its_strokes_along_and_the_ground_keeps_its_own(starry):
    painted = list(paint_frames(starry, with_a_bus(9), **PLAIN))
    assert flicker(x.crop((0, 120, 256, 192)) for x in painted) < 0.1
    on_it = flicker(x.crop((6 * i + 20, 10, 6 * i + 120, 70)) for i, x in enumerate(painted))
    assert on_it < 0.2 * flicker(x.crop((40, 10, 140, 70)) for x in painted)


def test_what_is_uncovered_is_painted_and_no_trail_stays(starry):
    still = view(200, 200)
    *_, last = paint_frames(starry, [*with_a_bus(12, step=24), still], **PLAIN)
    alone, top = starry(still, **PLAIN).images[0], (0, 0, 256, 90)
    likeness = [np.corrcoef(*(np.ravel(y.convert("L").crop(top)) for y in (x, still)))[0, 1] for x in (last, alone)]
    assert likeness[0] > 0.95 * likeness[1] and contrast(last.crop(top)) > 0.9 * contrast(alone.crop(top))


def test_only_what_has_changed_is_painted(starry):
    sizes, frames = [], [view(100, 100, (384, 256)) for _ in range(24)]
    for frame in frames[6:]:
        frame.paste(OWL.resize((30, 30)), (300, 40))

    def pipe(picture, **options):
        sizes.append(picture.width * picture.height / (384 * 256))
        return starry(picture, **options)

    painted = list(paint_frames(pipe, frames, look_ahead=7, **PLAIN))
    assert len(sizes) == 2 and sizes[1] < 0.25
    assert levels(*(painted[i].crop((300, 40, 330, 70)) for i in (0, -1))) > 20
    assert levels(painted[5], painted[0]) < 0.2 and levels(painted[6], painted[-1]) < 0.3


def test_strokes_stay_crisp_through_many_keys(starry):
    frames = filmed([MOVES["a shake"](i) for i in range(60)])
    *_, last = paint_frames(starry, frames, look_ahead=1, **PLAIN)
    assert contrast(last) == pytest.approx(contrast(starry(frames[-1], **PLAIN).images[0]), rel=0.12)


def test_a_cut_is_clean(starry):
    painted = list(paint_frames(starry, [OWL] * 3 + [view(200, 60)] * 2))
    assert levels(painted[2], painted[0]) == 0 == levels(painted[3], starry(view(200, 60)).images[0])


def test_new_paint_has_the_colours_of_the_shot(starry):
    """A painter would spread its palette anew over a picture that is half red."""
    frames, ground = [view(200, 200) for _ in range(2)], (0, 0, 120, 192)
    frames[1].paste((200, 30, 20), (166, 0, 256, 192))
    contents = []
    pipe_options = {"callback_on_step_end": lambda *args: contents.append(args[3]["latents"]), **PLAIN}
    frames[1].paste("white", (0, 0, 12, 12))  # so that all of it is painted again
    frames[1].paste("white", (0, 180, 12, 192))
    list(paint_frames(starry, frames, **pipe_options))
    starry(frames[1], **pipe_options)
    first, held, alone = (cv2.blur(x[0].permute(1, 2, 0).numpy(), (15, 15))[20:170, 20 : ground[2]] for x in contents)
    assert np.abs(held - first).mean() < 0.4 * np.abs(alone - first).mean()


@pytest.mark.parametrize("backwards", [False, True])
def test_a_fade_goes_evenly_to_black(starry, backwards):
    frames = [ImageEnhance.Brightness(view(200, 200)).enhance(1 - i / 15) for i in range(16)]
    order = slice(None, None, -1 if backwards else 1)
    light = np.array([np.mean(x) for x in paint_frames(starry, frames[order], **PLAIN)])[order]
    assert light[-1] == 0 and np.diff(light).max() < 2 and np.diff(light).min() > -0.2 * light[0]


@pytest.mark.parametrize("border", [(0, 30), (40, 0), (20, 24)])
def test_bars_and_their_subtitles_stay(starry, border):
    frames = [ImageOps.expand(view(200 + 2 * i, 60), border, (2, 3, 1)) for i in range(4)]
    inside = (*border, border[0] + 256, border[1] + 192)
    if border[1]:
        ImageDraw.Draw(frames[2]).text((100, inside[3] + 6), "Good morning", "white")
    painted = list(paint_frames(starry, frames))
    assert levels(painted[0].crop(inside), starry(view(200, 60)).images[0]) == 0
    for frame, result in zip(frames, painted, strict=True):
        assert levels(frame.crop(inside), result.crop(inside)) > 20
        result.paste(frame.crop(inside), inside)
        assert levels(frame, result) == 0


def test_a_shot_that_has_faded_in_has_the_tones_of_its_photo(starry):
    frames = [ImageEnhance.Brightness(view(200, 60)).enhance(min(1, i / 20)) for i in range(24)]
    *_, last = paint_frames(starry, frames, **PLAIN)
    assert np.mean(last) == pytest.approx(np.mean(starry(frames[-1], **PLAIN).images[0]), abs=5)


def test_a_quick_change_of_light_is_no_cut():
    frames = [(ImageEnhance.Brightness(view(200, 60)).enhance(share), None) for share in (1, 0.85, 0.7)]
    moments = follow(None, moments_of([*frames, (OWL, None)]))
    assert [moment.back is None for moment in moments] == [True, False, False, True]


def test_bars_stay_black_as_the_picture_fades_in(starry):
    frames = [ImageOps.expand(ImageEnhance.Brightness(view(200, 200)).enhance(i / 30), (0, 30)) for i in range(6)]
    assert not any(np.asarray(result)[:30].any() for result in paint_frames(starry, frames, **PLAIN))


def test_a_night_sky_and_a_black_frame_are_no_bars():
    night = np.asarray(view(200, 200)) * np.linspace(-0.4, 1, 192).clip(0)[:, None, None] ** 2
    assert bars_in(night.astype(np.uint8), NO_BARS) == bars_in(np.zeros((90, 90, 3), np.uint8), NO_BARS) == NO_BARS


def test_each_frame_may_have_its_own_mask(starry):
    frames, masks = filmed([camera(i) for i in range(8)]), [Image.new("L", SIZE) for _ in range(8)]
    for i, mask in enumerate(masks):
        mask.paste(255, (15 * i, 0, 15 * i + 130, 192))
    for i, (frame, result) in enumerate(zip(frames, paint_frames(starry, frames, masks=masks, **PLAIN), strict=True)):
        changed = np.abs(np.subtract(frame, result, dtype=int)).mean((0, 2))
        assert changed[15 * i + 40 : 15 * i + 90].min() > 15 and not changed[np.asarray(masks[i])[0] == 0].any()
    with pytest.raises(ValueError, match="masks end after 2 frames"):
        list(paint_frames(starry, frames, masks=masks[:2]))


@pytest.mark.parametrize("options", [{"strength": 0.2}, {"mask_image": Image.linear_gradient("L").resize(SIZE)}])
def test_light_paint_shows_the_frame_as_in_a_photo(starry, options):
    assert levels(next(paint_frames(starry, [OWL], **options)), starry(OWL, **options).images[0]) < 0.6


@pytest.mark.parametrize("look_ahead", [0, 3])
def test_no_more_frames_are_read_than_allowed(starry, look_ahead):
    read = []
    frames = (read.append(i) or view(200 + i, 200, (64, 48)) for i in range(9))
    leads = [len(read) - number for number, _ in enumerate(paint_frames(starry, frames, look_ahead=look_ahead), 1)]
    assert len(leads) == 9 and max(leads) == look_ahead


def test_a_real_road_does_not_move_with_its_bus():
    with av.open(str(shared("clips", "bus_below.mp4"))) as file:
        greys = [frame.to_ndarray(format="gray") for frame in file.decode(video=0)]
    for pair in itertools.pairwise(greys):
        assert np.median(np.abs(motion_between(*pair)[0][:, :150])) < 0.05
