"""The cache folder stays bounded, and loses only what can be made again."""

import os
import time

from conftest import Run

MIB = 1 << 20
HOUR, DAY = 3600, 86400


def make_old(path, seconds):
    os.utime(path, (time.time() - seconds,) * 2)
    return path


def plant(folder, number, age, size=1, suffix=""):
    """A file with a name like an entry's. It is sparse, so its size costs nothing."""
    folder.mkdir(mode=0o700, exist_ok=True)
    path = folder / f"{number:032x}{suffix}"
    with path.open("wb") as file:
        file.truncate(size)
    return make_old(path, age)


def run(machine, *steps, **settings):
    assert set(machine.run(*steps, backend="opencl", **settings).backends) == {"opencl"}


def test_the_least_recently_used_kernels_go(machine):
    run(machine.install(opencl={}), "gemm")
    kernels = machine.cache / "kernels"
    used = [make_old(path, 9 * DAY) for path in kernels.iterdir()]
    run(machine, "gemm")
    others = [plant(kernels, i, (i + 1) * HOUR, 50 * MIB) for i in range(8)]
    run(machine, "hash")
    assert used
    assert all(path.exists() for path in used)
    assert [path.exists() for path in others] == [True] * 5 + [False] * 3


def test_small_kernels_are_bounded_too_among_processes(machine):
    run(machine.install(opencl={}))
    kernels = machine.cache / "kernels"
    for i in range(4200):
        plant(kernels, i, HOUR + i)
    steps = ("gemm", "hash", "add", "conv")
    for process in [machine.start(step, backend="opencl") for step in steps]:
        assert Run(process).backends == ["opencl"] * 2
    assert 4000 < len(list(kernels.iterdir())) <= 4096


def test_what_is_stale_goes_and_the_rest_stays(machine):
    machine.install(opencl={"units": 1}).portbench("tune", "--seconds=0")
    cache = machine.cache
    (record,), (journal,) = (cache / "record").iterdir(), (cache / "journal").iterdir()
    kernels, tuning = cache / "kernels", cache / "tuning"
    folders = [kernels, tuning, record, journal]
    gone_host = [cache / kind / ("0" * 16) for kind in ("record", "journal")]
    fallen_host, rare_host = cache / "journal" / ("1" * 16), cache / "record" / ("2" * 16)
    stale = [
        *(plant(folder, 1, 2 * HOUR, suffix=".7-0-1.tmp") for folder in folders),
        *(plant(folder, 2, 40 * DAY, suffix=".lock") for folder in (journal, *gone_host)),
        *(plant(folder, 3, 40 * DAY) for folder in (kernels, record, gone_host[0])),
        plant(kernels, 4, -400 * DAY),
        *gone_host,
    ]
    kept = [
        *(plant(folder, 5, 5, suffix=".7-0-1.tmp") for folder in folders),
        *(plant(folder, 6, 400 * DAY, 300 * MIB) for folder in (tuning, journal, fallen_host)),
        plant(journal, 6, 400 * DAY, suffix=".witness"),
        plant(record, 7, 20 * DAY),
        plant(rare_host, 7, 20 * DAY),
        kernels / "notes.tmp",
    ]
    kept[-1].touch()
    for path in (*gone_host, fallen_host, rare_host, kept[-1]):
        make_old(path, 40 * DAY)
    run(machine, "hash", CUDA_VISIBLE_DEVICES=0)
    machine.portbench("tune", "--seconds=0")
    assert [path for path in stale if path.exists()] == []
    assert [path for path in kept if not path.exists()] == []


def test_a_record_in_use_outlasts_a_flood_of_others(machine):
    machine.install(opencl={"fault": "crash-on-open"}).run()
    (record,) = (machine.cache / "record").iterdir()
    for path in record.iterdir():
        make_old(path, 9 * DAY)
    assert machine.install(opencl={}).run().backends == ["cpu"]
    for i in range(300):
        plant(record, i, HOUR + i)
    run(machine, CUDA_VISIBLE_DEVICES=0)
    assert len([path for path in record.iterdir() if not path.suffix]) == 256
    assert machine.run().backends == ["cpu"]
