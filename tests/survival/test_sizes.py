"""Drivers that pass their tests, and compute wrongly only above some size."""

import pytest
from conftest import APIS, NATIVE


def groups_of_tests(machine, api, step, kernel):
    """The most work groups that a small call, with its known-answer test, gives that kernel."""
    machine.install(**{api: {}}).run(step, backend=api)
    return max(int(d[1]) for _, d in machine.events("launch") if kernel in d[0])


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("step", ["gemm", "gemm-wait"])
def test_not_one_wrong_product_passes(machine, api, step):
    above = groups_of_tests(machine, api, "gemm", "gemm") + 9
    machine.install(**{api: {"fault": "wrong", "kernel": "gemm", "above": above}})
    # A run fails by itself if a wrong result was called right.
    growing = [f"{step}:{rows}:64:8" for rows in range(40, 1400, 33) for _ in range(2)]
    run = machine.run(*growing, backend=f"{api},cpu")
    assert run.backends[:3] == [api] * 3 if step == "gemm" else run[1].status == "ok"
    assert machine.events("fault")
    assert "failed a spot check" in run.log


@pytest.mark.parametrize("api", NATIVE[-1:])
@pytest.mark.parametrize(
    ("small", "large", "kernel"),
    [
        ("gemm", "gemm:700:650:40", "gemm_tiled"),
        ("gemm", "gemm-copy:700:650:40", "gemm_tiled"),
        ("gemm", "gemm-fence:700:650:40", "gemm_tiled"),
        ("conv", "conv:16:120", "conv_tiled"),
        ("hash", "hash:9000:40", "xxh32"),
        ("add", "add:900:900", "elementwise"),
    ],
)
def test_the_last_element_of_a_larger_call_is_looked_at(machine, api, small, large, kernel):
    above = groups_of_tests(machine, api, small, kernel)
    machine.install(**{api: {"fault": "wrong-last", "kernel": kernel, "above": above}})
    run = machine.run(small, large, backend=f"{api},cpu", disable="matrix,f16,calibration")
    assert "failed a spot check" in run.log


def test_a_recording_of_a_new_size_is_checked(machine):
    above = groups_of_tests(machine, "opencl", "replay:1", "elementwise")
    machine.install(opencl={"fault": "wrong", "kernel": "elementwise_4", "above": above})
    run = machine.run("replay:1", "replay-once:400000", backend="opencl")
    assert run[2].status == "wrong result"


@pytest.mark.parametrize(("step", "where"), [("gemm-wait", "error"), ("gemm", "log")])
def test_a_later_failure_says_what_is_in_doubt(machine, step, where):
    machine.install(opencl={"fault": "wrong", "kernel": "gemm_tiled", "after": 4})
    # Two pass, and one is no product. The fourth is larger, and so is checked.
    steps = (f"{step}:24", f"{step}:25", "add", f"{step}:26")
    run = machine.run(*steps, backend="opencl")
    text = run[4].error if where == "error" else run.log
    assert "in doubt since call 3 of the queue, and this was call 4" in text
