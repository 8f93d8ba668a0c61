"""Importing diffusers is most of the time that painting one photo takes, so a command does it the quickest way."""

import gc
import importlib
import sys

UNUSED = ("transformers", "scipy")  # diffusers imports much of these if it finds them, for models that no style has


def import_for_painting() -> None:
    """Afterwards diffusers takes `UNUSED` for missing, so this is not for a process that runs a user's own code."""
    if "diffusers" in sys.modules:
        return
    hidden = [name for name in UNUSED if name not in sys.modules]
    gc.disable()
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        importlib.import_module("diffusers")
    finally:
        for name in hidden:
            del sys.modules[name]
    importlib.import_module("..pipeline", __package__)
    gc.freeze()  # modules are no garbage, and looking through them again at the exit would take a second
    gc.enable()
