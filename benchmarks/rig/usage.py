"""What a process and its descendants have used."""

import sys
import time

import psutil


def _tree(pid: int) -> list[psutil.Process]:
    root = psutil.Process(pid)
    return [root, *root.children(recursive=True)]


def _cpu_seconds(process: psutil.Process) -> float:
    times = process.cpu_times()
    own = times.user + times.system
    if sys.platform == "linux":
        # What clock_getcpuclockid(3) returns. That clock counts nanoseconds; /proc counts 10 ms ticks.
        own = time.clock_gettime(~process.pid << 3 | 2)
    return own + times.children_user + times.children_system


def cpu_seconds(pid: int) -> float:
    return sum(map(_cpu_seconds, _tree(pid)))


def rss_mb(pid: int) -> float:
    return sum(process.memory_info().rss for process in _tree(pid)) / 2**20
