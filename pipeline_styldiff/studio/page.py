"""What the tabs share: errors in plain words, uploads, and files to download."""

import contextlib
import html
import secrets
import tempfile
from collections.abc import Iterator
from pathlib import Path

import gradio as gr
from gradio.utils import get_upload_folder
from PIL import Image

from ..checks import machine_trouble
from ..declaring import declared
from ..files.reading import load_picture


@contextlib.contextmanager
def plainly() -> Iterator[None]:
    """Shows the library's errors on the page, as text."""
    try:
        yield
    except Exception as error:
        if not (machine_trouble(error) or isinstance(error, ValueError | OSError)):
            raise
        raise gr.Error(html.escape(machine_trouble(error) or str(error)), duration=20, print_exception=False) from None


def uploaded(file: str | None, what: str) -> Image.Image:
    if not file:
        raise ValueError(f"Drop in a {what} first.")
    try:
        return load_picture(file)
    except (ValueError, OSError) as error:
        raise ValueError(str(error).replace(file, Path(file).name)) from None


def download_path(name: str) -> Path:
    """A place that the page may serve from, under a name that nobody can guess."""
    return Path(tempfile.mkdtemp(prefix=secrets.token_hex(16), dir=get_upload_folder()), name)


def slider(kind: type, name: str, label: str, step: float, value: float | None = None) -> gr.Slider:
    """For one of the options that `kind` declares."""
    field = declared(kind)[name]
    start = field.default if value is None else value
    return gr.Slider(*field.metadata["limits"], start, step=step, label=label, info=field.metadata["help"])
