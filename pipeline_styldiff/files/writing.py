"""The one way onto the disk: files are made in a hidden folder, under a lock, and moved into place whole."""

import contextlib
import filecmp
import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ..checks import explained

Guard = Callable[[Path], None]  # called with a path that is taken; it raises if what is there must stay
FOREVER = -1.0
PATIENCE = 5.0  # seconds to wait for another command: enough for a picture or a style, but not for a video


def hidden_name(path: Path, suffix: str) -> Path:
    """Beside `path`, of one length for any name, and the same for names that a Mac or Windows takes as one."""
    key = hashlib.sha256(os.fsencode(path.name.casefold())).hexdigest()[:16]
    return path.with_name(f".styldiff-{key}{suffix}")


def cannot_write(path: Path) -> contextlib.AbstractContextManager[None]:
    return explained(f"Cannot write {path}", "Nothing there has changed.")


@contextlib.contextmanager
def claimed(path: Path, busy: str, patience: float = PATIENCE) -> Iterator[None]:
    """Keeps other commands from `path`. The system lifts the claim of one that is killed."""
    lock = FileLock(hidden_name(path, ".lock"))
    with explained(f"Cannot write in {path.parent}", "Choose another place."):
        path.parent.mkdir(parents=True, exist_ok=True)
        with contextlib.suppress(Timeout):
            lock.acquire(patience)
    if not lock.is_locked:
        raise BlockingIOError(f"{busy}. Wait for it to end, or choose another name.")
    try:
        yield
    finally:
        # The file must go while it is held, or two commands could each hold one. Windows allows that only after.
        if os.name == "nt":
            lock.release()
        with contextlib.suppress(OSError):
            os.unlink(lock.lock_file)
        lock.release()


@contextlib.contextmanager
def scratch_for(path: Path, patience: float = PATIENCE) -> Iterator[Path]:
    """An empty folder in which to make `path`. What a kill leaves there goes with the next write to `path`."""
    scratch = hidden_name(path, ".partial")
    with claimed(path, f"Another command is writing {path}", patience):
        shutil.rmtree(scratch, ignore_errors=True)
        try:
            with cannot_write(path):
                scratch.mkdir()
            yield scratch
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def check_free(path: Path, guard: Guard) -> None:
    if os.path.lexists(path):
        if path.is_dir():
            raise IsADirectoryError(f"{path} is a folder, where a file is to be written. Move it, or choose another.")
        guard(path)


def check_subfolder(path: Path) -> None:
    """A link may lead to another style's files, or to another disk, which no file can be moved to whole."""
    if path.is_symlink() or (path.exists() and not path.is_dir()):
        kind = "link" if path.is_symlink() else "file"
        raise NotADirectoryError(f"{path} is a {kind}, where a folder is needed. Move it, or choose another place.")


def replacing(overwrite: bool) -> Guard:
    """For the one file that the user named."""

    def guard(path: Path) -> None:
        if not overwrite:
            raise FileExistsError(f"{path} exists. Choose another name, or pass --overwrite.")

    return guard


def replacing_own(is_own: Callable[[Path], bool], overwrite: bool) -> Guard:
    """For a name that the program chose. A link is the user's, whatever it leads to."""

    def guard(path: Path) -> None:
        if path.is_symlink() or not is_own(path):
            raise FileExistsError(
                f"{path} exists, and styldiff did not write it as it is, so not even --overwrite replaces it. "
                "Move it, or choose another folder."
            )
        replacing(overwrite)(path)

    return guard


def flush_to_disk(file: Path) -> None:
    """A full disk may not show before this."""
    with file.open("rb+") as opened:
        os.fsync(opened.fileno())


@contextlib.contextmanager
def whole_file(path: Path, guard: Guard) -> Iterator[Path]:
    """Gives a file to write, which then becomes `path`."""
    with scratch_for(path) as scratch:
        check_free(path, guard)
        yield scratch / "new"
        check_free(path, guard)  # a video takes long enough for a file to appear
        with cannot_write(path):
            flush_to_disk(scratch / "new")
            os.replace(scratch / "new", path)


def write_whole(path: Path, data: bytes | memoryview, guard: Guard) -> None:
    with whole_file(path, guard) as file, cannot_write(path):
        file.write_bytes(data)


def json_bytes(values: dict[str, Any]) -> bytes:
    return (json.dumps(values, indent=2, sort_keys=True) + "\n").encode()


def moves_into(staged: Path, folder: Path, guard: Guard) -> Iterator[tuple[Path, Path]]:
    """(from, to). A subfolder that is there already gets its files one by one, and so keeps its others."""
    for entry in sorted(staged.iterdir()):
        target = folder / entry.name
        if entry.is_dir() and os.path.lexists(target):
            check_subfolder(target)
            yield from moves_into(entry, target, guard)
        elif not (target.is_file() and filecmp.cmp(entry, target, shallow=False)):
            check_free(target, guard)
            yield entry, target


def move_all(moves: list[tuple[Path, Path]], aside: Path) -> None:
    """If one move fails, those before it are taken back."""
    for new, _ in moves:
        for file in filter(Path.is_file, [new, *new.rglob("*")]):
            flush_to_disk(file)
    done: list[tuple[Path, Path]] = []
    try:
        for number, (new, target) in enumerate(moves):
            making_room = [(target, aside / f"old-{number}")] if os.path.lexists(target) else []
            for source, destination in [*making_room, (new, target)]:
                done.append((source, destination))
                os.replace(source, destination)
    except BaseException:
        for source, destination in reversed(done):
            if not os.path.lexists(source):
                os.replace(destination, source)
        raise


@contextlib.contextmanager
def whole_files(main: Path, guard: Guard) -> Iterator[Path]:
    """Gives a folder to fill, whose files then join those beside `main`: all of them or none, and `main` last."""
    with scratch_for(main) as scratch:
        staged = scratch / "new"
        staged.mkdir()
        with cannot_write(main.parent):
            yield staged
        moves = sorted(moves_into(staged, main.parent, guard), key=lambda move: move[1] == main)
        with cannot_write(main.parent):
            move_all(moves, scratch)
