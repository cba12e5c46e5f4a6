"""A program's own kernels crash, hang and lie, and cost nobody else anything."""

import shutil

import pytest
from bundles import fake_guests, make_bundle, write_manifest
from conftest import BUILD
from test_power_cuts import WATCH, boot, intended_step

LAUNCHER = BUILD / "tests/survival/launcher"
FAR = 0xF0000000
GOOD = "WORD(job, to, 0u) = job.args.n;"
BODIES = {
    "good": GOOD,
    # The library demotes a route for a failure of its own kernels of that name.
    "baseline": "WORD(job, to, 0u) = job.args.n + 1u - ON_VULKAN;",
    "crash": f"WORD(job, to, job.args.n * {FAR}u) = 1u;",
    "hang": "while (ATOMIC_ADD(WORD(job, to, 0u), 0u) < job.args.n) continue;",
    "live": "WORD(job, to, job.args.n - 1u) = 1u;",
    "spin": "while (ATOMIC_OR(WORD(job, to, 0u), 1u) < job.args.n) if (job.args.n == 1u) break;",
}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundle")
    make_bundle(write_manifest(folder, BODIES), folder)
    return folder


@pytest.fixture
def launch(machine, made):
    def run(*steps, program=LAUNCHER, backend="opencl", **settings):
        settings.setdefault("BUNDLE", made / "made.bundle")
        return machine.run(*steps, program=program, backend=backend, **settings)

    return run


def assert_route_is_unharmed(machine, backend="opencl", **settings):
    route = machine.explain(backend=backend, **settings)[backend]
    assert route["verdict"] == "ok"
    assert all(step.startswith("bundle.") for step in machine.findings(**settings))
    return " ".join(route["reasons"])


@pytest.mark.parametrize(
    ("kernel", "words"), [("baseline", "to: word 0 is 2, and not 1"), ("crash", "crashed")]
)
def test_one_that_fails_its_test_is_barred_and_alone(machine, launch, kernel, words):
    first = launch("open", f"{kernel}:1:1", "good:1:1", "hash")
    assert [step.status == "ok" for step in first] == [True, False, True, True]
    assert words in first[1].error
    assert "[recorded" in launch("open", f"{kernel}:1:1")[1].error
    assert f"bundle.own.{kernel}." in assert_route_is_unharmed(machine)


def test_a_mended_kernel_gets_a_new_try_and_the_others_keep_their_names(launch, tmp_path):
    assert launch("open", "baseline:1:1")[1].status == "wrong result"
    bodies = {"baseline": GOOD, "crash": BODIES["crash"]}
    mended = make_bundle(write_manifest(tmp_path, bodies), tmp_path)
    launch("open", "crash:1:1")
    run = launch("open", "baseline:1:1", "crash:1:1", BUNDLE=mended)
    assert run[1].status == "ok"
    assert "[recorded" in run[2].error


def test_opening_for_a_kernel_passes_over_the_routes_where_it_fails(launch):
    run = launch("open:good", "open:baseline", "baseline:1:1", backend="opencl,vulkan")
    assert run.backends == ["opencl", "vulkan", "vulkan"]
    [refused] = launch("open:baseline")
    assert refused.status == "wrong result"
    assert "opencl on" in refused.error


def test_the_cpu_says_what_it_lacks(launch):
    assert "C file to be compiled" in launch("open:good", backend="cpu")[0].error


def assert_barred_only_in_its_program(machine, launch, step, **settings):
    harmless = step.split(":")[0] + ":1:1"
    run = launch("open", step, "open", step, "open", harmless, "good:1:1", "hash", **settings)
    assert [s.status for s in run[1:4:2]] == ["device lost"] * 2
    assert "[recorded" in run[5].error
    assert [s.status for s in run[6:]] == ["ok"] * 2
    other = shutil.copy(LAUNCHER, machine.folder / "another")
    assert len(launch("open", harmless, program=other, **settings).backends) == 2
    assert_route_is_unharmed(machine, **settings)


def test_live_crashes_bar_a_kernel_only_in_the_program_that_had_them(machine, launch):
    assert_barred_only_in_its_program(machine, launch, f"live:1:{FAR}")


def test_a_crash_without_isolation_is_not_held_against_the_library(machine, launch, made):
    for _ in range(3):
        settings = {"backend": "opencl", "isolate": "off", "BUNDLE": made / "made.bundle"}
        process = machine.start("open", "hash", f"live:1:{FAR}", program=LAUNCHER, **settings)
        said, _ = process.communicate()
        assert process.returncode < 0 or "[recorded" in said.splitlines()[-1]
    assert launch("open", "hash", "good:1:1").backends == ["opencl"] * 3
    assert_route_is_unharmed(machine)


@pytest.mark.parametrize("pattern", ["bundle.own.good.*", "bundle.*.{hash}"])
def test_a_rule_can_name_one(machine, launch, pattern):
    rules = machine.folder / "rules.ini"
    rules.write_text("format = 1\n[all]\ndisable_kernel = bundle.*\nreason = a test\n")
    name = launch("open", "good:1:1", quirks=rules)[1].error.split(":")[0]
    pattern = pattern.format(hash=name.split(".")[-1])
    rules.write_text(f"format = 1\n[one]\ndisable_kernel = {pattern}\nreason = a test\n")
    run = launch("open", "good:1:1", "live:1:1", quirks=rules)
    assert "a rule disables it" in run[1].error
    assert run[2].status == "ok"


def test_a_power_cut_during_its_test_bars_only_it(machine, launch):
    copies = machine.folder / "copies"
    copies.mkdir()
    machine.install(vulkan={})
    launch("open", "good:1:1", backend="vulkan", WATCH_BOOT="first", WATCH_COPIES=copies, **WATCH)
    cache = next(c for c in copies.iterdir() if (intended_step(c) or "").startswith("bundle."))
    later = boot(machine, cache)
    run = launch("open", "good:1:1", "live:1:1", backend="vulkan", **later)
    assert "went down" in run[1].error
    assert run[2].status == "ok"
    reasons = machine.explain(**later)["vulkan"]["reasons"]
    [reason] = [reason for reason in reasons if "went down" in reason]
    assert reason.startswith("bundle.own.good.")


class TestOnAFakeCard:
    @pytest.fixture(scope="class")
    def guests(self, made):
        return fake_guests(made)

    @pytest.fixture
    def impatient(self, machine, guests):
        """A software driver would get ten times as long."""
        machine.install(cuda={})
        return {"backend": "cuda", "timeout": 1, **guests}

    def test_two_hangs_bar_it(self, machine, launch, impatient):
        for _ in range(2):
            run = launch("open", "hang:1:1", "good:1:1", **impatient)
            assert "hung" in run[1].error
            assert run[2].status == "ok"
        assert "[recorded" in launch("open", "hang:1:1", **impatient)[1].error
        assert_route_is_unharmed(machine, **impatient)

    def test_live_hangs_bar_it_only_in_their_program(self, machine, launch, impatient):
        assert_barred_only_in_its_program(machine, launch, "spin:1:2", **impatient)

    def test_a_long_launch_is_cut(self, machine, launch, guests):
        machine.install(cuda={"fault": "slow", "us": 200, "kernel": "good", "units": 4})
        assert launch("open", "good:5000:1", backend="cuda", **guests).backends == ["cuda"] * 2
        pieces = [d for _, d in machine.events("launch") if "good" in d[0]][2:]
        assert sum(int(groups) for _, groups, *_ in pieces) == 5000
        assert max(int(groups) for _, groups, *_ in pieces) * 200e-6 <= 0.1
        assert len(pieces) < 200

    def test_a_compiler_that_aborts_on_one_costs_only_that(self, machine, launch, guests):
        machine.install(cuda={"fault": "abort-in-compile", "kernel": "good"})
        run = launch("open", "good:1:1", "live:1:1", "hash", backend="cuda", **guests)
        assert [step.status for step in run] == ["ok", "driver failure", "ok", "ok"]
        assert machine.explain()["cuda"]["verdict"] == "ok"
