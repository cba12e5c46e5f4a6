"""The benchmark's report, missing drivers, and the command line."""

import json
import os
import pty
import subprocess

import pytest

SMALL = ["gemm.f32.square-512", "conv.f32.go-small", "hash.xxh3.small-4k", "memory.read-small"]
NO_DRIVERS = {
    "VK_DRIVER_FILES": "/nonexistent",
    "VK_ICD_FILENAMES": "/nonexistent",
    "OCL_ICD_VENDORS": "/nonexistent",
    "CUDA_VISIBLE_DEVICES": "",
}


def test_default_run_times_every_route(portbench):
    report = json.loads(portbench("--json", CUDA_VISIBLE_DEVICES="").stdout)
    assert report["format"] == report["machine"]["format"] == 1
    assert all(report[key] for key in ("version", "host", "time"))
    assert report["choice"]["backend"] == "cpu"
    results = {(entry["case"], entry["backend"]): entry for entry in report["results"]}
    for case in SMALL:
        for backend in ("cpu", "vulkan", "opencl"):
            entry = results[case, backend]
            assert entry["status"] == "ok"
            assert entry["seconds"] > 0
            assert entry["spread"] >= 0
            assert entry["scratch_bytes"] >= 0
            assert entry["variant"].startswith(case[:4])
        assert results[case, "cuda"]["status"] == "unavailable"
        assert results[case, "cuda"]["reason"]
        assert "seconds" not in results[case, "cuda"]
    gemm = results[SMALL[0], "cpu"]
    assert gemm["rate"] * gemm["seconds"] == pytest.approx(2 * 512**3 / 1e9)
    assert gemm["unit"] == "GFLOP/s"


def test_with_no_driver_the_table_says_what_to_install(portbench):
    done = portbench(**NO_DRIVERS)
    for words in [
        *SMALL,
        "mesa-vulkan-drivers",
        "pocl-opencl-icd",
        "Choice: cpu",
        "Reason: no GPU",
    ]:
        assert words in done.stdout
    assert done.stderr == ""


@pytest.mark.parametrize("backend", ["vulkan", "cuda", "opencl"])
@pytest.mark.parametrize("command", [[], ["check"], ["explain"], ["hash", "-a", "xxh3"]])
def test_a_forced_backend_is_never_replaced(portbench, backend, command):
    done = portbench(*command, status=3, PORTKERN_BACKEND=backend, **NO_DRIVERS)
    assert f"{backend} cannot be used" in done.stderr


def test_clover_is_blocked_and_a_forced_one_warns(portbench):
    clover = {"OCL_ICD_VENDORS": "mesa.icd", "LP_CL": "1"}
    report = json.loads(portbench("explain", "--json", **clover).stdout)
    routes = [entry for entry in report["routes"] if entry["backend"] == "opencl"]
    assert [(entry["stack"], entry["verdict"]) for entry in routes] == [("clover", "blocked")]
    done = portbench("run", "--json", "--case=memory.read*", PORTKERN_BACKEND="opencl", **clover)
    assert "despite a known fault" in done.stderr
    assert [entry["status"] for entry in json.loads(done.stdout)["results"]] == ["ok"]


def test_two_devices_of_one_driver(portbench):
    devices = {"POCL_DEVICES": "pthread basic"}
    command = ["run", "--json", "--backend", "opencl", "--case", "memory.read*"]
    both = json.loads(portbench(*command, **devices).stdout)["results"]
    assert [entry["status"] for entry in both] == ["ok", "ok"]
    one = json.loads(portbench(*command, "--device", "basic", **devices).stdout)["results"]
    assert [entry["device"][:5] for entry in one] == ["basic"]


def test_a_full_case_can_be_named_on_a_slow_route(portbench):
    command = ["run", "--json", "--backend", "cpu", "--peers", "--case", "gemm.f16.vector"]
    done = portbench(*command, "--case", "conv.*")
    cases = [entry["case"] for entry in json.loads(done.stdout)["results"]]
    assert cases == ["gemm.f16.vector", "conv.f32.go-small", "conv.f16.go-small"]
    assert "no peer ran" in done.stderr


@pytest.mark.parametrize(("backend", "rival"), [("cpu", "openblas"), ("opencl", "clblast")])
def test_open_libraries_are_timed_beside_their_route(portbench, backend, rival):
    command = ["run", "--backend", backend, "--peers", "--case", "gemm.f32.square-512"]
    [entry] = json.loads(portbench(*command, "--json").stdout)["results"]
    assert f"{rival}_reason" not in entry
    assert entry[f"{rival}_ratio"] == pytest.approx(entry[f"{rival}_seconds"] / entry["seconds"])
    assert "peer" not in entry


def test_a_library_that_cannot_be_loaded_is_a_note(portbench, tmp_path):
    (tmp_path / "libopenblas.so.0").write_text("not a library")
    command = ["run", "--backend", "cpu", "--peers", "--case", "gemm.f32.square-512"]
    assert "(cpu " in portbench(*command).stdout
    assert "openblas was not timed" in portbench(*command, LD_LIBRARY_PATH=tmp_path).stdout


def test_a_variant_gets_only_the_cases_that_it_takes(portbench):
    command = ["run", "--json", "--backend", "opencl", "--variant", "gemm.f16.skinny-4"]
    results = json.loads(portbench(*command, "--case", "gemm.*.vector").stdout)["results"]
    assert [(entry["case"], entry["status"]) for entry in results] == [("gemm.f16.vector", "ok")]


def test_hashes_of_host_memory_have_no_ceiling_and_ethash_needs_a_card(portbench):
    cases = ["hash.xxh3.host-*", "hash.xxh3.pinned-4k", "hash.ethash.search", "memory.read"]
    done = portbench("run", "--json", "--backend", "cpu", *(f"--case={case}" for case in cases))
    *uploads, search, _ = json.loads(done.stdout)["results"]
    assert (search["status"], "discrete card" in search["reason"]) == ("skipped", True)
    assert len(uploads) == 3
    for entry in uploads:
        assert entry["rate"] * entry["seconds"] == pytest.approx(2**28 / 1e9)
        assert entry["variant"].startswith("hash.xxh3.")
        assert "ceiling" not in entry


def test_a_hash_variant_gets_only_its_algorithms(portbench):
    command = ["run", "--json", "--backend", "cpu", "--case", "hash.xxh3.small-4k", "--variant"]
    results = json.loads(portbench(*command, "hash.*").stdout)["results"]
    assert {(entry["variant"][:10], entry["status"]) for entry in results} == {("hash.xxh3.", "ok")}


def test_progress_goes_to_a_terminal():
    ours, theirs = pty.openpty()
    command = [os.environ["PORTBENCH"], "run", "--backend", "cpu", "--case", "gemm.*"]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=theirs, check=True)
    assert b"listing devices" in os.read(ours, 4096)
    assert b"\x1b" not in done.stdout


def test_a_check_tells_a_log_how_far_it_is(portbench):
    done = portbench("check", "--json", "--quick", "--backend", "cpu", "--variant", "gemm.*")
    assert json.loads(done.stdout)["routes"][0]["status"] == "ok"
    assert done.stderr.startswith("portbench: checking gemm.")
    assert done.stderr.endswith(" on cpu\n")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["fly"], "unknown command 'fly'"),
        (["--fast"], "unknown option --fast"),
        (["-x"], "unknown option -x"),
        (["run", "--case"], "--case needs a value"),
        (["run", "--case", "fft*"], "matches none of gemm.f32.square-4096"),
        (["devices", "--full"], "--full does not go with devices"),
        (["gemm", "a.npy"], "too few arguments"),
        (["gemm", "a.npy", "b.npy"], "-o"),
        (["hash", "-a", "md5"], "unknown algorithm 'md5'"),
        (["check", "--seed", "x"], "--seed"),
        (["check", "--backend", "cpu", "--variant", "none"], "matches no variant"),
        (["--backend", "metal"], "'metal' is not one of"),
    ],
)
def test_bad_usage(portbench, arguments, cause):
    done = portbench(*arguments, status=2)
    assert cause in done.stderr
    assert done.stdout == ""


def test_help(portbench):
    overview = portbench("--help").stdout
    for command in ["run", "devices", "explain", "check", "gemm", "conv", "hash"]:
        assert f"\n  {command} " in overview
        assert portbench(command, "--help").stdout.startswith(f"Usage: portbench {command}")
