"""Makes bundles, and the library through which the test driver for CUDA runs their kernels."""

import json
import os
import re
import subprocess
from pathlib import Path

from fake_drivers import DRIVERS

BUILD = Path(os.environ["PORTBENCH"]).resolve().parent
ROOT = Path(__file__).parents[2]
MAKER = [BUILD / "portkern-bundle", "--clang", "clang-14"]


def write_manifest(folder, bodies, name="own", **changes):
    """Each kernel has the output `to` and the argument `n`, and must turn n = 1 into a first 1."""
    test = {
        "groups": 1,
        "arguments": {"n": 1},
        "buffers": {"to": {"zeros": 16}},
        "expect": {"to": {"words": [1, 0, 0, 0]}},
    }
    kernels = []
    for kernel, body in bodies.items():
        (folder / f"{kernel}.h").write_text(f"FUNCTION void run(JOB job)\n{{\n    {body}\n}}\n")
        declared = {"threads": 1, "outputs": ["to"], "arguments": {"n": "u32"}, "tests": [test]}
        kernels.append({"name": kernel, "source": f"{kernel}.h", **declared, **changes})
    path = folder / f"{name}.json"
    path.write_text(json.dumps({"format": 1, "name": name, "kernels": kernels}, indent=1))
    return path


def make_bundle(manifest, folder, without="fatbin"):
    """What the compilers were given stays in `folder`/kept."""
    options = ["-o", folder / "made", "--without", without, "--keep", folder / "kept"]
    subprocess.run([*MAKER, manifest, *options], check=True)
    return folder / "made.bundle"


def fake_guests(folder):
    """The variable for the kernels that make_bundle() has kept in that folder."""
    sources = []
    for source in (folder / "kept").glob("*.cu"):
        text = source.read_text()
        entry = re.search(r"PK_ENTRY (\w+)", text)[1]
        count = "".join(re.findall(r"define PK_(?:IN|OUT)PUTS.*", text)).count(" X(")
        shape = f'extern "C" const unsigned {entry}_shape[] = {{sizeof(pk_arguments), {count}}};'
        sources.append(source.with_suffix(".cpp"))
        sources[-1].write_text(f"{text}\n{shape}\n")
    kernels = DRIVERS / "libfake_kernels.so"
    names = ROOT / "tests/drivers/kernels/cuda_on_host.h"
    flags = ["-O2", "-shared", "-fPIC", "-fcf-protection=none", "-include", names]
    subprocess.run(["c++", *flags, *sources, kernels, "-o", folder / "guests.so"], check=True)
    return {"FAKE_GUESTS": str(folder / "guests.so")}
