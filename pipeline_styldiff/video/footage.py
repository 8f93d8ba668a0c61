"""Opening a video file, and reading its packets."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..checks import explained, needing

with needing("video"):
    import av

# Not playlists, which would make FFmpeg open the other files and addresses that they name.
READ_FORMATS = "mov,matroska,avi,mpegts,mpeg,flv,asf,ogg,dv"


@contextlib.contextmanager
def opened(path: Path) -> Iterator[Any]:
    """Through a Python file, so that no name is taken for an address."""
    # A broadcast may give its tracks new numbers midway. Merged, they go on as the same streams.
    options = {"format_whitelist": READ_FORMATS, "merge_pmt_versions": "1"}
    with path.open("rb") as file:
        with explained(f"{path} is not a video, or is damaged", "Use MP4, MOV, MKV, WebM or AVI, and a whole file."):
            container = av.open(file, "r", container_options=options, metadata_errors="replace")
        with container:
            yield container


def main_stream(container: Any, path: Path) -> Any:
    streams = [s for s in container.streams.video if not s.disposition & av.stream.Disposition.attached_pic]
    if not streams:
        raise ValueError(f"{path} holds no video. Check that it is the right file.")
    if not streams[0].codec_context:
        raise ValueError(f"{path} is in a codec that FFmpeg lacks. Export it as H.264 or HEVC.")
    return streams[0]


def is_joinable(container: Any) -> bool:
    """Whether it is a stream such as MPEG-TS: one with no stated length, that may be cut or joined at any place."""
    return bool(container.format.flags & av.format.Flags.ts_discont.value)


def packets(container: Any) -> Iterator[Any]:
    """Those with data. An empty one would end its decoder's stream."""
    for packet in container.demux():
        if packet.size:
            if container.format.name == "avi":
                packet.pts = packet.dts  # AVI stores only this, and FFmpeg's guess at the other is a frame late
            yield packet
        elif packet.dts is None and packet.pos is None:
            return  # PyAV's own end markers follow, and it fails on that of a stream that appeared midway


def decoded(stream: Any, packet: Any) -> list[Any] | None:
    """None if the packet is broken. With no packet, the frames that the decoder still holds."""
    try:
        return stream.codec_context.decode(packet)
    except av.FFmpegError:
        return None
