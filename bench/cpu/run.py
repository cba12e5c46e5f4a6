#!/usr/bin/env python3
"""Times the CPU backend beside its peers, on one core and on all; see docs/performance.md."""

import argparse
import fnmatch
import importlib
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import arrays
import hashes
import language
from contest import Contest, time_both
from library import Library

ROOT = Path(__file__).resolve().parents[2]
GROUPS = ("products", "language", "resnet", "tensors", "hashes")


def contests_of(group: str, pk: Library, ggml: Path) -> Iterator[Contest]:
    if group == "products":
        yield from arrays.products(pk)
    elif group == "tensors":
        yield from arrays.tensors(pk)
    elif group == "language":
        yield from language.contests(pk, ggml)
    elif group == "resnet":
        # Only this group needs ONNX.
        yield from importlib.import_module("resnet").contests(pk)
    else:
        yield from hashes.contests(pk.build)


def measure(options: argparse.Namespace) -> None:
    pk = Library(options.build.resolve())
    for group in options.only or GROUPS:
        for contest in contests_of(group, pk, options.ggml.resolve()):
            if fnmatch.fnmatch(contest.name, options.case):
                times = time_both(contest, options.rounds)
                print(json.dumps([contest.name, contest.peer_name, *times]), flush=True)


def measure_on(cores: list[int]) -> list[tuple[str, str, float, float]]:
    """In a new process, since the libraries count their cores as they load."""
    pinned = ["taskset", "--cpu-list", ",".join(map(str, cores))]
    command = [*pinned, sys.executable, *sys.argv, "--measure"]
    done = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    if done.returncode:
        sys.exit(1)
    return [json.loads(line) for line in done.stdout.splitlines()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="portkern's")
    parser.add_argument("--ggml", type=Path, default=ROOT / "build/ggml/bin", help="its libraries")
    parser.add_argument("--only", choices=GROUPS, action="append")
    parser.add_argument("--case", default="*", help="a pattern for the names")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--measure", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not (options.build / "libportkern.so.0").exists():
        parser.error(f"{options.build} has no libportkern.so.0: run tools/setup")
    if "language" in (options.only or GROUPS) and not (options.ggml / "libggml.so").exists():
        parser.error(f"{options.ggml} has no libggml.so: run integrations/ggml/setup")
    if options.rounds < 1:
        parser.error("--rounds must be 1 or more")
    if options.measure:
        measure(options)
        return
    cores = sorted(os.sched_getaffinity(0))
    results = zip(measure_on(cores[:1]), measure_on(cores), strict=True)
    print(f"| Work, ms | One core | {len(cores)} cores | Compared with |\n|---|---|---|---|")
    for pair in results:
        cells = [f"{ours * 1e3:.3g} ({peer / ours:.2f})" for _, _, ours, peer in pair]
        print(f"| {pair[0][0]} | {' | '.join(cells)} | {pair[0][1]} |")


if __name__ == "__main__":
    main()
