"""The last action wins: work that a page no longer wants stops in the middle."""

import collections
import dataclasses
import threading
from collections.abc import Callable
from typing import Any

from torch import Tensor
from torch.overrides import TorchFunctionMode

REMEMBERED = 1000  # pages


class Superseded(BaseException):
    """Like Ctrl-C, it passes the handlers that go on after one bad file."""


@dataclasses.dataclass(frozen=True, eq=False)
class Turn(TorchFunctionMode):
    """Inside `with turn`, each of this thread's operations on a tensor first asks whether the work is still wanted."""

    wanted: Callable[[], bool] = lambda: True

    def check(self) -> None:
        if not self.wanted():
            raise Superseded

    def __torch_function__(self, function: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        if arguments and isinstance(arguments[0], Tensor):  # not the call by which `no_grad` ends, or it never would
            self.check()
        return function(*arguments, **options or {})


class Turns:
    """For one kind of work. Requests may arrive in any order, so each brings the moment at which its page made it."""

    def __init__(self) -> None:
        self.latest = collections.OrderedDict[str, float]()
        self.lock = threading.Lock()

    def take(self, page: str, moment: float) -> Turn:
        with self.lock:
            self.latest[page] = max(moment, self.latest.get(page, moment))
            self.latest.move_to_end(page)
            if len(self.latest) > REMEMBERED:
                self.latest.popitem(last=False)
        return Turn(lambda: self.latest.get(page, moment) == moment)
