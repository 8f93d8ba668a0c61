"""The page, and the server with its safe settings."""

import contextlib
import logging
import os
import signal
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import gradio as gr
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware

from ..checks import causes
from ..machine.devices import choose_device
from . import DEFAULT_FOLDER, LOOPBACK
from .batch_tab import BatchTab
from .paint_tab import PaintTab
from .served import LARGEST_UPLOAD, delete_old_files
from .shelf import Shelf
from .styles_tab import StylesTab
from .trainer import Trainer
from .widgets import WEB
from .workshop import Workshop

LOCAL_NAMES = [LOOPBACK, "localhost"]
TIDY_EVERY = 600  # seconds


def build_page(shelf: Shelf, trainer: Trainer, for_one: Workshop, for_several: Workshop) -> gr.Blocks:
    with gr.Blocks(title="StyleDiffusion studio", analytics_enabled=False, fill_width=True) as page:
        # The name is its own secret. The key is fixed so that a browser's styles are still its own after a restart.
        visitor = gr.BrowserState(storage_key="styldiff-visitor", secret="styldiff")
        with gr.Tabs() as tabs:
            with gr.Tab("Paint", id="paint"):
                paint_tab = PaintTab(shelf, for_one, visitor, trainer.allowed)
            with gr.Tab("Several, or video", id="batch"):
                batch_tab = BatchTab(paint_tab.controls, for_several)
            with gr.Tab("My styles", id="styles") as tab:
                styles_tab = StylesTab(paint_tab, trainer)
        paint_tab.connect(page)
        batch_tab.connect()
        styles_tab.connect(page, tabs, tab)
    return page.queue(max_size=256, api_open=False)


def read_logins(file: Path) -> list[tuple[str, str]]:
    """Each line is a name, a colon and a password."""
    lines = filter(str.strip, Path(file).expanduser().read_text(encoding="utf-8-sig").splitlines())
    logins = [(name.strip(), password) for name, _, password in (line.partition(":") for line in lines)]
    if not logins or not all(name and password for name, password in logins):
        raise ValueError(f"Each line of {file} must be a name, a colon and a password, and there must be one.")
    return logins


def is_worth_telling(record: logging.LogRecord) -> bool:
    """Gradio makes a page from before a restart reload by raising a 404 in the middle of an answer."""
    errors = causes(record.exc_info[1] if record.exc_info else None)
    return not any(isinstance(error, HTTPException) and error.status_code == 404 for error in errors)


def launch(
    host: str = LOOPBACK,
    port: int | None = None,
    styles: Sequence[str] = (),
    folder: Path = DEFAULT_FOLDER,
    training: bool = True,
    device: str | None = None,
    logins: Path | None = None,
) -> None:
    """Serves the studio until the process is stopped. The arguments are those of `styldiff studio`."""
    public, folder = host not in LOCAL_NAMES, Path(folder).expanduser().resolve()
    accounts = None if logins is None else read_logins(logins)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a training is saved and uploads are deleted
    # Gradio serves whatever is in its cache, and by default shares one with every other Gradio program.
    with tempfile.TemporaryDirectory(prefix="styldiff-studio-", ignore_cleanup_errors=True) as cache:
        os.environ["GRADIO_TEMP_DIR"] = str(Path(cache).resolve())
        for name in ("GRADIO_ALLOWED_PATHS", "GRADIO_DEBUG"):
            os.environ.pop(name, None)
        shelf, chosen = Shelf(folder, styles, public or bool(accounts)), choose_device(device)
        workshops = Workshop(chosen), Workshop(chosen)
        page = build_page(shelf, Trainer(folder, device, allowed=training), *workshops)
        _, address, _ = page.launch(
            server_name=host,
            server_port=port,
            auth=accounts,
            share=False,
            quiet=True,
            prevent_thread_lock=True,
            max_file_size=LARGEST_UPLOAD * 10**6,
            blocked_paths=[str(folder)],
            state_session_capacity=256,
            enable_monitoring=False,
            run_history=False,
            ssr_mode=False,
            mcp_server=False,
            footer_links=[],
            theme=gr.themes.Default(font=["system-ui", "sans-serif"], font_mono=["monospace"]),
            css=(WEB / "studio.css").read_text(encoding="utf-8"),
            # A web page elsewhere can point a name of its own at loopback.
            app_kwargs={
                "middleware": [Middleware(TrustedHostMiddleware, allowed_hosts=["*"] if public else LOCAL_NAMES)]
            },
        )
        logging.getLogger("uvicorn.error").addFilter(is_worth_telling)
        print(f"The studio is at {address}. Trained styles are kept in {folder}. Ctrl-C stops it.", flush=True)
        with contextlib.suppress(KeyboardInterrupt):
            while True:
                time.sleep(TIDY_EVERY)
                delete_old_files()
        for workshop in workshops:
            workshop.close()
        page.close(verbose=False)
