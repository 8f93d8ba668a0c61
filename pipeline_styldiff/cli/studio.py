"""`styldiff studio`."""

from pathlib import Path
from typing import Any

from ..checks import check_range, needing
from ..studio import DEFAULT_FOLDER, LOOPBACK
from .common import Flags, add_command, add_device
from .importing import import_for_painting


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "studio", studio, "--port 7860 --styles my-style")
    add = parser.add_argument
    add("--port", type=int, metavar="N", help="default: the first free one from 7860")
    add("--host", metavar="ADDRESS", help=f"any other than {LOOPBACK}, the default, lets other computers in")
    add(
        "--styles",
        nargs="+",
        metavar="STYLE",
        help="folders or Hub ids to show to every visitor, beside the bundled ones",
    )
    add("--folder", type=Path, metavar="DIR", help=f"where trained styles are kept (default: {DEFAULT_FOLDER})")
    add("--no_training", action="store_true", help="let nobody train styles")
    add("--logins", type=Path, metavar="FILE", help="ask for a login: each line of the file is name:password")
    add_device(parser)


def studio(flags: Flags) -> None:
    """paint and train in the browser"""
    check_range("--port", flags.get("port", 1), 1, 65535, whole=True)
    print("Starting the studio.", flush=True)
    import_for_painting()
    with needing("studio"):
        from ..studio.app import launch

    launch(training=not flags.pop("no_training", False), **flags)
