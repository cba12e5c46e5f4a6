"""Faults of every kind at random points of a mixed workload, on every test driver.

CAMPAIGN_FAULTS says how many, and CAMPAIGN_SEED from which seed on.
"""

import os
import random
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import APIS, Machine, is_running

FAULTS = int(os.environ.get("CAMPAIGN_FAULTS", 18))
SEED = int(os.environ.get("CAMPAIGN_SEED", 1))

ON_HOST = ["gemm", "gemm:70:30:20", "conv", "hash", "add", "gemm-f16"]
ON_BUFFERS = ["gemm-wait", "gemm-copy", "gemm-fence", "pinned", "replay:2", "threads", "shuffle"]
# For each fault, the events that it counts. The empty name is all of them.
ANYWHERE = ("", "launch", "allocate", "download", "submit", "compile")
KINDS = {
    **dict.fromkeys(["crash", "abort", "exit", "block", "killed"], ANYWHERE),
    **dict.fromkeys(["crash-in-launch", "hang", "lose"], ("launch",)),
    "lose-in-download": ("download",),
}


def warm_machine(folder, api):
    """One whose record has all the tests, and how often each event comes in the workload."""
    machine = Machine(folder).install(**{api: {}})
    run = machine.run(*ON_HOST, *ON_BUFFERS, backend=api)
    counts = {call: sum(pid == run.pid for pid, _ in machine.events(call)) for call in ANYWHERE}
    return machine, counts | {"": sum(counts.values())}


def meet_a_fault(folder, api, warm, counts, seed):
    """False if the workload never got that far."""
    chance = random.Random(seed)
    kind = list(KINDS)[seed % len(KINDS)]
    call = chance.choice(KINDS[kind])
    fault = {"fault": kind, "call": call, "after": chance.randint(1, counts[call]), "times": 1}
    fault |= {"only": "ordinary", "no_import": chance.randrange(2)}
    machine = Machine(folder / str(seed)).install(**{api: fault})
    shutil.copytree(warm.cache, machine.cache)
    work = chance.sample(ON_HOST + ON_BUFFERS, len(ON_HOST + ON_BUFFERS))
    # Races need many tries.
    work = ["threads"] * chance.choice([0, 3]) + work
    steps = ("--count", *work, "reopen", "gemm-wait", "no-driver")
    # This fails if the program dies, hangs, leaks, or is given a wrong result.
    timeout = 1 if kind in ("block", "hang") else 10
    run = machine.run(*steps, backend=f"{api},cpu", timeout=timeout)
    for step in run:
        allowed = ["ok", "device lost"] if step.name in ON_BUFFERS else ["ok"]
        assert step.status in allowed, (seed, fault, step)
    assert not any(map(is_running, machine.live_helpers())), (seed, fault)
    assert not machine.events("misuse"), (seed, fault)
    met = bool(machine.events("fault"))
    shutil.rmtree(machine.folder)
    return met


@pytest.mark.parametrize("api", APIS)
def test_no_fault_harms_the_program(tmp_path, api):
    warm, counts = warm_machine(tmp_path / "warm", api)
    wanted, met = -(-FAULTS // len(APIS)), 0
    first = seed = SEED + 1_000_000 * APIS.index(api)
    # Most of the time goes into waiting for those that hang.
    with ThreadPoolExecutor(3) as pool:
        while met < wanted:
            seeds = range(seed, seed + wanted - met)
            met += sum(pool.map(lambda s: meet_a_fault(tmp_path, api, warm, counts, s), seeds))
            seed = seeds.stop
            assert seed - first <= 2 * wanted + 4
    print(f"{api}: {met} faults in {seed - first} runs")
