import csv
import io
import struct
import zlib

import numpy as np
import pytest
from conftest import cli, levels, photo, shared
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageCms

from pipeline_styldiff.files.finding import find_pictures
from pipeline_styldiff.files.jobs import result_stems
from pipeline_styldiff.files.reading import load_picture

TURNS = {
    2: "FLIP_LEFT_RIGHT",
    3: "ROTATE_180",
    4: "FLIP_TOP_BOTTOM",
    5: "TRANSPOSE",
    6: "ROTATE_90",
    7: "TRANSVERSE",
    8: "ROTATE_270",
}


def test_real_awkward_files(tiny_style, tmp_path, capsys):
    folder = shared("pictures", "awkward")
    assert cli("apply", tiny_style, folder, "--output", tmp_path, "--strength", 0, "--format", "png") == 1
    errors = capsys.readouterr().err
    assert "truncated.jpg is cut short" in errors and "not_an_image.jpg is not a picture" in errors
    rows = [row for row in csv.DictReader((folder / "expected.tsv").open(), delimiter="\t") if row["outcome"] == "ok"]
    stems = result_stems([folder], tmp_path, find_pictures)
    assert len(rows) == len(list(tmp_path.iterdir())) == 26
    for row in rows:
        result = Image.open(tmp_path / f"{stems[folder / row['file']]}.png")
        assert (result.size, result.mode == "RGBA") == (
            (int(row["width"]), int(row["height"])),
            row["has_alpha"] == "1",
        ), row
        pixels = np.asarray(result.convert("RGBA"), float)
        means = pixels[pixels[..., 3] > 0][:, :3].mean(0)
        assert means == pytest.approx([float(row[f"mean_{c}"]) for c in "rgb"], abs=3), row
        corner = pixels[: max(1, result.height // 2), : max(1, result.width // 2)]
        assert corner[corner[..., 3] > 0][:, :3].mean(0) @ [0.299, 0.587, 0.114] == pytest.approx(
            float(row["top_left_luma"]), abs=3
        ), row


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        ("a.JPG", "RGB", {"progressive": True}),
        ("a.jpeg", "CMYK", {}),
        ("a.mpo", "RGB", {"save_all": True, "append_images": [Image.new("RGB", (96, 64))]}),
        ("a.gif", "P", {"save_all": True, "append_images": [Image.new("P", (96, 64))]}),
        ("a.Tiff", "CMYK", {}),
        ("a.png", "1", {}),
        ("a.png", "LA", {}),
        *[(f"a.{suffix}", "RGB", {}) for suffix in ("webp", "bmp", "heic", "avif")],
    ],
)
def test_formats(name, mode, options, tmp_path):
    picture = photo().convert(mode)
    picture.save(tmp_path / name, quality=98, **options)
    loaded = load_picture(tmp_path / name)
    assert loaded.mode == "RGB" and levels(loaded, picture.convert("RGB")) < 5


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tiff", "heic", "avif"])
@pytest.mark.parametrize("orientation", TURNS)
def test_orientation_is_applied_once(orientation, suffix, tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    photo().transpose(Image.Transpose[TURNS[orientation]]).save(
        tmp_path / f"a.{suffix}", exif=exif.tobytes(), quality=98
    )
    assert levels(load_picture(tmp_path / f"a.{suffix}"), photo()) < 5


@pytest.mark.parametrize(
    ("suffix", "dtype", "white"), [("png", "<u2", 65535), ("tif", ">u2", 65535), ("tif", "f4", 1), ("tif", "i4", 255)]
)
def test_deep_grey(suffix, dtype, white, tmp_path):
    grey = photo().convert("L")
    Image.fromarray((np.asarray(grey) * (white / 255)).astype(dtype)).save(tmp_path / f"a.{suffix}")
    assert levels(load_picture(tmp_path / f"a.{suffix}"), grey.convert("RGB")) == 0


def test_profiles_are_applied_and_broken_ones_ignored(tmp_path):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"tmp_").replace(b"bXYZ", b"rXYZ").replace(b"tmp_", b"bXYZ")
    for profile, colour in ((swapped, (20, 90, 200)), (b"junk", (200, 90, 20))):
        Image.new("RGBA", (4, 4), (200, 90, 20, 77)).save(tmp_path / "a.png", icc_profile=profile)
        assert load_picture(tmp_path / "a.png").getpixel((0, 0)) == pytest.approx((*colour, 77), abs=1)


@given(st.sampled_from(["JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "HEIF"]), st.floats(0, 0.9))
def test_a_file_cut_anywhere_is_refused_by_name(tmp_path_factory, kind, share):
    data, path = io.BytesIO(), tmp_path_factory.mktemp("cut") / "cut.jpg"
    photo().save(data, kind)
    path.write_bytes(data.getvalue()[: int(share * len(data.getvalue()))])
    with pytest.raises(ValueError, match=r"cut\.jpg is (cut short|not a picture)"):
        load_picture(path)


@pytest.mark.parametrize("side", [12_500, 60_000])
def test_a_huge_file_is_refused_before_decoding(side, tmp_path):
    photo().save(tmp_path / "huge.png")
    data = (tmp_path / "huge.png").read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    (tmp_path / "huge.png").write_bytes(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])
    with pytest.raises(ValueError, match="150 megapixels"):
        load_picture(tmp_path / "huge.png")


@pytest.mark.parametrize("suffix", ["png", "jpg", "webp", "tiff", "heic", "avif"])
@pytest.mark.parametrize("strength", [0, 1])
def test_results_carry_no_location(suffix, strength, tiny_style, tmp_path):
    exif = Image.Exif()
    exif[ExifTags.IFD.GPSInfo] = {ExifTags.GPS.GPSMapDatum: "my-home"}
    photo().save(tmp_path / "a.jpg", exif=exif, xmp=b"my-home", comment="my-home")
    assert (
        cli("apply", tiny_style, tmp_path / "a.jpg", "--output", tmp_path / f"b.{suffix}", "--strength", strength) == 0
    )
    assert b"my-home" not in (tmp_path / f"b.{suffix}").read_bytes()
    assert load_picture(tmp_path / f"b.{suffix}").size == (96, 64)
