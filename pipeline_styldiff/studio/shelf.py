"""The styles and runs that each visitor has. All that is known of one is in its folder."""

import dataclasses
import hashlib
import re
import secrets
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..bundled import BUNDLED
from ..files.writing import json_bytes, replacing, write_whole
from ..storage.hub import find_folder
from ..storage.ownership import INDEX_NAME, fields_of
from .served import file_name

VISITOR = re.compile("[0-9a-f]{32}")
OWNERS_HOME = "styles"
NOTES, NOTES_FORMAT = "studio.json", 1
RUN_OPTIONS = "options.json"


@dataclasses.dataclass(frozen=True)
class Entry:
    key: str  # by which a page names it
    name: str
    folder: Path

    @property
    def finished(self) -> bool:
        return (self.folder / INDEX_NAME).exists()

    @property
    def notes(self) -> dict[str, Any]:
        return fields_of(self.folder / NOTES)

    def note(self, **facts: Any) -> None:
        if self.notes.get("format_version", NOTES_FORMAT) != NOTES_FORMAT:
            raise ValueError(f"{self.name} was kept by a later release. Upgrade to change it.")
        notes = self.notes | facts | {"format_version": NOTES_FORMAT}
        write_whole(self.folder / NOTES, json_bytes(notes), replacing(True))


def known_or_new(visitor: object) -> str:
    """A visitor is a random name that only their browser knows."""
    return visitor if isinstance(visitor, str) and VISITOR.fullmatch(visitor) else secrets.token_hex(16)


def checked_name(name: str) -> str:
    if not name.strip():
        raise ValueError("Type a name first.")
    return name.strip()


class Shelf:
    """Every visitor has the `common` styles, and those in their home, which is a subfolder."""

    def __init__(self, folder: Path, common: Sequence[str], public: bool) -> None:
        self.folder, self.public = folder, public
        self.common = [Entry(name, name, place) for name, place in BUNDLED.items()]
        for number, source in enumerate(common):
            self.common.append(Entry(f"common-{number}", Path(source).resolve().name, find_folder(source)))

    def home(self, visitor: object, login: str | None = None) -> str:
        if login:
            return f"login-{hashlib.sha256(login.encode()).hexdigest()[:32]}"
        return known_or_new(visitor) if self.public else OWNERS_HOME

    def entry(self, folder: Path) -> Entry:
        name = fields_of(folder / NOTES).get("name") or fields_of(folder / RUN_OPTIONS).get("name") or folder.name
        return Entry(folder.relative_to(self.folder).as_posix(), str(name), folder)

    def own(self, home: str) -> list[Entry]:
        """Styles and runs, by name. The computer's own user also has those that were kept for each of its browsers."""
        homes = [home]
        if home == OWNERS_HOME:
            homes += [place.name for place in self.folder.glob("*") if VISITOR.fullmatch(place.name)]
        signs = [f"{each}/*/{sign}" for each in homes for sign in (INDEX_NAME, RUN_OPTIONS)]
        folders = {file.parent for sign in signs for file in self.folder.glob(sign)}
        return sorted(map(self.entry, folders), key=lambda entry: (entry.name.casefold(), entry.key))

    def styles(self, home: str) -> list[Entry]:
        return [*self.common, *(entry for entry in self.own(home) if entry.finished)]

    def style(self, home: str, key: str) -> Entry:
        return among(self.styles(home), key)

    def owned(self, home: str, key: str) -> Entry:
        return among(self.own(home), key)

    def new_entry(self, home: str, name: str) -> Entry:
        """Its folder is free, and not yet made."""
        folder, number = self.folder / home / file_name(name), 1
        while folder.exists():
            number += 1
            folder = folder.with_name(f"{file_name(name)}-{number}")
        return dataclasses.replace(self.entry(folder), name=name)

    def delete(self, entry: Entry) -> None:
        """A style elsewhere that the user linked to stays."""
        if entry.folder.is_symlink():
            entry.folder.unlink()
        else:
            shutil.rmtree(entry.folder)


def among(entries: Sequence[Entry], key: str) -> Entry:
    for entry in entries:
        if entry.key == key:
            return entry
    raise ValueError("That style is not in your gallery. Pick another.")
