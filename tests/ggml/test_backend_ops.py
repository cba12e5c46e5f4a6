"""A share of ggml's own test-backend-ops, on the software drivers."""

import collections
import csv
import os
import random
import re
import subprocess
from pathlib import Path

import pytest

BUILD = Path(os.environ["PORTBENCH"]).resolve().parent
PROGRAM = Path(__file__).resolve().parents[2] / ".deps/ggml-builds/llama.cpp/bin/test-backend-ops"
CASES_OF_AN_OPERATION = {"MUL_MAT": 24, "FLASH_ATTN_EXT": 8, "MUL_MAT_ID": 8, "ROPE": 8}
NEEDED = {"CONV_2D", "POOL_2D", "IM2COL", "SET_ROWS", "GET_ROWS", "SOFT_MAX", "ARGSORT", "SWIGLU"}
LARGEST_NUMBER = 512


def run(backend, *arguments):
    variables = {
        "PORTKERN_BACKEND": backend,
        "GGML_BACKEND_PATH": str(BUILD / "tests/ggml/llama.cpp/libggml-portkern.so"),
    }
    command = [PROGRAM, *arguments, "-b", "portkern0"]
    return subprocess.run(command, env={**os.environ, **variables}, capture_output=True, text=True)


def is_small(parameters):
    parameters = parameters.replace("n_ctx=", "n_ctx")
    numbers = sorted(map(float, re.findall(r"(?<![a-z_.\d])\d+", parameters)), reverse=True)
    return not numbers or (numbers[0] <= LARGEST_NUMBER and sum(numbers[:4]) <= 600)


@pytest.mark.parametrize("backend", ["vulkan", "opencl", "cpu"])
def test_a_sample_of_every_operation(backend):
    supported = collections.defaultdict(list)
    for case in csv.DictReader(run(backend, "support", "--output", "csv").stdout.splitlines()):
        if case["supported"] == "1" and is_small(case["op_params"]):
            supported[case["op_name"]].append(f"{case['op_name']}({case['op_params']})")
    assert supported.keys() >= NEEDED | CASES_OF_AN_OPERATION.keys()
    chooser, chosen = random.Random(backend), set()
    for name, cases in supported.items():
        chosen.update(chooser.sample(cases, min(len(cases), CASES_OF_AN_OPERATION.get(name, 3))))
    done = run(backend, "test", "-o", ",".join(sorted(chosen)))
    assert f"({backend})" in done.stdout
    assert "will not use" not in done.stderr
    passed, tried = map(int, re.search(r"(\d+)/(\d+) tests passed", done.stdout).groups())
    # A few need another node that the plug-in does not take.
    assert passed == tried >= 0.95 * len(chosen), done.stdout
    assert done.returncode == 0
