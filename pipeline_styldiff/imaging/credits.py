"""What a result says of itself in a file: that it is sRGB, and its photo's resolution, author and copyright."""

import functools
import html
import struct
from collections.abc import Mapping
from typing import Any

from PIL import ExifTags, Image, ImageCms, PngImagePlugin

CREDIT_TAGS = {"Author": ExifTags.Base.Artist, "Copyright": ExifTags.Base.Copyright}  # by key in `info`, as in a PNG
AUTHOR_SEPARATOR = "; "
EXIF_INCH = 2
XMP_OPENING, XMP_CLOSING = '<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>', '<?xpacket end="w"?>'
XMP_FRAME = (
    '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    "{}</rdf:RDF></x:xmpmeta>"
)
XMP_CREDITS = (
    '<rdf:Description rdf:about="" xmlns:dc="http://purl.org/dc/elements/1.1/" '
    'xmlns:tiff="http://ns.adobe.com/tiff/1.0/">{}</rdf:Description>'
)


@functools.cache
def srgb_profile() -> bytes:
    """LittleCMS's, with a fixed date in place of the present, so that the same result gives the same file."""
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    return profile[:24] + struct.pack(">6H", 2000, 1, 1, 0, 0, 0) + profile[36:]


def credits_as_xmp(credits: Mapping[Any, Any]) -> str:
    fields = []
    if author := credits.get("Author"):
        names = "".join(f"<rdf:li>{html.escape(name, quote=False)}</rdf:li>" for name in author.split(AUTHOR_SEPARATOR))
        fields.append(f"<dc:creator><rdf:Seq>{names}</rdf:Seq></dc:creator>")
    if rights := html.escape(credits.get("Copyright", ""), quote=False):
        fields.append(f'<dc:rights><rdf:Alt><rdf:li xml:lang="x-default">{rights}</rdf:li></rdf:Alt></dc:rights>')
    if dpi := credits.get("dpi"):
        for axis, value in zip("XY", dpi, strict=True):
            fields.append(f"<tiff:{axis}Resolution>{round(100 * value)}/100</tiff:{axis}Resolution>")
        fields.append(f"<tiff:ResolutionUnit>{EXIF_INCH}</tiff:ResolutionUnit>")
    return XMP_CREDITS.format("".join(fields)) if fields else ""


def metadata_options(credits: Mapping[Any, Any], note: str = "") -> dict[str, Any]:
    """Pillow's save options that write `credits` into a file of any format. `note` is an XMP description to add."""
    options: dict[str, Any] = {}
    tags: dict[int, Any] = {}
    chunks = PngImagePlugin.PngInfo()
    for key, tag in CREDIT_TAGS.items():
        if text := credits.get(key):
            tags[tag] = text.encode()  # of a string, Pillow would keep only the ASCII
            (chunks.add_text if text.isascii() else chunks.add_itxt)(key, text)
    if dpi := credits.get("dpi"):
        options["dpi"] = dpi
        tags[ExifTags.Base.XResolution], tags[ExifTags.Base.YResolution] = dpi
        tags[ExifTags.Base.ResolutionUnit] = EXIF_INCH
    if tags:
        (exif := Image.Exif()).update(tags)
        options["exif"] = exif.tobytes()
    if descriptions := note + credits_as_xmp(credits):
        xmp = XMP_OPENING + XMP_FRAME.format(descriptions) + XMP_CLOSING
        chunks.add_itxt("XML:com.adobe.xmp", xmp)
        options |= {"xmp": xmp.encode(), "pnginfo": chunks, "tiffinfo": tags | {ExifTags.Base.XMLPacket: xmp.encode()}}
    return options


def for_print(info: Mapping[Any, Any], dpi: float | None) -> dict[Any, Any]:
    """A result's `info`, from its plain photo's. It serves as save options: `result.save(path, **result.info)`."""
    credits = {key: info[key] for key in ("dpi", *CREDIT_TAGS) if key in info}
    if dpi:
        credits["dpi"] = (float(dpi), float(dpi))
    return credits | metadata_options(credits) | {"icc_profile": srgb_profile()}
