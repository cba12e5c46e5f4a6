"""Each fault gives its finding, and its healthy twin gives none."""

import json
import random

import pytest
from host import AMD, INTEL, PRINT_FACTS
from reports import (
    card,
    change,
    healthy,
    scale,
    seat,
    select,
    transfers,
    with_soak,
    without_transfers,
)

STEADY = [40000 + 100 * (i % 3) for i in range(40)]
CPU = {"backend": "cpu", "device": "Xeon", "pci": "", "type": "cpu", "index": 9}


@pytest.fixture
def expect(show):
    """Checks that the findings are just these, as "severity kind", and that they say `words`."""

    def check(report, *kinds, words=()):
        findings = json.loads(show(report, "--json"))["findings"]
        assert [f"{each['severity']} {each['kind']}" for each in findings] == list(kinds), findings
        said = " ".join(f"{each['text']} {each['advice']}" for each in findings)
        for word in words:
            assert word in said
        return findings

    return check


def missing(report, backend, reason):
    report["machine"]["missing"][backend] = reason
    report["routes"].append({"backend": backend, "status": "unavailable", "reason": reason})
    return report


def test_healthy_hosts(expect, show):
    report = with_soak(healthy(4, nodes=(0, 1)), *[STEADY] * 4)
    for index in range(4):
        scale(select(report["results"], index=index), 1 - 0.025 * index)
    scale(select(report["results"], numa_node=1), 0.88)
    expect({**report, "required_gpus": 4, "findings": [{"kind": "stale"}]})
    assert show(report).endswith("Findings: nothing wrong was found.\n")


def test_a_sandboxed_h200_at_its_power_cap(expect, host):
    host.file("/.dockerenv")
    settings = "max_generation=5;memory=143771;power=222;clock=1400;throttle=power-cap"
    report = healthy(facts=host.facts(None, None, nvml=settings, NVIDIA_VISIBLE_DEVICES="void"))
    scale(select(report["results"], "pinned"), 1.7)
    expect(with_soak(report, [40000 - 80 * i for i in range(40)]))
    report["cards"] = host.facts(None, nvml="fault=unsupported")["cards"]
    expect(report)


@pytest.mark.parametrize(
    ("settings", "kind", "words"),
    [
        ("width=4", "warning link", ["PCIe 4 x4", "PCIe 4 x16", "Reseat"]),
        ("generation=1", "warning link", ["PCIe 1 x16", "firmware"]),
        ("slot_generation=3", "note link", ["all that the slot allows"]),
        ("generation=1;width=8;load=3", None, []),
        ("replays=200", "warning pcie-errors", ["400 corrected", "riser"]),
        ("replays=1", "note pcie-errors", ["harmless"]),
        ("uncorrected=1", "error ecc-errors", ["2 uncorrected"]),
        ("corrected=50", "warning ecc-errors", ["100 corrected"]),
        ("throttle=thermal,hardware-slowdown;temperature=91", "warning throttling", ["91 C"]),
        ("throttle=power-brake", "warning throttling", ["power brake"]),
        ("throttle=hardware-slowdown", "warning throttling", ["hardware slowdown"]),
        ("throttle=power-cap,clock-setting", None, []),
        ("limit=150;power=150", "warning power-limit", ["-i 0000:01:00.0 -pl 220"]),
        ("limit=150;power=90", "note power-limit", ["150 W"]),
        ("jobs=2;busy=80", "warning in-use", ["2 other jobs", "80% busy"]),
        ("jobs=1", "note in-use", ["1 other job "]),
        ("busy=20", None, []),
        ("free=512", "warning in-use", ["0.5 of its 4.0 GiB"]),
        ("fault=lost;after=3", "error card-lost", ["fell off"]),
    ],
)
def test_what_nvml_shows(expect, host, settings, kind, words):
    facts = host.facts(None, None, nvml=f"cards=2;card=0;{settings}")
    report = without_transfers(healthy(2, facts=facts))
    for finding in expect(report, *filter(None, [kind]), words=words):
        assert (finding["pci"], finding["device"]) == ("0000:01:00.0", "NVIDIA GeForce RTX 3070")


def test_a_link_is_judged_only_under_load(expect, host):
    host.nvidia(link=(1, 16))
    expect(without_transfers(healthy(facts=host.facts())))
    report = healthy(facts=host.facts(None))
    expect(report)  # its transfers beat the link that was read
    expect(without_transfers(report), "warning link")
    expect({**report, "results": []})


def test_slots_and_chipsets(expect, host):
    host.nvidia(1, link=(4, 4), slot=(4, 4))
    host.nvidia(2, above=host.port("20:00.0", (3, 4), above=host.port("00:1c.0", (3, 4))))
    report = without_transfers(healthy(2, facts=host.facts(None)))
    expect(report, "warning link", "warning link", words=["slot allows", "only PCIe 3 x4"])


def test_old_errors_and_a_passing_flag(expect):
    report = healthy()
    change(report["cards"], throttling=["thermal"], throttled_readings={"thermal": 1})
    change(report["cards"], errors={"pcie_corrected": 5000, "ecc_corrected": 70})
    expect(report)
    change(report["cards"], errors={"ecc_uncorrected": 3}, new_errors={"pcie_fatal": 1})
    expect(report, "error pcie-errors", "warning ecc-errors", words=["before the run"])


def test_a_slow_numa_node(expect):
    report = healthy(nodes=(0, 1))
    scale(select(report["results"], ".4k", numa_node=1), 0.3)
    scale(select(report["results"], "pinned.64m", numa_node=1), 0.5)
    expect(report)
    change(select(report["results"], "pageable", numa_node=0), rate=4.46)
    change(select(report["results"], "pageable", numa_node=1), rate=2.73)
    words = ["2.73 GB/s on NUMA node 1", "4.46 GB/s on node 0", "--cpunodebind=0 --membind=0"]
    expect(report, "warning numa", words=words)
    change(report["cards"], numa_node=1)
    expect(report, "warning numa", words=["memory modules"])
    change(report["results"], spread=0.3)
    expect(report)


def test_no_large_gap_between_nodes_is_hidden(expect):
    report = healthy(nodes=(0, 1))
    scale(select(report["results"], "upload.pinned.256m", numa_node=1), 0.4)
    expect(report, "warning numa", words=["10.0 GB/s on NUMA node 1"])

    noisy = healthy(nodes=(0, 1))
    change(noisy["results"], spread=0.5)
    scale(select(noisy["results"], "pageable", numa_node=1), 0.2)
    expect(noisy, "warning numa", words=["1.80 GB/s on NUMA node 1"])

    one_route = healthy(nodes=(0, 1))
    for node in (0, 1):
        one_route["results"] += transfers(seat(0, "vulkan"), numa_node=node)
    scale(select(one_route["results"], "pinned", backend="vulkan", numa_node=1), 0.7)
    expect(one_route, "warning numa", words=["17.5 GB/s on NUMA node 1"])


def test_pinned_transfers_far_below_the_link(expect):
    report = healthy()
    change(select(report["results"], "download.pinned"), rate=6)
    expect(report, "warning slow-transfers", words=["Downloads", "6.00 GB/s", "31.5 GB/s"])
    expect({**report, "local_ranks": 4})
    change(report["routes"], disabled=["pinned"])
    expect(report)


def test_one_card_slower_than_its_twins(expect):
    report = healthy(4)
    scale(select(report["results"], "gemm", index=2), 0.7)
    [finding] = expect(report, "warning slow-card", words=["arithmetic", "30% less", "Swap"])
    assert finding["pci"] == "0000:03:00.0"
    report["cards"][2]["power_limit_w"] = 120
    expect(report, "warning power-limit", "warning slow-card", words=["cause is its lowered power"])
    report["cards"][2].update(power_limit_w=220, device_id=0x2488)
    expect(report)


def test_a_slow_twin_must_be_slow_beyond_noise(expect):
    report = healthy(2)
    scale(select(report["results"], "gemm.f32", index=1, backend="opencl"), 0.5)
    expect(report)
    scale(select(report["results"], "gemm", index=1), 0.8)
    change(report["results"], spread=0.15)
    expect(report)


def test_a_twin_that_is_slow_in_the_soak_or_on_its_link(expect):
    report = with_soak(healthy(2), STEADY, [rate / 2 for rate in STEADY])
    change(report["soak"]["cards"][1]["samples"], throttling=["thermal"])
    expect(report, "warning throttling", "warning slow-card", words=["the soak", "by heat"])
    report = healthy(2)
    report["cards"][1]["pcie_width"] = 4
    scale(select(report["results"], "pinned", index=1), 0.25)
    expect(report, "warning link", "warning slow-card", words=["cause is its link"])


def test_three_of_four_cards_are_not_in_the_container(expect, show, host):
    for bus in range(1, 5):
        host.nvidia(bus)
    for minor in range(1, 4):
        (host.root / f"dev/nvidia{minor}").unlink()
    host.file("/.dockerenv")
    report = healthy(facts=host.facts())
    expect(report, *["warning hidden-card"] * 3, words=["container", "/dev/nvidia3"])
    expect({**report, "required_gpus": 1}, *["note hidden-card"] * 3)
    expect({**report, "rank": 0}, *["note hidden-card"] * 3)
    report = {**healthy(), "cards": [card(index) for index in range(4)], "required_gpus": 4}
    text = " ".join(show(report).split())
    assert "Findings error: 1 of the 4 required GPUs works. What to do:" in text
    assert "warning: NVIDIA GPU 10de:2484 at 0000:02:00.0, 0000:03:00.0, 0000:04:00.0: The" in text
    assert text.count("warning:") == 1


UNREGISTERED = {"backend": "opencl", "vendor_id": 0x10DE, "library": "/usr/lib/libnvidia-opencl.so"}


@pytest.mark.parametrize(
    ("facts", "system", "severity", "word"),
    [
        ({"kernel_driver": "none"}, {}, "warning", "No kernel driver"),
        ({"kernel_driver": "nouveau"}, {}, "warning", "nouveau"),
        ({"kernel_driver": "vfio-pci"}, {}, "note", "virtual machine"),
        ({"nodes": {"/dev/dri/renderD129": "denied"}}, {}, "warning", "group that owns /dev/dri"),
        ({"nodes": {"/dev/nvidia1": "missing"}}, {}, "warning", "power cables"),
        ({"mig": True}, {}, "warning", "MIG"),
        ({}, {"variables": {"CUDA_VISIBLE_DEVICES": "0"}}, "warning", "CUDA_VISIBLE_DEVICES"),
        ({}, {"variables": {"ROCR_VISIBLE_DEVICES": "0"}}, "warning", "dmesg"),
        ({}, {"unregistered_drivers": [UNREGISTERED]}, "warning", "no manifest"),
        ({"vendor_id": INTEL, "integrated": True}, {}, "note", "Install its driver"),
    ],
)
def test_why_a_card_is_hidden(expect, facts, system, severity, word):
    report = {**healthy(), "cards": [card(0), {**card(1), **facts}], "system": system}
    [finding] = expect(report, f"{severity} hidden-card", words=[word])
    assert finding["pci"] == "0000:02:00.0"


def test_a_driver_that_was_updated_without_a_restart(expect, host):
    host.nvidia()
    report = missing(healthy(0, facts=host.facts(nvml="fault=mismatch")), "cuda", "error 803")
    expect(report, "warning hidden-card", words=["different versions"])


def test_cards_that_were_not_asked_for_are_not_hidden(expect):
    report = healthy(2)
    report["cards"][1].update(other_jobs=1, busy_before_percent=100, pcie_generation=1)
    expect({**report, **{key: select(report[key], index=0) for key in ("routes", "results")}})
    cards = [card(0), {**card(1), "vendor_id": AMD, "kernel_driver": "amdgpu"}]
    expect({**healthy(backends=["cuda"]), "cards": cards})
    report = {**healthy(backends=["vulkan"]), "cards": cards}
    expect(report, "note hidden-card", words=["not shown by vulkan"])


def test_routes_without_addresses(expect):
    report = healthy(2, backends=["opencl"])
    for entries in (report["machine"]["routes"], report["routes"], report["results"]):
        change(entries, pci="")
    expect(report)
    report["cards"].append(card(2))
    expect(report, "warning hidden-card", words=["Of 3 cards", "1 is not shown"])
    report["cards"] = [card(0), {**card(1), "uuid": "GPU-AB-cd", "power_limit_w": 100}]
    report["machine"]["routes"][1]["uuid"] = "abcd"
    expect(report, "warning power-limit")


def test_routes_that_are_missing_blocked_or_demoted(expect):
    report = healthy(backends=["vulkan"])
    gap = {**seat(0, "cuda"), "status": "unavailable", "reason": "no driver lists this card"}
    report["routes"].append(gap)
    report["routes"][0].update(verdict="demoted", reasons=["it miscompiles"])
    report["system"]["variables"] = {"CUDA_VISIBLE_DEVICES": "1"}
    expect(report, "note route", words=["demoted: it miscompiles", "through cuda", "CUDA_VISIBLE"])
    report["routes"][0].update(verdict="blocked", status="unavailable")
    expect({**report, "results": []}, "warning route", words=["blocked"])
    report = missing(healthy(2, backends=["cuda", "vulkan"]), "opencl", "no platform")
    report["system"]["unregistered_drivers"] = [UNREGISTERED]
    expect(report, "note missing-backend", words=["/etc/OpenCL/vendors"])
    report = missing(healthy(backends=["vulkan", "opencl"]), "cuda", "no libcuda.so.1")
    change(report["machine"]["routes"] + report["cards"], vendor_id=AMD)
    expect(report)


def test_old_drivers(expect):
    report = healthy()
    report["routes"][0]["old_code"] = True
    expect(report, "warning old-driver", words=["Update NVIDIA's driver"])
    report["machine"]["routes"][0]["compute_capability"] = "6.1"
    expect(report, "note old-driver", words=["The card is too old"])
    report = healthy()
    reason = "this build has no code that this card and driver can load (CUDA 11.4)"
    change(select(report["routes"] + report["results"], backend="cuda"), status="failed")
    change(select(report["routes"] + report["results"], backend="cuda"), reason=reason)
    expect(report, "warning old-driver", words=["CUDA 11.4"])
    reason = "the driver has CUDA 6.5, and 7.0 is needed"
    expect(missing(healthy(backends=["opencl"]), "cuda", reason), "warning old-driver")


def test_who_is_to_blame(expect):
    report = healthy(2)
    change(select(report["results"], "f16", index=0), status="skipped")
    expect(report)
    change(select(report["results"], "f32", index=0, backend="cuda"), status="wrong", reason="C[3]")
    expect(
        report,
        "error driver-fault",
        words=["PORTKERN_BACKEND=vulkan", "C[3]", "wrong results on cuda"],
    )
    change(select(report["results"], "f32", index=0, backend="vulkan"), status="failed")
    expect(report, "error driver-fault", words=["PORTKERN_BACKEND=opencl"])
    change(select(report["results"], "f32", index=0), status="wrong")
    expect(report, "error card-fault", words=["points at the card"])
    change(select(report["results"], "f32"), status="wrong")
    expect(report, "error driver-fault", "error driver-fault", words=["Every card fails"])


def test_faults_with_less_to_go_on(expect):
    report = healthy()
    change(select(report["results"], "upload.pinned"), status="wrong")
    expect(report, "error fault", words=["may be the driver or the card"])
    report = healthy(backends=["vulkan"])
    report["routes"].append({**seat(0, "cuda"), "status": "failed", "reason": "it crashed"})
    expect(report, "error driver-fault", words=["it crashed", "PORTKERN_BACKEND=vulkan"])
    report = healthy()
    report["results"].append({**CPU, "case": "gemm.f32.odd", "status": "wrong"})
    expect(report, "error fault", words=["No GPU is involved"])


@pytest.mark.parametrize(
    ("rates", "kind", "words"),
    [
        ([330, 0, 250, 120, 300] * 8, "warning soak-unsteady", ["between 0 and 330"]),
        (([330] * 7 + [0]) * 5, "warning soak-unsteady", ["Do not tune"]),
        ([330] * 20 + [0] + [330] * 19, None, []),
        ([400] * 12 + [250] * 28, "warning soak-sags", ["from 400 to 250", "heat"]),
        ([400] * 12 + [365] * 28, None, []),
    ],
)
def test_the_course_of_a_soak(expect, rates, kind, words):
    expect(with_soak(healthy(), rates), *filter(None, [kind]), words=words)


def test_a_card_that_fails_in_the_soak(expect):
    report = with_soak(healthy(), STEADY)
    change(report["soak"]["cards"], status="wrong", failed_at=41, failed_load=100)
    report["routes"][0]["status"] = "wrong"
    expect(report, "error soak-failed", words=["wrong result", "41 s, at 100% load", "overclock"])


def test_soaks_that_never_ended(expect):
    cards = [{**seat(index, "cuda"), "power_w": 310, "temperature_c": 70} for index in range(4)]
    soak = {"time": "2026-01-31T12:00:00Z", "elapsed": 12, "load": 75, "cards": cards}
    report = {**healthy(), "unfinished_soaks": [soak]}
    expect(report, "note soak-killed", words=["stayed up"])
    soak["rebooted"] = True
    words = ["75% load on the ramp", "1,240 W", "at the power supply.", "PORTKERN_DUTY", "Xid"]
    expect(report, "error host-went-down", words=words)
    soak["load"], cards[1]["temperature_c"] = 100, 96
    expect(report, "error host-went-down", words=["at full load", "points at the cooling"])


def test_the_run_as_a_whole(expect):
    report = {**healthy(), "required_gpus": 2, "interrupted": True}
    expect(report, "error too-few-gpus", "note interrupted", words=["shows only 1"])
    aside = [{"backend": api, "pci": "0000:77:00.0"} for api in ("cuda", "opencl")]
    report = {**healthy(), "required_gpus": 3, "machine": {"routes": aside}}
    expect(report, "error too-few-gpus", words=["shows only 2"])
    expect({**healthy(), "sensors_failure": "hung"}, "warning sensors-failed", words=["hung"])
    report = healthy(0)
    report["routes"].append({**CPU, "status": "ok"})
    expect(report)  # as with --backend cpu
    expect(missing(report, "vulkan", "no driver"), "warning no-gpu")


def test_advice_for_a_host_without_a_gpu(expect, host):
    def advice():
        report = missing(healthy(0, facts=host.facts()), "vulkan", "no driver")
        return expect(report, "warning no-gpu")[0]["advice"]

    host.file("/.dockerenv")
    assert "give this container the cards" in advice()
    host.port("00:01.0", (4, 16))
    assert "check its seating" in advice()
    host.file("/proc/cpuinfo", "processor\t: 0\nflags\t\t: fpu hypervisor lahf_lm")
    assert advice().startswith("This is a virtual machine.")
    assert "container" not in advice()
    host.file("/proc/sys/kernel/osrelease", "5.15.167.4-microsoft-standard-WSL2")
    assert "from Windows" in advice()


def test_advice_for_windows_names_nothing_of_linux(expect):
    report = {**healthy(), "sensors_failure": "hung", "unfinished_soaks": [{"rebooted": True}]}
    report["machine"]["os"] = "windows"
    for finding in expect(report, "error host-went-down", "warning sensors-failed"):
        assert "Event Viewer" in finding["advice"]


def test_fields_of_any_type(show):
    report = with_soak(healthy(2, nodes=(0, 1)), STEADY, [330, 0, 250, 120] * 4)
    report["cards"].append({**card(2), "nodes": {"/dev/kfd": "denied"}})
    change(report["cards"], errors={"pcie_fatal": 1}, new_errors={"pcie_fatal": 1}, pcie_width=4)
    change(select(report["results"], "f32", backend="cuda"), status="wrong", reason="bad")
    report["system"] = {
        "variables": {"VK_DRIVER_FILES": "x"},
        "unregistered_drivers": [UNREGISTERED],
    }
    report["unfinished_soaks"] = [{"rebooted": True, "load": 50, "cards": [{"power_w": 300}]}]
    missing(report, "opencl", "none")
    odd = [None, True, -1, 0, 1e308, "", "\x1b[2J%s" + "é" * 900, [], [1, "a"], {}, {"a": []}]
    draw = random.Random(1)

    def spoil(value, share):
        if draw.random() < share:
            return draw.choice(odd)
        if isinstance(value, dict):
            return {name: spoil(inner, share) for name, inner in value.items()}
        return [spoil(inner, share) for inner in value] if isinstance(value, list) else value

    for share in (0.02, 0.1, 0.3) * 2:
        spoilt = {name: spoil(value, share) for name, value in report.items()}
        spoilt |= {"format": 1, "results": [spoil(each, share) for each in report["results"]]}
        for finding in json.loads(show(spoilt, "--json"))["findings"]:
            assert finding.keys() >= {"kind", "severity", "text", "advice"}
            assert (finding["text"] + finding["advice"] + finding.get("device", "")).isprintable()
        assert "\x1b" not in show(spoilt, command=[PRINT_FACTS])
