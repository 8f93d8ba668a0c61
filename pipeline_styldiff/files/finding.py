"""Finding the pictures and videos in a folder."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path

from .readers.kinds import PICTURE_SUFFIXES, unread_among
from .reading import READ_FORMATS


def walk_for(folder: Path, suffixes: Collection[str], skipped: Path | None, with_unread: bool) -> Iterator[Path]:
    """Links are followed. A folder that several paths lead to is listed once, under the path with the fewest links."""
    seen, roots, pictures = {skipped}, [folder], suffixes is PICTURE_SUFFIXES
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
                if (
                    file.suffix.lower() in suffixes
                    or file.name in unread
                    or (pictures and broken_link and not file.suffix)
                ):
                    yield file
        yield from (Path(error.filename) for error in unreadable if pictures)


def files_under(
    folder: Path, suffixes: Collection[str], *, outside: Path | None = None, with_unread: bool = False
) -> list[Path]:
    skipped = outside.resolve() if outside and outside.resolve() != folder.resolve() else None
    return sorted(walk_for(folder, suffixes, skipped, with_unread))


def find_pictures(path: Path, *, outside: Path | None = None, with_unread: bool = False) -> list[Path]:
    """A file itself, or the pictures in a folder and its subfolders, except hidden ones and those under `outside`.

    A subfolder that cannot be listed is returned too, so that reading it reports it. `with_unread` does the same for
    kinds of picture that cannot be read, such as RAW.
    """
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist. Check the path.")
    if not path.is_dir():
        return [path]
    if found := files_under(path, PICTURE_SUFFIXES, outside=outside, with_unread=with_unread):
        return found
    raise ValueError(f"{path} holds no pictures. Use {', '.join(READ_FORMATS)}.")
