"""The page, and the server with its safe settings."""

import os
import signal
import tempfile
from collections.abc import Sequence
from pathlib import Path

import gradio as gr
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware

from . import DEFAULT_FOLDER, LOOPBACK
from .paint_tab import PaintTab
from .shelf import Shelf, known_or_new
from .train_tab import TrainTab

LARGEST_UPLOAD = "60mb"
KEPT_SECONDS = 4 * 3600  # of uploads and results
LOCAL_NAMES = [LOOPBACK, "localhost"]
CSS = """
.gradio-container .app { padding-inline: min(2vw, 2rem) !important }
#styles .grid-wrap { min-height: 0 }
"""


def build_page(shelf: Shelf, training: bool) -> gr.Blocks:
    with gr.Blocks(title="StyleDiffusion studio", analytics_enabled=False, delete_cache=(600, KEPT_SECONDS)) as page:
        # The name is its own secret. The key is fixed so that a browser's styles are still its own after a restart.
        visitor = gr.BrowserState(storage_key="styldiff-visitor", secret="styldiff")
        gr.Markdown("## StyleDiffusion studio")
        with gr.Tab("Paint"):
            paint_tab = PaintTab(shelf, visitor)
        arrived = page.load(known_or_new, visitor, visitor)
        if training:
            with gr.Tab("Train a style"):
                arrived.success(**TrainTab(shelf, visitor, paint_tab).watching)
        else:
            arrived.success(paint_tab.show_shelf, visitor, paint_tab.shelved)
    return page.queue(max_size=64, api_open=False)


def launch(
    host: str = LOOPBACK,
    port: int | None = None,
    styles: Sequence[str] = (),
    folder: Path = DEFAULT_FOLDER,
    training: bool = True,
    device: str | None = None,
) -> None:
    """Serves the studio until the process is stopped. The arguments are those of `styldiff studio`."""
    public, folder = host not in LOCAL_NAMES, Path(folder).expanduser().resolve()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a training is saved and uploads are deleted
    # Gradio serves whatever is in its cache, and by default shares one with every other Gradio program.
    with tempfile.TemporaryDirectory(prefix="styldiff-studio-") as cache:
        os.environ["GRADIO_TEMP_DIR"] = cache
        for name in ("GRADIO_ALLOWED_PATHS", "GRADIO_DEBUG"):
            os.environ.pop(name, None)
        page = build_page(Shelf(folder, styles, public, device), training)
        _, address, _ = page.launch(
            server_name=host,
            server_port=port,
            share=False,
            quiet=True,
            prevent_thread_lock=True,
            max_file_size=LARGEST_UPLOAD,
            blocked_paths=[str(folder)],
            enable_monitoring=False,
            run_history=False,
            ssr_mode=False,
            mcp_server=False,
            footer_links=[],
            theme=gr.themes.Default(font=["system-ui", "sans-serif"], font_mono=["monospace"]),
            css=CSS,
            # A web page elsewhere can point a name of its own at loopback.
            app_kwargs={
                "middleware": [Middleware(TrustedHostMiddleware, allowed_hosts=["*"] if public else LOCAL_NAMES)]
            },
        )
        print(f"The studio is at {address}. Trained styles are kept in {folder}. Ctrl-C stops it.", flush=True)
        page.block_thread()
