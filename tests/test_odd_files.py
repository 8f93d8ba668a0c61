"""Files with every pixel are read, whatever else is wrong with them. The others are refused by their cause."""

import io
import struct
import warnings
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tifffile
from conftest import cli, levels, photo, shared
from hypothesis import given, settings
from hypothesis import strategies as st
from picture_files import RAMP, encoded, exif_of, png_chunk, png_with, with_exif, write
from PIL import Image, ImageFile, PngImagePlugin

from pipeline_styldiff.files.readers.kinds import unread_among
from pipeline_styldiff.files.reading import load_picture, open_picture

PHOTO = photo()
SIDEWAYS = PHOTO.transpose(Image.Transpose.ROTATE_90)
TURNED = (0x0112, 3, 1, b"\6")
ODD_ENTRIES = {
    "resolution as text": [TURNED, (0x011A, 2, 3, b"72"), (0x0128, 3, 1, b"\2")],
    "resolution as one byte": [TURNED, (0x011A, 1, 1, b"H"), (0x0128, 3, 1, b"\2")],
    "software as a number": [TURNED, (0x0131, 3, 1, b"\7")],
    "an earlier tag points outside": [(0x010F, 2, 40, b"\xff\xff"), TURNED],
    "directories point outside": [TURNED, (0x8769, 4, 1, b"\xff\xff\xff"), (0x8825, 2, 2, b"x")],
    "orientation as text": [(0x0112, 2, 2, b"6")],
    "orientation as a long": [(0x0112, 4, 1, b"\6")],
    "orientation as a fraction": [(0x0112, 5, 1, b"\x08")],
    "orientation twice": [(0x0112, 3, 2, b"\6\0\6")],
}
EXIF_KINDS = ["JPEG", "PNG", "WEBP", "AVIF", "HEIF"]
JPEG_OPTIONS = [
    {},
    {"optimize": True, "subsampling": 0},
    {"progressive": True},
    {"restart_marker_blocks": 2},
    {"progressive": True, "restart_marker_rows": 1},
]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("odd")
    return lambda data, name="a.jpg": load_picture(write(folder, data, name))


def tiff(*pages, **options):
    """Each page is an array and its options."""
    with tifffile.TiffWriter(data := io.BytesIO(), **options) as writer:
        for values, own in pages:
            writer.write(values, metadata=None, **own)
    return data.getvalue()


@pytest.mark.parametrize(
    "name",
    [
        *("exif_resolution_as_text.jpg", "exif_software_as_number.jpg", "no_end_marker.jpg", "large_xmp.png"),
        *("white_is_zero_16.tif", "grey_12_bit.tif", "float_one_highlight.tif"),
    ],
)
def test_reported_ramps(name):
    picture = load_picture(shared("reports", "files", name))
    if name.startswith("exif"):
        picture = picture.transpose(Image.Transpose.ROTATE_90)
    assert picture.size == (64, 48)
    assert [picture.getpixel((x, 24))[0] for x in (4, 60)] == pytest.approx([16, 242], abs=4)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", EXIF_KINDS)
@pytest.mark.parametrize("fault", ODD_ENTRIES)
def test_odd_exif_still_turns_the_picture(fault, kind, read):
    exif = exif_of(*ODD_ENTRIES[fault], tail=struct.pack("<II", 12, 2))
    assert levels(read(with_exif(SIDEWAYS, kind, exif, orientation=6)), PHOTO) < 6


@pytest.mark.parametrize("fault", ODD_ENTRIES)
def test_odd_exif_on_a_pil_image(fault):
    picture = SIDEWAYS.copy()
    picture.info["exif"] = exif = exif_of(*ODD_ENTRIES[fault], tail=struct.pack("<II", 12, 2))
    assert levels(open_picture(picture), PHOTO) == 0
    assert picture.size == SIDEWAYS.size and picture.info["exif"] == exif


@pytest.mark.parametrize("key", ["exif", "xmp", "Raw profile type exif", "icc_profile", "gamma", "chromaticity"])
@pytest.mark.parametrize("value", ["junk", b"junk", 7, None])
def test_nonsense_in_a_pil_images_info(key, value):
    picture = PHOTO.copy()
    picture.info[key] = value
    assert levels(open_picture(picture), PHOTO) == 0


def test_orientation_set_in_memory_or_in_xmp(read):
    picture = SIDEWAYS.copy()
    picture.getexif().update({0x0112: 6, 0x011A: "72"})
    assert levels(open_picture(picture), PHOTO) == 0
    for exif in (b"", b"Exif\0\0" + exif_of((0x0131, 2, 2, b"x"))):
        assert read(encoded(SIDEWAYS, "JPEG", xmp=b'tiff:Orientation="6"', exif=exif)).size == PHOTO.size


TAGS = st.sampled_from([0x0112, 0x011A, 0x011B, 0x0128, 0x0131, 0x8769, 0x8825, 0xA005, 700])
ENTRIES = st.lists(st.tuples(TAGS, st.integers(0, 14), st.integers(0, 5), st.binary(max_size=4)), max_size=6)


@settings(max_examples=40)
@given(st.sampled_from(EXIF_KINDS), st.binary(max_size=60) | ENTRIES.map(lambda entries: exif_of(*entries)))
def test_no_exif_stops_a_picture(read, kind, exif):
    assert read(with_exif(photo((16, 16)), kind, exif)).size == (16, 16)


@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize("extra", [(700, "s", 0, "text"), (0xA005, "I", 1, 8), (34675, "s", 0, "junk")])
def test_odd_tags_in_a_tiff(extra, compression, read):
    options = {"extratags": [(0x0112, "H", 1, 6), extra], "compression": compression, "resolutionunit": "centimeter"}
    data = tiff((np.asarray(SIDEWAYS), options | {"resolution": (72, 72)}))
    data = data.replace(struct.pack("<HHI", 0x011A, 5, 1), struct.pack("<HHI", 0x011A, 2, 8))
    assert levels(read(data), PHOTO) == 0


@pytest.mark.parametrize(
    "segment", [b"\xe0JFIF", b"\xe2ICC_PROFILE\0", b"\xe2MPF\0junk", b"\xedPhotoshop 3.0\08BIM\4\4"]
)
def test_broken_jpeg_metadata(segment, read):
    data = encoded(PHOTO, "JPEG")
    broken = b"\xff" + segment[:1] + (len(segment) + 1).to_bytes(2) + segment[1:]
    assert read(data[:2] + broken + data[2:]) == read(data)


@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
@pytest.mark.parametrize("options", JPEG_OPTIONS, ids=str)
def test_a_jpeg_needs_no_end_marker(options, mode, read):
    data = encoded(PHOTO.convert(mode), "JPEG", **options)
    for ending in (b"", b"\xff", b"junk", bytes(4000), b"\xff\xc0junk", encoded(photo((8, 8)), "JPEG")):
        assert read(data[:-2] + ending) == read(data), ending


@pytest.mark.parametrize("options", JPEG_OPTIONS, ids=str)
def test_a_cut_jpeg_is_refused_or_exact(options, read):
    """At every marker, where libjpeg itself sees nothing wrong, and in the last bytes."""
    data = encoded(photo((40, 32)), "JPEG", **options)
    markers = [i for i in range(3, len(data) - 2) if data[i] == 0xFF and data[i + 1]]
    for cut in [*markers, *(i + 2 for i in markers), *range(len(data) - 12, len(data) - 3)]:
        for rest in (b"", bytes(2000)):
            with pytest.raises(ValueError, match="is cut short"):
                read(data[:cut] + rest)


def test_an_early_end_marker_is_told_from_a_grey_picture(read):
    data = encoded(PHOTO, "JPEG")
    with pytest.raises(ValueError, match="is cut short"):
        read(data[: len(data) // 2] + b"\xff\xd9")
    for options in JPEG_OPTIONS:
        assert read(encoded(Image.new("RGB", (40, 30), "grey"), "JPEG", **options)).getcolors() == [(1200, (128,) * 3)]


@pytest.mark.parametrize(("kind", "ending"), [("PNG", 4), ("PNG", 12), ("PNG", 16), ("GIF", 1), ("GIF", 2)])
def test_png_and_gif_need_no_end(kind, ending, read):
    data = encoded(PHOTO, kind)
    assert read(data[:-ending]) == read(data)


def test_a_png_with_a_cut_comment_or_unwritten_pixels(read):
    data = encoded(PHOTO, "PNG")
    assert levels(read(data[:-12] + png_chunk(b"tEXt", b"Comment\0" + b"x" * 99)[:40]), PHOTO) == 0
    with pytest.raises(ValueError, match="is cut short"):
        read(data[:-600] + bytes(600))


@pytest.mark.parametrize("kind", [*EXIF_KINDS, "GIF", "BMP", "TIFF"])
def test_trailing_junk(kind, read):
    data = encoded(PHOTO, kind)
    for junk in (b"\n", bytes(999), b"<html>junk</html>", np.random.default_rng(0).bytes(999)):
        assert read(data + junk) == read(data)


def test_large_and_broken_png_metadata(read):
    xmp = zlib.compress(b" " * 3_000_000 + b'tiff:Orientation="6"')
    bomb = zlib.compress(bytes(2_000_000))
    chunks = [(b"iTXt", b"XML:com.adobe.xmp\0\1\0\0\0" + xmp), *[(b"zTXt", b"workflow\0\0" + bomb)] * 40]
    chunks += [(b"tEXt", b"transparency\0no"), (b"pHYs", b""), (b"cHRM", b"x"), (b"cICP", b""), (b"iCCP", b"x\0\0x")]
    assert levels(read(png_with(SIDEWAYS, *chunks)), PHOTO) == 0


def test_exif_in_a_pngs_text(read):
    text = f"\nexif\n 32\n{(b'Exif' + bytes(2) + exif_of(TURNED)).hex()}\n".encode()
    assert read(png_with(SIDEWAYS, (b"zTXt", b"Raw profile type exif\0\0" + zlib.compress(text)))).size == PHOTO.size


def test_reading_touches_no_switch_of_the_process(tmp_path, monkeypatch):
    jpeg = encoded(PHOTO, "JPEG", progressive=True)
    large = png_with(PHOTO, (b"zTXt", b"a\0\0" + zlib.compress(bytes(2_000_000))))
    files = [write(tmp_path, data, f"{i}.jpg") for i, data in enumerate([jpeg[:-2], large, jpeg[:-200]])]

    def switches():
        limits = PngImagePlugin.MAX_TEXT_CHUNK, PngImagePlugin.MAX_TEXT_MEMORY, Image.MAX_IMAGE_PIXELS
        return ImageFile.LOAD_TRUNCATED_IMAGES, limits, id(warnings.filters), len(warnings.filters)

    before, during, prepare = switches(), set(), ImageFile.ImageFile.load_prepare
    monkeypatch.setattr(ImageFile.ImageFile, "load_prepare", lambda self: (during.add(switches()), prepare(self)))
    with ThreadPoolExecutor(4) as pool:
        failed = [bool(done.exception()) for done in [pool.submit(load_picture, file) for file in files * 8]]
    assert failed == [False, False, True] * 8 and during == {before}


def twelve_bit_tiff():
    pairs = (RAMP * 4095).round().astype(int).reshape(-1, 2)
    pixels = b"".join(int(left << 12 | right).to_bytes(3) for left, right in pairs)
    tags = {256: 64, 257: 48, 258: 12, 259: 1, 262: 1, 273: 8, 278: 48, 279: len(pixels)}
    return exif_of(*[(tag, 3, 1, value.to_bytes(2, "little")) for tag, value in tags.items()], tail=pixels)


def with_spots(*values):
    ramp = RAMP.astype("f4")
    ramp[0, : len(values)] = values
    return ramp


RAMP_8, RAMP_16 = (RAMP * 255).round().astype("u1"), (RAMP * 65535).round().astype("u2")
RGB_8, RGB_16 = np.dstack([RAMP_8] * 3), np.dstack([RAMP_16] * 3)
SMALL = 255 - RGB_8[::4, ::4]
GREY_TIFFS = {
    "white is zero, 8 bits": tiff((255 - RAMP_8, {"photometric": "miniswhite"})),
    "white is zero, 16 bits": tiff((65535 - RAMP_16, {"photometric": "miniswhite", "compression": "zlib"})),
    "white is zero, floats": tiff((1 - RAMP.astype("f4"), {"photometric": "miniswhite"})),
    "12 bits": twelve_bit_tiff(),
    "floats with highlights": tiff((with_spots(2.5, 900, np.inf, np.nan, -1), {})),
    "big-endian floats": tiff((with_spots(), {}), byteorder=">"),
}
OTHER_TIFFS = {
    "16 bits in planes": tiff((np.stack([RAMP_16] * 3), {"photometric": "rgb", "planarconfig": "separate"})),
    "8 bits in planes": tiff((np.stack([RAMP_8] * 3), {"photometric": "rgb", "planarconfig": "separate"})),
    "tiles": tiff((RGB_16, {"tile": (16, 16)}), bigtiff=True),
    "YCbCr": encoded(Image.fromarray(RGB_8).convert("YCbCr"), "TIFF"),
    "Lab": encoded(Image.fromarray(RGB_8).convert("LAB"), "TIFF"),
    "a marked thumbnail first": tiff((SMALL[:5], {"subfiletype": 1}), (RGB_8, {}), byteorder=">"),
    "an unmarked thumbnail first": tiff((SMALL, {}), (RGB_8, {"compression": "zlib"}), bigtiff=True),
    "the picture below its thumbnail": tiff((SMALL, {"subfiletype": 1, "subifds": 1}), (RGB_8, {})),
    "a second page": tiff((RGB_8, {}), (255 - RGB_8, {})),
}


@pytest.mark.parametrize("kind", GREY_TIFFS | OTHER_TIFFS)
def test_tiffs_give_the_ramp(kind, read):
    assert np.abs(np.asarray(read((GREY_TIFFS | OTHER_TIFFS)[kind]), int) - RGB_8)[1:].max() <= 2


@pytest.mark.parametrize("kind", GREY_TIFFS)
def test_grey_tiffs_opened_by_the_user(kind, read):
    assert open_picture(Image.open(io.BytesIO(GREY_TIFFS[kind]))) == read(GREY_TIFFS[kind])


@pytest.mark.parametrize("white", [1, 255, 65535])
def test_float_pil_images_keep_their_scale(white):
    assert levels(np.asarray(open_picture(Image.fromarray(with_spots(2.5) * white)))[1:], RGB_8[1:]) < 0.1


@pytest.mark.parametrize(("colour", "expected"), [((100, 50, 25), (200, 100, 50)), ((100,), (200, 200, 200))])
def test_premultiplied_alpha(colour, expected, read):
    values = np.full((4, 4, len(colour) + 1), (*colour, 128), "u1")
    options = {"extrasamples": ["assocalpha"], "photometric": "rgb" if len(colour) == 3 else "minisblack"}
    in_memory = Image.frombytes("RGBa" if len(colour) == 3 else "La", (4, 4), values.tobytes())
    for picture in (read(tiff((values, options))), open_picture(in_memory)):
        assert picture.getpixel((0, 0)) == pytest.approx((*expected, 128), abs=1)


def jpeg_of_12_bits():
    return encoded(PHOTO, "JPEG").replace(b"\xff\xc0\0\x11\x08", b"\xff\xc1\0\x11\x0c")


NAMED = {
    "32-bit floating-point RGB": tiff((RGB_8.astype("f4") / 255, {"photometric": "rgb"})),
    "16-bit floating-point grey": tiff((RAMP.astype("f2"), {})),
    "64-bit floating-point grey": tiff((RAMP, {})),
    "values outside 0 to 1": tiff((RAMP.astype("f4") * 40, {})),
    "values outside 0 to 65535": tiff((RAMP_8.astype("i4") - 99, {})),
    "big-endian and compressed": tiff((with_spots(), {"compression": "zlib"}), byteorder=">"),
    "8-bit signed grey": tiff((RAMP_8.astype("i1"), {})),
    "16-bit signed grey": tiff((RAMP_16.astype("i2"), {})),
    "32-bit grey": tiff((RAMP_16.astype("u4") << 16, {})),
    "16-bit Lab": tiff((RGB_16, {"photometric": "cielab"})),
    "16-bit white-is-zero": tiff((RAMP_16, {"photometric": "miniswhite"}), byteorder=">"),
    "big-endian BigTIFF": tiff((RGB_8, {}), byteorder=">", bigtiff=True),
    "only the thumbnail": OTHER_TIFFS["a marked thumbnail first"][:450],
    "some of its TIFF tags are missing": tiff((with_spots(), {}))[:60],
    "neither HEVC nor AV1": encoded(PHOTO, "HEIF").replace(b"hvc1", b"vvc1"),
    "12-bit JPEG": jpeg_of_12_bits(),
    "JPEG XL": b"\xff\x0a" + bytes(40),
    "Photoshop": b"8BPS\0\1" + bytes(40),
    "JPEG 2000": encoded(PHOTO, "JPEG2000"),
    "PDF": encoded(PHOTO, "PDF"),
    "SVG": b'<?xml version="1.0"?>\n<svg/>',
    "a video": b"\0\0\0\x14ftypqt  " + bytes(40),
    "empty": b"",
}


@pytest.mark.filterwarnings("ignore::UserWarning:PIL")
@pytest.mark.parametrize("cause", NAMED)
def test_refused_by_name(cause, read):
    with pytest.raises(ValueError, match=rf"a\.jpg is .*{cause}"):
        read(NAMED[cause])


SENSOR = (RAMP_16, {"photometric": 32803})
RAWS = {
    "dng": tiff((SMALL, {"subfiletype": 1, "extratags": [(50706, "B", 4, (1, 4, 0, 0))]})),
    "nef": tiff((SMALL, {"subfiletype": 1, "subifds": 2}), (RGB_8, {"subfiletype": 1}), SENSOR, byteorder=">"),
    "arw": tiff((SMALL, {"subifds": 1}), SENSOR),
    "pef": tiff(SENSOR),
    "cr2": b"II*\0\x10\0\0\0CR\2\0" + bytes(40),
    "cr3": b"\0\0\0\x18ftypcrx " + bytes(40),
    "raf": b"FUJIFILMCCD-RAW " + encoded(PHOTO, "JPEG"),
    "orf": b"IIRO\x08" + bytes(40),
    "rw2": b"IIU\0\x18" + bytes(40),
}


@pytest.mark.parametrize("maker", RAWS)
def test_raw_is_named_by_its_content_or_its_suffix(maker, read):
    for data, name in ((RAWS[maker], "a.tif"), (tiff((SMALL, {})), f"a.{maker.upper()}")):
        with pytest.raises(ValueError, match="is a camera RAW file"):
            read(data, name)
    assert read(encoded(PHOTO, "JPEG"), f"a.{maker}").size == PHOTO.size


def test_only_a_raw_without_its_jpeg_is_worth_reporting():
    names = ["a.NEF", "A.jpg", "b.cr3", "b.xmp", "c.psd", "d.dng", "d.HEIC", "notes.txt"]
    assert unread_among(names) == {"b.cr3", "c.psd"}


def test_no_file_stops_a_folder(tmp_path, capsys):
    (photos := tmp_path / "photos").mkdir()
    odd = with_exif(SIDEWAYS, "JPEG", exif_of(*ODD_ENTRIES["software as a number"]))
    for name, data in {"a.tif": RAWS["nef"], "b.jpg": odd, "c.tif": NAMED["16-bit Lab"], "d.jpg": odd[:-2]}.items():
        write(photos, data, name)
    assert cli("apply", "starry", photos, "--output", tmp_path / "out", "--strength", 0) == 1
    errors = capsys.readouterr().err
    assert "a.tif is a camera RAW file" in errors and "c.tif is a TIFF of 16-bit Lab" in errors
    assert [levels(Image.open(file), PHOTO) < 6 for file in (tmp_path / "out").glob("*.png")] == [True, True]


def test_a_broken_link_is_named(tmp_path):
    (tmp_path / "a.jpg").symlink_to("gone.jpg")
    with pytest.raises(FileNotFoundError, match=r"is a link to gone\.jpg"):
        load_picture(tmp_path / "a.jpg")
