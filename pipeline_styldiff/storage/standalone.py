"""Generates the one file that diffusers' remote code wants: a class, and just the code that it can reach."""

import ast
import dataclasses
import functools
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from .ownership import BLANK_SEAL, sealed

PACKAGE = Path(__file__).parents[1]
Place = tuple[Path, str]  # a module, and a name at its top level
Swaps = tuple[tuple[str, Place], ...]  # a name, and what stands in for it


class Module:
    def __init__(self, path: Path) -> None:
        text = path.read_text(encoding="utf-8")
        self.path, self.lines, self.tree = path, text.splitlines(), ast.parse(text)
        self.defined: dict[str, ast.stmt] = {}
        self.ours: dict[str, Path] = {}  # names from other modules of the package
        self.theirs: dict[str, tuple[str, str]] = {}  # names from libraries: (module or "", what is imported)
        for node in self.tree.body:
            if isinstance(node, ast.ImportFrom) and node.level:
                source = path.parents[node.level - 1] / f"{str(node.module).replace('.', '/')}.py"
                self.ours |= {alias.name: source for alias in node.names}
            elif isinstance(node, ast.Import | ast.ImportFrom):
                library = str(getattr(node, "module", ""))
                self.theirs |= {alias.asname or alias.name: (library, ast.unparse(alias)) for alias in node.names}
            elif isinstance(node, ast.FunctionDef | ast.ClassDef):
                self.defined[node.name] = node
            elif isinstance(node, ast.Assign | ast.AnnAssign):
                self.defined |= {name.id: node for name in names_in(node) if isinstance(name.ctx, ast.Store)}


read_module = functools.cache(Module)


def names_in(*nodes: ast.AST | None) -> list[ast.Name]:
    return [name for node in nodes if node for name in ast.walk(node) if isinstance(name, ast.Name)]


def annotations_in(node: ast.AST) -> list[ast.Name]:
    return names_in(*(getattr(part, key, None) for part in ast.walk(node) for key in ("annotation", "returns")))


def first_line_of(node: ast.stmt, lines: list[str]) -> int:
    """Counted from 0, with its decorators, and the comments and blank lines above it."""
    line = min(part.lineno for part in [node, *getattr(node, "decorator_list", [])]) - 1
    while line and lines[line - 1].strip()[:1] in ("", "#"):
        line -= 1
    return line


@dataclasses.dataclass
class Selection:
    """The definitions that one class reaches.

    A class keeps all its methods but those `left_out`. diffusers loads every style's code into one module, so a name
    must mean the same in each.
    """

    swaps: dict[str, Place]
    left_out: tuple[str, ...]
    kept: dict[ast.stmt, Module] = dataclasses.field(default_factory=dict)

    def place_of(self, module: Module, name: str) -> Place | None:
        if name in module.ours or name in module.defined:
            return self.swaps.get(name) or (module.ours.get(name, module.path), name)
        return None

    def parts(self, node: ast.stmt) -> list[ast.AST]:
        if not isinstance(node, ast.ClassDef):
            return [node]
        members = [member for member in node.body if getattr(member, "name", None) not in self.left_out]
        return [*node.decorator_list, *node.bases, *members]

    def reached(self, module: Module, part: ast.AST) -> Iterator[tuple[ast.stmt, Module]]:
        """A class that is only named in annotations is not reached."""
        annotations = annotations_in(part)
        for name in names_in(part):
            if place := self.place_of(module, name.id):
                node = read_module(place[0]).defined[place[1]]
                if not (name in annotations and isinstance(node, ast.ClassDef)):
                    yield node, read_module(place[0])

    def add(self, node: ast.stmt, module: Module) -> None:
        """With all that it reaches, nearest first."""
        waiting = [(node, module)]
        for node, module in waiting:
            if node not in self.kept:
                self.kept[node] = module
                waiting += [pair for part in self.parts(node) for pair in self.reached(module, part)]

    def modules(self) -> list[Module]:
        """The root's comes as early as it can: after those that it needs while it is being defined."""
        ordered: list[Module] = []

        def visit(module: Module) -> None:
            for part in (part for node, own in self.kept.items() if own is module for part in self.parts(node)):
                at_once = [*part.decorator_list, part.args] if isinstance(part, ast.FunctionDef) else [part]
                for _, needed in (pair for piece in at_once for pair in self.reached(module, piece)):
                    if needed is not module:
                        visit(needed)
            if module not in ordered:
                ordered.append(module)

        for module in dict.fromkeys(self.kept.values()):
            visit(module)
        return ordered

    def spelling(self, module: Module, name: str) -> str:
        if place := self.place_of(module, name):
            return place[1] if read_module(place[0]).defined[place[1]] in self.kept else "Any"
        return name

    def section(self, module: Module) -> str:
        """A module's share of the code."""
        lines, shown = [line.encode() for line in module.lines], set[int]()
        for name in sorted(names_in(module.tree), key=lambda name: -name.col_offset):
            line, spelling = lines[name.lineno - 1], self.spelling(module, name.id).encode()
            lines[name.lineno - 1] = line[: name.col_offset] + spelling + line[name.end_col_offset :]
        for node in (node for node, own in self.kept.items() if own is module):
            shown |= set(range(first_line_of(node, module.lines), node.end_lineno or 0))
            for member in set(node.body) - set(self.parts(node)) if isinstance(node, ast.ClassDef) else []:
                shown -= set(range(first_line_of(member, module.lines), member.end_lineno or 0))
        heading = f"From {module.path.relative_to(PACKAGE).as_posix()}"
        code = b"\n".join(lines[i] for i in sorted(shown)).decode().strip()
        return f"# {heading}\n\n\n{code}\n"

    def imports(self) -> str:
        wanted = defaultdict[str, set[str]](set, typing={"Any"})
        for node, module in self.kept.items():
            for name in names_in(*self.parts(node)):
                if name.id in module.theirs:
                    wanted[module.theirs[name.id][0]].add(module.theirs[name.id][1])
        lines = [(name, f"import {name}") for name in sorted(wanted.pop("", []))]
        lines += [(name, f"from {name} import {', '.join(sorted(wanted[name]))}") for name in sorted(wanted)]
        groups = [
            "\n".join(line for name, line in lines if (name.split(".")[0] in sys.stdlib_module_names) == standard)
            for standard in (True, False)
        ]
        return "\n\n".join(["from __future__ import annotations", *groups])


@functools.cache
def standalone_source(root: Place, swaps: Swaps, left_out: tuple[str, ...]) -> str:
    selection = Selection(dict(swaps), left_out)
    selection.add(read_module(root[0]).defined[root[1]], read_module(root[0]))
    summary = ast.get_docstring(read_module(root[0]).tree)
    head = (
        f'"""{summary}\n\nGenerated from pipeline_styldiff (Apache-2.0). {BLANK_SEAL}\n"""\n\n{selection.imports()}\n'
    )
    # diffusers gives the next style's code the same file, so this one's is kept for `save_pretrained`.
    tail = f'with open(__file__, encoding="utf-8") as own_file:\n    {root[1]}.source_code = own_file.read()\n'
    return sealed("\n\n".join([head, *map(selection.section, selection.modules()), tail]))
