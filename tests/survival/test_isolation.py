"""The driver runs in the helper: what a program lives through, and what it leaves behind."""

import os
import signal
import time
from pathlib import Path

import pytest
from conftest import APIS, BUILD, Run, cuda_only, is_running, wait_until

WORK = ("gemm", "gemm-wait", "pinned", "replay:2", "threads")


def statuses(run):
    return [step.status for step in run]


def paused_after(machine, *steps, **settings):
    """A program that has taken the steps up to a pause, and the helper of its live work."""
    process = machine.start(*steps, **settings)
    for _ in range(1 + steps.index("pause")):
        assert "|ok|" in process.stdout.readline()
    return process, machine.live_helpers()[-1]


def go_on(process):
    process.stdin.write("\n")
    return Run(process)


def supervisor_of(worker):
    return int(Path(f"/proc/{worker}/stat").read_text().rsplit(")", 1)[1].split()[1])


@pytest.mark.parametrize("api", APIS)
def test_the_program_loads_no_driver(machine, api):
    steps = ("--count", "--traps", *WORK, "second-context", "no-driver")
    run = machine.install(**{api: {}}).run(*steps, backend=api)
    assert (run.backends, run.log) == ([api] * 8, "")
    # The contexts of one program share a helper.
    (helper,) = machine.live_helpers()
    assert not is_running(helper)


@pytest.mark.parametrize(
    ("habits", "variable", "isolated"),
    [([], " OFF ", False), (["--no-isolation"], "", False), (["--no-isolation"], "on", True)],
)
def test_isolation_can_be_turned_off(machine, habits, variable, isolated):
    machine.install(opencl={})
    run = machine.run(*habits, "gemm-wait", "no-driver", isolate=variable)
    assert statuses(run) == ["ok", "ok", "ok" if isolated else "driver failure"]
    assert not list(machine.cache.glob("marks/*/*"))
    assert "PORTKERN_ISOLATE" in machine.run(isolate="0")[0].error


@pytest.mark.parametrize(
    ("fault", "call", "words"),
    [
        ("crash", "launch", "crashed with signal 11"),
        ("abort", "allocate", "crashed with signal 6"),
        ("exit", "download", "exited with status 0"),
        ("block", "free", "has hung"),
        ("scribble", "upload", ""),
    ],
)
def test_any_end_of_the_driver_is_a_loss(machine, fault, call, words):
    healthy = machine.install(opencl={}).run("gemm-wait", backend="opencl")
    before = sum(pid == healthy.pid for pid, _ in machine.events(call))
    machine.install(opencl={"fault": fault, "call": call, "after": before + 2, "only": "ordinary"})
    steps = ("gemm-wait",) * 3 + ("gemm", "status", "reopen", "status")
    run = machine.run("--count", *steps, backend="opencl,cpu", timeout=1)
    assert statuses(run)[3:] == ["device lost", "ok", "device lost", "ok", "ok"]
    assert run[4].backend == "cpu"
    assert words in run[5].error
    assert not any(map(is_running, machine.live_helpers()))


@pytest.mark.parametrize("victim", ["worker", "supervisor"])
def test_a_helper_that_is_killed_is_a_loss_and_nobody_s_fault(machine, victim):
    steps = ("gemm-wait", "pause", "gemm", "gemm-wait", "reopen", "gemm-wait")
    process, worker = paused_after(machine.install(opencl={}), *steps, backend="opencl,cpu")
    os.kill(worker if victim == "worker" else supervisor_of(worker), signal.SIGKILL)
    wait_until(lambda: not is_running(worker))
    run = go_on(process)
    assert statuses(run) == ["ok", "ok", "device lost", "ok", "ok"]
    assert (run[1].backend, run[4].backend) == ("cpu", "opencl")
    assert not machine.findings()


def test_a_request_to_end_is_left_to_the_program(machine):
    process, worker = paused_after(machine.install(opencl={}), "gemm-wait", "pause", "gemm-wait")
    for pid in (supervisor_of(worker), worker):
        os.kill(pid, signal.SIGTERM)
    assert go_on(process).backends == ["opencl"] * 2


def test_an_idle_helper_never_wakes_and_dies_with_its_program(machine):
    steps = ("gemm-wait", "leave-child", "pause")
    process, worker = paused_after(machine.install(opencl={}), *steps)
    both = (worker, supervisor_of(worker))

    def activity():
        tasks = [task for pid in both for task in Path(f"/proc/{pid}/task").iterdir()]
        return [(task / "schedstat").read_text() for task in tasks]

    def stays_still():
        before = activity()
        time.sleep(0.3)
        return activity() == before

    wait_until(stays_still)
    maps = Path(f"/proc/{worker}/maps").read_text().splitlines()
    assert {line.split()[5] for line in maps if " rw-s " in line} == {"/memfd:portkern-helper"}
    process.kill()
    # The forked child still holds the channel.
    wait_until(lambda: not any(map(is_running, both)))
    process.communicate()


@pytest.mark.parametrize("isolate", ["on", "off"])
def test_a_forked_child_leaves_its_parent_s_route_alone(machine, isolate):
    child = ("gemm-wait", "gemm", "reopen", "gemm-wait")
    steps = ("gemm-wait", "fork", *child, "join", "gemm-wait")
    run = machine.install(opencl={}).run(*steps, backend="opencl,cpu", isolate=isolate)
    assert statuses(run) == ["ok", "ok", "device lost"] + ["ok"] * 5
    assert "before a fork" in run[2].error
    anew = "opencl" if isolate == "on" else "cpu"
    assert [run[i].backend for i in (3, 5, 7)] == ["cpu", anew, "opencl"]
    assert not machine.findings()


def test_unloading_the_library_leaves_no_thread(machine):
    program = BUILD / "tests/survival/reloader"
    machine.install(opencl={})
    process = machine.start(BUILD / "libportkern.so.0", program=program, backend="opencl")
    assert (process.communicate()[0].split(), process.returncode) == (["1"] * 3, 0)


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("no_import", [0, 1])
def test_pinned_memory_keeps_the_order_of_its_copies(machine, api, no_import):
    machine.install(**{api: {"no_import": no_import}})
    run = machine.run("shuffle:1", "shuffle:2", "gemm:1100:1100:2", backend=api)
    assert run.backends == [api] * 4


@cuda_only
def test_the_driver_s_log_reaches_the_program(machine, api):
    log = machine.install(**{api: {}}).run("gemm-wait", log="info").log
    assert f"driver runs in process {machine.live_helpers()[0]}" in log
    assert "cuda loaded gemm_tiled" in log
