"""Output that cannot make a command fail."""

import contextlib
import io
import os
import sys
from collections.abc import Iterator
from typing import Any, TextIO


class Forgiving:
    """A stream that falls silent once its terminal or pipe is closed, and escapes what it cannot encode."""

    def __init__(self, stream: TextIO) -> None:
        self.stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)

    def write(self, text: str) -> int:
        encoding = self.stream.encoding or "utf-8"
        try:
            self.stream.write(text.encode(encoding, "backslashreplace").decode(encoding))
            self.stream.flush()
        except OSError:
            with open(os.devnull, "wb") as nowhere:  # or Python's own last flush would change the exit status
                os.dup2(nowhere.fileno(), self.stream.fileno())
        return len(text)


@contextlib.contextmanager
def forgiving_output() -> Iterator[None]:
    output: Any = Forgiving(sys.stdout or io.StringIO())  # a stream that was closed from the start is None
    errors: Any = Forgiving(sys.stderr or io.StringIO())
    with contextlib.redirect_stdout(output), contextlib.redirect_stderr(errors):
        try:
            yield
        finally:
            errors.write("")  # libraries' loggers hold the real stream, and may have left text in it
