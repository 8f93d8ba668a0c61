"""TIFF: finding the main picture among thumbnails, and naming the kinds that have no one right look."""

import io
from typing import Any, BinaryIO

import numpy as np
from PIL import Image, TiffImagePlugin
from PIL.ExifTags import Base as Tag
from PIL.TiffImagePlugin import ImageFileDirectory_v2 as Directory

from ..stated_credits import credits_in
from .decoding import Refusal, decoded
from .kinds import RAW, not_read

MOST_DIRECTORIES = 32
LARGEST_THUMBNAIL = 320
SENSOR_DATA = {32803, 34892}  # photometric interpretations: a colour filter array, and linear RAW
RAW_COMPRESSIONS = {32767, 32769, 32770, 32772, 34713, 65000, 65535}  # of Sony, Epson, Samsung, Nikon, Kodak, Pentax
READ_COMPRESSIONS = set(TiffImagePlugin.COMPRESSION_INFO) - {34676, 34677, 50001}  # less LogLuv and WebP
COLOURS = {0: "white-is-zero grey", 1: "grey", 2: "RGB", 3: "palette", 5: "CMYK", 6: "YCbCr", 8: "Lab", 9: "Lab"}
UNSIGNED, SIGNED, FLOAT = 1, 2, 3
YCBCR = 6
UNFINISHED = -1


def values_of(tags: Directory, tag: int, default: Any = ()) -> tuple[Any, ...]:
    value = tags.get(tag, default)
    return value if isinstance(value, tuple) else (value,)


def directories(file: BinaryIO, header: bytes) -> list[Directory]:
    """The first pages, and the pictures that hang below them."""
    found, places = list[Directory](), [Directory(header).next]
    size = file.seek(0, io.SEEK_END)
    for place in places:  # grows as they are met
        if len(found) < MOST_DIRECTORIES and isinstance(place, int) and 0 < place < size:
            file.seek(place)
            found.append(tags := Directory(header))
            tags.next = UNFINISHED  # stays so if Pillow gives up midway, for which it only warns
            tags.load(file)
            places += [other for other in (*values_of(tags, Tag.SubIFDs), tags.next) if other not in places]
    return found


def is_raw(tags: Directory) -> bool:
    sensor = tags.get(Tag.PhotometricInterpretation) in SENSOR_DATA or Tag.CFAPattern in tags
    return sensor or Tag.DNGVersion in tags or tags.get(Tag.Compression) in RAW_COMPRESSIONS


def is_marked_reduced(tags: Directory) -> bool:
    return tags.get(Tag.NewSubfileType) in (1, 3, 5, 7) or tags.get(Tag.SubfileType) == 2


def is_small(tags: Directory) -> bool:
    return max(tags.get(Tag.ImageWidth, 0), tags.get(Tag.ImageLength, 0)) <= LARGEST_THUMBNAIL


def main_directory(found: list[Directory]) -> Directory:
    """The first, unless that is a thumbnail: marked as one, or small and followed by a larger copy."""
    sized = [(tags.get(Tag.ImageWidth, 0), tags.get(Tag.ImageLength, 0), tags) for tags in found]
    width, height, first = sized[0]
    if is_marked_reduced(first):
        largest = max(sized, key=lambda own: own[0] * own[1])[2]
        return next((tags for tags in found if not is_marked_reduced(tags) and Tag.ImageWidth in tags), largest)
    if is_small(first):
        for other_width, other_height, tags in sized[1:2]:
            if other_width >= 2 * width > 0 and abs(other_height * width / other_width - height) <= 1:
                return tags
    return first


def sample_type(tags: Directory) -> tuple[int, int]:
    return values_of(tags, Tag.SampleFormat, UNSIGNED)[0], values_of(tags, Tag.BitsPerSample, 1)[0]


def unread_kind(tags: Directory, remark: str = "") -> Refusal:
    if tags.next == UNFINISHED:  # the tags that were read do not tell its kind
        return Refusal("is cut short or damaged: some of its TIFF tags are missing. Copy or download it again.")
    numbers, bits = sample_type(tags)
    words = {UNSIGNED: "", SIGNED: "signed ", FLOAT: "floating-point "}.get(numbers, "complex ")
    colours = COLOURS.get(tags.get(Tag.PhotometricInterpretation, 0), "special-purpose")
    channels = tags.get(Tag.SamplesPerPixel, 1)
    layout = "" if channels in (1, 3) else f" in {channels} channels"
    return not_read(f"a TIFF of {bits}-bit {words}{colours} pixels{layout}{remark}")


def check_kind(tags: Directory) -> None:
    """Refuses those that Pillow would read wrongly, or call damaged."""
    numbers, bits = sample_type(tags)
    compression = tags.get(Tag.Compression, 1)
    if compression not in READ_COMPRESSIONS:
        raise not_read(f"a TIFF with an unusual compression (number {compression})")
    if (numbers == SIGNED and bits < 32) or (numbers == UNSIGNED and bits > 16):
        raise unread_kind(tags)
    if bits == 32 and tags.prefix == b"MM" and compression != 1:  # Pillow swaps their bytes twice
        raise unread_kind(tags, ", big-endian and compressed")


def check_values(picture: Image.Image, tags: Directory) -> None:
    """Measurements, such as heights, have no black and white. A few highlights beyond white are only clipped."""
    white = {"F": 1, "I": 65535}[picture.mode]
    values = np.asarray(picture)
    if np.mean((values < (-0.05 if white == 1 else 0)) | (values > 1.05 * white)) > 0.01:
        raise unread_kind(tags, f" with values outside 0 to {white}")


class PlainTiff(TiffImagePlugin.TiffImageFile):
    """Pillow's reader, kept from the tags that it does not need and fails on if they have the wrong type."""

    def _setup(self) -> None:
        tags = self.tag_v2
        self.orientation = tags.pop(Tag.Orientation, None)
        for tag in (Tag.XResolution, Tag.YResolution, Tag.ResolutionUnit):
            del tags[tag]  # unread, and with no error if it is missing
        in_planes = tags.get(Tag.PlanarConfiguration) == 2
        if tags.get(Tag.Compression, 1) == 1 and (in_planes or tags.get(Tag.PhotometricInterpretation) == YCBCR):
            # Pillow garbles these itself, but leaves compressed files to libtiff, which reads the tags afresh.
            tags[Tag.Compression] = TiffImagePlugin.COMPRESSION_INFO_REV["packbits"]
        super()._setup()

    def load_end(self) -> None:
        """Pillow's would read all the EXIF."""

    def getexif(self) -> Image.Exif:
        exif = Image.Exif()
        exif[Tag.Orientation] = self.orientation
        return exif


def starting_at(file: BinaryIO, header: bytes, place: int) -> BinaryIO:
    """A copy of the file whose header points to another directory."""
    file.seek(len(header))
    half = len(header) // 2
    return io.BytesIO(header[:half] + place.to_bytes(half, "little" if header[:2] == b"II" else "big") + file.read())


def read_tiff(file: BinaryIO, enough: int | None) -> Image.Image:
    header = file.read(16)
    if header.startswith(b"MM\0+"):
        raise not_read("a big-endian BigTIFF")
    header = header if header.startswith(b"II+") else header[:8]
    if not (found := directories(file, header)):
        raise EOFError("its list of pictures is missing")
    if any(map(is_raw, found)):
        raise not_read(RAW)
    tags = main_directory(found)
    if is_marked_reduced(tags) and (is_small(tags) or (tags.next and len(found) == 1)):
        raise Refusal("is cut short, or a TIFF of which only the thumbnail can be read. Copy or export it again.")
    check_kind(tags)
    file = file if tags is found[0] else starting_at(file, header, tags.offset)
    file.seek(0)
    try:
        picture = PlainTiff(file)
    except SyntaxError as error:
        if str(error) in ("unknown pixel mode", "Invalid value for samples per pixel"):
            raise unread_kind(tags) from error
        raise
    decoded(picture)
    if picture.mode in ("F", "I"):
        check_values(picture, tags)
    picture.info |= credits_in({}, tags)  # its own tags now lack the resolution
    return picture
