"""Work that goes on in other threads while this one paints."""

import collections
import itertools
import os
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Result = TypeVar("Result")

THREADS = min(4, os.cpu_count() or 1)


def in_order(calls: Iterable[Callable[[], Result]], threads: int, ahead: int) -> Generator[Result, None, None]:
    """Their results. Up to `ahead` more are begun before one is given, and none runs on once this is closed."""
    pool, begun = ThreadPoolExecutor(threads), collections.deque[Future[Result]]()
    try:
        for call in calls:
            begun.append(pool.submit(call))
            if len(begun) > ahead:
                yield begun.popleft().result()
        while begun:
            yield begun.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def read_ahead(items: Iterator[Result], ahead: int) -> Generator[Result, None, None]:
    """`items`, which another thread makes."""
    batches = in_order(itertools.repeat(lambda: list(itertools.islice(items, 1))), 1, ahead)
    try:
        yield from itertools.chain.from_iterable(itertools.takewhile(bool, batches))
    finally:
        batches.close()
