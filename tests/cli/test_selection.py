"""The choice of a route, replayed for machines that are not at hand."""

import json
from pathlib import Path

import pytest

AMD, NVIDIA, INTEL, QUALCOMM = 0x1002, 0x10DE, 0x8086, 0x5143
AMD_APP = "AMD Accelerated Parallel Processing"


def route(backend, device, vendor_id, pci="0000:03:00.0", **fields):
    kind = {"type": "discrete", "vendor_id": vendor_id, "pci": pci}
    return {"backend": backend, "device": device, **kind, **fields}


RADV = route("vulkan", "AMD Radeon RX 6900 XT (RADV NAVI21)", AMD, driver_id=3, driver="23.0.4")
ROCM = route("opencl", "gfx1030", AMD, platform=AMD_APP, driver="3513.0 (HSA1.1,LC)")
RUSTICL = route("opencl", "AMD Radeon RX 6900 XT (navi21)", AMD, platform="rusticl")
CLOVER = route("opencl", "Radeon RX 570 Series (POLARIS10)", AMD, platform="Clover")
SECOND = "0000:04:00.0"
NV_CUDA = route("cuda", "GeForce GTX TITAN X", NVIDIA, SECOND, compute_capability="5.2")
NV_VULKAN = route("vulkan", "GeForce GTX TITAN X", NVIDIA, SECOND, driver_id=4)
NV_OPENCL = route("opencl", "GeForce GTX TITAN X", NVIDIA, SECOND, platform="NVIDIA CUDA")
FERMI = {**NV_CUDA, "compute_capability": "2.1"}
IRIS = route("vulkan", "Intel(R) Xe Graphics", INTEL, "0000:00:02.0", type="integrated")
ADRENO = [route(api, "Adreno", QUALCOMM, None, type="integrated") for api in ("vulkan", "opencl")]
LAVAPIPE = route("vulkan", "llvmpipe", 0x10005, None, type="cpu", driver_id=13, driver="25.0.7")
CPU = {"backend": "cpu", "device": "CPU"}


@pytest.fixture
def explain(portbench):
    def run(routes, *options, system="linux", status=0, **variables):
        Path("m.json").write_text(json.dumps({"format": 1, "os": system, "routes": routes}))
        done = portbench(
            "explain", "--machine", "m.json", "--json", *options, status=status, **variables
        )
        return json.loads(done.stdout) if status == 0 else done.stderr

    return run


def name(entry):
    return entry["backend"], entry["device"]


def order(report):
    ranked = [entry for entry in report["routes"] if "rank" in entry]
    return [name(entry) for entry in sorted(ranked, key=lambda entry: entry["rank"])]


@pytest.mark.parametrize(
    "expected",
    [
        [NV_CUDA, NV_VULKAN, NV_OPENCL, CPU],
        [RADV, RUSTICL, ROCM, CPU],
        [NV_OPENCL, FERMI, CPU],
        [RADV, IRIS, CPU],
        [IRIS, ROCM, CPU],
        [ADRENO[1], ADRENO[0], CPU],
        [CPU, LAVAPIPE],
    ],
)
def test_order_whatever_the_listing(explain, expected):
    for routes in (expected, expected[::-1]):
        report = explain(routes)
        assert order(report) == [name(entry) for entry in expected]
        assert name(report["choice"]) == name(expected[0])
        assert all(entry["reasons"] for entry in report["routes"])


def test_a_verdict_comes_with_its_source(explain):
    assert "KataGo/issues/357" in explain([CLOVER])["routes"][0]["reasons"][0]


def test_one_card_is_one_device(explain):
    uuid = "6a40e3b5-df30-efc3-6696-9d306c0b9e50"
    by_uuid = [{**NV_OPENCL, "pci": None, "uuid": uuid}, {**NV_CUDA, "uuid": uuid}]
    twin = {**NV_CUDA, "pci": "0000:05:00.0"}
    report = explain([twin, *by_uuid, ROCM, NV_VULKAN, RADV])
    devices = [(entry["index"], entry["backend"]) for entry in report["routes"]]
    assert devices == [
        *[(0, "vulkan"), (0, "opencl")],
        *[(1, "vulkan"), (1, "cuda"), (1, "opencl")],
        *[(2, "cuda"), (3, "cpu")],
    ]
    assert report["routes"][2]["architecture"] == "maxwell"


@pytest.mark.parametrize(
    ("device", "expected"),
    [
        *[(text, NV_CUDA) for text in ("1", "04:00.0", "00000000:04:00.0", " titan ", "GPU-AB-12")],
        *[(text, RADV) for text in ("0", "6900", "gfx1030")],
    ],
)
def test_device_names(explain, device, expected):
    routes = [RADV, ROCM, {**NV_CUDA, "uuid": "ab-12"}, NV_VULKAN]
    assert name(explain(routes, PORTKERN_DEVICE=device)["choice"]) == name(expected)


def test_overrides(explain):
    routes = [RADV, CLOVER]
    assert explain(routes, PORTKERN_BACKEND=" OpenCL ")["choice"]["backend"] == "opencl"
    assert explain(routes, PORTKERN_BACKEND="cuda, cpu,vulkan")["choice"]["backend"] == "cpu"
    assert explain(routes, "--backend", "cpu", PORTKERN_BACKEND="vulkan")["choice"]["type"] == "cpu"
    assert explain(routes, PORTKERN_DISABLE="matrix, F16")["routes"][0]["disabled"] == [
        "f16",
        "matrix",
    ]
    assert "no route" in explain(routes, PORTKERN_BACKEND="cuda", status=3)
    assert "no device matches '9'" in explain(routes, PORTKERN_DEVICE="9", status=3)
    assert "is blocked" in explain([CLOVER], PORTKERN_DEVICE="570", status=3)
    assert "PORTKERN_BACKEND: 'metal'" in explain(routes, PORTKERN_BACKEND="metal", status=2)
    assert "PORTKERN_DISABLE: 'f17'" in explain(routes, PORTKERN_DISABLE="f17", status=2)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_user_rules_saved_on_windows(explain, encoding):
    rule = "format = 1\n[mine]\n  stack = radv\n  driver_from = 23\n  driver_below = 23.1\n"
    rule += "  device = 'RX 6900' # ours\n"
    rule += "  action = block\n  disable = f16\n  reason = défaut\n"
    Path("q.ini").write_text(rule, encoding=encoding, newline="\r\n")
    report = explain([RADV], PORTKERN_QUIRKS="q.ini")
    assert report["routes"][0]["reasons"] == ["défaut [mine]"]
    assert report["routes"][0]["disabled"] == ["f16"]
    assert report["choice"]["backend"] == "cpu"
    fixed = explain([{**RADV, "driver": "23.1.0"}], PORTKERN_QUIRKS="q.ini")
    assert fixed["routes"][0]["verdict"] == "ok"


def test_user_rules_pasted_from_a_web_page(explain):
    rule = "format = 1\n[mine]\n  device = RX 6900\n  action = demote\n  reason = ours\n"
    Path("q.ini").write_text(rule.replace(" ", "\N{NO-BREAK SPACE}"), encoding="utf-8")
    assert explain([RADV], PORTKERN_QUIRKS="q.ini")["routes"][0]["verdict"] == "demoted"


def test_a_bad_user_rule_gives_file_and_line(explain):
    Path("q.ini").write_text("format = 1\n\n[mine]\nstack = mesa\n", "utf-16", newline="\r\n")
    assert "q.ini:4: stack: 'mesa'" in explain([RADV], PORTKERN_QUIRKS="q.ini", status=2)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"format": 1,\n"routes": [}', "line 2 is not valid JSON"),
        (" \n", "it is empty"),
        ("[]", "format is missing"),
        ('{"format": 2, "routes": []}', "format 2 is unknown"),
        ('{"format": 1, "os": "Windows 11", "routes": []}', "os: 'Windows 11' is not one of linux"),
        ('{"format": 1}', "routes must be an array"),
        ('{"format": 1, "routes": [{"backend": "cuda"}]}', "routes[0]: device is missing"),
        (json.dumps({"format": 1, "routes": [{**RADV, "vendor_id": "AMD"}]}), "vendor_id must be"),
        (json.dumps({"format": 1, "routes": [{**RADV, "pci": "slot 3"}]}), "pci: 'slot 3'"),
    ],
)
def test_bad_machine_files(portbench, text, cause):
    Path("m.json").write_text(text)
    assert cause in portbench("explain", "--machine", "m.json", status=2).stderr


def test_this_machine_replays_as_it_is(portbench):
    Path("m.json").write_text(portbench("devices", "--json").stdout, encoding="utf-16")
    live = json.loads(portbench("explain", "--json").stdout)
    for entry in live["routes"]:
        entry.update({"kernels_estimated": True} if "kernels" in entry else {})
    assert json.loads(portbench("explain", "--json", "--machine", "m.json").stdout) == live
    assert {"cpu", "vulkan", "opencl"} <= {entry["backend"] for entry in live["routes"]}


def test_a_replay_of_windows_names_no_packages_of_debian(portbench, tmp_path):
    def card(backend, bus):
        pci = f"0000:0{bus}:00.0"
        return {"backend": backend, "device": "Radeon RX 6800", "type": "discrete", "pci": pci}

    machine = {"format": 1, "os": "windows", "routes": [card("vulkan", 1), card("opencl", 2)]}
    (tmp_path / "machine.json").write_text(json.dumps(machine))
    said = " ".join(portbench("explain", "--machine", "machine.json").stdout.split())
    assert said.count("no driver lists this card; install the newest driver") == 2
