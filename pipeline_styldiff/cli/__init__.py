"""The `styldiff` command. Its modules import nothing heavy until a command runs, so that --help answers at once."""

import argparse
import sys
from collections.abc import Sequence
from typing import NoReturn

from .. import __version__
from . import apply, evaluate, export, push, studio, train


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}. See {self.prog} --help.\n")


def build_parser() -> argparse.ArgumentParser:
    parser = Parser(
        prog="styldiff",
        description="Learn a style from one painting, and repaint photos in its strokes.",
        epilog="example: styldiff apply starry photo.jpg --output painted.png",
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (apply, train, studio, push, export, evaluate):
        module.add_commands(commands)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    options = vars(build_parser().parse_args(argv))
    try:
        return options.pop("command")(options) or 0
    except (ValueError, OSError, FloatingPointError, ModuleNotFoundError) as error:
        print(f"styldiff: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt as stop:
        print(f"styldiff: {str(stop) or 'Stopped.'}", file=sys.stderr)
        return 130
