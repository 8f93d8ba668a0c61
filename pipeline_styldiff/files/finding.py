"""Finding the pictures in a folder."""

import os
from collections.abc import Iterator
from pathlib import Path

from .readers.kinds import PICTURE_SUFFIXES, unread_among
from .reading import READ_FORMATS


def pictures_under(folder: Path, skipped: Path | None, with_unread: bool) -> Iterator[Path]:
    """Links are followed. A folder that several paths lead to is listed once, under the path with the fewest links."""
    seen, roots = {skipped}, [folder]
    for root in roots:  # grows as links are met
        unreadable: list[OSError] = []
        for place, subfolders, names in os.walk(root, onerror=unreadable.append):
            if (real := Path(place).resolve()) in seen:
                subfolders.clear()
                continue
            seen.add(real)
            subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
            roots += filter(Path.is_symlink, (Path(place, name) for name in subfolders))
            unread = unread_among(names) if with_unread else set()
            for file in (Path(place, name) for name in names if not name.startswith(".")):
                broken_link = file.is_symlink() and not os.path.exists(file)  # perhaps to a folder of photos
                if file.suffix.lower() in PICTURE_SUFFIXES or file.name in unread or (broken_link and not file.suffix):
                    yield file
        yield from (Path(error.filename) for error in unreadable)


def find_pictures(path: Path, *, outside: Path | None = None, with_unread: bool = False) -> list[Path]:
    """A file itself, or the pictures in a folder and its subfolders, except hidden ones and those under `outside`.

    A subfolder that cannot be listed is returned too, so that reading it reports it. `with_unread` does the same for
    kinds of picture that cannot be read, such as RAW.
    """
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist. Check the path.")
    if not path.is_dir():
        return [path]
    skipped = outside.resolve() if outside and outside.resolve() != path.resolve() else None
    if found := sorted(pictures_under(path, skipped, with_unread)):
        return found
    raise ValueError(f"{path} holds no pictures. Use {', '.join(READ_FORMATS)}.")
