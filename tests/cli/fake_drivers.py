"""The environment for the test drivers; tests/drivers/README.md lists their keys and faults."""

import os
import re
import shutil
from pathlib import Path

DRIVERS = Path(os.environ["PORTBENCH"]).resolve().parent / "tests" / "drivers"
HAVE_CUDA = (DRIVERS / "cuda" / "libcuda.so.1").exists()

FERMI = {
    "name": "GeForce GTX 580",
    "capability": "2.0",
    "level": "9.1",
    "driver": "390.157",
    "platform_version": "OpenCL 1.2 CUDA 9.1.84",
}


def libcuda_folder(folder, keys):
    if keys is None:
        return DRIVERS / "no_cuda"
    built = DRIVERS / ("cuda_fermi" if float(keys.get("level", 13)) < 9.2 else "cuda")
    if "driver" not in keys:
        return built
    # The driver's version is read from the library's file name.
    renamed = folder / f"{built.name}-{keys['driver']}"
    if not renamed.exists():
        renamed.mkdir()
        shutil.copy2(built / "libcuda.so.1", renamed / f"libcuda.so.{keys['driver']}")
        (renamed / "libcuda.so.1").symlink_to(f"libcuda.so.{keys['driver']}")
    return renamed


def fake_drivers(folder, cuda=None, opencl=None, vulkan=None):
    """Variables that show only the drivers given, each as a dict of keys; {} is a healthy card.

    `folder` is the test's own. It gets the drivers' state and their log, `drivers.log`.
    """
    folder = Path(folder).resolve()
    folder.mkdir(parents=True, exist_ok=True)
    manifest = DRIVERS / "vulkan" / ("none.json" if vulkan is None else "fake.json")
    libraries = [libcuda_folder(folder, cuda), os.environ.get("LD_LIBRARY_PATH")]
    variables = {
        "LD_LIBRARY_PATH": ":".join(str(path) for path in libraries if path),
        "OCL_ICD_VENDORS": DRIVERS / ("no_opencl" if opencl is None else "opencl"),
        "VK_DRIVER_FILES": manifest,
        "VK_ICD_FILENAMES": manifest,
        "NODEVICE_SELECT": 1,
        # Lavapipe takes seconds to compile a tile, so all tests share its cache.
        "MESA_SHADER_CACHE_DIR": DRIVERS / "mesa_cache",
        # The host cannot run the kernels that are inline PTX, and its times say nothing of a card.
        "PORTKERN_DISABLE": "matrix,f16,calibration",
        "FAKE_STATE": folder,
        "FAKE_LOG": folder / "drivers.log",
    }
    for api, keys in {"CUDA": cuda, "OPENCL": opencl, "VULKAN": vulkan}.items():
        variables[f"FAKE_{api}"] = ";".join(f"{key}={value}" for key, value in (keys or {}).items())
    return {name: str(value) for name, value in variables.items()}


def raw_log(folder):
    """The log so far, as (api, pid, event, [words of the detail])."""
    path = Path(folder) / "drivers.log"
    text = path.read_text() if path.exists() else ""
    # A process that dies in mid-write leaves the start of a line before the next one.
    lines = map(str.split, re.sub(r".+(?=(cuda|opencl|vulkan) \d+ )", "", text).splitlines())
    return [(api, int(pid), event, detail) for api, pid, event, *detail in lines]


def driver_log(folder):
    """The same, with the events of a helper that runs live work under the pid of its program."""
    programs, log = {}, []
    for api, pid, event, detail in raw_log(folder):
        if event == "serve":
            programs[pid] = int(detail[0])
        else:
            log.append((api, programs.get(pid, pid), event, detail))
    return log
