"""The resolution, author and copyright that a picture states, wherever it has them. What is broken counts as absent."""

import contextlib
import re
import struct
from collections.abc import Iterator, Mapping
from typing import Any
from xml.etree import ElementTree

from PIL import ExifTags, Image, PngImagePlugin, TiffImagePlugin

from ..imaging.credits import AUTHOR_SEPARATOR, CREDIT_TAGS, EXIF_INCH
from .exif import exif_value, tiff_value

DPI_RANGE = (10, 20_000)
USUAL_DPI = ((72, 72), (96, 96))  # which programs write when they know none
UNITS_IN_AN_INCH = {None: 1, EXIF_INCH: 1, 3: 2.54}  # 1 is no unit: the numbers give only the pixels' shape
LONGEST_CREDIT = 2000  # characters; both then fit in a JPEG's segment, however they are escaped
BLANK_CREDITS = ("", "unknown", "none", "n/a")
LARGEST_XMP = 2**23
IPTC_FIELDS = {"Author": (2, 80), "Copyright": (2, 116)}
IPTC_RESOURCE = 0x0404  # among Photoshop's
XMP_SPACES = {"rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#", "dc": "http://purl.org/dc/elements/1.1/"}


def guessed_text(data: bytes) -> str:
    """UTF-8, or else Latin-1 as Windows has it."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("cp1252", "ignore")


def tidy_credit(value: Any) -> str:
    """One line that XML can hold. Empty for a placeholder, and for what is no text."""
    text = guessed_text(value.partition(b"\0")[0]) if isinstance(value, bytes) else value
    if not isinstance(text, str):
        return ""
    text = re.sub(r"[\0- \x7f-\x9f\ud800-\udfff\ufeff\ufffe\uffff]+", " ", text)[:LONGEST_CREDIT].strip()
    return "" if text.strip(" -_.?").lower() in BLANK_CREDITS else text


def joined_names(names: list[Any]) -> str:
    singles = (single for name in names for single in tidy_credit(name).split(AUTHOR_SEPARATOR))
    return AUTHOR_SEPARATOR.join(filter(None, map(tidy_credit, singles)))


def tidy_dpi(pair: Any, units: float = 1) -> tuple[float, ...] | None:
    """None unless it is two likely numbers. A PNG counts whole pixels a metre, so its 299.9994 means 300."""
    with contextlib.suppress(TypeError, ValueError, ArithmeticError):
        x, y = (float(value) * units for value in pair)
        if all(DPI_RANGE[0] <= value <= DPI_RANGE[1] for value in (x, y)):
            return tuple(round(value, 0 if abs(value - round(value)) < 0.026 else 2) for value in (x, y))
    return None


def xmp_texts(root: ElementTree.Element, name: str) -> list[Any]:
    """A field of the picture itself, not of those that it was made from. The default language comes first."""
    for description in root.iterfind("rdf:RDF/rdf:Description", XMP_SPACES):
        if (field := description.find(f"dc:{name}", XMP_SPACES)) is not None:
            items = field.findall("*/rdf:li", XMP_SPACES) or [field]
            return [item.text for item in sorted(items, key=lambda item: "x-default" not in item.attrib.values())]
        if text := description.get(f"{{{XMP_SPACES['dc']}}}{name}"):
            return [text]
    return []


def xmp_credits(xmp: Any) -> dict[str, list[Any]]:
    if not isinstance(xmp, bytes | str) or len(xmp) > LARGEST_XMP:
        return {}
    text = guessed_text(xmp) if isinstance(xmp, bytes) else xmp
    if start := re.search(r"<(x:x[am]pmeta|rdf:RDF)\b", text):
        end = f"</{start[1]}>"
        with contextlib.suppress(ElementTree.ParseError, ValueError):
            # Inside an element there can be no document type, so no entity is declared or expanded.
            root = ElementTree.fromstring(f"<packet>{text[start.start() :].partition(end)[0]}{end}</packet>")
            root = root if start[1] == "rdf:RDF" else root[0]
            return {"Author": xmp_texts(root, "creator"), "Copyright": xmp_texts(root, "rights")[:1]}
    return {}


def iptc_texts(data: Any, field: tuple[int, int]) -> Iterator[bytes]:
    place = 0
    while isinstance(data, bytes) and place + 5 <= len(data) and data[place] == 0x1C:
        record, number, size = struct.unpack_from(">BBH", data, place + 1)
        place += 5 + size
        if (record, number) == field and place <= len(data):
            yield data[place - size : place]


def stated_dpi(info: Mapping[Any, Any], pair: tuple[Any, Any], unit: Any) -> tuple[float, ...] | None:
    """That of the EXIF or TIFF tags, or else of the file's header. A usual one gives way to any other."""
    in_header = tidy_dpi(info.get("dpi"))
    if in_header and info.get("exif") and info.get("jfif_unit") not in (1, 2):
        # For such a JPEG, Pillow gives a whole 72, or the EXIF's fraction whatever its unit.
        across = next(iter(info["dpi"]))
        in_header = None if not isinstance(across, float) and across in (72, pair[0]) else in_header
    found = [dpi for dpi in (tidy_dpi(pair, UNITS_IN_AN_INCH.get(unit, 0)), in_header) if dpi]
    return min(found, key=lambda dpi: dpi in USUAL_DPI, default=None)


def credits_in(
    info: Mapping[Any, Any], tiff_tags: TiffImagePlugin.ImageFileDirectory_v2 | None = None
) -> dict[Any, Any]:
    """Those of "dpi", "Author" and "Copyright" that there are."""

    def tag(number: int) -> Any:
        return tiff_value(tiff_tags, number) if tiff_tags else exif_value(info.get("exif"), number)

    pair = tag(ExifTags.Base.XResolution), tag(ExifTags.Base.YResolution)
    credits: dict[str, Any] = {"dpi": stated_dpi(info, pair, tag(ExifTags.Base.ResolutionUnit))}
    in_xmp, resources = xmp_credits(info.get("xmp")), info.get("photoshop")
    iptc = resources.get(IPTC_RESOURCE) if isinstance(resources, dict) else tag(ExifTags.Base.IPTCNAA)
    for key, number in CREDIT_TAGS.items():
        places = (in_xmp.get(key, []), [tag(number)], list(iptc_texts(iptc, IPTC_FIELDS[key])), [info.get(key)])
        texts = (joined_names(own) if key == "Author" else own[0] for own in places if own)
        credits[key] = next(filter(None, map(tidy_credit, texts)), None)
    return {key: value for key, value in credits.items() if value}


def turned_credits(credits: dict[Any, Any], orientation: Any) -> dict[Any, Any]:
    """After a quarter turn, the two resolutions change places."""
    return credits | {"dpi": credits["dpi"][::-1]} if "dpi" in credits and orientation in (5, 6, 7, 8) else credits


def loaded_credits(picture: Image.Image) -> dict[Any, Any]:
    """Loads a PIL image, and gives the credits of its pixels as they then lie: Pillow turns a TIFF and a HEIC."""
    tags = getattr(picture, "tag_v2", None)
    orientation = tiff_value(tags, ExifTags.Base.Orientation) if tags else picture.info.get("original_orientation")
    picture.load()
    info = dict(picture.info)
    for key in CREDIT_TAGS if picture.format == "PNG" else ():
        if isinstance(text := info.get(key), str) and not isinstance(text, PngImagePlugin.iTXt):
            with contextlib.suppress(UnicodeError):  # Pillow takes these for Latin-1, but many are UTF-8
                info[key] = text.encode("latin-1")
    return turned_credits(credits_in(info, tags), orientation)
