"""Debian 12's own broken drivers."""

import pytest

CLOVER = {"OCL_ICD_VENDORS": "mesa.icd", "LP_CL": 1}


def test_clover_is_blocked_and_cannot_end_a_program_that_forces_it(machine):
    assert machine.explain(**CLOVER)["opencl"]["verdict"] == "blocked"
    # It crashes while it builds the baselines, which are all that a software device is offered.
    run = machine.run("gemm-f16:1:40:100", "gemm", "conv", backend="opencl,cpu", **CLOVER)
    assert run.backends[0] == "opencl"
    assert "crashed with signal" in run.log


def test_clover_s_abort_on_half_loads_ends_only_the_helper(machine):
    # The skinny kernel has vload_half4, and on a software device runs only when asked for by name.
    row = "gemm.f16.skinny-1"
    options = ("--backend", "opencl", "--quick", "--variant", row, "--json")
    report = machine.portbench("check", *options, status=1, **CLOVER)
    assert f"{row}: the driver crashed with signal 6" in report


def test_loops_past_the_limit_of_old_mesa(machine):
    run = machine.run("gemm:2:3:70001", "hash:1:5000000", backend="vulkan", disable="tuned")
    assert run.backends == ["vulkan"] * 3


def test_a_spot_check_catches_that_limit_where_no_rule_knows_the_driver(machine):
    machine.install(vulkan={})
    run = machine.run("conv:70001:2:2", backend="vulkan,cpu", verify="always", disable="tuned")
    assert run.backends == ["vulkan", "cpu"]
    assert "failed a spot check" in run.log
    assert machine.findings()["conv.f32.baseline"]["outcome"] == "failed"


@pytest.mark.parametrize(("api", "mebibytes"), [("vulkan", 280), ("opencl", 400)])
def test_a_run_with_little_address_space_blocks_nothing(machine, api, mebibytes):
    for less in (0, 40):
        prefix = ["prlimit", f"--as={mebibytes - less << 20}"]
        machine.start(backend=f"{api},cpu", prefix=prefix).communicate()
    assert machine.run(backend=api).backends == [api]


def test_a_program_that_rounds_upward_blocks_nothing(machine):
    machine.run("--round-up", "add", backend="opencl")
    assert machine.run("add", backend="opencl").backends == ["opencl"] * 2
