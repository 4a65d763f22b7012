"""Times commands in turn, and prints their medians beside a target."""

import os
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

Command = list[str | Path]


@dataclass(frozen=True)
class Cost:
    """Seconds and megabytes. The kernel counts a child's peak from its parent's, so keep this process small."""

    wall: float
    cpu: float
    memory: float

    def __str__(self) -> str:
        return f"{seconds(self.wall)}, {seconds(self.cpu)}, {self.memory:.0f} MB"


def seconds(value: float) -> str:
    return f"{value * 1000:.3g} ms" if value < 0.9995 else f"{value:.3g} s"


class Timed:
    """A running command whose output goes to a file."""

    def __init__(self, command: Command, output: Path) -> None:
        self.command = command
        with output.open("w") as file:
            self.started = time.perf_counter()
            self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=file)

    def finish(self) -> Cost:
        _, status, usage = os.wait4(self.process.pid, 0)
        wall = time.perf_counter() - self.started
        self.process.returncode = os.waitstatus_to_exitcode(status)
        # `kubectl diff` says that it found a difference with 1.
        if self.process.returncode != int(self.command[1] == "diff"):
            sys.exit(f"bench: exit code {self.process.returncode} from {' '.join(map(str, self.command))}")
        unit = 1 if sys.platform == "darwin" else 1024
        return Cost(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * unit / 1e6)


def in_turn(commands: list[Command], rounds: int, output: Path) -> list[Cost]:
    """The median cost of each command, after a round that warms the caches. The last one's output stays."""
    runs = [[Timed(command, output).finish() for command in commands] for _ in range(rounds + 1)][1:]
    return [median(list(costs)) for costs in zip(*runs, strict=True)]


def median(costs: list[Cost]) -> Cost:
    return Cost(*(statistics.median(getattr(cost, part) for cost in costs) for part in ("wall", "cpu", "memory")))


class Report:
    """Prints Markdown as results arrive, and counts the targets that were missed."""

    def __init__(self) -> None:
        self.missed = 0
        self.notes: list[str] = []

    def ratio(self, value: float, target: float | None) -> str:
        if target is None:
            return f"{value:.3g}x"
        self.missed += value > target
        return f"{value:.3g}x ({'**missed** ' if value > target else ''}{target:g}x)"

    def header(self) -> None:
        print("| Work | Plugin: wall, CPU, memory | Peer | Wall (target) | CPU | Memory (target) | Load |")
        print("| --- " * 7 + "|")

    def row(self, name: str, ours: Cost, theirs: Cost, wall: float | None, memory: float | None) -> None:
        ratios = [
            self.ratio(ours.wall / theirs.wall, wall),
            self.ratio(ours.cpu / theirs.cpu, None),
            self.ratio(ours.memory / theirs.memory, memory),
        ]
        print(f"| {name} | {ours} | {theirs} | {' | '.join(ratios)} | {os.getloadavg()[0]:.1f} |", flush=True)

    def scaling(self, name: str, small: Cost, large: Cost) -> None:
        wall, cpu = self.ratio(large.wall / small.wall, 12), self.ratio(large.cpu / small.cpu, None)
        self.notes.append(f"Ten times the instances, {name}: {wall} the wall time, {cpu} the CPU time.")
