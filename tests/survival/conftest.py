"""A machine with test drivers and a cache of its own, on which ordinary.c and portbench run."""

import json
import os
import struct
import subprocess
import time
from collections import namedtuple
from pathlib import Path

import pytest
import xxhash
from fake_drivers import HAVE_CUDA, driver_log, fake_drivers, raw_log

BUILD = Path(os.environ["PORTBENCH"]).resolve().parent
ORDINARY = BUILD / "tests/survival/ordinary"
APIS = ["cuda", "opencl", "vulkan"] if HAVE_CUDA else ["opencl", "vulkan"]
# Those that run the kernels themselves, and so have every fault and know their times.
NATIVE = APIS[:-1]
cuda_only = pytest.mark.parametrize("api", ["cuda"] if HAVE_CUDA else [])

# Lavapipe takes seconds for each large tile.
NO_LARGE_TILES = """[small]
backend = vulkan
disable_kernel = *128*, *64x64*, *winograd*
reason = speed
"""
NO_SKINNY_ROWS = """[tiles]
disable_kernel = *skinny*
reason = a test
"""
ONE_SMALL_TILE = """[one]
disable_kernel = gemm.f32.16x*, gemm.f32.32x64*, gemm.f32.32x128*, conv.*.direct*
reason = a test
"""

Step = namedtuple("Step", "name status backend variant digest error")

HEADER = struct.Struct("<4sI16sQ")


def rewrite_entry(path, change):
    """Has `change` edit the JSON of an entry in the cache, and seals it under the file's name."""
    data = path.read_bytes()
    magic, version, _, _ = HEADER.unpack_from(data)
    fields = json.loads(data[HEADER.size :])
    change(fields)
    body, key = json.dumps(fields).encode(), bytes.fromhex(path.name)[::-1]
    path.write_bytes(HEADER.pack(magic, version, key, xxhash.xxh3_64_intdigest(body)) + body)


class Run(list):
    """The steps of one run, the first of which is the opening."""

    def __init__(self, process):
        out, self.log = process.communicate(timeout=300)
        assert process.returncode == 0, self.log
        super().__init__(Step(*line.split("|", 5)) for line in out.splitlines())
        self.pid = process.pid
        assert "SILENTLY WRONG" not in [step.status for step in self], self

    @property
    def backends(self):
        """Where each step ran; all must have succeeded."""
        assert all(step.status == "ok" for step in self), self
        return [step.backend for step in self]


class Machine:
    def __init__(self, folder):
        self.folder = folder
        self.cache = folder / "cache"
        self.variables = {}

    def install(self, skinny=False, **drivers):
        """The skinny rows are off unless asked for: they would take the small products, by which
        tests aim faults at the tiles. The same goes for the flat tiles and the direct sums."""
        self.variables.update(fake_drivers(self.folder, **drivers))
        rules = self.folder / "small.ini"
        left_out = NO_LARGE_TILES + ONE_SMALL_TILE + ("" if skinny else NO_SKINNY_ROWS)
        rules.write_text(f"format = 1\n{left_out}")
        self.variables["PORTKERN_QUIRKS"] = str(rules)
        return self

    def environment(self, settings):
        named = {k if k.isupper() else f"PORTKERN_{k.upper()}": str(v) for k, v in settings.items()}
        own = {"PORTKERN_CACHE": str(self.cache), "PORTKERN_LOG": "warning"}
        return {**os.environ, **self.variables, **own, **named}

    def start(self, *steps, program=ORDINARY, prefix=(), **settings):
        return subprocess.Popen(
            [*prefix, program, *steps],
            env=self.environment(settings),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            cwd=self.folder,
        )

    def run(self, *steps, **settings):
        """Lower-case settings are PORTKERN_ variables."""
        return Run(self.start(*steps, **settings))

    def portbench(self, *arguments, status=0, **settings):
        process = self.start(*arguments, program=BUILD / "portbench", **settings)
        out, errors = process.communicate(timeout=300)
        assert process.returncode == status, errors
        return out

    def explain(self, *arguments, **settings):
        explained = json.loads(self.portbench("explain", "--json", *arguments, **settings))
        return {route["backend"]: route for route in explained["routes"]}

    def findings(self, **settings):
        """What the record holds against any route, as {step: finding}."""
        routes = json.loads(self.portbench("devices", "--json", **settings))["routes"]
        return {f["step"]: f for route in routes for f in route.get("findings", [])}

    def events(self, event, api=None):
        """(pid, detail) for each such event."""
        log = driver_log(self.folder)
        return [(pid, detail) for a, pid, e, detail in log if e == event and api in (None, a)]

    def live_helpers(self):
        """The pids of those that have run live work."""
        return [pid for _, pid, event, _ in raw_log(self.folder) if event == "serve"]

    def clear_log(self):
        (self.folder / "drivers.log").unlink(missing_ok=True)


def wait_until(condition):
    end = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < end
        time.sleep(0.01)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[0] != "Z"
    except OSError:
        return False


@pytest.fixture
def machine(tmp_path):
    made = Machine(tmp_path)
    yield made
    assert not made.events("misuse")
