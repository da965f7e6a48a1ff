"""Time and memory of whole processes."""

import os
import statistics
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

# A trial only shows that a benchmark still runs, so it is tiny and brief.
IS_TRIAL = bool(os.environ.get("TRIAL"))
ROUNDS = 1 if IS_TRIAL else 3


class Cost(NamedTuple):
    seconds: float
    megabytes: float

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.megabytes:.0f} MB"


def memory(pid, field="VmHWM"):
    """In MB. VmHWM is the peak. Unlike getrusage, it does not start from the parent's size."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next((int(line.split()[1]) * 1024 / 1e6 for line in lines if line.startswith(field)), 0)


def whole_memory(running, field="VmHWM"):
    """Of a command that records: the recorder's, and what the readers' process does not share with it."""
    recorder, *others = running.processes
    return memory(recorder.pid, field) + sum(other.memory_full_info().uss for other in others) / 1e6


def peak_of_stopping(running):
    """Stops the command, which then saves what the next run needs. Returns its peak from start to end."""
    pid, peak = running.process.pid, whole_memory(running)
    beside = peak - memory(pid)
    running.process.terminate()
    while running.process.poll() is None:
        peak = max(peak, beside + memory(pid))
        time.sleep(0.01)
    return peak


def busy_seconds(running):
    return sum(sum(process.cpu_times()[:2]) for process in running.processes)


def cost(command, env=None):
    started, peak = time.perf_counter(), 0
    process = subprocess.Popen(
        list(map(str, command)), env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    while process.poll() is None:
        peak = max(peak, memory(process.pid))
        time.sleep(0.01)
    assert process.returncode == 0, command
    return Cost(time.perf_counter() - started, peak)


def median(costs):
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


def timed(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started
