"""Calibration on cards whose name no rule knows. Their faults are far larger than any noise."""

import os

import pytest
from conftest import NATIVE

UNKNOWN = {"name": "Acme Abacus 9000", "vendor_id": "0xACE", "driver_id": 99, "units": 2}
PRODUCT = "gemm-f16:256:256:64"
# Lavapipe takes seconds for each tile, so it gets one of each kind.
ONE_OF_EACH = """format = 1
[few]
disable_kernel = *128*, *64x64*, gemm.f32.[36]*, *skinny*
reason = speed
"""


def launched(machine, by_program):
    return {detail[0] for pid, detail in machine.events("launch") if by_program(pid)}


def test_slow_matrix_units_are_found_once_and_then_left(machine):
    machine.install(vulkan=UNKNOWN | {"fault": "slow", "kernel": "matrix", "us": 100_000})
    (machine.folder / "small.ini").write_text(ONE_OF_EACH)
    machine.variables["FAKE_LAVAPIPE"] = os.environ["NEW_LAVAPIPE"] + "/lib/libvulkan_lvp.so"
    machine.variables["PORTKERN_TIMEOUT"] = "60"  # the slow kernel must finish its test
    assert ".khr." in machine.run(PRODUCT, backend="vulkan", disable="calibration")[1].variant

    cold = machine.run(PRODUCT, backend="vulkan", disable="")
    assert cold.backends == ["vulkan"] * 2
    assert ".khr." not in cold[1].variant
    assert any("peak" in name for name in launched(machine, lambda pid: pid != cold.pid))

    machine.clear_log()
    warm = machine.run(PRODUCT, backend="vulkan", disable="")
    assert warm[1].variant == cold[1].variant
    assert not launched(machine, lambda pid: pid != warm.pid)
    assert not any("peak" in name or "matrix" in name for name in launched(machine, bool))
    kernels = machine.explain(backend="vulkan", disable="")["vulkan"]["kernels"]
    assert not next(k for k in kernels if k["case"] == "gemm.f16.square-4096")["matrix"]


@pytest.mark.parametrize(("api", "flags"), [(NATIVE[0], []), ("opencl", ["--no-helper"])])
def test_the_compilers_word_on_spills_is_kept(machine, api, flags):
    machine.install(**{api: {"fault": "spill", "kernel": "gemm_tiled", "code": 900, "units": 1}})
    cold = machine.run(*flags, "gemm:40", backend=api, disable="matrix", log="info")
    assert cold.backends == [api] * 2
    assert "It spills 900 bytes" in cold.log
    machine.clear_log()
    warm = machine.run(*flags, "gemm:40", backend=api, disable="matrix", log="info")
    assert warm[1].variant == cold[1].variant
    assert "It spills" not in warm.log
    assert not any("peak" in name for name in launched(machine, bool))


def test_a_broken_reference_costs_no_other_kernel(machine):
    machine.install(opencl={"fault": "crash-in-launch", "kernel": "peak", "units": 1})
    run = machine.run("gemm:40", backend="opencl", disable="matrix")
    assert run.backends == ["opencl"] * 2
    assert "baseline" not in run[1].variant
    assert list(machine.findings()) == ["peak.f32.baseline"]
    assert machine.explain()["opencl"]["verdict"] == "ok"


def test_a_crash_while_a_kernel_is_rated_bars_it_and_spares_the_program(machine):
    # The table's choice is always rated, and its known-answer test has fewer launches.
    machine.install(
        opencl={"fault": "crash-in-launch", "kernel": "gemm_tiled_64", "after": 3, "units": 1}
    )
    run = machine.run("gemm:40", backend="opencl", disable="matrix")
    assert run.backends == ["opencl"] * 2
    assert ".64x" not in run[1].variant
    assert machine.findings()["gemm.f32.64x64x8-8x4.nt"]["outcome"] == "failed"


def test_the_cards_that_the_table_was_measured_on_are_rated_only_under_another_profile(machine):
    machine.install(opencl={"name": "NVIDIA H200", "capability": "9.0", "units": 1})
    settings = {"backend": "opencl", "disable": "matrix", "log": "info"}
    assert "where the table says" not in machine.run("gemm:40", **settings).log
    (machine.folder / "small.ini").write_text("format = 1\n[x]\nrank_as = rdna2\nreason = x\n")
    assert "where the table says" in machine.run("gemm:40", **settings).log
