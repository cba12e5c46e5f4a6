"""How `portbench check` shares its work among processes, and what becomes of one that dies."""

import json
import os
import select
import signal
from pathlib import Path

import pytest
from cards import finish, launches, on_cards, start, wait_until
from fake_drivers import HAVE_CUDA, driver_log

CHECK = ["check", "--json", "--quick", "--backend=opencl", "--variant=*.baseline"]
SLOW_GEMM = {"fault": "slow", "kernel": "gemm_baseline", "us": 200_000}


def checked(portbench, folder, *options, status=0, card=None, **variables):
    done = portbench(*CHECK, *options, status=status, **on_cards(folder, opencl=card), **variables)
    return json.loads(done.stdout)["routes"]


def is_worker(pid):
    return b"--portbench-worker" in Path(f"/proc/{pid}/cmdline").read_bytes()


def worker_in_gemm(folder):
    for pid in set(launches(folder, "gemm_baseline")):
        try:
            if is_worker(pid):
                return pid
        except OSError:
            continue
    return None


def test_several_processes_run_the_cases_of_one(portbench, tmp_path):
    card = {"cards": 2, "memory": "8G"}
    alone = checked(portbench, tmp_path / "alone", "--no-helper", card=card)
    assert [route["status"] for route in alone] == ["ok", "ok"]
    assert checked(portbench, tmp_path / "crew", "--jobs=4", card=card) == alone
    shards = [checked(portbench, tmp_path / "crew", f"--shard={i}/2", card=card) for i in (1, 2)]
    assert sum(routes[0]["passed"] for routes in shards) == alone[0]["passed"]


@pytest.mark.parametrize(
    ("options", "memory", "variables", "expected"),
    [
        (["--jobs=2"], "8G", {}, 2),
        (["--jobs=1"], "8G", {}, 1),
        (["--jobs=2"], "3G", {}, 1),
        (["--jobs=2"], "8G", {"PORTKERN_DUTY": 90}, 1),
        (["--shard=1/1"], "8G", {}, 1),
    ],
    ids=["two", "one", "small card", "duty", "shard"],
)
def test_how_many_processes_a_card_gets(portbench, tmp_path, options, memory, variables, expected):
    checked(portbench, tmp_path, "--jobs=1", card={"memory": memory})
    # The record now has the tests of all kernels, so no helper opens the card.
    (tmp_path / "drivers.log").unlink()
    checked(portbench, tmp_path, *options, card={"memory": memory}, **variables)
    assert len({pid for _, pid, event, _ in driver_log(tmp_path) if event == "open"}) == expected


@pytest.mark.skipif(not HAVE_CUDA, reason="built without CUDA")
def test_a_card_that_admits_one_process_is_checked_by_one(portbench, tmp_path):
    def run(folder, card):
        options = ["--backend=cuda", "--jobs=3"]
        return json.loads(portbench(*CHECK, *options, **on_cards(folder, cuda=card)).stdout)

    assert run(tmp_path / "one", {"fault": "exclusive"}) == run(tmp_path / "any", {})


@pytest.mark.parametrize(
    ("number", "words"),
    [(signal.SIGABRT, "crashed with signal 6"), (signal.SIGSTOP, "gave no answer for")],
    ids=["crash", "hang"],
)
def test_a_worker_that_dies_is_named_and_the_rest_is_checked(portbench, tmp_path, number, words):
    (whole,) = checked(portbench, tmp_path / "whole", card={})
    run = start(*CHECK, "--jobs=1", **on_cards(tmp_path, opencl=SLOW_GEMM), PORTKERN_TIMEOUT=1)
    wait_until(lambda: worker_in_gemm(tmp_path), run)
    os.kill(worker_in_gemm(tmp_path), number)
    (route,) = finish(run, 1)["routes"]
    (failure,) = route["failures"]
    assert failure.startswith("gemm.")
    assert ", case " in failure
    assert f"the process that checks it {words}" in failure
    assert (route["status"], route["variants"]) == ("failed", whole["variants"])


def test_a_driver_that_crashes_is_named_and_the_rest_is_checked(portbench, tmp_path):
    crash = {"fault": "crash-in-launch", "kernel": "gemm_baseline", "after": 4, "times": 1}
    (route,) = checked(portbench, tmp_path, "--jobs=1", status=1, card=crash)
    assert "the driver crashed" in route["failures"][0]
    assert route["failed"] <= 3 < route["passed"]


def test_wrong_results_of_all_workers_are_counted(portbench, tmp_path):
    card = {"fault": "wrong", "kernel": "gemm_baseline"}
    (alone,) = checked(portbench, tmp_path / "alone", "--no-helper", status=1, card=card)
    (crew,) = checked(portbench, tmp_path / "crew", "--jobs=2", status=1, card=card)
    assert (crew["passed"], crew["failed"]) == (alone["passed"], alone["failed"])
    assert len(crew["failures"]) == min(crew["failed"], 10)


def test_an_interrupt_ends_the_workers(tmp_path):
    run = start(*CHECK, "--jobs=2", **on_cards(tmp_path, opencl=SLOW_GEMM))
    wait_until(lambda: worker_in_gemm(tmp_path), run)
    ending = os.pidfd_open(worker_in_gemm(tmp_path))
    run.send_signal(signal.SIGINT)
    assert run.wait(60) == -signal.SIGINT
    assert select.select([ending], [], [], 60)[0]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--jobs=0"], "--jobs: '0' is not a whole number from 1"),
        (["--jobs=many"], "--jobs: 'many'"),
        (["--jobs=2", "--no-helper"], "--jobs does not go with --no-helper"),
    ],
)
def test_bad_numbers_of_jobs(portbench, options, cause):
    assert cause in portbench("check", *options, status=2).stderr
