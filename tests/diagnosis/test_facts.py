"""What is read from sysfs and NVML, and how readings add up."""

import os
import signal

import pytest
from host import AMD, AMD_HOST, INTEL, NVIDIA, PRINT_FACTS, set_link, write


def link(card, name="pcie"):
    return card.get(f"{name}_generation"), card.get(f"{name}_width")


def test_a_card_on_the_bus(host):
    write(host.nvidia(link=(1, 8), slot=(3, 8)), numa_node=1)
    assert host.card(arguments=["--no-nvml"], nvml="fault=crash") == {
        "pci": "0000:01:00.0",
        "vendor_id": NVIDIA,
        "device_id": 0x2484,
        "kernel_driver": "nvidia",
        "numa_node": 1,
        "nodes": {"/dev/nvidia0": "ok", "/dev/nvidiactl": "ok", "/dev/nvidia-uvm": "ok"},
        "pcie_generation": 1,
        "pcie_width": 8,
        "pcie_max_generation": 4,
        "pcie_max_width": 16,
        "pcie_slot_generation": 3,
        "pcie_slot_width": 8,
        "readings": 0,
    }


def test_only_gpus_are_listed_and_in_order(host):
    host.device("c1:00.0", AMD, 0x120000, driver="amdgpu")
    host.device("41:00.0", NVIDIA, 0x030200, driver="vfio-pci")
    host.device("81:00.0", NVIDIA, 0x030200)
    host.device("02:00.0", 0x1A03, 0x030000, driver="ast")
    host.device("03:00.0", AMD, 0x030000, driver="radeon", id=0x515E)
    host.device("00:01.0", 0x1234, 0x030000)
    host.device("00:0b.0", INTEL, 0x120000, driver="intel_vpu")
    host.device("41:00.1", NVIDIA, 0x040300)
    write(host.device("41:00.4", NVIDIA, 0x030200) / "physfn")
    assert [(card["pci"], card["kernel_driver"]) for card in host.facts()["cards"]] == [
        ("0000:41:00.0", "vfio-pci"),
        ("0000:81:00.0", "none"),
        ("0000:c1:00.0", "amdgpu"),
    ]


@pytest.mark.parametrize(("vendor", "inside"), [(AMD, (4, 16)), (INTEL, (1, 1))])
def test_a_switch_on_the_card_is_looked_past(host, vendor, inside):
    host.behind_switch(vendor, "any", (3, 4), inside)
    card = host.card()
    assert (link(card), link(card, "pcie_max")) == ((3, 4), (4, 16))
    assert "pcie_path_width" not in card


def test_the_narrowest_link_further_up(host):
    chipset = host.port("20:00.0", (3, 4), above=host.port("00:1c.0", (3, 4)))
    host.nvidia(above=chipset)
    card = host.card()
    assert (link(card), link(card, "pcie_path")) == ((4, 16), (3, 4))


def test_links_that_do_not_exist(host):
    write(host.device("00:02.0", INTEL, 0x030000), current_link_speed="Unknown", numa_node=-1)
    inside = host.port("00:08.1", (4, 16), vendor=AMD_HOST)
    host.device("05:00.0", AMD, 0x030000, inside, (4, 16))
    emulated = host.port("00:03.0", (1, 1), vendor=0x1B36)
    host.device("06:00.0", NVIDIA, 0x030000, emulated, (4, 16))
    host.device("07:00.0", INTEL, 0x030000, link=(1, 1))
    intel, amd, guest, arc_guest = host.facts()["cards"]
    assert intel["integrated"] is amd["integrated"] is True
    assert "numa_node" not in intel
    assert link(intel) == link(amd) == link(guest, "pcie_slot") == link(arc_guest) == (None, None)
    assert link(guest) == (4, 16)


def test_readings_keep_the_best_link_the_peaks_and_the_rise_of_errors(host):
    gpu = host.behind_switch(AMD, "amdgpu", (1, 16), (4, 16))
    edge, hwmon = gpu.parents[1], gpu / "hwmon/hwmon3"
    write(gpu, mem_info_vram_total=16 << 30, mem_info_vram_used=1 << 30, gpu_busy_percent=2)
    write(hwmon, power1_cap=200_000_000, power1_cap_default=255_000_000, temp2_crit=110_000)
    (gpu / "product_name").write_bytes(b"Radeon \xff\n")

    def state(speed, degrees, watts, errors):
        def apply():
            set_link(edge, (speed, 16))
            write(hwmon, temp1_input=degrees * 1000, temp2_input=(degrees + 20) * 1000)
            write(hwmon, power1_average=watts * 10**6, freq1_input=watts * 10**7)
            for port in (edge, edge.parent):
                write(port, aer_dev_correctable=f"RxErr 1\nTOTAL_ERR_COR {errors}")

        return apply

    state(1, 40, 10, 100)()
    facts = host.facts(state(4, 90, 200, 103), state(1, 50, 20, 0), state(1, 45, 15, 2))
    [card], [last] = facts["cards"], facts["readings"]
    assert (link(card), link(last)) == ((4, 16), (1, 16))
    assert (last["temperature_c"], last["power_w"], last["clock_mhz"]) == (45, 15, 150)
    assert {
        "device": "Radeon ?",
        "memory_bytes": 16 << 30,
        "free_memory_bytes": 15 << 30,
        "busy_before_percent": 2,
        "power_limit_w": 200,
        "default_power_limit_w": 255,
        "temperature_c": 90,
        "power_w": 200,
        "clock_mhz": 2000,
        "throttling": ["thermal"],
        "throttled_readings": {"thermal": 1},
        "errors": {"pcie_corrected": 4},
        "new_errors": {"pcie_corrected": 10},
        "nodes": {"/dev/dri/renderD128": "ok", "/dev/kfd": "missing"},
        "readings": 3,
    }.items() <= card.items()


def test_a_node_that_may_not_be_opened(host):
    host.nvidia()
    node = host.root / "dev/nvidia0"
    node.chmod(0)
    if os.access(node, os.R_OK):  # root may open anything but a link to itself
        node.unlink()
        node.symlink_to(node)
    assert host.card()["nodes"]["/dev/nvidia0"] == "denied"


def test_a_card_that_leaves_the_bus(host):
    host.nvidia()
    assert host.card((host.root / "sys/bus/pci/devices/0000:01:00.0").unlink)["lost"]


def test_nvml_without_a_bus(host):
    settings = "cards=2;bus=0xAB;card=1;width=4;jobs=2;busy=30;replays=5;mig=1;mode=3;"
    facts = host.facts(None, None, nvml=settings + "slot_generation=3;throttle=thermal,power-cap")
    first, second = facts["cards"]
    assert (first["pci"], link(first), first["other_jobs"]) == ("0000:ab:00.0", (4, 16), 0)
    assert not {"throttling", "new_errors", "mig", "kernel_driver", "lost"} & first.keys()
    assert [each["throttling"] for each in facts["readings"]] == [[], ["power-cap", "thermal"]]
    assert (link(second), link(second, "pcie_max")) == ((3, 4), (4, 16))
    assert {
        "pci": "0000:ac:00.0",
        "device": "NVIDIA GeForce RTX 3070",
        "device_id": 0x2484,
        "pcie_slot_generation": 3,
        "memory_bytes": 4 << 30,
        "free_memory_bytes": 3968 << 20,
        "other_jobs": 2,
        "busy_before_percent": 30,
        "busy_percent": 100,
        "temperature_c": 65,
        "power_w": 200,
        "power_limit_w": 220,
        "clock_mhz": 1800,
        "max_clock_mhz": 2100,
        "errors": {"pcie_replays": 15, "ecc_corrected": 0, "ecc_uncorrected": 0},
        "new_errors": {"pcie_replays": 10},
        "mig": True,
        "compute_mode": "exclusive",
    }.items() <= second.items()


def test_an_old_nvml_adds_to_the_card_on_the_bus(host):
    host.nvidia(link=(1, 16))
    card = host.card(None, nvml="throttle=idle,thermal", library="old_nvml")
    assert (card["kernel_driver"], card["power_w"], link(card)) == ("nvidia", 200, (4, 16))
    assert "pcie_replays" not in card["errors"]
    assert "throttling" not in card


@pytest.mark.parametrize("fault", ["unsupported", "nonsense"])
def test_odd_answers_are_left_out(host, fault):
    card = host.card(None, nvml=f"fault={fault}")
    assert card.keys() == {"pci", "vendor_id", "nvml_index", "device", "uuid", "readings"}
    host.nvidia()
    assert host.card(nvml=f"fault={fault}")["pci"] == "0000:01:00.0"


def test_a_crash_of_nvml_is_the_callers_to_survive(host):
    assert host.facts(nvml="fault=crash", status=-signal.SIGSEGV) is None


def test_the_system(host):
    bare = host.facts()["system"]
    assert (bare["container"], bare["vulkan_icds"], bare["cpus"] > 0) == (False, [], True)
    assert not {"kernel", "variables", "unregistered_drivers"} & bare.keys()
    host.file("/proc/1/cgroup", "0::/kubepods/besteffort/pod1")
    host.file("/proc/sys/kernel/osrelease", "6.8.0")
    host.file("/usr/share/vulkan/icd.d/nvidia.json", '{"library_path": "libGLX_nvidia.so.0"}')
    host.file("/etc/OpenCL/vendors/pocl.icd", "libpocl.so.2")
    host.file("/etc/OpenCL/vendors/nvidia.icd.off", "libnvidia-opencl.so.1")
    host.file("/usr/lib64/libGLX_nvidia.so.0")
    host.file("/usr/lib64/libnvidia-opencl.so.1")
    system = host.facts(CUDA_VISIBLE_DEVICES="", ROCR_VISIBLE_DEVICES="0\x1b")["system"]
    assert {
        "container": True,
        "kernel": "6.8.0",
        "vulkan_icds": ["nvidia.json"],
        "opencl_icds": ["pocl.icd"],
        "variables": {"CUDA_VISIBLE_DEVICES": "", "ROCR_VISIBLE_DEVICES": "0?"},
        "unregistered_drivers": [
            {
                "backend": "opencl",
                "vendor_id": NVIDIA,
                "library": "/usr/lib64/libnvidia-opencl.so.1",
            }
        ],
    }.items() <= system.items()


def test_cards_as_text(host, show):
    write(host.nvidia(link=(3, 8), slot=(3, 8)), numa_node=0)
    host.device("02:00.0", AMD, 0x030000, id=0x73BF)
    facts = host.facts(None, nvml="generation=3;width=8;jobs=1;replays=2;throttle=power-cap")
    assert show({"format": 1, "results": [], **facts}, command=[PRINT_FACTS]).splitlines() == [
        "Cards",
        "  0000:01:00.0  NVIDIA GeForce RTX 3070, kernel driver nvidia, NUMA node 0",
        "    link: PCIe 3 x8, the card supports PCIe 4 x16, the slot PCIe 3 x8",
        "    before the run: 3.9 of 4.0 GiB free, 1 other job",
        "    peaks: 65 C, 200 of 220 W, 1800 of 2100 MHz, held back by power-cap",
        "    errors: pcie_replays 4 (2 in this run)",
        "  0000:02:00.0  AMD GPU 1002:73bf, kernel driver none",
        "",
    ]
    assert show({"format": 1, "results": []}, command=[PRINT_FACTS]) == ""
