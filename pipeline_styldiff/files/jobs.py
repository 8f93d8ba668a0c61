"""Painting files and folders: where each result goes, and a run that reads and writes while it paints."""

import dataclasses
import functools
import hashlib
import itertools
import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from PIL import Image

from ..checks import first_line, machine_trouble
from .finding import find_pictures
from .readers.kinds import PICTURE_SUFFIXES
from .reading import load_picture
from .results import WRITE_OPTIONS, is_own_picture, save_picture, stamp_of
from .writing import Guard, check_free, replacing, replacing_own

Finder = Callable[[Path], list[Path]]  # an input -> the files that it stands for

LONGEST_NAME = 255  # bytes


@dataclasses.dataclass(frozen=True)
class Job:
    source: Path
    target: Path
    variation: int = 0
    named: bool = False  # whether the user gave the target's own name


def result_stems(inputs: Sequence[Path], output: Path, find: Finder) -> dict[Path, Path]:
    """Each picture's place under the output folder, without a suffix. No two are alike, even ignoring case."""
    places = {}
    for path in inputs:
        if path.resolve() == output.resolve():
            raise ValueError(f"{output} holds the photos themselves. Choose another folder for the results.")
        for file in find(path):
            inside = Path(path.resolve().name if len(inputs) > 1 else "", file.relative_to(path))
            places[file] = inside if path.is_dir() else Path(file.name)
    rivals = Counter(str(place.with_suffix("")).casefold() for place in places.values())
    taken = {stem for stem, count in rivals.items() if count == 1}
    stems = {}
    for file, place in places.items():
        stem = wanted = str(place.with_suffix(""))
        if rivals[stem.casefold()] > 1:
            stem = wanted = f"{stem}_{place.suffix[1:]}"
            number = 1
            while stem.casefold() in taken:
                number += 1
                stem = f"{wanted}_{number}"
            taken.add(stem.casefold())
        stems[file] = Path(stem)
    return stems


def fitting(stem: Path, ending: str) -> Path:
    """A name past the limit of file systems is cut, and a hash keeps it apart from others that start alike."""
    name = stem.name
    if len(os.fsencode(name + ending)) > LONGEST_NAME:
        ending = f"~{hashlib.sha256(os.fsencode(name)).hexdigest()[:8]}{ending}"
        while len(os.fsencode(name + ending)) > LONGEST_NAME:
            name = name[:-1]
    return stem.with_name(name + ending)


def plan_jobs(
    inputs: Sequence[Path], output: Path, suffix: str | None = None, variations: int = 1, find: Finder | None = None
) -> list[Job]:
    """`output` is a file if it has a picture's suffix, and a folder otherwise."""
    if output.suffix.lower() in PICTURE_SUFFIXES and not output.is_dir():
        if len(inputs) > 1 or inputs[0].is_dir():
            raise ValueError(f"{output} names one picture, but the input is several. Name a folder for the results.")
        if output.suffix.lower() not in WRITE_OPTIONS:
            raise ValueError(f"Cannot write {output.suffix} files. Use {', '.join(WRITE_OPTIONS)}.")
        if suffix:
            raise ValueError(f"--format applies to folders only: {output} has its format in its name.")
        stems, suffix = {find_pictures(inputs[0])[0]: output.with_suffix("")}, output.suffix
    elif output.is_file():
        raise NotADirectoryError(f"{output} is a file, and not a picture. Name a folder, or a picture such as out.png.")
    else:
        find = find or functools.partial(find_pictures, outside=output, with_unread=True)
        stems = {file: output / stem for file, stem in result_stems(inputs, output, find).items()}
    jobs = []
    for (file, stem), i in itertools.product(stems.items(), range(variations)):
        target = fitting(stem, f"{f'-{i + 1}' if variations > 1 else ''}{suffix or '.png'}")
        jobs.append(Job(file, target, i, named=target == output))
    return jobs


def protect(originals: Sequence[Path], jobs: Sequence[Job]) -> None:
    def identity(path: Path) -> tuple[int, int]:
        return (status := path.stat()).st_dev, status.st_ino

    identities = {identity(path) for path in originals if os.path.exists(path)}
    for job in jobs:
        if os.path.exists(job.target) and identity(job.target) in identities:
            raise ValueError(f"{job.target} is one of the inputs, and would be overwritten. Choose another --output.")


def file_digest(path: Path) -> str:
    if path.exists() and not (path.is_file() or path.is_dir()):  # reading a pipe would never end
        raise ValueError(f"{path} is not a regular file.")
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def naming_its_file(error: Exception, job: Job) -> Exception:
    named = str(job.source) in str(error) or str(job.target) in str(error)
    return error if named else ValueError(f"{job.source}: {machine_trouble(error) or first_line(error)}")


def run_jobs(
    jobs: Sequence[Job], paint: Callable[[Image.Image, int], Image.Image], recipe: str, overwrite: bool
) -> Iterator[tuple[Job, str | Exception]]:
    """Yields each job with "painted", "kept" or its error.

    A result is stamped with a hash of its photo and of `recipe`, which stands for the style and options. So a job
    can be continued, and a file from any other job is never taken for done.
    """

    def guard(job: Job) -> Guard:
        return replacing(overwrite) if job.named else replacing_own(is_own_picture, overwrite)

    def read(job: Job) -> tuple[Image.Image | None, str]:
        stamp = hashlib.sha256(f"{recipe} {job.variation} {file_digest(job.source)}".encode()).hexdigest()[:32]
        if not overwrite and stamp_of(job.target) == stamp:
            return None, stamp
        check_free(job.target, guard(job))
        return load_picture(job.source), stamp

    def write(job: Job, result: Image.Image, stamp: str) -> None:
        def unless_the_same(path: Path) -> None:  # the same job may be running twice
            if stamp_of(path) != stamp:
                guard(job)(path)

        save_picture(result, job.target, unless_the_same, stamp)

    def outcome(job: Job, writing: Future[None]) -> tuple[Job, str | Exception]:
        error = writing.exception()
        return job, error if isinstance(error, Exception) else "painted"

    with ThreadPoolExecutor(1) as reader, ThreadPoolExecutor(1) as writer:
        ahead = reader.submit(read, jobs[0])
        behind: list[tuple[Job, Future[None]]] = []
        for job, following in zip(jobs, [*jobs[1:], None], strict=True):
            reading = ahead
            if following:
                ahead = reader.submit(read, following)
            try:
                photo, stamp = reading.result()
                result = None if photo is None else paint(photo, job.variation)
            except Exception as error:  # whatever one file does, the others go on
                yield job, naming_its_file(error, job)
                continue
            if behind:
                yield outcome(*behind.pop())
            if result is None:
                yield job, "kept"
            else:
                behind.append((job, writer.submit(write, job, result, stamp)))
        if behind:
            yield outcome(*behind.pop())
