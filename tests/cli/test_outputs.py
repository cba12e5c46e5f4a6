"""The files that portbench and the examples write: nothing of the user's is lost or changed."""

import io
import json
import os
import resource
import socket
import stat
import subprocess
import threading
from pathlib import Path

import numpy as np
import pytest
from sample_reports import bare
from whisper_model import checkpoint_bytes, checkpoint_parts, random_mel, random_weights

PORTBENCH = Path(os.environ["PORTBENCH"])
EXAMPLES = PORTBENCH.parent / "examples"
RUN = [PORTBENCH, "run", "--case=latency.launch"]
WEIGHTS = random_weights()
OLD = b"what was there before\n"


def is_page(data):
    return data.startswith(b"<!DOCTYPE html>") and data.endswith(b"</html>\n")


def is_array(data):
    stream = io.BytesIO(data)
    return np.load(stream).size > 0 and not stream.read()


# Each command ends where the output's name goes. Then a test of its contents, and an input.
WRITERS = {
    "report": ([*RUN, "-o"], lambda data: json.loads(data)["results"], "rules.ini"),
    "page": ([PORTBENCH, "show", "r.json", "--html"], is_page, "r.json"),
    "gemm": ([PORTBENCH, "gemm", "a.npy", "a.npy", "--bias=b.npy", "-o"], is_array, "b.npy"),
    "conv": ([PORTBENCH, "conv", "x.npy", "x.npy", "-o"], is_array, "x.npy"),
    "tuning": ([PORTBENCH, "tune", "--export"], lambda data: json.loads(data), "rules.ini"),
    "whisper": ([EXAMPLES / "whisper_encoder", "model", "mel.npy", "-o"], is_array, "model"),
}
TUNING = {"kind": "portkern-tuning", "format": 1, "results": [{"backend": "cuda", "class": "c"}]}


def run(*command, status=0, stdout=subprocess.PIPE, **options):
    done = subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, check=False, **options)
    assert done.returncode == status, done.stderr
    return done


def refusal(*command, **options):
    done = run(*command, status=2, **options)
    assert not done.stdout
    return done.stderr.decode()


@pytest.fixture(autouse=True)
def _inputs(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setenv("PORTKERN_BACKEND", "cpu")
    monkeypatch.setenv("PORTKERN_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PORTKERN_QUIRKS", "rules.ini")
    Path("rules.ini").write_text("format = 1\n")
    Path("r.json").write_text(json.dumps(bare()))
    Path("out").write_bytes(OLD)
    Path("model").write_bytes(checkpoint_bytes(*checkpoint_parts(WEIGHTS)))
    np.save("mel.npy", random_mel(WEIGHTS))
    for name, shape in {"a": (300, 300), "b": 300, "x": (1, 1, 2, 2)}.items():
        np.save(name, np.ones(shape, "f4"))
    yield
    assert not list(tmp_path.rglob("*.tmp"))


@pytest.fixture(params=WRITERS)
def writer(request):
    if request.param == "tuning":
        run(PORTBENCH, "tune", "--import", "/dev/stdin", input=json.dumps(TUNING).encode())
    return WRITERS[request.param]


def test_an_append_to_standard_output_stays_an_append(writer):
    command, is_whole, _ = writer
    with open("out", "ab") as log:
        run(*command, "/dev/stdout", stdout=log)
    data = Path("out").read_bytes()
    assert data.startswith(OLD)
    assert is_whole(data[len(OLD) :])


def test_a_file_keeps_its_mode_and_its_links(writer):
    command, is_whole, _ = writer
    os.chmod("out", 0o600)
    os.symlink("out", "link")
    run(*command, "link")
    assert is_whole(Path("out").read_bytes())
    assert (stat.S_IMODE(os.stat("out").st_mode), os.readlink("link")) == (0o600, "out")


def test_a_read_only_file_is_refused(writer):
    os.chmod("out", 0o444)
    assert "Permission denied" in refusal(*writer[0], "out")
    assert Path("out").read_bytes() == OLD


def test_an_input_is_refused_by_any_name(writer):
    command, _, name = writer
    before = Path(name).read_bytes()
    os.symlink(name, "soft")
    os.link(name, "hard")
    with open(name, "ab") as file:
        for path in (name, f"../work/{name}", "soft", "hard", f"/dev/fd/{file.fileno()}"):
            said = refusal(*command, path, pass_fds=[file.fileno()])
            assert f"it is the same file as the input {name}" in said
    assert Path(name).read_bytes() == before


SHOW = WRITERS["page"][0]
GEMM = WRITERS["gemm"][0]


@pytest.mark.parametrize("name", ["/dev/fd/{n}", "/proc/self/fd/{n}", "/proc/{pid}/fd/{n}", "link"])
def test_a_descriptor_is_written_where_it_stands(name):
    with open("out", "r+b", buffering=0) as file:
        file.seek(0, os.SEEK_END)
        os.symlink(f"/dev/fd/{file.fileno()}", "link")
        os.rename("out", "moved")
        run(*SHOW, name.format(n=file.fileno(), pid=os.getpid()), pass_fds=[file.fileno()])
    data = Path("moved").read_bytes()
    assert data.startswith(OLD)
    assert is_page(data[len(OLD) :])


def test_what_would_be_printed_beside_the_file_goes_to_standard_error():
    rank = {"OMPI_COMM_WORLD_RANK": "0", "OMPI_COMM_WORLD_LOCAL_RANK": "0"}
    done = run(*RUN, "-o", "/dev/fd/1", env={**os.environ, **rank})
    assert json.loads(done.stdout)["rank"] == 0
    assert b"Choice: cpu" in done.stderr


def test_pipes_and_devices():
    os.mkfifo("pipe")
    read = []
    reader = threading.Thread(target=lambda: read.append(Path("pipe").read_bytes()), daemon=True)
    reader.start()
    run(*GEMM, "pipe")
    reader.join()
    assert is_array(read[0])

    source, sink = os.pipe2(os.O_NONBLOCK)
    os.set_blocking(source, True)
    with subprocess.Popen([*GEMM, "/dev/stdout"], stdout=sink), open(source, "rb") as pipe:
        os.close(sink)
        assert is_array(pipe.read())

    assert b"Choice: cpu" in run(*RUN, "-o", "/dev/null", "--html", "/dev/null").stdout
    assert "No space left" in refusal(*SHOW, "/dev/full")


def test_what_cannot_be_written_is_refused_before_the_soak():
    os.symlink("loop", "loop")
    os.symlink("nowhere/file", "astray")
    causes = {
        "/dev/fd/77": "Bad file descriptor",
        "/dev/stdin": "Bad file descriptor",
        "loop": "levels of symbolic links",
        "astray": "No such file",
        "new/": "No such file",
        "out/file": "Not a directory",
        "n" * 300: "too long",
        "socket": "No such device",
    }
    with open("out", "rb") as file, socket.socket(socket.AF_UNIX) as listener:
        listener.bind("socket")
        for path, cause in causes.items():
            assert cause in refusal(*RUN, "--soak=3600", "-o", path, stdin=file, timeout=60)


def test_two_outputs_are_never_one_file():
    os.link("out", "hard")
    os.symlink("new", "soft")
    for first, second in [("out", "hard"), ("new", "./new"), ("soft", "new"), ("/dev/fd/1",) * 2]:
        assert f"same file as the output {first}" in refusal(*RUN, "-o", first, "--html", second)
    with open("out", "ab") as log:
        assert "same file as standard output" in refusal(*SHOW, "hard", stdout=log)
    with open("r.json", "ab") as log:
        for command in (["show", "r.json"], ["compare", "r.json"]):
            assert "same file as the input r.json" in refusal(PORTBENCH, *command, stdout=log)
    assert Path("out").read_bytes() == OLD
    assert not Path("new").exists()


def test_new_files_and_hard_links():
    long_name = "n" * 255
    os.symlink(long_name, "soft")
    run(*SHOW, "soft", umask=0o027)
    assert is_page(Path(long_name).read_bytes())
    assert (stat.S_IMODE(os.stat(long_name).st_mode), os.readlink("soft")) == (0o640, long_name)

    os.link("out", "hard")
    run(*GEMM, "hard")
    run(*SHOW, "hard")
    assert is_page(Path("out").read_bytes())


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_a_file_keeps_its_owner():
    os.chown("out", 1234, 5678)
    run(*SHOW, "out")
    assert (os.stat("out").st_uid, os.stat("out").st_gid) == (1234, 5678)


@pytest.mark.parametrize("linked", [False, True])
def test_a_write_that_fails_leaves_the_old_file(linked):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1024, 1024))

    if linked:
        os.link("out", "hard")
    assert "cannot write out: File too large" in refusal(*SHOW, "out", preexec_fn=limit_files)
    assert Path("out").read_bytes() == OLD
