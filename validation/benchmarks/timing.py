"""Timing pydta and an R peer in one run. Each benchmark module has `run() -> list[Row]`."""

import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from statistics import median
from typing import Any

from pydta.parity.calls import Answer


@dataclass(frozen=True)
class Race:
    """Seconds for the same job. `target` is the ratio that pydta aims for."""

    job: str
    peer: str
    ours: float
    theirs: float
    target: float | None = None


@dataclass(frozen=True)
class Cost:
    """Seconds and peak megabytes of a job with no peer, and any limits set for them."""

    job: str
    seconds: float
    megabytes: float
    most_seconds: float | None = None
    most_megabytes: float | None = None


Row = Race | Cost


def seconds(job: Callable[[], object], repeats: int = 5) -> float:
    """The median time, after one call that is not counted."""
    job()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return median(times)


def values_of(answer: Answer) -> Any:
    """What R returned. A peer that fails ends the benchmark."""
    if answer.problem:
        raise RuntimeError(answer.problem)
    return answer.values


def in_turns(
    ours: Callable[[], float], theirs: Callable[[], float], rounds: int = 7
) -> tuple[float, float]:
    """The two timings of the round with the median ratio. A shared machine's speed drifts."""
    pairs = sorted(((ours(), theirs()) for _ in range(rounds)), key=lambda pair: pair[1] / pair[0])
    return pairs[rounds // 2]


def in_fresh_process(setup: str, job: str) -> tuple[float, float]:
    """Seconds for the statement `job`, and the peak megabytes of the whole process."""
    # Linux's own figure; getrusage would count the memory of this parent process too.
    script = (
        f"import re, time\n{setup}\nstart = time.perf_counter()\n{job}\n"
        "print(time.perf_counter() - start, "
        "re.search(r'VmHWM:\\s*(\\d+)', open('/proc/self/status').read())[1])"
    )
    output = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    elapsed, kilobytes = output.stdout.split()[-2:]
    return float(elapsed), float(kilobytes) / 1024
