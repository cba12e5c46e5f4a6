"""What one program does to itself never costs another its GPU, and real faults are still barred."""

import os
import resource

import pytest
from conftest import BUILD

TILE = "gemm.f32.32x32x16-4x4.nt"
SANITIZED = not (BUILD / "tests/survival/libdisk_watch.so").exists()

# A value that is tight, and yet lets the test driver run.
LIMITS = {
    "as": 64 << 30,
    "data": 32 << 30,
    "stack": 4 << 20,
    "nofile": 100,
    "cpu": 600,
    "fsize": 100 << 20,
}


def limited(name, hard):
    if SANITIZED and name in ("as", "data"):
        pytest.skip("sanitizers reserve terabytes")
    return ["prlimit", f"--{name}={LIMITS[name]}{'' if hard else ':'}"]


def only_under(name):
    return {"rlimit": getattr(resource, f"RLIMIT_{name.upper()}"), "below": LIMITS[name] + 1}


def assert_nothing_is_barred(machine):
    for finding in machine.findings().values():
        assert (finding["outcome"], finding["strikes"]) == ("inconclusive", 1)
        assert finding["until"]
    run = machine.run("gemm", "add", backend="opencl,cpu")
    assert (run.backends, run.log) == (["opencl"] * 3, "")
    assert (run[1].variant, run[2].variant) == (TILE, "tensor.elementwise.vectors")


@pytest.mark.parametrize(
    ("name", "hard"), [*((name, True) for name in LIMITS), ("as", False), ("stack", False)]
)
def test_a_crash_under_a_limit(machine, name, hard):
    machine.install(opencl={"fault": "crash-on-open", **only_under(name)})
    for _ in range(3):
        run = machine.run(prefix=limited(name, hard))
        assert run.backends == ["cpu"]
        assert "runs under limits" in run.log
    assert_nothing_is_barred(machine)
    # Nor does the other's pass send it into the driver.
    assert machine.run(prefix=limited(name, hard)).backends == ["cpu"]


@pytest.mark.parametrize(
    "fault",
    [
        {"fault": "crash-on-load"},
        {"fault": "fail-compile"},
        {"fault": "abort-in-compile", "kernel": "gemm"},
        {"fault": "wrong", "kernel": "gemm"},
        {"fault": "wrong", "kernel": "gemm", "after": 2},
        {"fault": "lose", "kernel": "gemm"},
    ],
)
def test_each_kind_of_failure_under_a_limit(machine, fault):
    machine.install(opencl={**fault, **only_under("nofile")})
    for hard in (False, True, True):
        run = machine.run("gemm", backend="opencl,cpu", prefix=limited("nofile", hard))
        assert run.backends[1] == "cpu"
    assert_nothing_is_barred(machine)


def test_a_listing_under_a_limit_is_not_handed_on(machine):
    prefix = limited("nofile", hard=True)
    assert machine.install(opencl={"cards": 1}).run(prefix=prefix).backends == ["opencl"]
    assert machine.install(opencl={"cards": 2}).run(device=1).backends == ["opencl"]


def test_a_limited_program_keeps_its_passes_and_obeys_bars(machine):
    settings = {"prefix": limited("nofile", hard=True), "backend": "opencl"}
    machine.install(opencl={}).run("gemm", **settings)
    machine.clear_log()
    run = machine.run("gemm", **settings)
    assert {pid for pid, _ in machine.events("load")} == {run.pid}
    machine.install(opencl={"fault": "crash-in-launch", "kernel": "gemm_tiled"})
    machine.run("gemm", backend="opencl")
    assert machine.run("gemm", **settings)[1].variant == "gemm.f32.baseline"


def test_a_soft_limit_does_not_excuse_a_real_fault(machine):
    machine.install(opencl={"fault": "crash-on-open"}).run(prefix=limited("nofile", hard=False))
    machine.install(opencl={})
    assert "crashed with signal 11" in machine.run(backend="opencl")[0].error


def test_a_program_that_may_write_no_file_lives(machine):
    machine.install(opencl={})
    run = machine.run(
        "gemm", backend="opencl", prefix=["prlimit", "--fsize=0"], FAKE_LOG="/dev/null"
    )
    assert run.backends == ["opencl"] * 2


@pytest.mark.parametrize("hasty", [{"timeout": 9}, {"prefix": ["nice"]}])
def test_a_hasty_program_s_hangs_bind_only_its_like(machine, hasty):
    if "prefix" in hasty and os.nice(0) > 0:
        pytest.skip("every program here has a low priority")
    # A lost device is a strike like a hang, and needs no wait.
    machine.install(opencl={"fault": "lose"})
    for _ in range(2):
        machine.run(**hasty)
    assert machine.install(opencl={}).run(**hasty).backends == ["cpu"]
    assert machine.run().backends == ["opencl"]


def test_a_program_s_own_rules(machine):
    rules = machine.folder / "tiny.ini"
    rules.write_text("format = 1\n[tiny]\nmax_allocation = 1 MiB\nreason = a test\n")
    machine.install(opencl={"memory": "16K"})
    assert machine.run(quirks=rules).backends == ["cpu"]
    assert_nothing_is_barred(machine.install(opencl={}))


@pytest.mark.parametrize("fault", ["crash-in-launch", "wrong", "fail-compile"])
def test_a_failure_that_does_not_repeat_is_one_strike(machine, fault):
    machine.install(opencl={"fault": fault, "kernel": "gemm_tiled", "times": 1})
    assert machine.run("gemm", backend="opencl")[1].variant != TILE
    assert list(machine.findings()) == [TILE]
    assert_nothing_is_barred(machine)
    assert not machine.findings()


@pytest.mark.parametrize("habits", [(), ("--no-helper",)])
@pytest.mark.parametrize("where", [{}, {"kernel": "gemm"}, {"kernel": "gemm", "after": 2}])
def test_wrong_results_in_one_program_alone(machine, habits, where):
    machine.install(opencl={"fault": "wrong", "only": "ordinary", **where})
    for _ in range(3):
        run = machine.run(*habits, "gemm", "gemm", backend="opencl,cpu")
        assert run.backends[1:] == ["cpu"] * 2
    assert_nothing_is_barred(machine.install(opencl={}))


@pytest.mark.parametrize("habits", [(), ("--no-helper",)])
@pytest.mark.parametrize(("race", "step"), [("race", "add"), ("race-gemm", "gemm")])
def test_a_program_that_races_keeps_its_baseline(machine, habits, race, step):
    machine.install(opencl={})
    for _ in range(2):
        _, *races, after = machine.run(*habits, race, race, step, backend="opencl")
        for lost in races:
            assert lost.status != "ok"
            assert "may have written to the operands" in lost.error
        assert (after.status, after.variant.split(".")[-1]) == ("ok", "baseline")
    assert_nothing_is_barred(machine)


def test_a_baseline_that_was_wrong_once_is_redone(machine):
    fault = {"fault": "wrong", "kernel": "gemm_baseline", "after": 2, "times": 1}
    run = machine.install(opencl=fault).run("gemm", backend="opencl", disable="tuned")
    assert run.backends == ["opencl"] * 2
    assert "failed a spot check" in run.log


@pytest.mark.parametrize(
    ("step", "kernel"),
    [
        ("gemm:30:20:10", "gemm_tiled"),
        ("gemm-wait:24", "gemm_tiled"),
        ("gemm:100", "gemm_tiled"),
        ("conv", "conv_tiled"),
        ("hash", "xxh32"),
        ("add", "elementwise_4"),
        ("reduce", "reduce_4_32_0"),
        ("normalize", "normalization_4_32"),
        ("gather", "gather_4"),
    ],
)
@pytest.mark.parametrize(
    ("verify", "only", "outcome"),
    [("sample", "", "failed"), ("always", "ordinary", "inconclusive")],
)
def test_a_wrong_result_is_barred_if_it_repeats(machine, step, kernel, verify, only, outcome):
    healthy = machine.install(opencl={}).run(step, backend="opencl")
    own = [d for pid, d in machine.events("launch") if pid == healthy.pid and kernel in d[0]]
    machine.install(opencl={"fault": "wrong", "kernel": kernel, "after": len(own), "only": only})
    machine.run(step, backend="opencl,cpu", verify=verify)
    finding = machine.findings()[healthy[1].variant or TILE]
    assert finding["outcome"] == outcome
    assert "spot check" in finding["reason"]


def test_an_unusable_home_is_named_and_not_held_against_others(machine):
    machine.install(opencl={"cards": 0})
    (run,) = machine.run(backend="opencl", HOME="/dev/null", XDG_CACHE_HOME="")
    assert "/dev/null/.cache cannot be written" in run.error
    assert "install" not in run.error
    assert machine.install(opencl={}).run().backends == ["opencl"]
