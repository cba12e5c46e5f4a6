"""The plug-in's devices, fusions and failures, as user.c meets them."""

import math
import os
import re
import subprocess
from pathlib import Path

import pytest
from fake_drivers import FERMI, HAVE_CUDA, driver_log, fake_drivers

BUILT = Path(os.environ["PORTBENCH"]).resolve().parent / "tests/ggml"
VERSIONS = {"llama.cpp": "0.26.0", "whisper.cpp": "0.13.1"}
SUCCESS, FAILED, ALLOC_FAILED = "0", "-1", "-2"
needs_cuda = pytest.mark.skipif(not HAVE_CUDA, reason="this build has no CUDA backend")


class Run:
    def __init__(self, *steps, program="llama.cpp", plug_in=None, **variables):
        path = BUILT / (plug_in or program) / "libggml-portkern.so"
        done = subprocess.run(
            [BUILT / program / "user", *steps],
            env={**os.environ, "GGML_BACKEND_PATH": str(path), **variables},
            capture_output=True,
            text=True,
            timeout=600,
        )
        assert done.returncode == 0, done.stderr
        self.log = done.stderr
        self.lines = [line.split("|") for line in done.stdout.splitlines()]

    def said(self, word):
        return [line[1:] for line in self.lines if line[0] == word]

    def assert_right(self, layers=1):
        steps = self.said("step")
        assert len(steps) == 3 * layers
        for fused, plain, error, wrongly_cached in steps:
            assert (fused, plain, wrongly_cached) == (SUCCESS, SUCCESS, "0"), self.log
            assert float(error) < 0.01, steps
        assert "will not use" not in self.log

    @property
    def fused_calls(self):
        return [int(n) for n in re.findall(r"nodes as (\d+) calls", self.log)][::2]


def on_fakes(folder, *steps, variables=None, **drivers):
    own = {"PORTKERN_CACHE": str(folder / "cache"), **(variables or {})}
    return Run(*steps, **{**fake_drivers(folder, **drivers), **own})


@pytest.mark.parametrize("program", VERSIONS)
def test_fused_and_replayed_layers_equal_plain_ones(program):
    # One of these is the graph's last node, which comes after the layer.
    calls = {"1": 8, "3": 8, "40": 11, "1:h": 12, "3:q": 12, "40:i": 10, "1:w": 16, "40:w": 16}
    run = Run(*(f"layer:{design}" for design in calls), program=program, PORTKERN_BACKEND="cpu")
    run.assert_right(len(calls))
    assert run.fused_calls == list(calls.values())


@pytest.mark.parametrize("backend", ["vulkan", "opencl"])
def test_layers_on_software_drivers(backend):
    run = Run("bytes", "layer:1", "layer:33", PORTKERN_BACKEND=backend)
    assert run.said("device")[0][1].endswith(f"({backend})")
    assert run.said("bytes") == [["right"]]
    run.assert_right(2)


def test_a_card_runs_a_token_through_the_fused_kernel(tmp_path):
    on_fakes(tmp_path, "layer:1", opencl={}).assert_right()
    assert "launch project" in (tmp_path / "drivers.log").read_text()


@pytest.mark.parametrize("fault", ["wrong", "fail-compile"])
def test_a_broken_fused_kernel_gives_way_to_separate_ones(tmp_path, fault):
    run = on_fakes(tmp_path, "layer:1", opencl={"fault": fault, "kernel": "project"})
    assert "will not use project" in run.log
    run.log = ""
    run.assert_right()


def test_a_fused_kernel_that_goes_wrong_in_a_replay_is_replaced(tmp_path):
    on_fakes(tmp_path / "healthy", "layer:1", opencl={})
    log = driver_log(tmp_path / "healthy")
    launches = sum(e == "launch" and "project" in d[0] and p == log[-1][1] for _, p, e, d in log)
    fault = {"fault": "wrong", "kernel": "project", "only": "user", "after": launches - 10}
    run = on_fakes(tmp_path, "layer:1", opencl=fault, variables={"PORTKERN_VERIFY": "always"})
    assert run.log.index("replays a graph") < run.log.index("failed a spot check")
    run.log = ""
    run.assert_right()


@pytest.mark.parametrize(("program", "plug_in"), [list(VERSIONS), list(VERSIONS)[::-1]])
def test_another_ggml_is_refused_by_name(program, plug_in):
    run = Run(program=program, plug_in=plug_in)
    assert run.said("refused")
    assert f"built for ggml {VERSIONS[plug_in]} " in run.log
    assert f"has ggml {VERSIONS[program]} " in run.log
    posing = Run(program=program, plug_in=plug_in, POSE_AS_GGML=VERSIONS[plug_in])
    assert posing.said("refused")
    assert "structs differ" in posing.log


def test_software_drivers_are_offered_only_if_forced():
    for variables in {}, {"PORTKERN_BACKEND": "auto"}:
        run = Run(**variables)
        assert run.lines == []
        assert "no usable GPU" in run.log


def test_a_forced_backend_is_used_or_none_is(tmp_path):
    run = on_fakes(tmp_path, variables={"PORTKERN_BACKEND": "vulkan"}, opencl={})
    assert run.lines == []
    assert "no usable route" in run.log
    misspelt = Run(PORTKERN_BACKEND="vulcan")
    assert misspelt.said("refused")
    assert "vulcan" in misspelt.log


def test_each_card_is_one_device_with_its_own_memory(tmp_path):
    cards = {"cards": 2, "memory": "1G"}
    run = on_fakes(tmp_path, "allocate:1", "allocate:601", "allocate:2000", "bytes", opencl=cards)
    assert [(name, pci, size) for name, _, pci, size in run.said("device")] == [
        ("portkern0", "0000:01:00.0", "1024"),
        ("portkern1", "0000:02:00.0", "1024"),
    ]
    assert run.said("allocate") == [["yes", "1022"], ["yes", "422"], ["no", "1023"]]
    assert run.said("bytes") == [["right"]]
    chosen = on_fakes(tmp_path, variables={"PORTKERN_DEVICE": "0000:02:00.0"}, opencl=cards)
    assert [pci for _, _, pci, _ in chosen.said("device")] == ["0000:02:00.0"]


@needs_cuda
def test_a_card_with_two_routes_is_one_device_and_the_log_says_why(tmp_path):
    run = on_fakes(tmp_path, cuda={}, opencl={})
    assert [device[1] for device in run.said("device")] == ["NVIDIA GeForce RTX 3070 (cuda)"]
    assert "portkern0 is NVIDIA GeForce RTX 3070 through cuda" in run.log
    assert "opencl: behind cuda" in run.log


@needs_cuda
@pytest.mark.parametrize("call", ["cuInit", "cuModuleLoadData", "cuLaunchKernel"])
def test_error_801_moves_to_the_next_route(tmp_path, call):
    cuda = {"fault": "error", "call": call, "code": 801}
    run = on_fakes(tmp_path, "bytes", cuda=cuda, opencl={})
    assert [device[1] for device in run.said("device")] == ["NVIDIA GeForce RTX 3070 (opencl)"]
    assert "(801)" in run.log
    assert run.said("bytes") == [["right"]]


@needs_cuda
def test_a_fermi_card_runs_a_layer(tmp_path):
    on_fakes(tmp_path, "layer:1", cuda=FERMI).assert_right()
    assert "module ptx 3.2 sm_20" in (tmp_path / "drivers.log").read_text()


@pytest.mark.parametrize(
    "fault",
    [
        {"fault": "lose", "kernel": "rope", "after": 6, "only": "user"},
        {"fault": "crash-in-launch", "kernel": "rope", "after": 6, "only": "user"},
        {"fault": "lose-in-download", "after": 3, "only": "user"},
    ],
)
def test_a_lost_device_fails_graphs_and_gives_no_numbers(tmp_path, fault):
    run = on_fakes(tmp_path, "layer:1", opencl=fault, variables={"PORTKERN_DISABLE": "tuned"})
    fused, plain, error, _ = run.said("step")[-1]
    assert (fused, plain) == (FAILED, FAILED)
    assert math.isnan(float(error))


def test_memory_that_runs_out_in_a_graph_is_an_error(tmp_path):
    run = on_fakes(tmp_path, "layer:40", opencl={"memory": "2M"})
    assert ALLOC_FAILED in run.said("step")[0][:2]
    assert "out of memory" in run.log
