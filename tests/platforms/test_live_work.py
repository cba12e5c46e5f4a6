"""On Windows too, the driver's live work runs in the helper."""

import os
import signal
from pathlib import Path

from wine import BUILD, wait_until


def test_without_isolation_it_keeps_a_mark(wine, cache):
    settings = {"PORTKERN_BACKEND": "opencl", "PORTKERN_ISOLATE": "off"}
    with wine.start(BUILD / "survivor.exe", **settings) as program:
        try:
            wait_until(Path("ready").exists)
            assert [mark.read_bytes()[:4] for mark in cache.glob("marks/*/*")] == [b"PKMK"]
        finally:
            Path("go").touch()
        assert program.wait() == 0
    assert not list(cache.glob("marks/*/*"))


def test_a_program_outlives_the_helper_of_its_live_work(wine):
    with wine.start(BUILD / "survivor.exe", PORTKERN_BACKEND="opencl,cpu") as program:
        try:
            wait_until(Path("ready").exists)
            for worker in wine.helpers("work"):
                os.kill(worker, signal.SIGKILL)
        finally:
            Path("go").touch()
        lines = program.communicate()[0].decode().splitlines()
    assert lines == ["32 by opencl, ok", "32 by cpu, device lost", "32 by opencl, ok"]
    wait_until(lambda: not wine.helpers())
