"""A made-up host: a tree for PORTBENCH_SYSROOT, and the facts that are read from it."""

import json
import os
import subprocess
from pathlib import Path

AMD, NVIDIA, INTEL, AMD_HOST = 0x1002, 0x10DE, 0x8086, 0x1022
SPEEDS = {1: "2.5", 2: "5.0", 3: "8.0", 4: "16.0", 5: "32.0"}
PRINT_FACTS = Path(os.environ["PRINT_FACTS"])


def write(folder, **files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(f"{text}\n")


def set_link(folder, link, which="current"):
    generation, width = link
    speed = f"{SPEEDS[generation]} GT/s PCIe"
    write(folder, **{f"{which}_link_speed": speed, f"{which}_link_width": width})


class Host:
    def __init__(self, root):
        self.root = root

    def file(self, path, text=""):
        path = self.root / path.lstrip("/")
        write(path.parent, **{path.name: text})
        return path

    def device(self, address, vendor, kind, above=None, link=None, most=None, driver=None, id=1):
        folder = (above or self.root / "sys/devices/pci0000:00") / f"0000:{address}"
        write(folder, vendor=f"{vendor:#06x}", device=f"{id:#06x}", **{"class": f"{kind:#08x}"})
        write(self.root / "sys/bus/pci/devices")
        (self.root / "sys/bus/pci/devices" / folder.name).symlink_to(folder)
        if link:
            set_link(folder, link)
            set_link(folder, most or link, "max")
        if driver:
            write(self.root / "sys/bus/pci/drivers" / driver)
            (folder / "driver").symlink_to(self.root / "sys/bus/pci/drivers" / driver)
        return folder

    def port(self, address, link, most=None, vendor=INTEL, above=None):
        return self.device(address, vendor, 0x060400, above, link, most, "pcieport")

    def nvidia(self, bus=1, link=(4, 16), slot=(4, 16), driver="nvidia", above=None):
        port = self.port(f"00:{bus:02x}.1", link, slot, above=above)
        card = self.device(f"{bus:02x}:00.0", NVIDIA, 0x030000, port, link, (4, 16), driver, 0x2484)
        about = f"Model: \t\t RTX 3070\nDevice Minor: \t {bus - 1}"
        self.file(f"/proc/driver/nvidia/gpus/{card.name}/information", about)
        for node in ("nvidiactl", "nvidia-uvm", f"nvidia{bus - 1}"):
            self.file(f"/dev/{node}")
        return card

    def behind_switch(self, vendor, driver, link, inside):
        """A card of PCIe 4 x16 with a switch of its own."""
        slot = self.port("00:01.0", link, (4, 16))
        outer = self.port("01:00.0", link, (4, 16), vendor, slot)
        inner = self.port("02:00.0", inside, inside, vendor, outer)
        card = self.device("03:00.0", vendor, 0x030000, inner, inside, inside, driver)
        write(card / "drm/renderD128")
        self.file("/dev/dri/renderD128")
        return card

    def facts(self, *changes, nvml="cards=0", library="nvml", arguments=(), status=0, **variables):
        """Takes a reading after each change, which is a function or None."""
        environment = {name: value for name, value in os.environ.items() if "SAN_OPTIONS" in name}
        environment |= {"PORTBENCH_SYSROOT": str(self.root), "FAKE_NVML": nvml, **variables}
        environment["LD_LIBRARY_PATH"] = str(PRINT_FACTS.parent / library)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen([PRINT_FACTS, *arguments], env=environment, **pipes) as process:
            line = process.stdout.readline()
            for change in changes:
                if change:
                    change()
                process.stdin.write(b"\n")
                process.stdin.flush()
                line = process.stdout.readline()
        assert process.returncode == status
        return json.loads(line) if line else None

    def card(self, *changes, **options):
        [card] = self.facts(*changes, **options)["cards"]
        return card
