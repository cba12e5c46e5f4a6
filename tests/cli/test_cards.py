"""Runs on several cards: what is measured, and what is left when one of them fails."""

import json
import os
import signal
from collections import Counter
from pathlib import Path

import pytest
from cards import FIRST, SECOND, finish, kinds, launches, on_cards, start, statuses, wait_until
from fake_drivers import HAVE_CUDA, driver_log

READ, PEAK, LAUNCH = "memory.read-small", "peak.f32-small", "latency.queued"
COPY = "memory.upload.pinned.1k"
TWO_POCL = {"POCL_DEVICES": "pthread basic"}


def cases(*names):
    return ["run", "--json", *(f"--case={name}" for name in names)]


def test_transfers_peaks_and_latency_on_two_devices(portbench):
    command = cases("memory.*.1k", "memory.*.4m", "peak.*", "latency.*")
    report = json.loads(portbench(*command, "--backend=opencl", **TWO_POCL).stdout)
    for index in {route["index"] for route in report["routes"]}:
        results = {r["case"]: r for r in report["results"] if r["index"] == index}
        for way in ("upload.pageable", "upload.pinned", "download.pageable", "download.pinned"):
            for name, size in (("1k", 2**10), ("4m", 2**22)):
                result = results[f"memory.{way}.{name}"]
                assert result["bytes"] == size
                assert result["rate"] * result["seconds"] == pytest.approx(size / 1e9)
        for kind in ("f32", "f64", "int32"):
            assert results[f"peak.{kind}-small"]["rate"] > 0
        assert results["peak.matrix-f16-small"]["status"] == "skipped"
        launch = results["latency.launch"]
        assert (launch["unit"], launch["rate"] * launch["seconds"]) == ("calls/s", pytest.approx(1))
    assert len(report["routes"]) == 2
    assert all(r["open_seconds"] > 0 and r["first_call_seconds"] > 0 for r in report["routes"])
    assert report["gpus"] == 0


def test_a_kernel_is_a_share_of_the_ceiling_that_limits_it(portbench):
    command = cases("gemm.f32.square-512", "gemm.f32.vector", "hash.xxh3.small-4k", READ, PEAK)
    report = json.loads(portbench(*command, "--backend=cpu", "-o", "r.json").stdout)
    vector, square, xxh3, read, peak = report["results"]
    assert [r["limit"] for r in (square, vector, xxh3)] == ["f32", "memory", "memory"]
    assert square["share"] == pytest.approx(square["rate"] / peak["rate"])
    assert xxh3["share"] == pytest.approx(xxh3["rate"] / read["rate"], rel=0.01)
    assert vector["share"] * read["rate"] * vector["seconds"] == pytest.approx(
        2**26 / 1e9, rel=0.01
    )
    assert json.loads(Path("r.json").read_text()) == report
    shown = portbench("show", "r.json").stdout
    assert f"{100 * square['share']:.0f}%  of f32" in shown
    assert "Choice: cpu" in shown


def test_a_tensor_operation_is_a_share_of_the_copy(portbench):
    command = cases("tensor.*", READ, "memory.copy-small")
    report = json.loads(portbench(*command, "--backend=cpu", "-o", "r.json").stdout)
    channel, _, copy = report["results"]
    pixels = 22 * 361
    assert channel["bytes"] == 2 * 4 * 256 * pixels + 2 * 4 * 256 + pixels
    assert channel["rate"] * channel["seconds"] == pytest.approx(channel["bytes"] / 1e9)
    assert (channel["unit"], channel["limit"], channel["ceiling"]) == ("GB/s", "copy", copy["rate"])
    assert channel["share"] == pytest.approx(channel["rate"] / copy["rate"])
    assert "%  of copy" in portbench("show", "r.json", "--html", "r.html").stdout
    for words in ("Tensor operations in f32", "% of copy ceiling"):
        assert words in Path("r.html").read_text()
    portbench("compare", "r.json", "r.json")


@pytest.mark.parametrize(
    ("fault", "status", "cause"),
    [
        ("crash-in-launch", "failed", "crashed with signal 11"),
        ("wrong", "wrong", "counted"),
        ("lose", "failed", ""),
    ],
)
def test_one_cards_failure_hides_no_other_result(portbench, tmp_path, fault, status, cause):
    # The fault spares the known-answer tests, and strikes while the case is timed.
    driver = {"cards": 2, "fault": fault, "card": 0, "kernel": "peak", "after": 2}
    done = portbench(
        *cases(COPY, LAUNCH), "--backend=opencl,cpu", status=1, **on_cards(tmp_path, opencl=driver)
    )
    report = json.loads(done.stdout)
    assert statuses(report) == {
        (COPY, "opencl", FIRST): "ok",
        (LAUNCH, "opencl", FIRST): status,
        (COPY, "opencl", SECOND): "ok",
        (LAUNCH, "opencl", SECOND): "ok",
        (COPY, "cpu", ""): "ok",
        (LAUNCH, "cpu", ""): "ok",
    }
    [broken] = [r for r in report["results"] if r["status"] != "ok"]
    assert cause in broken["reason"]
    assert "seconds" not in broken
    assert [f["pci"] for f in report["findings"] if f["severity"] == "error"] == [FIRST]


def test_a_crash_costs_only_its_own_route_to_the_card(portbench, tmp_path):
    crash = {"fault": "crash-in-launch", "kernel": "memory_read", "after": 3}
    variables = on_cards(tmp_path, opencl=crash, vulkan={})
    command = ["run", "--case", READ, "--case", COPY, "--device=0", "-o", "r.json"]
    done = portbench(*command, status=1, **variables)
    results = statuses(json.loads(Path("r.json").read_text()))
    assert [results[case, "vulkan", FIRST] for case in (READ, COPY)] == ["ok", "ok"]
    assert [results[case, "opencl", FIRST] for case in (READ, COPY)] == ["failed", "failed"]
    assert f"{READ} on opencl: the driver crashed" in done.stdout


def test_a_driver_that_never_answers_is_given_up(tmp_path):
    variables = on_cards(
        tmp_path, opencl={"cards": 2, "fault": "slow", "kernel": "peak", "us": 300_000, "card": 0}
    )
    run = start(*cases(LAUNCH), "--backend=opencl", PORTKERN_TIMEOUT=1, **variables)
    # Only the worker launches this kernel more than twice.
    wait_until(lambda: len(launches(tmp_path, "peak")) > 3, run)
    os.kill(launches(tmp_path, "peak")[-1], signal.SIGSTOP)
    first, second = finish(run, 1)["results"]
    assert "gave no answer" in first["reason"]
    assert second["status"] == "ok"


@pytest.mark.parametrize(
    ("arguments", "card", "status"),
    [
        ([], {}, "untried"),
        (["run"], {}, "ok"),
        (["--backend=opencl,vulkan"], {}, "ok"),
        ([], {"fault": "busy"}, "ok"),
    ],
    ids=["default", "run", "backend", "no GPU works"],
)
def test_the_default_run_leaves_out_software_beside_a_gpu(
    portbench, tmp_path, arguments, card, status
):
    lavapipe = {"VK_DRIVER_FILES": os.environ["VK_DRIVER_FILES"]}
    lavapipe["VK_ICD_FILENAMES"] = lavapipe["VK_DRIVER_FILES"]
    variables = on_cards(tmp_path, opencl=card) | lavapipe
    done = portbench(*arguments, f"--case={COPY}", "-o", "report.json", **variables)
    report = json.loads(Path("report.json").read_text())
    (route,) = [r for r in report["routes"] if r["backend"] == "vulkan" and r["type"] == "cpu"]
    assert route["status"] == status
    assert ((COPY, "vulkan", "") in statuses(report)) == (status == "ok")
    assert ("left out because a GPU works" in " ".join(done.stdout.split())) == (status != "ok")


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="a spare context needs a core")
@pytest.mark.parametrize(("memory", "contexts"), [("16G", 2), ("4G", 1)])
def test_a_large_card_gets_a_spare_context_to_compile_in(portbench, tmp_path, memory, contexts):
    # The first kernel's test is slow, as its compilation would be.
    slow = {"memory": memory, "fault": "slow", "kernel": "gemm", "us": 20_000, "times": 3}
    command = cases("gemm.f32.square-512", "conv.f32.go-small")
    done = portbench(*command, "--backend=opencl", **on_cards(tmp_path, opencl=slow))
    assert set(statuses(json.loads(done.stdout)).values()) == {"ok"}
    opens = Counter(pid for _, pid, event, _ in driver_log(tmp_path) if event == "open")
    assert min(max(opens.values()), 2) == contexts


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_keeps_what_is_done(tmp_path, number):
    slow = {"cards": 2, "fault": "slow", "kernel": "peak", "us": 100_000}
    page = tmp_path / "page.html"
    run = start(*cases(COPY, LAUNCH), "--html", page, **on_cards(tmp_path, opencl=slow))
    wait_until(lambda: len(launches(tmp_path, "peak")) > 3, run)
    worker = launches(tmp_path, "peak")[-1]
    run.send_signal(number)
    report = finish(run, 130)
    assert report["interrupted"]
    assert [key for key, status in statuses(report).items() if status == "ok"] == [
        (COPY, "opencl", FIRST)
    ]
    assert "untried" in [route["status"] for route in report["routes"] if route["pci"] == SECOND]
    assert COPY in page.read_text()
    assert not Path(f"/proc/{worker}").exists()


@pytest.mark.parametrize(
    ("driver", "variant"),
    [({}, "memory.copy.baseline"), ({"fault": "wrong", "kernel": "memory_copy"}, "driver")],
)
def test_nvidias_vulkan_copies_with_a_kernel_unless_it_is_wrong(
    portbench, tmp_path, driver, variant
):
    done = portbench(
        *cases("memory.copy*"), "--backend=vulkan", **on_cards(tmp_path, vulkan=driver)
    )
    [result] = json.loads(done.stdout)["results"]
    assert (result["status"], result["variant"]) == ("ok", variant)


def test_required_gpus(portbench, tmp_path):
    command = [*cases(COPY), "--backend=opencl", "--require-gpus"]
    two = on_cards(tmp_path, opencl={"cards": 2})
    assert json.loads(portbench(*command, 2, **two).stdout)["gpus"] == 2
    assert "2 of 3 GPUs work" in portbench(*command, 3, status=1, **two).stderr
    busy = on_cards(tmp_path, opencl={"cards": 2, "fault": "busy", "card": 1})
    report = json.loads(portbench(*command, 2, status=1, **busy).stdout)
    assert (report["gpus"], report["required_gpus"]) == (1, 2)
    assert statuses(report)[COPY, "opencl", FIRST] == "ok"


def test_transfers_are_timed_from_each_numa_node(portbench, tmp_path):
    near, far = sorted(os.sched_getaffinity(0))[:2]
    variables = on_cards(tmp_path, opencl={"fault": "far-core", "code": near, "us": 5000})
    # This driver goes by the thread that calls it, where a card goes by the memory.
    variables["PORTKERN_ISOLATE"] = "off"
    variables["HWLOC_SYNTHETIC"] = f"pack:2 numa:1 pu:1(indexes={near},{far})"
    command = [*cases("memory.upload.pinned.16m", LAUNCH), "--backend=opencl"]
    report = json.loads(portbench(*command, HWLOC_THISSYSTEM=1, **variables).stdout)
    assert report["system"]["numa_nodes"] == [0, 1]
    assert [r.get("numa_node") for r in report["results"]] == [0, 1, None]
    assert report["results"][1]["numa_memory"] in ("bound", "first-touch")
    [finding] = [f for f in report["findings"] if "numa" in f["kind"]]
    assert finding["pci"] == FIRST
    assert "--cpunodebind=0" in finding["advice"]


def test_memory_without_cores_is_no_node_to_run_on(portbench):
    command = [*cases(COPY), "--backend=cpu"]
    report = json.loads(portbench(*command, HWLOC_SYNTHETIC="pack:2 [numa] [numa] pu:2").stdout)
    assert [r["numa_node"] for r in report["results"]] == [0, 2]


def test_the_cards_facts_reach_the_report(portbench, tmp_path):
    variables = on_cards(tmp_path, "cards=2;width=4", opencl={"cards": 2})
    report = json.loads(portbench(*cases(READ), "--device", SECOND, **variables).stdout)
    [card] = report["cards"]
    assert (card["pci"], card["pcie_width"], card["pcie_max_width"]) == (SECOND, 4, 16)
    assert any("link" in kind for kind in kinds(report))


@pytest.mark.parametrize(("fault", "cause"), [("crash", "crashed"), ("hang", "gave no answer")])
def test_a_broken_nvml_costs_only_its_facts(portbench, tmp_path, fault, cause):
    variables = on_cards(tmp_path, f"fault={fault}", opencl={})
    done = portbench(*cases(COPY), "--backend=opencl", PORTKERN_TIMEOUT=1, **variables)
    report = json.loads(done.stdout)
    assert statuses(report) == {(COPY, "opencl", FIRST): "ok"}
    assert cause in report["sensors_failure"]


@pytest.mark.skipif(not HAVE_CUDA, reason="this build has no CUDA backend")
def test_a_driver_too_old_for_the_embedded_code(portbench, tmp_path):
    variables = on_cards(tmp_path, cuda={"level": "11.4", "driver": "470.256.02"})
    report = json.loads(portbench(*cases(COPY), "--backend=cuda", **variables).stdout)
    assert report["routes"][0]["old_code"]
    assert any("old" in kind for kind in kinds(report))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--soak", "0"], "--soak: '0' is not a whole number from 1"),
        (["--soak", "1h"], "--soak: '1h'"),
        (["--soak", "5", "--variant", "*"], "--variant does not go with --soak"),
        (["--require-gpus", "-1"], "--require-gpus: '-1'"),
        (["--html", "nowhere/page.html"], "cannot write nowhere/page.html"),
        (["-o", "."], "cannot write .: Is a directory"),
        (["-o", ""], "name is empty"),
        (["-o", "same", "--html", "same"], "it is the same file as the output same"),
    ],
)
def test_bad_options_are_refused_before_any_work(portbench, arguments, cause):
    assert cause in portbench(*arguments, status=2).stderr
