"""A driver that passes its tests and fails under live work does not go on doing that."""

import pytest
from conftest import APIS, NATIVE, cuda_only

CALLS = ["gemm-wait:24"] * 12
INSIDE = {"isolate": "off", "backend": "opencl"}


def losses(machine, runs, steps=CALLS, **settings):
    """For each run, whether it lost its route."""
    found = [{step.status for step in machine.run(*steps, **settings)} for _ in range(runs)]
    assert all(statuses <= {"ok", "device lost"} for statuses in found)
    return ["device lost" in statuses for statuses in found]


def deaths(machine, runs, steps=CALLS, **settings):
    processes = (machine.start(*steps, **settings) for _ in range(runs))
    return [(process.communicate(), process.returncode != 0)[1] for process in processes]


def reasons(machine):
    route = machine.explain()["opencl"]
    return route["verdict"], " ".join(route["reasons"])


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("fault", ["crash-in-launch", "lose"])
def test_a_fault_that_repeats_is_barred_at_once(machine, api, fault):
    machine.install(**{api: {"fault": fault, "kernel": "gemm_tiled_32_32", "after": 8}})
    assert losses(machine, 2, backend=api) == [True, False]
    assert machine.explain()[api]["verdict"] == "ok"


def test_a_fault_that_needs_the_call_s_size_repeats(machine):
    machine.install(opencl={"fault": "crash-in-launch", "kernel": "elementwise_4", "above": 60})
    assert losses(machine, 2, ["add:900:900", "status"], backend="opencl,cpu") == [True, False]
    assert machine.findings()["tensor.elementwise.vectors"]["outcome"] == "failed"


def test_a_fault_in_every_product_moves_the_program_to_another_route(machine):
    fault = {"fault": "crash-in-launch", "kernel": "gemm", "after": 8}
    machine.install(vulkan=fault, opencl={})
    assert losses(machine, 2) == [True, False]
    assert machine.explain()["vulkan"]["verdict"] == "demoted"


def test_a_replay_s_suspects_are_tried_one_by_one(machine):
    machine.install(opencl={"fault": "crash-in-launch", "kernel": "elementwise_4", "after": 60})
    assert losses(machine, 2, ["replay:8"], backend="opencl") == [True, False]


@pytest.mark.parametrize("fault", ["crash-in-launch", "hang"])
def test_a_fault_that_does_not_repeat_comes_twice(machine, fault):
    where = {"kernel": "gemm_tiled", "after": 8, "only": "ordinary"}
    machine.install(opencl={"fault": fault, **where})
    assert losses(machine, 1, timeout=1) == [True]
    if fault != "hang":
        assert "kernel gemm_tiled has failed once" in reasons(machine)[1]
    assert losses(machine, 2, timeout=1) == [True, False]
    assert machine.run("gemm-wait", timeout=1)[1].variant == "gemm.f32.baseline"
    # What a hasty program takes for a hang does not hold for the others.
    assert ("has failed twice" in reasons(machine)[1]) == (fault != "hang")


def test_a_fault_of_no_kernel_blocks_the_route(machine):
    machine.install(opencl={"fault": "crash", "call": "allocate", "after": 20, "only": "ordinary"})
    assert losses(machine, 3) == [True, True, False]
    verdict, why = reasons(machine)
    assert verdict == "blocked"
    assert "live work has failed twice" in why
    machine.portbench("forget")
    assert reasons(machine)[0] == "ok"


def test_a_limited_program_s_strikes_are_its_own(machine):
    machine.install(opencl={"fault": "crash", "call": "allocate", "after": 20, "only": "ordinary"})
    assert losses(machine, 3, prefix=["prlimit", "--nofile=40:"]) == [True, True, False]
    verdict, why = reasons(machine)
    assert (verdict, "failed" in why) == ("ok", False)


@pytest.mark.parametrize("api", NATIVE)
def test_a_crash_inside_the_program_is_learnt_from_its_mark(machine, api):
    machine.install(**{api: {"fault": "crash-in-launch", "kernel": "gemm_tiled_32_32", "after": 8}})
    habit = "--lend" if api == "cuda" else "--no-isolation"
    assert deaths(machine, 2, [habit, *CALLS]) == [True, False]
    assert not list(machine.cache.glob("marks/*/*"))


@cuda_only
def test_a_lent_device_that_is_lost_may_be_the_program_s_doing(machine, api):
    machine.install(**{api: {"fault": "lose", "kernel": "gemm", "after": 8, "only": "ordinary"}})
    assert losses(machine, 3, ["--lend", *CALLS]) == [True] * 3
    assert not machine.findings()


def test_a_mark_that_does_not_repeat_holds_for_its_program_alone(machine):
    where = {"kernel": "gemm_tiled", "after": 8, "only": "ordinary"}
    machine.install(opencl={"fault": "crash-in-launch", **where})
    assert deaths(machine, 3, **INSIDE) == [True, True, False]
    route = machine.explain()["opencl"]
    assert route["verdict"] == "ok"
    assert "baseline" not in route["kernels"][0]["variant"]


@pytest.mark.parametrize("ending", ["abort", "exit"])
def test_a_program_s_own_end_blames_no_driver(machine, ending):
    machine.install(opencl={})
    for _ in range(3):
        machine.start("gemm-wait", ending, **INSIDE).communicate()
        assert bool(list(machine.cache.glob("marks/*/*"))) == (ending == "abort")
    assert machine.run("gemm-wait", **INSIDE).backends == ["opencl"] * 2
    assert not machine.findings()


@pytest.mark.parametrize("damage", [lambda data: data[:100], lambda data: data[:24] + b"\xff" * 99])
def test_a_damaged_mark_does_no_harm(machine, damage):
    machine.install(opencl={}).start("gemm-wait", "abort", **INSIDE).communicate()
    (mark,) = machine.cache.glob("marks/*/*")
    data = mark.read_bytes()
    mark.write_bytes(damage(data) + data[123:])
    assert machine.run("gemm-wait").backends == ["opencl"] * 2
    assert not mark.exists()
    assert not machine.findings()
