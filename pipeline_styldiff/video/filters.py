"""Chains of FFmpeg's filters, for streams whose kind of frame may change midway."""

import contextlib
import itertools
from collections.abc import Callable
from typing import Any

from .footage import av

Filter = tuple[str, str]  # its name and options


def source_for(frame: Any) -> Filter:
    if isinstance(frame, av.AudioFrame):
        options = f"sample_rate={frame.sample_rate}:sample_fmt={frame.format.name}:channel_layout={frame.layout.name}"
        return "abuffer", options
    size, colours = f"{frame.width}x{frame.height}", f"colorspace={frame.colorspace}:range={frame.color_range}"
    return "buffer", f"video_size={size}:pix_fmt={frame.format.name}:{colours}:time_base={frame.time_base}"


class Chain:
    """Runs frames through the filters that `choose` gives for each. With none, a frame passes untouched."""

    def __init__(self, choose: Callable[[Any], list[Filter]]) -> None:
        self.choose = choose
        self.filters: list[Filter] = []
        self.graph: Any = None

    def push(self, frame: Any) -> list[Any]:
        """The frames that are ready."""
        if not (chosen := self.choose(frame)):
            return [*self.flush(), frame]
        sink = "abuffersink" if isinstance(frame, av.AudioFrame) else "buffersink"
        filters, earlier = [source_for(frame), *chosen, (sink, "")], []
        if filters != self.filters:
            earlier = self.flush()
            self.filters, self.graph = filters, av.filter.Graph()
            self.graph.link_nodes(*itertools.starmap(self.graph.add, filters)).configure()
        return earlier + self.run(frame)

    def flush(self) -> list[Any]:
        """The frames that the filters still hold."""
        frames = self.run(None) if self.filters else []
        self.filters = []
        return frames

    def run(self, frame: Any) -> list[Any]:
        self.graph.push(frame)
        frames = []
        with contextlib.suppress(av.BlockingIOError, av.EOFError):
            while True:
                frames.append(self.graph.pull())
        return frames
