"""A whole evaluation: pairs up paintings, photos and results, measures them, and writes the report."""

import functools
import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from PIL import Image, ImageOps
from tqdm.auto import tqdm

from ..calling.preparing import accepts, painting_after
from ..files.finding import find_pictures
from ..files.reading import load_picture
from ..files.results import encoded, is_own_picture
from ..files.writing import check_free, json_bytes, replacing_own, whole_files
from ..imaging.sheets import contact_sheet
from ..storage.cards import as_text
from ..storage.ownership import BLANK_SEAL, INDEX_NAME, SEAL, fields_of, is_own_text, sealed, text_of
from . import MEASURES, Networks
from .measures import Measure, measure_builders

SIDE = 512
SHEET_PHOTOS, SHEET_PAINTINGS = 6, 24
RESULTS, TABLE, SHEET = "results.json", "table.md", "sheet.jpg"


def is_own_report_file(path: Path) -> bool:
    """Up to release 0.2.0 the table and the sheet had no mark, and are known by the results beside them."""
    beside_results = {"size", "paintings", "mean", "measured_with"} <= fields_of(path.with_name(RESULTS)).keys()
    if path.name == SHEET:
        table_text = text_of(path.with_name(TABLE))
        return is_own_picture(path) or (beside_results and bool(table_text) and not SEAL.search(table_text))
    return beside_results and (path.name == RESULTS or is_own_text(path, "| painting | "))


def square(path: Path) -> Image.Image:
    return ImageOps.fit(load_picture(path).convert("RGB"), (SIDE, SIDE), Image.Resampling.LANCZOS)


def by_stem(path: Path) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for file in find_pictures(path):
        if found.setdefault(file.stem, file) != file:
            raise ValueError(
                f"{file} and {found[file.stem]} share a name, so results cannot be matched to them. Rename one."
            )
    return found


def choose_measures(
    names: Sequence[str] | None, networks: Networks, device: torch.device
) -> tuple[dict[str, Measure], dict[str, str]]:
    """The measures, and why any is missing. One that was asked for by name must be there."""
    builders, measures, missing = measure_builders(networks, device), {}, {}
    for name in names or MEASURES:
        try:
            measures[name] = builders[name]()
        except OSError as error:
            if names:
                raise
            missing[name] = str(error)
    return measures, missing


def result_files(results: Path, painting: str, alone: bool, photos: dict[str, Path]) -> dict[str, Path]:
    folder = results if alone and not (results / painting).is_dir() else results / painting
    files = {stem: file for stem, file in by_stem(folder).items() if stem in photos}
    if not files:
        raise ValueError(f"No picture in {folder} is named after a photo. Results must keep their photos' names.")
    return files


def model_for(model: str, painting: str) -> str:
    own = Path(model, painting)
    return str(own) if (own / INDEX_NAME).is_file() else model


def paint_all(
    pipe: Any, painting: Path, photos: Sequence[Image.Image], options: dict[str, Any]
) -> tuple[list[Image.Image], float]:
    """The results, and the median seconds for one with the model loaded and warm."""
    options = options | painting_after(pipe, painting)
    pipe(photos[0], **options)
    results, seconds = [], []
    for photo in photos:
        start = time.perf_counter()
        results.append(pipe(photo, **options).images[0])
        seconds.append(time.perf_counter() - start)
    return results, statistics.median(seconds)


def table(report: dict[str, Any]) -> str:
    names = list(report["mean"])
    rows = [
        [as_text(painting), *(f"{row[name]:.3f}" for name in names)] for painting, row in report["paintings"].items()
    ]
    rows = [
        ["painting", *names],
        ["---"] * (1 + len(names)),
        *rows,
        ["mean", *(f"{v:.3f}" for v in report["mean"].values())],
    ]
    notes = [f"- {name}: {network}" for name, network in report["measured_with"].items()]
    notes += [f"- {name} was not measured: {cause}" for name, cause in report["not_measured"].items()]
    return "\n".join([*(f"| {' | '.join(row)} |" for row in rows), "", *notes]) + "\n"


@torch.no_grad()
def evaluate_all(
    paintings: Path,
    photos: Path,
    output_dir: Path,
    *,
    load: Callable[[str], Any],
    device: torch.device,
    model: str = "",
    instant: bool = False,
    options: dict[str, Any] | None = None,
    results: Path | None = None,
    measures: Sequence[str] | None = None,
    networks: Networks = Networks(),  # noqa: B008
    overwrite: bool = False,
) -> str:
    """Measures the files in `results`, or else what `load(model)` paints with `options`. Returns the table.

    With `instant`, each painting is its own model.
    """
    guard = replacing_own(is_own_report_file, overwrite)
    for name in (RESULTS, TABLE, SHEET):
        check_free(output_dir / name, guard)
    painting_files, photo_files = by_stem(paintings), by_stem(photos)
    alone, load = len(painting_files) == 1, functools.lru_cache(1)(load)
    given = {name: result_files(results, name, alone, photo_files) for name in painting_files} if results else {}
    for name in [] if results or instant else painting_files:
        if model_for(model, name) == model and not accepts(load(model), "style_image") and not alone:
            raise ValueError(
                f"{model} is one style, and there are several paintings. Name a folder with a style for each."
            )
    originals = {stem: square(file) for stem, file in photo_files.items()}
    chosen, missing = choose_measures(measures, networks, device)
    measured_with = {name: measure.network for name, measure in chosen.items()}

    rows, cells = {}, []
    for name, file in tqdm(painting_files.items(), "Evaluating", unit="painting"):
        painting, row = square(file), {}
        if results:
            pairs = [(originals[stem], square(result)) for stem, result in given[name].items()]
        else:
            pipe = load(str(file) if instant else model_for(model, name))
            painted, row["seconds"] = paint_all(pipe, file, list(originals.values()), options or {})
            pairs = list(zip(originals.values(), painted, strict=True))
            measured_with["seconds"] = f"{pipe.device}, {pipe.dtype}, {torch.get_num_threads()} threads"
        rows[name] = (
            {key: measure.of(painting, pairs) for key, measure in chosen.items()} | row | {"pictures": len(pairs)}
        )
        if len(rows) <= SHEET_PAINTINGS:
            shown = [result for _, result in pairs[:: max(1, len(pairs) // SHEET_PHOTOS)][:SHEET_PHOTOS]]
            cells += [painting, *shown, *[Image.new("RGB", (1, 1), "white")] * (SHEET_PHOTOS - len(shown))]

    mean = {key: statistics.fmean(row[key] for row in rows.values()) for key in measured_with}
    report = {"size": SIDE, "paintings": rows, "mean": mean, "measured_with": measured_with, "not_measured": missing}
    with whole_files(output_dir / RESULTS, guard) as staged:
        (staged / SHEET).write_bytes(encoded(contact_sheet(cells, 1 + SHEET_PHOTOS, (256, 256)), output_dir / SHEET))
        (staged / TABLE).write_bytes(sealed(f"{table(report)}\n<!-- {BLANK_SEAL} -->\n").encode())
        (staged / RESULTS).write_bytes(json_bytes(report))
    return table(report)
