"""The machine goes down at each step of the journal, and boots with what the disk held then."""

import json
import shutil
import time

import pytest
from conftest import BUILD, Machine, rewrite_entry
from fake_drivers import driver_log

WATCH = {"LD_PRELOAD": BUILD / "tests/survival/libdisk_watch.so"}
VARIANT = "gemm.f32.32x32x16-4x4.nt"


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """The machine, and the log of one cold run with a copy of the cache after each step."""
    machine = Machine(tmp_path_factory.mktemp("history")).install(opencl={}, vulkan={})
    copies = machine.folder / "copies"
    copies.mkdir()
    run = machine.run("gemm:24", backend="opencl", WATCH_BOOT="first", WATCH_COPIES=copies, **WATCH)
    assert run[1].variant == VARIANT
    return machine, run.pid, driver_log(machine.folder)


def copies(history):
    machine, _, log = history
    return [machine.folder / "copies" / detail[0] for api, _, _, detail in log if api == "disk"]


def intended_step(cache):
    intents = [path for path in cache.glob("journal/*/*") if not path.suffix]
    assert len(intents) <= 1
    return json.loads(intents[0].read_bytes()[32:])["step"] if intents else None


def during(history, step):
    return next(cache for cache in copies(history) if intended_step(cache) == step)


def boot(machine, cache, synced_only=False, killed=False):
    """With `killed`, only the program and its helper ended, and the disk got all they wrote."""
    shutil.rmtree(machine.cache)
    shutil.copytree(cache, machine.cache)
    for path in [] if killed else machine.cache.glob("journal/*/*.witness"):
        path.write_bytes(b"")
    # The record and the kernels are never synced, so their contents may be lost.
    for path in machine.cache.rglob("*") if synced_only else []:
        if path.is_file() and "journal" not in path.parts:
            path.write_bytes(b"")
    machine.clear_log()
    return {"WATCH_BOOT": "second", **WATCH}


def test_the_intent_is_on_the_disk_while_a_helper_touches_the_driver(history):
    _, program, log = history
    steps, risks = [], 0
    for api, pid, event, _ in log:
        if api == "disk":
            steps.append(event)
        elif pid != program and event in ("load", "open", "compile", "launch"):
            assert steps[-3:] == ["sync-file", "rename", "sync-folder"]
            risks += 1
    assert risks >= 8
    synced = [detail[1] for _, _, event, detail in log if event == "sync-file"]
    assert all(path.endswith(".tmp") and "witness" not in path for path in synced)


@pytest.mark.parametrize("synced_only", [False, True])
def test_a_cut_at_each_step(history, synced_only):
    machine = history[0]
    seen = set()
    for cache in copies(history):
        step = intended_step(cache)
        seen.add(step)
        settings = boot(machine, cache, synced_only)
        for _ in range(2):
            run = machine.run("gemm:24", backend="opencl,cpu", **settings)
            assert run.backends == ["cpu" if step in ("list", "open") else "opencl"] * 2
            assert (run[1].variant == VARIANT) == (step is None)
        compiled = [kernel for _, (kernel,) in machine.events("compile")]
        assert any("gemm_tiled_32_32" in kernel for kernel in compiled) == (step is None)
        assert step != "list" or not machine.events("load")
    assert seen == {None, "list", "open", VARIANT}


def test_every_route_of_the_card_is_told_until_it_is_forgotten(history):
    machine = history[0]
    settings = boot(machine, during(history, VARIANT))
    # A new driver is no reason to risk it again.
    machine.install(opencl={"driver": "581.0"}, vulkan={})
    routes = machine.explain(CUDA_VISIBLE_DEVICES=0, **settings)
    assert any(VARIANT in r and "machine went down" in r for r in routes["opencl"]["reasons"])
    assert any("went down while opencl" in reason for reason in routes["vulkan"]["reasons"])
    alone = machine.explain("--backend", "vulkan", **settings)["vulkan"]["reasons"]
    assert [reason for reason in alone if "went down" in reason] == [
        "the machine went down while opencl was tried on this card"
    ]
    machine.install(opencl={}, vulkan={}).portbench("forget", **settings)
    assert machine.run("gemm:24", backend="opencl", **settings)[1].variant == VARIANT


def test_an_intent_of_this_boot_blames_nothing(history):
    machine = history[0]
    boot(machine, during(history, VARIANT))
    assert (
        machine.run("gemm:24", backend="opencl", WATCH_BOOT="first", **WATCH)[1].variant == VARIANT
    )
    assert intended_step(machine.cache) is None


def intents(machine):
    return [path for path in machine.cache.glob("journal/*/*") if not path.suffix]


def age_intents(machine, days):
    for path in intents(machine):
        rewrite_entry(path, lambda intent: intent.update(date=int(time.time()) - days * 86400))


def kill_again(machine, boot_id):
    """The same step is cut short once more, in that boot."""
    (intent,) = intents(machine)
    twin = intent.with_name(intent.name[:16] + "0" * 16)
    for suffix in ("", ".witness"):
        shutil.copy(f"{intent}{suffix}", f"{twin}{suffix}")
    rewrite_entry(twin, lambda fields: fields.update(boot=boot_id))


@pytest.mark.parametrize("step", ["list", "open", VARIANT])
def test_a_killed_container_is_not_an_outage(history, step):
    machine = history[0]
    settings = boot(machine, during(history, step), killed=True)
    kill_again(machine, "first")
    run = machine.run("gemm:24", backend="opencl,cpu", **settings)
    assert "went down" not in run.log + machine.portbench("explain", **settings)
    # The step rests for a day, in case it was a power cut after all. The card's other routes work.
    assert run.backends == ["opencl" if step == VARIANT else "cpu"] * 2
    assert run[1].variant != VARIANT
    assert machine.run(**settings).backends != ["cpu"]
    age_intents(machine, 2)
    assert machine.run("gemm:24", backend="opencl", **settings)[1].variant == VARIANT
    assert not [path for path in machine.cache.glob("journal/*/*") if path.suffix != ".lock"]


@pytest.mark.parametrize("step", ["list", "open"])
def test_a_step_that_is_cut_short_in_two_boots_is_barred_for_a_while(history, step):
    machine = history[0]
    settings = boot(machine, during(history, step), killed=True)
    kill_again(machine, "the one before")
    age_intents(machine, 2)
    assert "probably went down" in machine.run(backend="opencl", **settings)[0].error
    assert not machine.events("load")
    age_intents(machine, 31)
    assert machine.run(backend="opencl", **settings).backends == ["opencl"]


def test_any_program_of_this_boot_clears_what_a_killed_one_left(history):
    machine = history[0]
    boot(machine, during(history, VARIANT))
    machine.run(backend="opencl", WATCH_BOOT="first", **WATCH)
    assert intended_step(machine.cache) is None
