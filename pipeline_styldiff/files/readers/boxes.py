"""The container of HEIC and AVIF: boxes, and the items that its `meta` box lists."""

import io
import struct
from collections.abc import Iterator


def boxes(data: memoryview) -> Iterator[tuple[bytes, memoryview]]:
    """The name and content of each box, as far as they are whole."""
    while len(data) >= 8:
        size, name = struct.unpack_from(">I4s", data)
        start, end = (16, int.from_bytes(data[8:16])) if size == 1 else (8, size or len(data))
        if not start <= end <= len(data):
            return
        yield name, data[start:end]
        data = data[end:]


def box(data: memoryview, name: bytes) -> memoryview:
    return next((content for own, content in boxes(data) if own == name), data[:0])


def item_types(meta: memoryview) -> list[tuple[int, memoryview]]:
    """The number and the four letters of each picture, tile and block of metadata."""
    listed = box(meta, b"iinf")
    items = [(item, 8 if item[0] == 3 else 6) for _, item in boxes(listed[6 if listed[:1] == b"\0" else 8 :])]
    return [(int.from_bytes(item[4:end]), item[end + 2 : end + 6]) for item, end in items]


def main_item(meta: memoryview) -> int:
    return int.from_bytes(box(meta, b"pitm")[4:])


def main_properties(meta: memoryview) -> list[tuple[bytes, memoryview]]:
    """Those of the main picture. A gain map, a thumbnail or an alpha plane has colours of its own."""
    main, properties = main_item(meta), box(meta, b"iprp")
    listed, links = dict(enumerate(boxes(box(properties, b"ipco")), 1)), io.BytesIO(box(properties, b"ipma"))

    def number(size: int) -> int:
        return int.from_bytes(links.read(size))

    item_size, index_size = 4 if number(1) else 2, 2 if number(3) & 1 else 1
    for _ in range(min(number(4), len(properties))):
        item = number(item_size)
        indices = [number(index_size) % 2 ** (8 * index_size - 1) for _ in range(number(1))]  # the top bit is a flag
        if item == main:
            return [listed[index] for index in indices if index in listed]
    return []


def about_other_pictures(meta: memoryview) -> set[int]:
    """The blocks of metadata that describe a gain map, say, and not the main picture."""
    links = box(meta, b"iref")
    size, main = 2 if links[:1] == b"\0" else 4, main_item(meta)
    return {
        int.from_bytes(link[:size])
        for name, link in boxes(links[4:])
        if name == b"cdsc" and all(int.from_bytes(link[i : i + size]) != main for i in range(size + 2, len(link), size))
    }


def item_data(data: memoryview, meta: memoryview, wanted: int) -> bytes:
    """An item's bytes, which lie in pieces in the file or in `idat`. Empty if they are not found."""
    places = io.BytesIO(listed := box(meta, b"iloc"))

    def number(size: int) -> int:
        return int.from_bytes(places.read(size))

    version, _ = number(1), number(3)
    (offset_size, length_size), (base_size, index_size) = divmod(number(1), 16), divmod(number(1), 16)
    item_size = 4 if version == 2 else 2
    number(item_size)  # how many there are
    while length_size and places.tell() < len(listed):
        item, method, _, base = number(item_size), number(2 if version else 0) & 15, number(2), number(base_size)
        count = min(number(2), len(listed) - places.tell())
        pieces = [
            (number(index_size if version else 0), number(offset_size), number(length_size)) for _ in range(count)
        ]
        if item == wanted and sum(length for _, _, length in pieces) <= len(data):
            source = (box(meta, b"idat") if method else data)[base:]
            return b"".join(source[start : start + length] for _, start, length in pieces)
    return b""
