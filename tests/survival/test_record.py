"""The record: what it saves, when it stops counting, and what damage to it costs."""

import json
import os
import shutil

import pytest
from conftest import APIS, Run, rewrite_entry
from fake_drivers import DRIVERS


def entries(machine):
    return [path for path in machine.cache.glob("record/*/*") if path.suffix != ".lock"]


def rewrite(machine, change):
    for path in entries(machine):
        rewrite_entry(path, change)


def used_a_helper(machine, *steps, **settings):
    machine.clear_log()
    run = machine.run(*steps, **settings)
    assert run.backends[0] != "cpu"
    return any(pid != run.pid for pid, _ in machine.events("load"))


def test_a_warm_open_loads_one_driver_and_tries_nothing_first(machine):
    machine.install(**{api: {} for api in APIS})
    assert used_a_helper(machine, "gemm-wait")
    assert not used_a_helper(machine, "gemm-wait")
    assert len(machine.events("load")) == 1


@pytest.mark.parametrize("change", ["library", "manifest", "visibility", "host-cache"])
def test_a_change_of_driver_is_probed_afresh(machine, change):
    library, vendors = machine.folder / "libdriver.so", machine.folder / "vendors"
    shutil.copy((DRIVERS / "opencl/fake.icd").read_text().strip(), library)
    vendors.mkdir()
    (vendors / "a.icd").write_text(f"{library}\n")
    settings = {"OCL_ICD_VENDORS": vendors}
    assert machine.install(opencl={"fault": "wrong"}).run(**settings).backends == ["cpu"]
    assert machine.install(opencl={}).run(**settings).backends == ["cpu"]
    if change == "library":
        os.utime(library, (1, 1))
    elif change == "manifest":
        (vendors / "a.icd").rename(vendors / "b.icd")
    elif change == "visibility":
        settings["CUDA_VISIBLE_DEVICES"] = 0
    else:
        (folder,) = (machine.cache / "record").iterdir()
        folder.rename(folder.with_name("another-host"))
    assert machine.run(**settings).backends == ["opencl"]


def test_a_card_that_was_swapped_is_noticed(machine):
    assert machine.install(opencl={"name": "Old Card"}).run().backends == ["opencl"]
    run = machine.install(opencl={"name": "New Card"}).run("gemm-wait")
    assert run.backends == ["opencl"] * 2
    assert machine.explain()["opencl"]["device"] == "New Card"


def test_a_recorded_pass_does_not_excuse_a_driver_that_has_gone_bad(machine):
    machine.install(opencl={}).run("gemm", backend="opencl")
    machine.install(opencl={"fault": "wrong", "kernel": "gemm_tiled"})
    run = machine.run("gemm", backend="opencl", verify="off")
    assert run[1].variant == "gemm.f32.baseline"


def test_a_crash_in_the_matrix_query_costs_only_the_matrices(machine):
    machine.install(vulkan={"fault": "crash-in-matrix-query"})
    first = machine.run("gemm", disable="f16", backend="vulkan,cpu")
    assert first.backends == ["vulkan"] * 2
    assert "again without matrix units" in first.log
    assert machine.events("matrix-query")
    machine.clear_log()
    assert machine.run("gemm", disable="f16", backend="vulkan,cpu").backends == ["vulkan"] * 2
    route = machine.explain(disable="f16")["vulkan"]
    assert (route["verdict"], route["rank"]) == ("ok", 0)
    assert "matrix" in route["disabled"]
    assert not machine.events("matrix-query")


@pytest.mark.parametrize(
    ("capability", "tile"), [("2.0", "64x64"), ("3.0", "64x64"), ("3.5", "128x")]
)
def test_a_card_with_63_registers_gets_tiles_that_fit(machine, capability, tile):
    machine.install(opencl={"capability": capability}).variables.pop("PORTKERN_QUIRKS")
    route = machine.explain()["opencl"]
    assert not route["kernels_estimated"]
    assert tile in route["kernels"][0]["variant"]


def test_a_driver_in_two_manifests_is_one_card(machine):
    manifest = json.loads((DRIVERS / "vulkan/fake.json").read_text())
    # The loader passes over a second manifest of the very same file.
    library = DRIVERS / "vulkan" / manifest["ICD"]["library_path"]
    manifest["ICD"]["library_path"] = shutil.copy(library, machine.folder / "libcopy.so")
    (machine.folder / "copy.json").write_text(json.dumps(manifest, default=str))
    both = f"{DRIVERS}/vulkan/fake.json:{machine.folder}/copy.json"
    machine.install(vulkan={}).variables.update(VK_DRIVER_FILES=both, VK_ICD_FILENAMES=both)
    routes = json.loads(machine.portbench("devices", "--json"))["routes"]
    assert [route["backend"] for route in routes] == ["vulkan", "cpu"]
    assert len(machine.events("start")) == 2 * len({pid for pid, _ in machine.events("start")})
    assert machine.run("gemm", backend="vulkan").backends == ["vulkan"] * 2
    machine.portbench("run", "--case=latency.launch", "--require-gpus=2", status=1)


def test_a_disabled_feature_gets_a_trial_of_its_own(machine):
    assert machine.install(opencl={"fault": "crash-on-open"}).run().backends == ["cpu"]
    assert machine.install(opencl={}).run(disable="pinned").backends == ["opencl"]
    assert machine.run().backends == ["cpu"]


@pytest.mark.parametrize("fault", ["hang-on-open", "fail-compile"])
@pytest.mark.parametrize("shift", [-2 * 86400, 10 * 86400])
def test_strikes_and_refusals_expire(machine, fault, shift):
    machine.install(opencl={"fault": fault})
    for _ in range(2):
        machine.run(timeout=1)
    assert machine.install(opencl={}).run(timeout=1).backends == ["cpu"]

    def move_the_clock(described):
        for finding in (f for route in described["routes"] for f in route.get("findings", [])):
            finding["until"] += shift

    rewrite(machine, move_the_clock)
    assert machine.run(timeout=1).backends == ["opencl"]


def test_a_description_replays_what_the_record_knows(machine):
    machine.install(opencl={"fault": "wrong"}).run()
    saved = machine.folder / "machine.json"
    saved.write_text(machine.portbench("devices", "--json"))
    live = machine.explain()
    assert live["opencl"]["verdict"] == "blocked"
    machine.portbench("check", "--quick", status=1)
    machine.portbench("forget")
    estimated = {name: route | {"kernels_estimated": True} for name, route in live.items()}
    assert machine.explain("--machine", saved) == estimated | {"opencl": live["opencl"]}


DAMAGE = {
    "empty": lambda data: b"",
    "truncated": lambda data: data[: len(data) // 2],
    "flipped": lambda data: data[:-9] + bytes([data[-9] ^ 4]) + data[-8:] if data else data,
    "zeros": lambda data: bytes(len(data)),
    "noise": lambda data: bytes(range(256)) * 40,
}


@pytest.mark.parametrize("damage", [*DAMAGE, "folders", "later-format"])
def test_damage_costs_only_time(machine, damage):
    machine.install(opencl={}).run("gemm-wait")
    files = [path for path in machine.cache.rglob("*") if path.is_file()]
    assert entries(machine)
    if damage == "later-format":
        rewrite(machine, lambda described: described.update(format=2))
    for path in files if damage != "later-format" else []:
        if damage == "folders":
            path.unlink()
            path.mkdir()
        else:
            path.write_bytes(DAMAGE[damage](path.read_bytes()))
    assert used_a_helper(machine, "gemm-wait")
    assert used_a_helper(machine, "gemm-wait") == (damage == "folders")


# Without these capabilities, root too must respect a folder's mode.
AS_A_USER = ["setpriv", "--bounding-set=-dac_override,-fowner"] if os.geteuid() == 0 else []


@pytest.mark.parametrize("warm", [False, True])
def test_a_read_only_cache(machine, warm):
    machine.install(opencl={"fault": "abort-in-compile", "kernel": "conv_tiled"})
    machine.cache.mkdir(mode=0o700)
    if warm:
        machine.run("gemm-wait")
    paths = [machine.cache, *machine.cache.rglob("*")]
    for path in paths:
        path.chmod(0o500 if path.is_dir() else 0o400)
    assert used_a_helper(machine, "gemm-wait", prefix=AS_A_USER) != warm
    run = machine.run("conv", backend="opencl", prefix=AS_A_USER)
    assert run[1].variant == "conv.f32.baseline"
    assert sorted(paths) == sorted([machine.cache, *machine.cache.rglob("*")])


@pytest.mark.parametrize("place", ["/dev/null/cache", "shared"])
def test_a_cache_that_cannot_be_trusted_is_not_used(machine, place):
    machine.install(opencl={}).run(cache="shared")
    for folder in (machine.folder / "shared").rglob("*"):
        folder.chmod(0o777)
    assert used_a_helper(machine, cache=place)
    assert "only this user" in machine.run(cache=place).log


def test_the_cache_is_private(machine):
    machine.install(opencl={}).run("gemm-wait")
    assert not [path for path in machine.cache.rglob("*") if path.stat().st_mode & 0o077]


@pytest.mark.parametrize("fault", [{}, {"fault": "abort-in-compile", "kernel": "gemm_tiled_32"}])
def test_sixteen_processes_share_one_probe(machine, fault):
    machine.install(opencl=fault)
    processes = [machine.start("gemm:24", backend="opencl", timeout=60) for _ in range(16)]
    runs = [Run(process) for process in processes]
    assert [run.backends for run in runs] == [["opencl"] * 2] * 16
    helpers = {pid for pid, _ in machine.events("load")} - {run.pid for run in runs}
    # One lists, one opens, one tests each variant that is tried, and one repeats a failure.
    assert len(helpers) == 3 + 2 * bool(fault)
    assert not [path for path in machine.cache.glob("journal/*/*") if path.suffix != ".lock"]
    assert not list(machine.cache.rglob("*.tmp"))
