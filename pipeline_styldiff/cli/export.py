"""`styldiff export`."""

from pathlib import Path
from typing import Any

from .common import Flags, add_command, add_download_options, add_style, load_pipeline


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "export", export, "starry --output starry.onnx")
    add_style(parser, paintings=False)
    parser.add_argument("--output", type=Path, required=True, metavar="FILE.onnx")
    parser.add_argument("--overwrite", action="store_true", help="replace the file if it exists")
    parser.add_argument("--device", choices=["cpu"], help="the graph is traced on the CPU, and runs anywhere")
    add_download_options(parser)


def export(flags: Flags) -> None:
    """write a style as an ONNX model, which paints without torch"""
    print("Exporting. This takes about a minute.", flush=True)
    from ..export import export_onnx

    path = flags.pop("output")
    gap = export_onnx(
        load_pipeline(flags.pop("style"), flags | {"device": "cpu"}), path, overwrite="overwrite" in flags
    )
    print(f"Wrote {path}. ONNX Runtime paints within {gap:.3f} levels of torch.")
