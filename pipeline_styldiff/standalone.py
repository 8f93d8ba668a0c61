"""Joins the modules that a class needs into the one file that diffusers' remote code and community folder want."""

import ast
import functools
import sys
from collections import defaultdict
from pathlib import Path

from .ownership import BLANK_SEAL, sealed

PACKAGE = Path(__file__).parent
LINE_LENGTH = 120


def modules_for(path: Path, found: dict[Path, ast.Module]) -> dict[Path, ast.Module]:
    """The module at `path`, after all that it imports from this package."""
    if path not in found:
        tree = ast.parse(path.read_text(encoding="utf-8"))
        for node in tree.body:
            if isinstance(node, ast.ImportFrom) and node.level:
                modules_for(path.parents[node.level - 1] / f"{str(node.module).replace('.', '/')}.py", found)
        found[path] = tree
    return found


def merged_imports(trees: list[ast.Module]) -> str:
    plain, named = set[str](), defaultdict[str, set[str]](set)
    for node in (node for tree in trees for node in tree.body):
        if isinstance(node, ast.Import):
            plain |= {ast.unparse(alias) for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and not node.level:
            named[str(node.module)] |= {ast.unparse(alias) for alias in node.names}
    lines = [(module, f"import {module}") for module in sorted(plain)]
    lines += [(module, f"from {module} import {', '.join(sorted(named[module]))}") for module in sorted(named)]
    groups = [
        "\n".join(line for module, line in lines if (module.split(".")[0] in sys.stdlib_module_names) == standard)
        for standard in (True, False)
    ]
    return "\n\n".join(groups)


def section(path: Path, tree: ast.Module) -> str:
    """A module's code under its docstring as a heading, without its imports."""
    start = max(node.end_lineno or 0 for node in tree.body if isinstance(node, ast.Import | ast.ImportFrom))
    heading = "\n".join(f"# {line}".rstrip() for line in (ast.get_docstring(tree) or "").splitlines())
    code = "\n".join(path.read_text(encoding="utf-8").splitlines()[start:]).strip()
    return f"# {'-' * (LINE_LENGTH - 2)}\n{heading}\n\n{code}\n"


@functools.cache
def standalone_source(path: Path) -> str:
    modules = modules_for(path, {})
    summary = (ast.get_docstring(modules[path]) or "").splitlines()[0]
    head = f'"""{summary}\n\nJoined from the modules of pipeline_styldiff (Apache-2.0). {BLANK_SEAL}\n"""\n\n'
    imports = merged_imports(list(modules.values()))
    return sealed("\n\n".join([f"{head}{imports}\n", *(section(*item) for item in modules.items())]))
