"""The manual and the notebook, run as a reader would run them. Only the trainings are made small."""

import dataclasses
import json
import re
import shlex
from pathlib import Path

import pytest
from clips import write_clip
from conftest import FIXTURES, ROOT, cli, photo
from markdown_it import MarkdownIt

import pipeline_styldiff
from pipeline_styldiff.bundled import PAINTING
from pipeline_styldiff.cli import build_parser
from pipeline_styldiff.training import presets

PAGES = [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/*.md"))]
PARSED_ONLY = ("studio", "export", "evaluate", "train-arbitrary")  # slow or endless; each has tests of its own


def blocks(page):
    tokens = MarkdownIt().parse(page.read_text())
    return [(token.info, token.content) for token in tokens if token.type == "fence" and token.info in ("python", "sh")]


def shell(line):
    words = shlex.split(line, comments=True)
    if words[:1] == ["styldiff"]:
        assert build_parser().parse_args(words[1:]).command
        assert words[1] in PARSED_ONLY or cli(*words[1:]) == 0, line


@pytest.fixture
def desk(parts, hub_and_real_base, tmp_path, monkeypatch):
    """A folder with the files that snippets name, and a Hub with the repositories that they name."""
    hub = hub_and_real_base
    hub.add_folder("user/base", parts / "base")
    hub.add_folder("user/another", FIXTURES / "format-1" / "adapter")
    small = {
        "projector": str(parts / "dino"),
        "resolution": 48,
        "style_size": 64,
        "num_content": 2,
        "max_train_steps": 2,
    }
    for name in ("quick", "quality"):
        preset = dataclasses.replace(presets.PRESETS[name], base_model="user/base", **small)
        monkeypatch.setitem(presets.PRESETS, name, preset)
    monkeypatch.setitem(presets.DISTILL_PRESETS, "real-time", presets.DistillSettings(**small))
    monkeypatch.chdir(tmp_path)
    Path("photos").mkdir()
    Path("examples/photos").mkdir(parents=True)
    for name in ("photo.jpg", "other.jpg", "photos/a.jpg", "examples/photos/a.jpg"):
        photo().save(name)
    Path("painting.jpg").write_bytes(PAINTING.read_bytes())
    Path("examples/paintings").symlink_to(ROOT / "examples" / "paintings")
    Path("my-model").symlink_to(FIXTURES / "format-1" / "arbitrary")
    write_clip(Path("in.mp4"), [photo()] * 2)
    return hub


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_the_snippets_run(page, desk):
    names = {}
    for language, code in blocks(page):
        for leftover in Path().glob("painted.*"):
            leftover.unlink()
        if language == "sh":
            for line in code.replace("\\\n", " ").splitlines():
                shell(line)
        elif "load_adm" in code:  # it downloads 2 GB
            compile(code, page.name, "exec")
        else:
            exec(code, names)
        assert all(Path(name).exists() for name in re.findall(r"painted\.(?:png|mp4)", code))


def test_the_notebook_runs(desk):
    names = {}
    for cell in json.loads((ROOT / "examples" / "train_and_share.ipynb").read_text())["cells"]:
        code = "".join(cell["source"])
        if cell["cell_type"] == "code" and "interactive" not in cell["metadata"].get("tags", []):
            shell(code[1:].format(**names)) if code.startswith("!") else exec(code, names)
    assert desk.repos["user/my-style"]["private"] and "model_index.json" in desk.files("user/my-style")


def test_the_reference_has_every_name_and_option():
    sections = (ROOT / "docs" / "commands.md").read_text().split("## styldiff ")[1:]
    written = {section.split()[0]: set(re.findall(r"(?m)^  (--\w+)", section)) for section in sections}
    commands = build_parser()._subparsers._group_actions[0].choices
    assert written == {name: set(parser._option_string_actions) - {"-h", "--help"} for name, parser in commands.items()}
    assert all(f"`{name}" in (ROOT / "docs" / "api.md").read_text() for name in pipeline_styldiff._MODULES)


def test_links_lead_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            path = page.parent / target if target else page
            assert path.exists(), (page, target)
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", path.read_text().lower())
                assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings], (
                    page,
                    anchor,
                )
