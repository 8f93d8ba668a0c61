"""The one training loop. It owns accelerate, progress, previews, checkpoints and saving; a `Method` does the rest."""

import contextlib
import dataclasses
import os
import signal
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np
import psutil
import torch
from accelerate import Accelerator, PartialState
from accelerate.state import AcceleratorState
from accelerate.utils import broadcast_object_list, parse_flag_from_env
from tqdm.auto import tqdm

from ..hardware import best_dtype
from ..results import save_picture
from ..writing import replacing
from . import checkpoints, publishing
from .method import Losses, Method
from .presets import Run

DTYPES = {"no": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}
CHECKPOINT_EVERY = 200
PREVIEWS = 8


def start_accelerator(run: Run) -> Accelerator:
    state = PartialState(cpu=parse_flag_from_env("ACCELERATE_USE_CPU"))
    launched = os.environ.get("ACCELERATE_MIXED_PRECISION")
    if launched and state.device.type == "cpu" and torch.get_num_threads() == 1:
        # `accelerate launch` allows each process one thread unless it is told otherwise.
        processes = int(os.environ.get("LOCAL_WORLD_SIZE", "1"))
        torch.set_num_threads(max(1, (psutil.cpu_count(logical=False) or 1) // processes))
    best = "bf16" if best_dtype(state.device) == torch.bfloat16 else "no"
    precision = run.mixed_precision or (launched if launched in ("fp16", "bf16") else best)
    if precision == "fp16" and state.device.type == "cpu":
        raise ValueError("--mixed_precision fp16 needs a GPU. Use bf16 or no.")
    AcceleratorState._reset_state()  # or a second run in this process would be held to the first one's precision
    accelerator = Accelerator(
        mixed_precision=precision,
        gradient_accumulation_steps=run.gradient_accumulation_steps,
        log_with=run.report_to,
        project_dir=run.output_dir / "logs",
    )
    if run.report_to and not accelerator.log_with:
        raise ValueError(f"--report_to {run.report_to} needs that tracker: pip install {run.report_to}")
    return accelerator


def lanes_of(accelerator: Accelerator) -> int:
    return accelerator.num_processes * accelerator.gradient_accumulation_steps


@contextlib.contextmanager
def stop_requests() -> Iterator[threading.Event]:
    """Set by Ctrl-C and SIGTERM, which would otherwise end the run in the middle of a step."""
    stop = threading.Event()
    caught = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    before = {number: signal.signal(number, lambda *_: stop.set()) for number in caught}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


class Runner:
    def __init__(self, method: Method, run: Run, accelerator: Accelerator) -> None:
        self.method, self.run, self.accelerator = method, run, accelerator
        self.writer = accelerator.is_main_process
        self.identity = dataclasses.asdict(method.settings) | method.pictures_digest()
        self.identity |= {
            "seed": run.seed,
            "mixed_precision": accelerator.mixed_precision,
            "number of processes": accelerator.num_processes,
            "gradient_accumulation_steps": run.gradient_accumulation_steps,
        }

    def seed(self, *place: int) -> None:
        """Randomness depends on the place in the run alone, so a resumed run draws what an unbroken one does."""
        torch.manual_seed(int(np.random.SeedSequence([self.run.seed, *place]).generate_state(1)[0]))

    def train(self) -> Any:
        """Returns the saved pipeline, or None in the processes that do not write."""
        run, method, accelerator = self.run, self.method, self.accelerator
        checkpoint = checkpoints.find_checkpoint(run)
        first = checkpoints.check_same_run(checkpoint, self.identity) if checkpoint else 0
        if broadcast_object_list([first])[0] != first:
            raise ValueError("The machines see different checkpoints. To resume, they must share --output_dir.")
        repo_id = publishing.check_hub(run, method) if run.push_to_hub and self.writer else None
        if self.writer:
            run.output_dir.mkdir(parents=True, exist_ok=True)
            checkpoints.discard_partials(run.output_dir)
            for old in [] if checkpoint else checkpoints.checkpoints_in(run.output_dir):
                checkpoints.discard(old)
        if run.resume_from_checkpoint:
            accelerator.print(
                f"Resuming from {checkpoint}." if checkpoint else "No checkpoint yet: starting from the beginning."
            )

        self.seed()
        self.optimizer = method.prepare(accelerator.device, DTYPES[accelerator.mixed_precision])
        if run.compile:
            accelerator.print("Compiling: the first steps take a few minutes.")
            method.compile_networks()
        self.model, self.optimizer = accelerator.prepare(method, self.optimizer)
        if checkpoint:
            state = checkpoints.load_state(checkpoint)
            for name, part in self.stateful().items():
                part.load_state_dict(state[name])
            del state
        accelerator.init_trackers("styldiff", {name: str(value) for name, value in method.public_settings().items()})
        accelerator.print(f"Previews appear in {run.output_dir / 'previews'}. Ctrl-C saves a checkpoint and stops.")
        with stop_requests() as stop:
            self.loop(first, stop)
            pipe: Any = self.save() if self.writer else None
        accelerator.end_training()
        if repo_id:
            self.optimizer.state.clear()  # makes room on the device for painting the card's samples
            pipe.to(accelerator.device)
            print(f"Pushed to {publishing.push(pipe, run, repo_id, self.shown_painting())}")
        return pipe

    def stateful(self) -> dict[str, Any]:
        parts = {"method": self.method, "optimizer": self.optimizer, "scaler": self.accelerator.scaler}
        return {name: part for name, part in parts.items() if part is not None}

    def loop(self, first: int, stop: threading.Event) -> None:
        total, accelerator = self.method.total_steps, self.accelerator
        every = CHECKPOINT_EVERY if self.run.checkpointing_steps is None else self.run.checkpointing_steps
        with tqdm(
            desc="Training", total=total, initial=first, disable=not self.writer, mininterval=1, smoothing=0.05
        ) as bar:
            for step in range(first, total):
                losses = self.take_step(step)
                # Every process must come to the same decision, or the others would wait for it forever.
                own = torch.tensor([stop.is_set(), not np.isfinite(sum(losses.values()))], device=accelerator.device)
                stopping, diverged = accelerator.reduce(own.float()).tolist()
                done = step + 1
                if diverged:
                    raise FloatingPointError(
                        f"The loss turned NaN at step {done}, so nothing was saved. Try a lower --learning_rate."
                    )
                accelerator.log(losses, done)
                bar.update()
                due = every and done % every == 0 and (done < total or self.run.checkpointing_steps)
                if self.writer and (due or stopping):
                    state = {name: part.state_dict() for name, part in self.stateful().items()}
                    checkpoints.save_checkpoint(self.run.output_dir, done, self.identity, state)
                if stopping:
                    accelerator.wait_for_everyone()
                    raise KeyboardInterrupt(
                        f"Stopped and saved at step {done}. Add --resume_from_checkpoint latest to go on."
                    )
                if self.writer and (done % max(25, total // PREVIEWS) == 0 or done == total):
                    with accelerator.autocast(), torch.compiler.set_stance("force_eager"):
                        save_picture(
                            self.method.preview(),
                            self.run.output_dir / "previews" / f"step-{done:06}.jpg",
                            replacing(True),
                        )

    def take_step(self, step: int) -> dict[str, float]:
        """Returns each loss's mean over the step."""
        method, accelerator = self.method, self.accelerator
        self.seed(step + 1, accelerator.process_index)
        method.begin_step(step, self.optimizer)
        own = range(accelerator.process_index, lanes_of(accelerator), accelerator.num_processes)
        lanes = [method.updates(self.model, step, lane, lanes_of(accelerator)) for lane in own]
        seen: list[Losses] = []
        for updates in lanes * method.updates_per_step:
            with accelerator.accumulate(self.model):
                losses = next(updates)
                accelerator.backward(torch.stack(list(losses.values())).sum())
                if accelerator.sync_gradients and (clipped := method.clipped()):
                    accelerator.clip_grad_norm_(clipped, 1.0)
                self.optimizer.step()
                self.optimizer.zero_grad()
            seen.append({name: loss.detach() for name, loss in losses.items()})
        method.end_step(step)
        means = torch.stack([torch.stack(list(losses.values())) for losses in seen]).mean(0)
        return dict(zip(seen[0], means.tolist(), strict=True))

    def shown_painting(self) -> Any:
        return self.method.painting() if self.run.include_painting else None

    def save(self) -> Any:
        run = self.run
        pipe = self.method.pipeline(publishing.card_of(run, self.method))
        if not all(weight.isfinite().all() for weight in pipe._stored().state_dict().values()):
            raise FloatingPointError(
                "The weights turned NaN or infinite, so nothing was saved. Try a lower --learning_rate."
            )
        pipe.set_progress_bar_config(disable=True)
        pipe.save_pretrained(
            run.output_dir, overwrite=True, include_base=run.include_base or None, painting=self.shown_painting()
        )
        if run.checkpointing_steps is None:
            for old in checkpoints.checkpoints_in(run.output_dir):
                checkpoints.discard(old)
        return pipe
