"""The model card of a saved style or model."""

import re
import string
from typing import Any

from huggingface_hub import ModelCardData

SAMPLES_NAME = "card_samples.jpg"
PAINTING_NAME = "card_painting.jpg"


def as_text(value: object) -> str:
    """One line that Markdown and HTML show as it is."""
    line = " ".join(str(value).split())
    return re.sub(f"[{re.escape(string.punctuation)}]", lambda match: f"\\{match[0]}", line)


def model_card(
    pipeline: str, config: dict[str, Any], source: str, *, summary: str, call: str, pictures: list[str]
) -> str:
    """`source` is what `from_pretrained` takes, and `call` the arguments of an example call."""
    card, base = config.get("card") or {}, (config.get("base") or {}).get("id")
    on_hub = bool(base and "/" in base)
    metadata = ModelCardData(
        library_name="diffusers",
        pipeline_tag="image-to-image",
        base_model=base if on_hub else None,
        base_model_relation=("adapter" if config["method"] == "adapter" else "finetune") if on_hub else None,
        license=card.get("license", "apache-2.0"),
        tags=["style-transfer", "styldiff"],
    )
    settings = {key: value for key, value in config.items() if key[0] != "_" and key not in ("card", "base_checksums")}
    settings |= ({"base": base} if base else {}) | card.get("training", {})
    rows = "\n".join(
        f"| {as_text(key)} | {as_text(value)} |" for key, value in sorted(settings.items()) if value is not None
    )
    captions = {SAMPLES_NAME: "Public-domain photos, repainted", PAINTING_NAME: "The painting"}
    sections = [
        f"---\n{metadata.to_yaml()}\n---",
        f"# {as_text(card.get('name') or pipeline)}",
        as_text(card.get("description") or ""),
        summary,
        *(f"![{captions[name]}]({name})" for name in pictures),
        "## Use",
        "With the `pipeline_styldiff` package, which runs none of the code in this repository:",
        f"""```python
from pipeline_styldiff import {pipeline}

pipe = {pipeline}.from_pretrained({source!r})
pipe({call.format(*map(repr, ("photo.jpg", "painting.jpg")))}).images[0].save("painted.png")
```""",
        "With diffusers alone, which runs `pipeline.py` and `adapter.py` from this repository:",
        f"""```python
from diffusers import DiffusionPipeline
from PIL import Image

pipe = DiffusionPipeline.from_pretrained({source!r}, custom_pipeline={source!r}, trust_remote_code=True)
pipe({call.format("Image.open('photo.jpg')", "Image.open('painting.jpg')")}).images[0].save("painted.png")
```""",
        "## Settings",
        f"| Setting | Value |\n| --- | --- |\n{rows}",
    ]
    return "\n\n".join(filter(None, sections)) + "\n"
