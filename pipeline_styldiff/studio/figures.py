"""Pictures with captions, as HTML. All text is escaped here."""

from collections.abc import Sequence
from html import escape


def paragraph(text: str, kind: str = "") -> str:
    return f'<p class="{kind}">{escape(text)}</p>'


def link(text: str, address: str, kind: str = "") -> str:
    return f'<a class="{kind}" href="{escape(address)}" download>{escape(text)}</a>'


def figure(picture: str, caption: str, *, download: str = "", wide: bool = False) -> str:
    """Without a picture, the download is a video, which is shown itself."""
    if not picture and not download:
        return ""
    shown = f'<img src="{escape(picture)}" alt="">' if picture else f'<video src="{escape(download)}" controls></video>'
    text = link(caption, download) if download else escape(caption)
    return f'<figure class="{"wide" * wide}">{shown}<figcaption>{text}</figcaption></figure>'


def figures(parts: Sequence[str]) -> str:
    return f'<div class="figures">{"".join(parts)}</div>'
