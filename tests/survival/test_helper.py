"""Finding the helper, doing without it, and leaving nothing behind."""

import shutil
import signal
from pathlib import Path

import pytest
from conftest import APIS, BUILD, wait_until

HELPER = BUILD / "portkern-helper"


def library_alone(machine):
    """Settings under which the library is loaded from a folder with no helper."""
    folder = machine.folder / "lib"
    folder.mkdir()
    shutil.copy(BUILD / "libportkern.so.0", folder)
    return {"LD_LIBRARY_PATH": f"{folder}:{machine.variables['LD_LIBRARY_PATH']}"}


@pytest.mark.parametrize("habit", ["--ignore-children", "--reap-children"])
def test_any_handling_of_sigchld(machine, habit):
    machine.install(opencl={"fault": "abort-in-compile", "kernel": "gemm_tiled"})
    run = machine.run(habit, "gemm", backend="opencl")
    assert run.backends == ["opencl"] * 2
    assert "crashed with signal 6" in run.log


def test_a_driver_s_last_words_stay_off_the_terminal(machine):
    machine.install(opencl={"fault": "abort-in-compile"})
    assert machine.run(log="").log == ""
    machine.portbench("forget")
    assert "LLVM ERROR" in machine.run(log="debug").log


LATE_CRASH = {"fault": "crash-in-launch", "kernel": "gemm", "after": 3}


@pytest.mark.parametrize("beside", [None, "/bin/true"])
def test_the_library_alone_still_has_a_helper(machine, beside):
    settings = library_alone(machine.install(opencl=LATE_CRASH))
    if beside:
        shutil.copy(beside, machine.folder / "lib/portkern-helper")
    steps = ("--require-helper", "gemm", "gemm", "no-driver")
    assert machine.run(*steps, backend="opencl,cpu", **settings).backends[1:3] == ["opencl", "cpu"]


def test_a_named_helper_is_used_or_is_an_error(machine):
    machine.install(opencl={})
    named = machine.run(f"--helper={HELPER}", "conv", backend="opencl")
    assert (named.backends, named.log) == (["opencl"] * 2, "")
    (missing,) = machine.run(f"--helper={machine.folder}/none")
    assert missing.status == "unavailable"
    assert "none cannot be run" in missing.error


def test_a_program_that_can_share_no_memory_is_told(machine):
    machine.install(opencl={}).run("gemm-wait")
    limit = ["prlimit", "--fsize=100000"]
    run = machine.run("gemm-wait", prefix=limit)
    assert run.backends == ["opencl"] * 2
    assert "runs inside this process" in run.log
    assert "File too large" in run.log
    assert machine.run("--require-helper", prefix=limit).backends == ["cpu"]


@pytest.mark.parametrize("fault", ["wrong", "flaky-start"])
def test_in_process_probing_still_tests_and_retries(machine, fault):
    run = machine.install(opencl={"fault": fault}).run("--no-helper", "gemm-wait")
    assert run.backends == ["cpu" if fault == "wrong" else "opencl"] * 2
    assert {pid for pid, _ in machine.events("load")} == {run.pid}


def test_a_helper_of_another_build_is_refused(machine):
    machine.install(opencl={})
    build_id = (BUILD / "generated/build_id.c").read_text().split('"')[-2].encode()
    program = HELPER.read_bytes()
    assert build_id in program
    other = machine.folder / "other"
    other.write_bytes(program.replace(build_id, build_id[::-1]))
    other.chmod(0o700)
    assert "from another build" in machine.run(f"--helper={other}")[0].error
    assert "does not answer" in machine.run("--helper=/bin/true")[0].error
    assert not machine.events("load")


def test_the_helper_that_tests_leaves_when_idle_and_comes_back(machine):
    run = machine.install(opencl={}).run("gemm", "hash", "sleep:4", "conv", backend="opencl")
    assert run.backends == ["opencl"] * 5
    helper_of = {kernel[:4]: pid for pid, (kernel,) in machine.events("compile") if pid != run.pid}
    assert helper_of["gemm"] == helper_of["xxh3"] != helper_of["conv"]


@pytest.mark.parametrize("habits", [(), ("--no-helper",)])
def test_closed_streams_stay_the_program_s(machine, habits):
    # This driver keeps a file open, as real ones keep their devices.
    machine.install(**{APIS[0]: {"fault": "exclusive" if habits else "none"}})
    run = machine.run("--close-streams", *habits, "gemm", "hash", backend=APIS[0], log="debug")
    assert run.backends == [APIS[0]] * 3


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_a_program_that_is_ended_leaves_no_process_and_no_blame(machine, ending):
    machine.install(opencl={"fault": "hang-on-open"})
    process = machine.start(timeout=600)
    wait_until(lambda: machine.events("open"))

    def intents():
        return [path for path in machine.cache.glob("journal/*/*") if path.suffix != ".lock"]

    assert intents()
    process.send_signal(ending)
    process.communicate()
    ((worker, _),) = machine.events("open")
    wait_until(lambda: not Path(f"/proc/{worker}").exists() and not intents())
    assert machine.install(opencl={}).run().backends == ["opencl"]
