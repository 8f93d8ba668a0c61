"""The ways in which a command is asked to stop."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator

STOP_FILE = ".styldiff-stop"  # in a run's folder; Windows has no signal that another program can send gently
# Ctrl-C, `kill`, a closed terminal, and Ctrl-Break on Windows.
STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)]


@contextlib.contextmanager
def on_stop_signals(action: Callable[[], None]) -> Iterator[None]:
    """A closed terminal does not count under `nohup`, which has that signal ignored."""
    caught = STOP_SIGNALS if threading.current_thread() is threading.main_thread() else []
    caught = [number for number in caught if number.name != "SIGHUP" or signal.getsignal(number) != signal.SIG_IGN]
    before = {number: signal.signal(number, lambda *_: action()) for number in caught}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def interrupt() -> None:
    """Ends the command as Ctrl-C does, so that it clears up."""
    raise KeyboardInterrupt
