"""The studio: painting and training in a browser. `app.launch` is the way in."""

from pathlib import Path

LOOPBACK = "127.0.0.1"
DEFAULT_FOLDER = Path("~/styldiff-studio")
