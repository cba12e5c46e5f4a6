"""What the tests of whole runs on the test drivers' cards share."""

import json
import os
import subprocess
import time

from fake_drivers import DRIVERS, driver_log, fake_drivers

FIRST, SECOND = "0000:01:00.0", "0000:02:00.0"


def on_cards(folder, nvml=None, **drivers):
    """A host of the test's own, with no PCI bus; `nvml` is the value of FAKE_NVML."""
    variables = fake_drivers(folder, **drivers)
    if nvml is not None:
        variables["LD_LIBRARY_PATH"] += f":{DRIVERS.parent}/diagnosis/nvml"
        variables["FAKE_NVML"] = nvml
    return {**variables, "PORTKERN_CACHE": f"{folder}/cache", "PORTBENCH_SYSROOT": f"{folder}/none"}


def statuses(report):
    return {(r["case"], r["backend"], r["pci"]): r["status"] for r in report["results"]}


def kinds(report):
    return [finding["kind"] for finding in report["findings"]]


def start(*arguments, **variables):
    return subprocess.Popen(
        [os.environ["PORTBENCH"], *map(str, arguments)],
        stdout=subprocess.PIPE,
        env={**os.environ, **{name: str(value) for name, value in variables.items()}},
    )


def wait_until(condition, process):
    deadline = time.monotonic() + 120
    while not condition():
        assert process.poll() is None
        assert time.monotonic() < deadline
        time.sleep(0.01)


def launches(folder, kernel):
    return [
        pid
        for _, pid, event, detail in driver_log(folder)
        if event == "launch" and detail[0].startswith(kernel)
    ]


def finish(process, status):
    output, _ = process.communicate(timeout=120)
    assert process.returncode == status
    return json.loads(output)
