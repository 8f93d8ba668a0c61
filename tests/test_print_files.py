"""The profile, resolution, author and copyright of results, and that nothing else of a photo's metadata passes."""

import io
import struct
import zlib
from pathlib import Path
from urllib.parse import unquote
from urllib.request import urlopen
from xml.etree import ElementTree

import numpy as np
import pytest
import tifffile
import torch
from conftest import FIXTURES, cli, load, photo
from diffusers import DiffusionPipeline
from hypothesis import example, given
from hypothesis import strategies as st
from picture_files import encoded as pillows
from picture_files import exif_of, png_with, with_exif, write
from PIL import ExifTags, Image, ImageCms
from PIL.ExifTags import Base as Tag

from pipeline_styldiff.files.reading import load_picture, open_picture
from pipeline_styldiff.files.results import encoded, stamp_of
from pipeline_styldiff.imaging.credits import for_print, srgb_profile
from pipeline_styldiff.storage.own_code import picture_in_memory
from pipeline_styldiff.studio.controls import Wish
from pipeline_styldiff.studio.turns import Turn
from pipeline_styldiff.studio.views import Views
from pipeline_styldiff.studio.workshop import Look, Source, Workshop

pytestmark = pytest.mark.filterwarnings("error:::PIL", "error:::pipeline_styldiff")

PHOTO = photo((48, 32))
AUTHOR, RIGHTS = "Zoë Müller; 山田 太郎", '© 2026 <Zoë> & "Sons"'
CREDITS = {"dpi": (300, 240), "Author": AUTHOR, "Copyright": RIGHTS}
KINDS = {"JPEG": ".jpg", "PNG": ".png", "WEBP": ".webp", "TIFF": ".tif", "AVIF": ".avif", "HEIF": ".heic"}
EXIF_KINDS = [kind for kind in KINDS if kind != "TIFF"]
TAGS = {Tag.Artist: AUTHOR.encode(), Tag.Copyright: RIGHTS.encode(), Tag.XResolution: 300, Tag.YResolution: 240}
RDF = (
    '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    '<rdf:Description xmlns:dc="http://purl.org/dc/elements/1.1/" {}>{}</rdf:Description></rdf:RDF>'
)


def xmp_of(fields, attributes=""):
    return f'<x:xmpmeta xmlns:x="adobe:ns:meta/">{RDF.format(attributes, fields)}</x:xmpmeta>'.encode()


def creator(*names):
    return f"<dc:creator><rdf:Seq>{''.join(f'<rdf:li>{name}</rdf:li>' for name in names)}</rdf:Seq></dc:creator>"


def tagged(kind, tags, xmp=None, **options):
    if kind == "TIFF":
        return pillows(PHOTO, kind, tiffinfo=tags | ({Tag.XMLPacket: xmp} if xmp else {}), **options)
    (exif := Image.Exif()).update(tags)
    if kind == "PNG" and xmp:
        return png_with(PHOTO, (b"eXIf", exif.tobytes()[6:]), (b"iTXt", b"XML:com.adobe.xmp\0\0\0\0\0" + xmp))
    return pillows(PHOTO, kind, exif=exif.tobytes(), **{"xmp": xmp} if xmp else {}, **options)


def located(kind):
    """With credits, and with much that must not pass."""
    private = {Tag.Make: "my-home", Tag.ImageDescription: "my-home", ExifTags.IFD.GPSInfo: {18: "my-home"}}
    return tagged(kind, TAGS | private, xmp_of("<dc:coverage>my-home</dc:coverage>"), comment="my-home")


def result_of(info, dpi=None, mode="RGB"):
    result = PHOTO.convert(mode)
    result.info = for_print(info, dpi)
    return result


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("print")


@pytest.fixture(scope="module")
def read(folder):
    return lambda data: load_picture(write(folder, data)).info


@pytest.fixture(scope="module")
def read_every_way(read):
    """From the file, from a PIL image, and in a saved pipeline's code."""

    def run(data):
        for reader in (open_picture, picture_in_memory):
            assert reader(Image.open(io.BytesIO(data))).info == read(data)
            assert reader(reader(Image.open(io.BytesIO(data)))).info == read(data)
        return read(data)

    return run


@pytest.mark.parametrize("kind", KINDS)
def test_reading_keeps_three_facts_and_invents_none(kind, read_every_way):
    assert read_every_way(located(kind)) == CREDITS
    assert read_every_way(pillows(PHOTO, kind)) == {}
    assert read_every_way(tagged(kind, {Tag.Make: "Camera"})) == {}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("orientation", "dpi"), [(3, (300, 240)), (6, (240, 300)), (7, (240, 300))])
def test_the_resolution_turns_with_the_picture(kind, orientation, dpi, read_every_way):
    tags = {Tag.XResolution: 300, Tag.YResolution: 240, Tag.Orientation: orientation}
    assert read_every_way(tagged(kind, tags)) == {"dpi": dpi}
    assert read_every_way(tagged(kind, tags | {Tag.XResolution: 72, Tag.YResolution: 72})) == {"dpi": (72, 72)}


@pytest.mark.parametrize("kind", ["JPEG", "TIFF", "HEIF"])
@pytest.mark.parametrize(
    ("value", "unit", "dpi"),
    [(100, 3, 254), (72, 2, 72), (299.5, 2, 299.5), (300, 1, None), (1, 2, None), (0, 2, None), (10**6, 2, None)],
)
def test_units_and_absurd_resolutions(kind, value, unit, dpi, read_every_way):
    tags = {Tag.XResolution: value, Tag.YResolution: value, Tag.ResolutionUnit: unit}
    assert read_every_way(tagged(kind, tags)).get("dpi") == (dpi and (dpi, dpi))


def test_resolutions_in_headers(read_every_way):
    for kind in ("JPEG", "PNG", "BMP"):
        assert read_every_way(pillows(PHOTO, kind, dpi=(300, 72))) == {"dpi": (300, 72)}
    assert read_every_way(png_with(PHOTO, (b"pHYs", struct.pack(">IIB", 11811, 11811, 0)))) == {}
    jpeg = pillows(PHOTO, "JPEG", dpi=(100, 100))
    assert read_every_way(jpeg[:13] + b"\2" + jpeg[14:]) == {"dpi": (254, 254)}
    assert read_every_way(jpeg[:13] + b"\0" + jpeg[14:]) == {}
    for in_exif, in_header, dpi in [(72, 300, 300), (300, 96, 300), (350, 300, 350)]:
        tags = {Tag.XResolution: in_exif, Tag.YResolution: in_exif}
        assert read_every_way(tagged("JPEG", tags, dpi=(in_header, in_header))) == {"dpi": (dpi, dpi)}


@pytest.mark.parametrize("kind", KINDS)
def test_xmp_comes_before_exif(kind, read_every_way):
    rights = '<rdf:li xml:lang="de">Meins</rdf:li><rdf:li xml:lang="x-default">Mine &amp; &#169;</rdf:li>'
    xmp = xmp_of(f"{creator('Zoë', ' ', '山田')}<dc:rights><rdf:Alt>{rights}</rdf:Alt></dc:rights>")
    assert read_every_way(tagged(kind, {Tag.Artist: "Zo?"}, xmp)) == {"Author": "Zoë; 山田", "Copyright": "Mine & ©"}


@pytest.mark.parametrize(
    ("xmp", "author"),
    [
        (xmp_of("", 'dc:creator="Ann"'), "Ann"),
        (xmp_of("<dc:creator>Ann</dc:creator>") + b"\0junk", "Ann"),
        (RDF.format("", creator("Ann")).encode(), "Ann"),
        (xmp_of(creator("Zoë")).decode().encode("latin-1"), "Zoë"),
        (xmp_of(creator("")), "Exif"),
        (xmp_of(creator("Ann"))[:-30], "Exif"),
        (xmp_of(f"<dc:source><rdf:Description>{creator('Of a part')}</rdf:Description></dc:source>"), "Exif"),
        (b'<!DOCTYPE x [<!ENTITY name "Ann">]>' + xmp_of(creator("&name;")), "Exif"),
    ],
)
def test_odd_xmp(xmp, author, read):
    assert read(tagged("JPEG", {Tag.Artist: "Exif"}, xmp)) == {"Author": author}


def test_iptc(read_every_way, tmp_path):
    fields = [(80, "Zoë".encode("latin-1")), (90, b"my-home"), (80, b"Ann"), (116, "© Zoë".encode())]
    iptc = b"".join(struct.pack(">BBBH", 0x1C, 2, number, len(text)) + text for number, text in fields)
    resources = b"Photoshop 3.0\0" + b"8BIM\4\x25\2ab\0\0\0\0\1x\0" + b"8BIM\4\4\0\0" + len(iptc).to_bytes(4) + iptc
    jpeg = pillows(PHOTO, "JPEG")
    jpeg = jpeg[:2] + b"\xff\xed" + (len(resources) + 2).to_bytes(2) + resources + jpeg[2:]
    as_numbers = np.frombuffer(iptc + bytes(-len(iptc) % 4), "<u4")
    tifffile.imwrite(tmp_path / "a.tif", np.asarray(PHOTO), extratags=[(33723, "I", len(as_numbers), as_numbers)])
    for data in (jpeg, (tmp_path / "a.tif").read_bytes()):
        assert read_every_way(data) == {"Author": "Zoë; Ann", "Copyright": "© Zoë"}


@pytest.mark.parametrize(
    "chunk",
    [
        (b"tEXt", b"Author\0Zo\xeb"),
        (b"tEXt", "Author\0Zoë".encode()),
        (b"zTXt", b"Author\0\0" + zlib.compress(b"Zo\xeb")),
        (b"iTXt", "Author\0\0\0en\0\0Zoë".encode()),
    ],
)
def test_png_text(chunk, read_every_way):
    data = png_with(PHOTO, chunk, (b"tEXt", b"Copyright\0CC0"), (b"tEXt", b"Comment\0my-home"))
    assert read_every_way(data) == {"Author": "Zoë", "Copyright": "CC0"}


@pytest.mark.parametrize("kind", ["JPEG", "TIFF"])
@pytest.mark.parametrize(
    ("stored", "text"),
    [
        (b"\xa9 Zo\xeb", "© Zoë"),
        (b"Ann   \0left over", "Ann"),
        (b" \0The editor", "The editor"),
        (b"Two\r\nlines\x07", "Two lines"),
        (b"x" * 50_000, "x" * 2000),
        *((blank, None) for blank in (b"", b" " * 36, bytes(36), b"---", b"Unknown")),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_odd_text(kind, stored, text, read_every_way):
    assert read_every_way(tagged(kind, {Tag.Copyright: stored})).get("Copyright") == text


@pytest.mark.parametrize("kind", EXIF_KINDS)
def test_broken_tags_cost_only_themselves(kind, read):
    resolution = [(Tag.XResolution, 5, 1, b"\x08"), (Tag.YResolution, 5, 2**31, b"\x08")]
    exif = exif_of(*resolution, (Tag.Artist, 2, 40, b"\xff\xff"), (Tag.Copyright, 7, 3, b"CC0"), tail=bytes(8))
    assert read(with_exif(PHOTO, kind, exif)) == {"Copyright": "CC0"}


def test_the_metadata_of_a_heics_other_pictures_is_passed_over(read):
    first, main = PHOTO.copy(), PHOTO.copy()
    first.info, main.info = {"xmp": xmp_of(creator("First"))}, {"xmp": xmp_of(creator("Main"))}
    assert read(pillows(first, "HEIF", save_all=True, append_images=[main], primary_index=1)) == {"Author": "Main"}


def test_tiff_tags_of_the_wrong_type_or_count(read):
    data = tagged("TIFF", {Tag.Artist: "Ann", Tag.Copyright: "CC0", Tag.XResolution: 300, Tag.YResolution: 300})
    data = data.replace(struct.pack("<HHI", Tag.Artist, 2, 4), struct.pack("<HHI", Tag.Artist, 3, 2))
    data = data.replace(struct.pack("<HHI", Tag.XResolution, 5, 1), struct.pack("<HHI", Tag.XResolution, 5, 2))
    assert read(data) == {"Copyright": "CC0", "dpi": (300, 300)}


@pytest.mark.parametrize("key", ["dpi", "Author", "xmp", "exif", "photoshop", "jfif_unit", "original_orientation"])
def test_nonsense_in_a_pil_images_info(key):
    for value in (None, 7, "", b"\0", (1, 2, 3), ("a", "b"), (float("nan"),) * 2, (10**400,) * 2, {0x0404: 5}):
        picture = PHOTO.copy()
        picture.info = {"exif": b"junk", key: value}
        assert open_picture(picture).info == {}


def check_print_file(data, kind):
    """By Pillow's own readers, and in every place that the format has."""
    picture = Image.open(io.BytesIO(data))
    assert picture.format == kind and b"my-home" not in data
    assert "sRGB" in ImageCms.getProfileDescription(io.BytesIO(picture.info["icc_profile"]))
    exif = picture.getexif()
    assert [exif[tag].encode("latin-1").decode() for tag in (Tag.Artist, Tag.Copyright)] == [AUTHOR, RIGHTS]
    assert [exif[tag] for tag in (Tag.XResolution, Tag.YResolution, Tag.ResolutionUnit)] == [300, 240, 2]
    assert ExifTags.IFD.GPSInfo not in exif and (kind == "TIFF" or set(exif) == {*TAGS, Tag.ResolutionUnit})
    xmp = ElementTree.fromstring(picture.info["xmp"])
    assert [item.text for item in xmp.iterfind(".//{*}creator/{*}Seq/{*}li")] == AUTHOR.split("; ")
    assert xmp.find(".//{*}rights/{*}Alt/{*}li").text == RIGHTS
    if kind in ("JPEG", "PNG", "TIFF"):
        assert picture.info["dpi"] == pytest.approx((300, 240), abs=0.02)
    if kind == "PNG":
        assert (picture.text["Author"], picture.text["Copyright"]) == (AUTHOR, RIGHTS)


@pytest.mark.parametrize(("kind", "suffix"), KINDS.items())
def test_each_format_holds_the_credits_and_nothing_else(kind, suffix, read, folder):
    result = result_of(read(located(kind)))
    stamped, users_own = bytes(encoded(result, Path(f"a{suffix}"), "abc")), pillows(result, kind, **result.info)
    for data, stamp in ((stamped, "abc"), (users_own, None)):
        check_print_file(data, kind)
        assert read(data) == CREDITS and stamp_of(write(folder, data)) == stamp
    assert open_picture(result).info == CREDITS


@pytest.mark.parametrize("suffix", KINDS.values())
def test_a_result_without_credits_has_its_profile_alone(suffix, read, folder):
    data = bytes(encoded(result_of({}, mode="RGB" if suffix == ".jpg" else "RGBA"), Path(f"a{suffix}")))
    assert Image.open(io.BytesIO(data)).info["icc_profile"] == srgb_profile()
    assert read(data) == {} and stamp_of(write(folder, data)) == ""


@pytest.mark.parametrize("suffix", KINDS.values())
def test_what_is_not_painted_is_written_without_credits(suffix, folder, read):
    data = bytes(encoded(load_picture(write(folder, located("JPEG"))), Path(f"a{suffix}")))
    assert read(data) == {} and b"Sons" not in data and not Image.open(io.BytesIO(data)).info.get("icc_profile")


def test_a_given_dpi_wins(read):
    assert read(bytes(encoded(result_of(CREDITS, 150), Path("a.tif")))) == CREDITS | {"dpi": (150, 150)}


def test_the_profile_has_no_clock_and_changes_no_pixel(folder):
    assert struct.unpack_from(">6H", srgb_profile(), 24) == (2000, 1, 1, 0, 0, 0)
    assert load_picture(write(folder, encoded(result_of({}), Path("a.png")))).tobytes() == PHOTO.tobytes()


def test_old_stamps_count_and_rewritten_ones_do_not(folder):
    old = (
        b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        b'<rdf:Description xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmp:CreatorTool="styldiff" xmp:Nickname="abc"/>'
        b"</rdf:RDF></x:xmpmeta>"
    )
    new = Image.open(io.BytesIO(encoded(result_of(CREDITS), Path("a.jpg"), "abc"))).info["xmp"]

    def stamp(xmp):
        return stamp_of(write(folder, pillows(PHOTO, "JPEG", xmp=xmp)))

    assert stamp(old) == stamp(new) == "abc"
    assert stamp(ElementTree.tostring(ElementTree.fromstring(new))) is None
    assert stamp(new.replace(b"<dc:rights>", b"<dc:title>Retouched</dc:title><dc:rights>")) is None
    assert stamp(new.replace(b"</rdf:RDF>", b"<rdf:Description></rdf:Description></rdf:RDF>")) is None


@given(st.text(st.characters(), max_size=30), st.text(st.characters(), max_size=30))
@example("</rdf:li>{}&amp;; ; ]]>", "</x:xmpmeta>\0\ud800\uffff")
@example("JOSÉ©", "JOSÉ©")
@example("&" * 3000, "😀" * 3000)
def test_any_text_stays_the_same_text(folder, author, rights):
    picture = PHOTO.copy()
    picture.info = {"Author": author, "Copyright": rights}
    plain = open_picture(picture)
    assert open_picture(plain).info == plain.info
    for suffix in (".jpg", ".png", ".tif"):
        path = write(folder, encoded(result_of(plain.info), Path(f"a{suffix}"), "abc"))
        assert load_picture(path).info == plain.info and stamp_of(path) == "abc"


def test_the_studios_download_has_credits_and_what_it_shows_has_none(tmp_path, read, monkeypatch):
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path))
    source, look = str(write(tmp_path, located("JPEG"))), Look(Source.of_style(FIXTURES / "format-4/instant"))
    wish = Wish(source, look, "instant", {}, {"width": None, "height": None}, ".png", [], False)
    (view,) = Views(Workshop(torch.device("cpu"))).of(wish, "page", Turn())
    check_print_file(Path(unquote(view["download"].partition("=")[2])).read_bytes(), "PNG")
    assert [read(urlopen(view[name]).read()) for name in ("before", "after")] == [{}] * 2


def test_the_command_writes_print_files(tmp_path, read):
    style, source = FIXTURES / "format-4/instant", write(tmp_path, located("HEIF"), "a.heic")
    assert cli("apply", style, source, "--output", tmp_path / "b.tif") == 0
    check_print_file((tmp_path / "b.tif").read_bytes(), "TIFF")
    assert cli("apply", style, source, "--output", tmp_path / "c.jpg", "--dpi", 150) == 0
    assert read((tmp_path / "c.jpg").read_bytes()) == CREDITS | {"dpi": (150, 150)}


def test_saved_code_gives_print_files_and_a_cards_pictures_have_no_credits(tmp_path, read):
    source, style = write(tmp_path, located("JPEG")), tmp_path / "style"
    load(FIXTURES / "format-4/instant").save_pretrained(style, samples=True, painting=source)
    assert [read(file.read_bytes()) for file in style.glob("*.jpg")] == [{}, {}]
    pipe = DiffusionPipeline.from_pretrained(style, custom_pipeline=str(style), trust_remote_code=True)
    result = pipe(Image.open(source)).images[0]
    check_print_file(pillows(result, "TIFF", **result.info), "TIFF")
