"""The library's errors, in words that fit a page."""

import contextlib
import html
import re
from collections.abc import Iterator

import gradio as gr
from gradio.utils import get_upload_folder

from ..checks import machine_trouble

# Advice for a terminal, and what stands in its place.
ADVICE = {
    r"Log in with a (valid|write) token: hf auth login\..*": "Paste a valid token. A push needs write access.",
    r"log in( with a token that may read it)?: hf auth login": "paste a token that may read it",
    r"holds a model\. Choose another name, or pass --overwrite": "holds a style. Choose another name, or tick Replace",
    r"Make it private on the Hub, or": "Untick Private, or",
    r"If you may, pass include_painting.*?push\.": "If you may, use styldiff push --include_painting.",
    r"not even --overwrite replaces it": "it is never replaced",
    r"Close other programs, lower --tile_size.*": "Close other programs, or choose a smaller size.",
    r"Use \.png or \.webp": "Choose PNG, TIFF or WebP",
}


def in_plain_words(error: Exception) -> str:
    """An error that is a bug is raised again, and so keeps its traceback."""
    if not (machine_trouble(error) or isinstance(error, ValueError | OSError | ImportError)):
        raise error
    text = machine_trouble(error) or str(error)
    for advice, better in ADVICE.items():
        text = re.sub(advice, better, text)
    return re.sub(rf"{re.escape(get_upload_folder())}([\\/]\w+)+[\\/]", "", text)


@contextlib.contextmanager
def plainly() -> Iterator[None]:
    """Shows an error on the page, as text."""
    try:
        yield
    except Exception as error:
        raise gr.Error(html.escape(in_plain_words(error)), duration=20, print_exception=False) from None
