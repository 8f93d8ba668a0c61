"""What the benchmarks time with."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence

Work = Callable[[], object]
STYLDIFF = (sys.executable, "-m", "pipeline_styldiff")
# A child's peak memory starts from its parent's, so a small process in between starts the command.
WATCH = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def seconds_of(work: Work) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def taking_turns(works: Mapping[str, Work], patience: float = 1.0) -> dict[str, float]:
    """The median seconds of each. One that outlasts `patience` runs once; the others warm up and then take turns."""
    times = {name: [seconds_of(work)] for name, work in works.items()}
    quick = [name for name in works if times[name][0] < 3 * patience]
    for name in quick:
        times[name].clear()
    for _ in range(11):
        for name in quick:
            if sum(times[name]) < patience:
                times[name].append(seconds_of(works[name]))
    return {name: statistics.median(seconds) for name, seconds in times.items()}


def cold(*command: object) -> str:
    """The time and the peak memory (on Linux) of a new process."""
    done = subprocess.run([sys.executable, "-c", WATCH, *map(str, command)], capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"Failed: {command}\n{done.stderr}")
    seconds, kilobytes = map(float, done.stdout.split())
    return f"{seconds:.2f} s, {kilobytes / 2**20:.1f} GB"


def print_table(title: str, columns: Iterable[str], rows: Mapping[str, Sequence[float | str]]) -> None:
    lines = [[title, *columns]]
    lines += [["---"] * len(lines[0])]
    lines += [[name, *(x if isinstance(x, str) else f"{x:.3g}" for x in cells)] for name, cells in rows.items()]
    print("", *(f"| {' | '.join(line)} |" for line in lines), sep="\n", flush=True)
