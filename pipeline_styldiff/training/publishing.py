"""The two ends of a run: checking that its result has somewhere to go, and putting it there."""

import shlex
from typing import Any

from ..cards import PAINTING_NAME
from ..folders import INDEX_NAME
from ..hub import holds_a_pipeline, open_repository
from .checkpoints import checkpoints_in
from .method import Method
from .presets import Run

WRITTEN = (INDEX_NAME, "style", "model", "unet", "scheduler", "pipeline.py", "README.md", PAINTING_NAME)


def check_output(run: Run) -> None:
    folder = run.output_dir
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"{folder} is a file. --output_dir must be a folder.")
    if not run.push_to_hub and (run.hub_model_id or run.hub_private_repo or run.hub_token):
        raise ValueError("--hub_model_id, --hub_private_repo and --hub_token apply only with --push_to_hub.")
    if run.overwrite:
        return
    if (folder / INDEX_NAME).exists():
        raise FileExistsError(f"{folder} already holds a style. Choose another --output_dir, or pass --overwrite.")
    if checkpoints_in(folder):
        if not run.resume_from_checkpoint:
            raise FileExistsError(
                f"{folder} holds an unfinished run. Pass --resume_from_checkpoint latest to go on, "
                "or --overwrite to start again."
            )
    elif taken := next((name for name in WRITTEN if (folder / name).exists()), None):
        raise FileExistsError(
            f"{folder / taken} would be overwritten. Choose another --output_dir, or pass --overwrite."
        )


def check_hub(run: Run, method: Method) -> str:
    """Returns the repository's full id."""
    if method.needs_base() and not run.include_base:
        raise ValueError(
            "This base model is not on the Hub, so a pushed style must carry it. Pass --include_base to allow that."
        )
    repo_id = open_repository(
        run.hub_model_id or run.output_dir.resolve().name, run.hub_private_repo or None, run.hub_token
    )
    if not run.overwrite and holds_a_pipeline(repo_id, run.hub_token):
        raise FileExistsError(f"{repo_id} already holds a model. Choose another --hub_model_id, or pass --overwrite.")
    return repo_id


def card_of(run: Run, method: Method) -> dict[str, Any]:
    name = run.name or (run.hub_model_id or run.output_dir.resolve().name).rpartition("/")[2]
    training = method.public_settings() | {"seed": run.seed, "max_train_steps": method.total_steps}
    return {"name": name, "description": run.description, "license": run.license or "apache-2.0", "training": training}


def push(pipe: Any, run: Run, repo_id: str, painting: Any) -> str:
    try:
        return pipe.push_to_hub(
            repo_id,
            private=run.hub_private_repo or None,
            token=run.hub_token,
            include_base=run.include_base,
            painting=painting,
            overwrite=run.overwrite,
        )
    except OSError as error:
        folder = run.output_dir.resolve()
        flags = {"private": run.hub_private_repo, "overwrite": run.overwrite, "include_base": run.include_base}
        command = ["styldiff", "push", str(folder), repo_id, *(f"--{name}" for name, on in flags.items() if on)]
        command += ["--painting", str(folder / PAINTING_NAME)] if painting else []
        raise OSError(f"{error} The result is safe on disk. To try again: {shlex.join(command)}") from error
