"""Timing two ways to do the same work, in turns."""

import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float32]
Work = Callable[[], object]

ROUND_SECONDS = 0.1
# Most libraries' threads spin for a while after a call, and would slow whoever is timed next.
SETTLE_SECONDS = 0.12
# Weights take turns, so that no cache holds them.
ROTATED_BYTES = 256 << 20

random = np.random.default_rng(1)


@dataclass
class Contest:
    name: str
    peer_name: str
    ours: Work
    peer: Work
    calls: int = 1  # in one run of either


def draw(*shape: int) -> Floats:
    return random.random(shape, dtype=np.float32) * np.float32(2) - np.float32(1)


def require_close(name: str, ours: Floats, theirs: Floats, most_error: float) -> None:
    error = np.linalg.norm(ours - theirs) / np.linalg.norm(theirs)
    if not error <= most_error:
        sys.exit(f"{name}: the results differ by {error:.2g}")


def time_round(work: Work) -> float:
    time.sleep(SETTLE_SECONDS)
    start, runs = time.perf_counter(), 0
    while (seconds := time.perf_counter() - start) < ROUND_SECONDS:
        work()
        runs += 1
    return seconds / runs


def time_both(contest: Contest, rounds: int) -> tuple[float, float]:
    """The median seconds of one call: ours, and the peer's."""
    pairs = [(time_round(contest.ours), time_round(contest.peer)) for _ in range(rounds)]
    ours, peer = (statistics.median(times) / contest.calls for times in zip(*pairs, strict=True))
    return ours, peer
