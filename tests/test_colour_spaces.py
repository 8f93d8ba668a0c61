"""Wide-gamut and HDR pictures, against published values."""

import io
import struct
import zlib

import numpy as np
import pillow_heif
import pytest
from conftest import levels, photo, shared
from hypothesis import given
from hypothesis import strategies as st
from picture_files import deep_png, encoded, png_with, write
from PIL import ExifTags, Image, ImageCms

from pipeline_styldiff.files.colour_spaces import PRIMARIES, ColourSpace, from_space, gamut_matrix
from pipeline_styldiff.files.reading import load_picture, open_picture

RED = Image.new("RGB", (16, 16), (200, 60, 60))
RED_FROM_P3, RED_FROM_ADOBE = (217, 42, 52), (231, 57, 57)
PQ, HLG = 16, 18
# Black, an 18% grey card, reference white and two highlights (ITU-R BT.2408, table 1).
STEPS = {PQ: [0, 0.38, 0.58, 0.65, 0.75], HLG: [0, 0.38, 0.75, 0.85, 1]}
SRGB_PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
SWAPPED_PROFILE = SRGB_PROFILE.replace(b"rXYZ", b"tmp_").replace(b"bXYZ", b"rXYZ").replace(b"tmp_", b"bXYZ")


@pytest.fixture
def read(tmp_path):
    return lambda data: load_picture(write(tmp_path, data))


def coded(kind, values, primaries, transfer, **options):
    """A file of `values`, from 0 to 1, with these code points. `kind` ends in the number of bits."""
    name, bits = kind.split()
    eight, sixteen = Image.fromarray((values * 255).round().astype("u1")), (values * 65535).round().astype("<u2")
    if name == "PNG":
        chunk = (b"cICP", bytes([primaries, transfer, 0, 1]))
        return png_with(eight, chunk) if bits == "8" else deep_png(sixteen, chunk)
    if name == "AVIF":
        data = encoded(eight, "AVIF", quality=100, subsampling="4:4:4", **options)
        start = data.index(b"colrnclx") + 8
        return data[:start] + struct.pack(">HH", primaries, transfer) + data[start + 4 :]
    options |= {"color_primaries": primaries, "transfer_characteristics": transfer, "matrix_coefficients": 6}
    options |= {"full_range_flag": 1, "quality": -1, "chroma": 444}
    if bits == "8":
        return encoded(eight, "HEIF", **options)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pillow_heif.options, "SAVE_HDR_TO_12_BIT", bits == "12")
        pillow_heif.from_bytes(f"{eight.mode};16", eight.size, sixteen.tobytes()).save(data := io.BytesIO(), **options)
    return data.getvalue()


def greys(signals):
    return np.broadcast_to(np.repeat(signals, 16)[None, :, None], (16, 16 * len(signals), 3))


KINDS = ["PNG 8", "PNG 16", "AVIF 8", "HEIC 8", "HEIC 10", "HEIC 12"]


def test_reported_colours():
    assert load_picture(shared("reports", "files", "p3_without_icc.heic")).getpixel((8, 8)) == pytest.approx(
        RED_FROM_P3, abs=2
    )
    assert min(load_picture(shared("reports", "files", "pq_white.heic")).getpixel((8, 8))) > 230


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("primaries", "transfer", "expected"),
    [
        (12, 13, RED_FROM_P3),
        (9, 14, (247, 0, 53)),
        (1, 13, (200, 60, 60)),
        (2, 2, (200, 60, 60)),
        (1, 8, (229, 133, 133)),
    ],
)
def test_code_points(kind, primaries, transfer, expected, read):
    picture = read(coded(kind, np.asarray(RED) / 255, primaries, transfer))
    assert picture.getpixel((8, 8)) == pytest.approx(expected, abs=3)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("transfer", STEPS)
def test_hdr_has_its_white_near_white_and_keeps_highlights(kind, transfer, read):
    row = np.asarray(read(coded(kind, greys(STEPS[transfer]), 9, transfer)), int)[8, 8::16]
    black, card, white, bright, brightest = row[:, 1]
    assert black == 0 and card == pytest.approx(100, abs=3) and 230 < white < bright < brightest < 255
    assert np.ptp(row, axis=1).max() <= 1


@pytest.mark.parametrize("kind", ["PNG 16", "HEIC 10", "HEIC 12"])
def test_deep_hdr_has_no_bands_and_keeps_alpha_and_orientation(kind, read):
    values = np.full((16, 250, 4), 0.5)
    values[..., :3] = np.linspace(0.45, 0.55, 250)[:, None]
    picture = np.asarray(read(coded(kind, values, 9, PQ)), int)
    assert set(np.diff(picture[8, :, 1])) == {0, 1} and picture[8, 8, 3] == pytest.approx(128, abs=1)
    (exif := Image.Exif())[ExifTags.Base.Orientation] = 6
    sideways = deep_png((values * 65535).astype(int), (b"cICP", b"\x09\x10\0\1"), (b"eXIf", exif.tobytes()[6:]))
    assert read(sideways if kind == "PNG 16" else coded(kind, values, 9, PQ, exif=exif.tobytes())).size == (16, 250)


def test_a_highlight_keeps_its_colour():
    """The same sky at 203 nits and at about 900."""
    dim, bright = np.asarray(
        from_space(np.array([[[135, 142, 148], [175, 183, 189]]], "u1"), ColourSpace(curve="PQ")), int
    )[0]
    assert all(bright > dim) and bright[2] - bright[0] == pytest.approx(dim[2] - dim[0], abs=6)


def test_a_heic_opened_by_the_user():
    picture = Image.open(io.BytesIO(coded("HEIC 8", np.asarray(RED) / 255, 12, 13)))
    assert open_picture(picture).getpixel((8, 8)) == pytest.approx(RED_FROM_P3, abs=2)


def test_narrow_range_and_grey(read):
    picture = Image.frombytes("L", (3, 1), bytes([16, 126, 235]))
    assert read(png_with(picture, (b"cICP", b"\1\x0d\0\0"))).convert("L").tobytes() == bytes([0, 128, 255])


def test_hdr_code_points_in_a_profile_or_beside_one(read):
    white = Image.new("RGB", (16, 16), (148,) * 3)
    in_profile = encoded(white, "JPEG", icc_profile=SRGB_PROFILE + b"cicp\0\0\0\0\x09\x10\0\1")
    for data in (in_profile, coded("AVIF 8", greys([0.58]), 9, PQ, icc_profile=SRGB_PROFILE)):
        assert read(data).getpixel((8, 8)) == pytest.approx((237,) * 3, abs=2)


def gamma(value):
    return b"gAMA", struct.pack(">I", round(value * 100_000))


def chromaticities(*values):
    return b"cHRM", struct.pack(">8I", *(round(value * 100_000) for value in values))


LARGE_PROFILE = (b"iCCP", b"name\0\0" + zlib.compress(SWAPPED_PROFILE + bytes(2_000_000)))
ADOBE = chromaticities(0.3127, 0.329, 0.64, 0.33, 0.21, 0.71, 0.15, 0.06)


@pytest.mark.parametrize(
    ("chunks", "expected"),
    [
        ([gamma(1)], (229, 133, 133)),
        ([gamma(0.45455), ADOBE], RED_FROM_ADOBE),
        ([gamma(0.45455), chromaticities(*PRIMARIES[1])], (200, 60, 60)),
        ([gamma(0), chromaticities(*[0] * 8)], (200, 60, 60)),
        ([gamma(1), ADOBE, (b"sRGB", b"\0")], (200, 60, 60)),
        ([gamma(1), LARGE_PROFILE], (60, 60, 200)),
        ([LARGE_PROFILE, (b"cICP", b"\x0c\x0d\0\1")], RED_FROM_P3),
    ],
)
def test_png_colour_chunks_and_their_order(chunks, expected, read):
    assert read(png_with(RED, *chunks)).getpixel((8, 8)) == pytest.approx(expected, abs=1)


@pytest.mark.parametrize(
    ("space", "index", "profile", "expected"),
    [
        (65535, "R03", None, RED_FROM_ADOBE),
        (2, "R98", None, RED_FROM_ADOBE),
        (65535, "R98", None, (200, 60, 60)),
        (1, "R03", None, (200, 60, 60)),
        (65535, "R03", SRGB_PROFILE, (200, 60, 60)),
    ],
    ids=range(5),
)
def test_adobe_rgb_marked_in_exif(space, index, profile, expected, read):
    exif = Image.Exif()
    exif[ExifTags.IFD.Exif] = {ExifTags.Base.ColorSpace: space, ExifTags.IFD.Interop: {1: index}}
    data = encoded(RED, "JPEG", exif=exif, icc_profile=profile, quality=100)
    for picture in (read(data), open_picture(Image.open(io.BytesIO(data)))):
        assert picture.getpixel((8, 8)) == pytest.approx(expected, abs=2)


@pytest.mark.parametrize("xmp", [b"", b'<x hdrgm:Version="1.0"/>'])
def test_a_gain_map_jpeg_gives_its_base(xmp, read):
    data = encoded(photo(), "MPO", save_all=True, append_images=[Image.new("L", (24, 16), 200)], xmp=xmp, quality=98)
    assert levels(read(data), photo()) < 5


def test_only_the_main_pictures_code_points_count(read):
    """As with a gain map, whose file also describes the HDR picture that it would give."""
    pictures = pillow_heif.from_pillow(RED)
    pictures.add_from_pillow(RED)
    for picture, transfer in zip(pictures, (PQ, 13), strict=True):
        picture.info["nclx_profile"] = {"color_primaries": 12, "transfer_characteristics": transfer}
        picture.info["nclx_profile"] |= {"matrix_coefficients": 6, "full_range_flag": 1}
    pictures.save(data := io.BytesIO(), primary_index=1, quality=-1, chroma=444)
    assert b"nclx\0\x0c\0\x10" in data.getvalue()
    assert read(data.getvalue()).getpixel((8, 8)) == pytest.approx(RED_FROM_P3, abs=2)


def test_the_gamut_matrix_is_the_published_one():
    to_bt2020 = [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]]  # ITU-R BT.2087
    assert np.linalg.inv(gamut_matrix(PRIMARIES[9])) == pytest.approx(np.array(to_bt2020), abs=1e-4)


@given(st.sampled_from(list(PRIMARIES.values())), st.sampled_from(["sRGB", "PQ", "HLG", "log100", 1.0, 2.6]))
def test_greys_stay_grey_and_in_order(primaries, curve):
    ramp = np.repeat(np.arange(256, dtype="u1"), 3).reshape(1, 256, 3)
    result = np.asarray(from_space(ramp, ColourSpace(primaries, curve)), int)[0]
    assert np.ptp(result, axis=1).max() <= 1 and np.diff(result[:, 1]).min() >= 0 and result[-1, 1] >= 252
    assert curve != "sRGB" or np.array_equal(result, ramp[0])
