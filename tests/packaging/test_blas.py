"""libportkern_blas, linked and preloaded."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from fake_drivers import driver_log, fake_drivers

BUILD = Path(os.environ["PORTBENCH"]).parent
LIBRARY = BUILD / "libportkern_blas.so"
USER = BUILD / "tests/packaging/blas_user"
LARGE = 600  # repays its transfer on a host with one core
FALLBACK = "portkern: sgemm falls back to the CPU: "


@pytest.fixture
def run(tmp_path):
    def run(*command, stdin="", **variables):
        one_core = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))]
        done = subprocess.run(
            [*one_core, *map(str, command)],
            input=stdin,
            capture_output=True,
            text=True,
            cwd=tmp_path,
            env={**os.environ, "PORTKERN_LOG": "debug", **variables},
            check=False,
        )
        assert done.returncode == 0, done.stderr[-2000:]
        done.who = re.findall(r"sgemm of \d+ x \d+ x \d+: (.*)", done.stderr)
        return done

    return run


def card(folder, **keys):
    return {**fake_drivers(folder, opencl=keys), "PORTKERN_CACHE": str(folder / "cache")}


class TestLinked:
    def test_small_products_load_no_driver(self, run, tmp_path):
        assert run(USER, 1, 30, **card(tmp_path)).who == ["cpu"] * 2
        assert driver_log(tmp_path) == []

    def test_large_products_go_to_the_card(self, run, tmp_path):
        assert run(USER, LARGE, 30, **card(tmp_path)).who == ["opencl", "cpu"]

    @pytest.mark.parametrize("backend", ["cpu", "opencl"])
    def test_a_forced_backend_takes_all_products_from_all_threads(self, run, tmp_path, backend):
        done = run(USER, "threads", PORTKERN_BACKEND=backend, **card(tmp_path))
        assert done.who == [backend] * 120

    @pytest.mark.parametrize(
        ("backend", "cause"), [("cuda", "cuda cannot be used"), ("metal", "'metal' is not one of")]
    )
    def test_a_backend_that_cannot_be_used_is_told_once(self, run, tmp_path, backend, cause):
        done = run(USER, 9, 9, PORTKERN_BACKEND=backend, **card(tmp_path))
        [warning] = re.findall(f"{FALLBACK}.*", done.stderr)
        assert cause in warning
        assert done.who == ["cpu"] * 2

    @pytest.mark.parametrize("fault", ["lose", "crash-in-launch", "killed"])
    def test_a_card_that_is_lost_costs_no_result(self, run, tmp_path, fault):
        faulty = card(tmp_path, fault=fault, kernel="gemm", call="launch", after=40)
        done = run(USER, *[9] * 60, PORTKERN_BACKEND="opencl", **faulty)
        assert (done.who[0], done.who[-1], done.stderr.count(FALLBACK)) == ("opencl", "cpu", 1)

    def test_a_forked_child_leaves_its_parents_driver_alone(self, run, tmp_path):
        done = run(USER, "fork", 9, "fork", 9, PORTKERN_BACKEND="opencl", **card(tmp_path))
        assert done.who == ["opencl", "opencl", "cpu", "opencl"]
        assert f"{FALLBACK}a driver does not survive fork()" in done.stderr

    def test_what_the_library_refuses_is_still_computed(self, run):
        assert run(USER, "alias").who == ["plain loops"]

    def test_a_k_of_zero_clears_c(self, run):
        done = run(USER, "empty")
        assert (done.who, FALLBACK in done.stderr) == (["cpu"], False)

    def test_bad_arguments_are_named_without_a_handler(self, run):
        told = re.findall(r"argument (\d+ of \w+)", run(USER, "bad").stderr)
        assert told == ["2 of SGEMM", *(f"{position} of cblas_sgemm" for position in (1, 4, 9, 11))]


def test_it_shows_two_symbols():
    command = ["nm", "-D", "--defined-only", "--just-symbols", LIBRARY]
    assert sorted(subprocess.check_output(command).split()) == [b"cblas_sgemm", b"sgemm_"]


def test_without_the_shared_library_beside_it_says_so_and_computes(run, tmp_path):
    alone = str(shutil.copy(LIBRARY, tmp_path / "libportkern_blas.so.0"))
    done = run(USER, LARGE, LD_PRELOAD=alone, **card(tmp_path))
    assert done.who == ["cpu"]
    assert f"{tmp_path}/libportkern.so.0 holds the kernels, and cannot be read" in done.stderr


def build_plug_in(folder, bits, blas):
    """blas_plug_in.c with integers of that width, on the BLAS in that folder of /usr/lib."""
    [library] = Path("/usr/lib").glob(f"*/{blas}/libblas{'64' if bits == 64 else ''}.so.3")
    source, built = Path(__file__).with_name("blas_plug_in.c"), folder / f"{blas}.so"
    options = ["-shared", "-fPIC", "-O2", f"-DINTEGER=int{bits}_t", f"-Wl,-rpath,{library.parent}"]
    subprocess.run([os.environ["CC"], *options, source, library, "-o", built], check=True)
    return built


LOAD = """
import ctypes, os, sys
for path in sys.argv[2:]:
    assert ctypes.CDLL(path, getattr(os, sys.argv[1])).count_wrong_results() == 0, path
"""


@pytest.mark.parametrize("backend", ["auto", "cpu"])
@pytest.mark.parametrize("blas", ["blas64", "openblas64-pthread"])
def test_integers_of_64_bits(run, tmp_path, blas, backend):
    plug_in = build_plug_in(tmp_path, 64, blas)
    variables = {"LD_PRELOAD": str(LIBRARY), "PORTKERN_BACKEND": backend}
    done = run(sys.executable, "-c", LOAD, "RTLD_GLOBAL", plug_in, **variables)
    assert set(done.who) == {"the next BLAS" if backend == "auto" else backend}


@pytest.mark.parametrize("backend", ["auto", "cpu"])
def test_each_plug_in_keeps_its_own_width(run, tmp_path, backend):
    plug_ins = [build_plug_in(tmp_path, 32, "blas"), build_plug_in(tmp_path, 64, "blas64")]
    variables = {"LD_PRELOAD": str(LIBRARY), "PORTKERN_BACKEND": backend}
    done = run(sys.executable, "-c", LOAD, "RTLD_LOCAL", *plug_ins, **variables)
    assert set(done.who) == {"the next BLAS" if backend == "auto" else backend}


NUMPY = f"""
import numpy as np
for n in (5, 40, {LARGE}):
    a = np.random.default_rng(n).integers(-5, 6, (n, n + 1))
    assert (a.astype("f4") @ a[::-1].astype("f4").T == a.astype("f8") @ a[::-1].T).all()
"""


def numpy_on(blas):
    [folder] = {path.parent for path in Path("/usr/lib").glob(f"*/{blas}/libblas.so.3")}
    # On a CPU that it does not know, OpenBLAS would take its slowest kernels.
    core = {"OPENBLAS_CORETYPE": "Haswell"} if " avx2 " in Path("/proc/cpuinfo").read_text() else {}
    # Beside its AVX2, our AVX-512 could win.
    paths = {"LD_PRELOAD": str(LIBRARY), "LD_LIBRARY_PATH": str(folder)}
    return {"PORTKERN_DISABLE": "avx512", **paths, **core}


def test_numpy_keeps_a_fast_blas_for_small_products_and_without_a_card(run, tmp_path):
    preload = numpy_on("openblas-pthread")
    both = {**card(tmp_path), **preload}
    both["LD_LIBRARY_PATH"] += ":" + card(tmp_path)["LD_LIBRARY_PATH"]
    with_card = run(sys.executable, "-c", NUMPY, **both)
    assert with_card.who == ["the next BLAS", "the next BLAS", "opencl"]
    assert run(sys.executable, "-c", NUMPY, **preload).who == ["the next BLAS"] * 3


def test_a_slow_blas_keeps_only_tiny_products(run):
    # netlib's cblas_sgemm hands its work to sgemm_, so that one is seen twice.
    done = run(sys.executable, "-c", NUMPY, **numpy_on("blas"))
    assert done.who == ["the next BLAS", "the next BLAS", "cpu", "cpu"]


@pytest.mark.parametrize(
    ("tester", "settings", "passes", "backend"),
    [
        ("xblat3s", "sblat3.in", 2, "auto"),
        ("xblat3s", "sblat3.in", 2, "cpu"),
        ("xblat3s", "sblat3.in", 2, "opencl"),
        ("xscblat3", "sin3", 3, "cpu"),
    ],
)
def test_netlibs_testers(run, tmp_path, tester, settings, passes, backend):
    [folder] = {path.parent for path in Path("/usr/lib").glob(f"*/blas/{tester}")}
    text = (folder / settings).read_text().replace("0 1 2 3 5 9 ", "0 1 7 31 33 65 ")
    text = re.sub(r"^(?!SGEMM|cblas_sgemm)(\w+ +)T PUT", r"\1F PUT", text, flags=re.M)
    variables = {"LD_PRELOAD": str(LIBRARY), "LD_LIBRARY_PATH": str(folder)}
    done = run(folder / tester, stdin=text, PORTKERN_BACKEND=backend, **variables)
    # Their exit status is 0 whatever they find.
    report = done.stdout or (tmp_path / "sblat3.out").read_text()
    assert re.search(r"FOR N +0 +1 +7 +31 +33 +65", report)
    assert "PASSED THE TESTS OF ERROR-EXITS" in report
    assert (report.count("PASSED"), "FAIL" in report) == (passes, False)
    assert set(done.who) == ({"the next BLAS", "cpu"} if backend == "auto" else {backend})
