"""portbench, the examples and the C tests under Wine."""

import hashlib
import json
import os
import signal
from pathlib import Path

import numpy
import pytest
from whisper_model import checkpoint_bytes, checkpoint_parts, encode, random_mel, random_weights
from wine import BUILD, FOREIGN, PATIENCE, PORTBENCH, wait_until, windows_path

BACKENDS = ["cpu", "vulkan", "opencl"]


def check(wine, backend, *options, **variables):
    output, errors = wine.run(PORTBENCH, "check", "--backend", backend, *options, **variables)
    assert output.startswith(f"ok     {backend} on ")
    assert all(line.startswith("portbench: checking ") for line in errors.splitlines())


@pytest.mark.parametrize("backend", BACKENDS)
def test_quick_suite(wine, backend):
    # The kernels are those of Linux, and lavapipe would compile them all afresh.
    rules = windows_path(Path(__file__).parents[1] / "few_hashes.ini")
    check(wine, backend, "--quick", PORTKERN_QUIRKS=rules if backend == "vulkan" else "")


@pytest.mark.parametrize("backend", BACKENDS)
def test_whole_suite(wine, backend):
    check(wine, backend)


@pytest.mark.parametrize("name", [*os.environ["TEST_PROGRAMS"].split(), "win32"])
def test_in_c(wine, name):
    with wine.bad_driver_as("nvcuda.dll"):
        _, errors = wine.run(BUILD / f"test_{name}.exe", PORTKERN_BACKEND="cpu")
    assert "[  PASSED  ]" in errors


def test_hash_takes_any_name_and_every_byte(wine):
    data = bytes(range(256)) + b"\r\n\x1a more"
    digest = hashlib.sha256(data).hexdigest()
    Path(FOREIGN).mkdir()
    name = f"{FOREIGN}/🂡.bin"
    Path(name).write_bytes(data)
    command = [PORTBENCH, "hash", "-a", "sha256", "--backend", "cpu"]
    assert wine.run(*command, name, "-", feed=data)[0] == f"{digest}  {name}\n{digest}  -\n"
    Path("sums").write_text(f"{digest}  {name}\r\n", "utf-16")
    assert wine.run(*command, "-c", "sums")[0] == f"{name}: OK\n"
    assert wine.run(*command, "語", status=2)[1] == "portbench: 語: No such file or directory\n"


def test_a_run_measures_in_workers_and_replaces_its_report(wine):
    report = Path(f"{FOREIGN}.json")
    report.write_text("old")
    options = ["--backend", "opencl", "--case", "memory.read-small", "--html", "NUL"]
    wine.run(PORTBENCH, "run", *options, "-o", windows_path(report.absolute()))
    written = json.loads(report.read_text())
    assert written["machine"]["os"] == "windows"
    assert written["results"][0]["status"] == "ok"
    assert written["results"][0]["seconds"] > 0
    assert "Device Manager" in wine.run(PORTBENCH, "show", report)[0]


def test_no_file_is_lost_to_an_output(wine):
    report = Path("report.json")
    report.write_text('{"format": 1, "results": []}')
    os.link(report, "alias.json")
    Path("locked.html").write_text("old")
    Path("locked.html").chmod(0o444)
    show = [PORTBENCH, "show", report, "--html"]
    causes = {"REPORT.JSON": "as the input", "alias.json": "as the input", "locked.html": "denied"}
    for name, cause in causes.items():
        assert cause in wine.run(*show, name, status=2)[1]
    _, errors = wine.run(PORTBENCH, "run", "-o", "new", "--html", "NEW", status=2)
    assert "same file as the output new" in errors

    Path("page.html").write_text("old" * 10000)
    os.link("page.html", "other.html")
    wine.run(*show, "page.html")
    assert Path("other.html").read_text().endswith("</html>\n")


def test_ctrl_c_ends_a_soak_with_a_report(wine, cache):
    options = ["--backend", "cpu", "--case", "memory.read-small", "--soak", "3600", "--json"]
    with wine.start(PORTBENCH, "run", *options) as run:
        try:
            wait_until(lambda: list(cache.glob("soaks/*")))
            run.send_signal(signal.SIGINT)
            output, _ = run.communicate(timeout=PATIENCE)
        finally:
            run.kill()
    assert json.loads(output)["interrupted"]


def test_the_encoder_reads_its_files_and_replaces_its_output(wine):
    weights = random_weights()
    mel, output = random_mel(weights), f"{FOREIGN}.npy"
    Path("model").write_bytes(checkpoint_bytes(*checkpoint_parts(weights)))
    numpy.save("mel.npy", mel)
    command = [BUILD / "whisper_encoder.exe", "model", "mel.npy", "-o", output]
    for _ in range(2):
        wine.run(*command, PORTKERN_BACKEND="cpu")
    assert numpy.allclose(numpy.load(output), encode(weights, mel), atol=1e-3)


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_program_with_its_own_kernels(wine, backend):
    """The digest is py-cryptonight's."""
    command = [BUILD / "cryptonight.exe", "--variant", "0", b"This is a test".hex()]
    output, _ = wine.run(*command, PORTKERN_BACKEND=backend)
    assert output.strip() == "a084f01d1437a09c6985401b60d43554ae105802c5f5d8a9b3253649c0be6605"
