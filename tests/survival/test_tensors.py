"""The tensor operations on a driver that computes wrongly or loses its card."""

import pytest

# The operation, and the kernel that its step runs.
OPERATIONS = [
    ("add", "elementwise_4"),
    ("reduce", "reduce_4_32_0"),
    ("normalize", "normalization_4_32"),
    ("softmax", "softmax_4_32"),
    ("gather", "gather_4"),
]


def launches_in_its_test(machine, step, kernel):
    """How often a healthy program launches the kernel before its own first call."""
    run = machine.install(opencl={}).run(step, backend="opencl", cache="healthy")
    assert run[1].variant.endswith(".vectors")
    own = [d for pid, d in machine.events("launch") if pid == run.pid and kernel in d[0]]
    return len(own) - 1


@pytest.mark.parametrize(("step", "kernel"), OPERATIONS)
def test_a_wrong_kernel_gives_way_to_the_baseline(machine, step, kernel):
    machine.install(opencl={"fault": "wrong", "kernel": kernel})
    run = machine.run(step, backend="opencl")
    assert run.backends == ["opencl"] * 2
    assert "known-answer test" in run.log
    assert run[1].variant.endswith(".baseline")


@pytest.mark.parametrize(("step", "kernel"), OPERATIONS)
def test_one_element_that_goes_wrong_later_is_seen_and_redone(machine, step, kernel):
    after = launches_in_its_test(machine, step, kernel) + 1
    machine.install(opencl={"fault": "wrong-one", "kernel": kernel, "after": after})
    run = machine.run(step, backend="opencl", verify="always")
    assert run.backends == ["opencl"] * 2
    assert "failed a spot check" in run.log
    assert run[1].variant.endswith(".baseline")


def test_work_in_place_outlives_its_card(machine):
    after = launches_in_its_test(machine, "add", "elementwise_4") + 1
    machine.install(opencl={"fault": "lose", "kernel": "elementwise_4", "after": after})
    assert machine.run("add", backend="opencl,cpu").backends == ["opencl", "cpu"]
    assert machine.run("add", backend="opencl", cache="other")[1].status == "device lost"


def test_auto_keeps_host_tensors_on_the_cpu(machine):
    assert machine.install(opencl={}).run("add:900").backends == ["opencl", "cpu"]
