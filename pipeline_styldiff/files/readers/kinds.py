"""Telling a file's kind by its first bytes, and the kinds that are only named."""

import os
import re
from collections.abc import Iterable

from .decoding import CONVERT_ADVICE, Refusal

HEAD_BYTES = 256
RAW = "a camera RAW file"
VIDEO = "a video"

# The first that matches counts: several RAW formats start like a TIFF, and CR3 like a video.
SIGNATURES = {
    RAW: rb"II\*\0.{4}(CR\x02|IIII)|IIR[OS]|MMOR|IIU\0|FUJIFILM|.{4}ftypcrx |\0MRM|FOVb|II.{4}HEAPCCDR",
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG",
    "WEBP": rb"RIFF.{4}WEBP",
    "TIFF": rb"II[*+]\0|MM\0[*+]|II\0\*|MM\*\0",
    "BMP": rb"BM.{12}[\x0c-\x7c]\0\0\0",
    "GIF": rb"GIF8[79]a",
    "AVIF": rb".{4}ftyp(avi[fs]|m[is]f1(.{4}){1,8}avi[fs])",
    "HEIF": rb".{4}ftyp(he[iv][cxms]|m[is]f1)",
    VIDEO: rb".{4}ftyp.{4}|\x1aE\xdf\xa3|RIFF.{4}AVI ",
    "a JPEG XL file": rb"\xff\x0a|\0\0\0\x0cJXL ",
    "a JPEG 2000 file": rb"\xff\x4f\xff\x51|\0\0\0\x0cjP  ",
    "a JPEG XR file": rb"II\xbc",
    "a Photoshop (PSD) file": rb"8BPS",
    "a GIMP (XCF) file": rb"gimp xcf",
    "an OpenEXR file": rb"v/1\x01",
    "a Radiance HDR file": rb"#\?(RADIANCE|RGBE)",
    "a Netpbm file": rb"P[1-7Ff]\s+[#\dW]",
    "a QOI file": rb"qoif",
    "an icon file": rb"\0\0\x01\0[^\0]\0|icns",
    "a PDF file": rb"%PDF",
    "a PostScript file": rb"%!PS",
    "an SVG drawing": rb"\s*(<\?xml.*)?<(svg|!DOCTYPE svg)",
}
RAW_SUFFIXES = {
    *(".3fr", ".arq", ".arw", ".cr2", ".cr3", ".crw", ".dcr", ".dng", ".erf", ".fff", ".gpr", ".iiq", ".kdc", ".mef"),
    *(".mos", ".mrw", ".nef", ".nrw", ".orf", ".ori", ".pef", ".raf", ".raw", ".rw2", ".rwl", ".sr2", ".srf", ".srw"),
    ".x3f",
}
PICTURE_SUFFIXES = {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".apng", ".webp", ".tif", ".tiff"),
    *(".bmp", ".gif", ".avif", ".heic", ".heif", ".hif"),
}
UNREAD_SUFFIXES = RAW_SUFFIXES | {".jxl", ".jp2", ".j2k", ".jxr", ".psd", ".psb", ".xcf", ".exr", ".hdr", ".qoi"}


def kind_of(head: bytes, suffix: str) -> str | None:
    """A key of `SIGNATURES`. Most RAW files are TIFFs, and some have nothing but their suffix to set them apart."""
    kind = next((kind for kind, start in SIGNATURES.items() if re.match(start, head, re.DOTALL)), None)
    return RAW if kind in ("TIFF", None) and suffix.lower() in RAW_SUFFIXES else kind


def not_read(kind: str) -> Refusal:
    if kind == VIDEO:
        return Refusal("is a video, not a picture. Export one frame of it, or paint it as a video.")
    return Refusal(f"is {kind}, which cannot be read. {CONVERT_ADVICE}")


def unread_among(names: Iterable[str]) -> set[str]:
    """Of one folder's file names, the pictures that cannot be read and have no readable twin, as a RAW has its JPEG."""
    parts = {name: os.path.splitext(name.casefold()) for name in names}
    readable = {stem for stem, suffix in parts.values() if suffix in PICTURE_SUFFIXES}
    return {name for name, (stem, suffix) in parts.items() if suffix in UNREAD_SUFFIXES and stem not in readable}
