"""The model card of a saved style or model."""

import logging
import re
import string
from pathlib import Path
from typing import Any

from huggingface_hub import ModelCardData

from ..files.results import is_own_picture
from .ownership import BLANK_SEAL, SEAL, is_own_part, is_own_text, sealed, text_of

CARD_NAME = "README.md"
DEFAULT_LICENSE = "apache-2.0"
UNSEALED_CARD = "With the `pipeline_styldiff` package, which runs none of the code in this repository:"  # up to 0.2.0
# Such a card has no checksum, so added text shows only in its outline. A description is one line, with escapes.
UNSEALED_OUTLINE = re.compile(
    r"---\n((base_model\w*|library_name|license|pipeline_tag): .*\n)+tags:\n- style-transfer\n- styldiff\n---\n"
    r"\n# .*\n\n((\\.|[^\n\\.:!*#-])+\n\n)?An? (StyleDiffusion|arbitrary-style) .*\n\n(!\[.*\n\n)*"
    r"## Use\n\n(With .*:\n\n```python\n[^`]*```\n\n){2}## Settings\n\n(\|.*\|\n)+"
)
SAMPLES_NAME = "card_samples.jpg"
PAINTING_NAME = "card_painting.jpg"
INTRODUCTIONS = {  # a card's first paragraph, and the arguments in its snippets: {0} is a photo and {1} a painting
    "StyleDiffusionPipeline": (
        "A StyleDiffusion style: it repaints photos in the strokes of the painting that it was trained on.",
        "{0}",
    ),
    "ArbitraryStylePipeline": (
        "An arbitrary-style transformer: it repaints photos in the manner of any painting that it is given.",
        "{0}, style_image={1}",
    ),
}
INSTANT_SUMMARY = (
    "An instant style: it repaints photos with patches of a painting, which it holds. It was not trained, and is not "
    "the method of the StyleDiffusion paper."
)
INSTANT_SETTINGS = ("method", "faithfulness", "preserve_faces", "format_version")


def as_text(value: object) -> str:
    """One line that Markdown and HTML show as it is."""
    line = " ".join(str(value).split())
    return re.sub(f"[{re.escape(string.punctuation)}]", lambda match: f"\\{match[0]}", line)


def is_own_file(folder: Path, path: Path) -> bool:
    """`is_own_part`, which also knows the card and its pictures."""
    if path.name == CARD_NAME:
        text = text_of(path)
        return is_own_text(path, UNSEALED_CARD) and bool(SEAL.search(text) or UNSEALED_OUTLINE.fullmatch(text))
    if path.name in (SAMPLES_NAME, PAINTING_NAME):
        card = text_of(folder / CARD_NAME)
        return is_own_picture(path) or (UNSEALED_CARD in card and f"]({path.name})" in card)
    return is_own_part(folder, path)


def say_card_kept(card: object) -> None:
    logging.getLogger(__name__).warning("%s is your own, so it stays, and no model card is written.", card)


def front_matter(config: dict[str, Any]) -> str:
    """The part of the card that the Hub checks. Its licence ids are in lower case."""
    base = (config.get("base") or {}).get("id")
    on_hub = bool(base and "/" in base)
    metadata = ModelCardData(
        library_name="diffusers",
        pipeline_tag="image-to-image",
        base_model=base if on_hub else None,
        base_model_relation=("adapter" if config["method"] == "adapter" else "finetune") if on_hub else None,
        license=((config.get("card") or {}).get("license") or DEFAULT_LICENSE).strip().lower(),
        tags=["style-transfer", "styldiff"],
    )
    return f"---\n# {BLANK_SEAL}\n{metadata.to_yaml()}\n---"


def model_card(pipeline: str, config: dict[str, Any], source: str, pictures: list[str]) -> str:
    """`source` is what `from_pretrained` takes."""
    summary, call = INTRODUCTIONS[pipeline]
    card, base = config.get("card") or {}, (config.get("base") or {}).get("id")
    settings = {key: value for key, value in config.items() if key[0] != "_" and key not in ("card", "base_checksums")}
    settings |= ({"base": base} if base else {}) | (card.get("training") or {})
    if config.get("method") == "instant":
        summary, settings = INSTANT_SUMMARY, {key: settings[key] for key in INSTANT_SETTINGS}
    rows = "\n".join(
        f"| {as_text(key)} | {as_text(value)} |" for key, value in sorted(settings.items()) if value is not None
    )
    captions = {SAMPLES_NAME: "Public-domain photos, repainted", PAINTING_NAME: "The painting"}
    sections = [
        front_matter(config),
        f"# {as_text(card.get('name') or pipeline)}",
        as_text(card.get("description") or ""),
        summary,
        *(f"![{captions[name]}]({name})" for name in pictures),
        "## Use",
        "With the `pipeline_styldiff` package, which runs no code from this repository:",
        f"""```python
from pipeline_styldiff import {pipeline}

pipe = {pipeline}.from_pretrained({source!r})
pipe({call.format(*map(repr, ("photo.jpg", "painting.jpg")))}).images[0].save("painted.png")
```""",
        "With diffusers alone, which runs `pipeline.py`, `adapter.py` and `finder.py` from this repository:",
        f"""```python
from diffusers import DiffusionPipeline
from PIL import Image

pipe = DiffusionPipeline.from_pretrained({source!r}, custom_pipeline={source!r}, trust_remote_code=True)
pipe({call.format("Image.open('photo.jpg')", "Image.open('painting.jpg')")}).images[0].save("painted.png")
```""",
        "## Settings",
        f"| Setting | Value |\n| --- | --- |\n{rows}",
    ]
    return sealed("\n\n".join(filter(None, sections)) + "\n")
