"""Recordings on drivers that are slow, compute wrongly or lose their card."""

import pytest
from conftest import APIS, NATIVE
from fake_drivers import HAVE_CUDA, driver_log

KERNEL = "elementwise_4"
CALLS = 10  # in the recording of the step


def own_launches(machine, run):
    return sum(pid == run.pid and KERNEL in d[0] for pid, d in machine.events("launch"))


def launches_before_the_replays(machine, api):
    run = machine.install(**{api: {}}).run("replay:0", backend=api, cache="healthy")
    return own_launches(machine, run)


@pytest.mark.parametrize("api", APIS)
def test_a_replay_is_one_sequence(machine, api):
    run = machine.install(**{api: {}}).run("replay:4", backend=api, verify="off")
    assert run[1].status == "ok"
    assert len(machine.events("sequence")) == (0 if api == "opencl" else 4)


@pytest.mark.skipif(not HAVE_CUDA, reason="built without CUDA")
@pytest.mark.parametrize(
    "driver",
    [
        {"level": "9.1", "capability": "2.1"},
        {"fault": "error", "call": "cuGraphInstantiate", "code": 2},
    ],
)
def test_cuda_replays_without_graphs(machine, driver):
    run = machine.install(cuda=driver).run("replay:4", backend="cuda", verify="off")
    assert run[1].status == "ok"
    assert not machine.events("sequence")


@pytest.mark.parametrize("api", NATIVE)
def test_a_lost_card_is_reported(machine, api):
    after = launches_before_the_replays(machine, api) + 2 * CALLS + 5
    machine.install(**{api: {"fault": "lose", "kernel": KERNEL, "after": after}})
    assert machine.run("replay:4", backend=api)[1].status == "device lost"


@pytest.mark.parametrize("verify", ["always", "sample"])
def test_a_kernel_that_goes_wrong_is_seen_and_replaced(machine, verify):
    after = launches_before_the_replays(machine, "opencl") + 2 * CALLS + 5
    machine.install(opencl={"fault": "wrong", "kernel": KERNEL, "after": after})
    run = machine.run("replay:4", backend="opencl", verify=verify)
    assert run[1].status == "ok"
    assert "failed a spot check" in run.log


def test_a_long_recording_is_cut_into_submissions(machine):
    # A group takes at least 0.1 ms, so a count of groups bounds a submission.
    machine.install(opencl={"fault": "slow", "us": 100, "kernel": KERNEL, "units": 1})
    rules = machine.folder / "rules.ini"
    rules.write_text("format = 1\n[short]\nmax_submission_ms = 2\nreason = a test\n")
    run = machine.run("replay:3:131072", backend="opencl", quirks=rules, verify="off")
    assert run[1].status == "ok"
    groups = [0]
    for _, pid, event, detail in driver_log(machine.folder):
        if pid == run.pid and event == "launch":
            groups[-1] += int(detail[1])
        elif pid == run.pid and event == "submit":
            groups.append(0)
    assert sum(groups) > 300
    assert max(groups[-10:]) <= 24
