"""The files and options that people hand to katago_net."""

import gzip
import os
import resource
import subprocess
from pathlib import Path

import numpy as np
import pytest
from katago_files import Design, Network
from program import FILES, PROGRAM, run, save_positions

NETWORK = Network(Design(["gpool", ["attention", "ffn"]], 17, tip="board", rotation="learnt"))
BINARY, TEXT = NETWORK.to_bytes(), NETWORK.to_bytes(binary=False)
PACKED = gzip.compress(BINARY)


@pytest.fixture(autouse=True)
def _inputs(_in_a_new_folder, monkeypatch):
    monkeypatch.setenv("PORTKERN_BACKEND", "cpu")
    Path("model").write_bytes(BINARY)
    save_positions([np.ones((22, 3, 4))], [np.ones(19)])


def refusal(*arguments, **options):
    done = run(*arguments, status=2, **options)
    assert not done.stdout
    return done.stderr


def changed(old, new, data=BINARY):
    assert old in data
    return data.replace(old, new, 1)


SAME = {
    "packed": PACKED,
    "text": TEXT,
    "packed text": gzip.compress(TEXT),
    "from Windows": b"\xef\xbb\xbf" + TEXT.replace(b"\n", b"\r\n"),
    "without the last line's end": TEXT.rstrip(),
    "packed in two parts": gzip.compress(BINARY[:999]) + gzip.compress(BINARY[999:]),
}
REFUSED = {
    "is empty": b"",
    "cut short; download": PACKED[:-6],
    "cut short: it ends before the last weight": BINARY[:-9],
    "cut short: it ends before a weight": TEXT[: TEXT.rindex(b" ")],
    "gzip data is damaged": PACKED[:-8] + bytes(8),
    "packed twice": gzip.compress(PACKED),
    "web page": b"<!DOCTYPE html>",
    "zip archive": b"PK\3\4" + bytes(99),
    "Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\n",
    "UTF-16": TEXT.decode().encode("utf-16"),
    "no KataGo network": bytes(range(256)),
    "goes on after": BINARY * 2,
    "blanks in a row": gzip.compress(b" " * 10**7),
    "model version 18 is not supported": changed(b"\n17\n", b"\n18\n"),
    "model version 7 is not supported": changed(b"\n17\n", b"\n7\n"),
    "'mamba_block', is unknown": changed(b"transformer_ffn_block", b"mamba_block"),
    "'ACTIVATION_SWISH' is unknown": changed(b"_MISH", b"_SWISH"),
    "feature of a newer KataGo": changed(b"30\n0\n0\n0\n", b"30\n0\n0\n1\n"),
    "open: the number of input channels is 15": changed(b"open\n1\n1\n16", b"open\n1\n1\n15"),
    "must be odd": changed(b"spatial\n3", b"spatial\n4"),
    "not a finite number": BINARY[:-5] + np.float32("nan").tobytes() + b"\n",
    "'1,5', which is not a finite number": TEXT[: TEXT.rindex(b" ")] + b" 1,5",
}


@pytest.mark.parametrize("form", SAME)
def test_every_form_of_a_network_reads_the_same(form):
    Path("other").write_bytes(SAME[form])
    assert run("other", *FILES).stdout == run("model", *FILES).stdout


@pytest.mark.parametrize("cause", REFUSED)
def test_a_bad_network_is_refused_with_the_cause(cause):
    Path("model").write_bytes(REFUSED[cause])
    text = refusal("model", *FILES)
    assert text.startswith("katago_net: model: ")
    assert cause in text


@pytest.mark.skipif(bool(os.environ.get("SANITIZED")), reason="sanitizers reserve terabytes")
def test_sizes_that_the_file_does_not_hold_are_not_allocated():
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (200 << 20,) * 2)

    start = b"huge 8 16384 19 trunk 1 16384 1 1 1 1 spatial 1 3 16384 16384 1 1 @BIN@"
    Path("model").write_bytes(start + bytes(10**6))
    assert "cut short" in refusal("model", *FILES, before=limit)


@pytest.mark.parametrize("binary", [True, False])
def test_mutations(binary):
    blocks = ["gpool", ["ordinary", "attention", "ffn"]]
    design = Design(blocks, 17, channels=4, pooled=1, head=2, key_size=4, rotation="learnt")
    Path("model").write_bytes(Network(design).to_bytes(binary))
    subprocess.run([PROGRAM.parent / "tests/fuzz_katago", "model", "1", "1500"], check=True)


def test_positions_as_numpy_saves_them():
    expected = run("model", *FILES).stdout
    np.save(FILES[0], np.asfortranarray(np.load(FILES[0])[0], ">f8"))
    np.save(FILES[1], np.load(FILES[1])[0].astype(np.float16))
    assert run("model", *FILES).stdout == expected


@pytest.mark.parametrize(
    ("file", "array", "cause"),
    [
        (0, np.ones((1, 3, 4, 22)), "(positions, 22, height, width) is needed"),
        (0, np.ones((0, 22, 3, 4)), "has no positions"),
        (0, np.ones((1, 22, 65, 4)), "the limit is 64"),
        (0, np.zeros((1, 22, 3, 4)), "position 0 has no board"),
        (0, np.full((1, 22, 3, 4), np.inf), "is not finite"),
        (1, np.ones((2, 19)), "(1, 19) is needed"),
        (1, np.ones((19, 1)), "(1, 19) is needed"),
        (1, np.ones((1, 19), np.int32), "holds int32"),
    ],
)
def test_bad_positions(file, array, cause):
    np.save(FILES[file], array)
    assert cause in refusal("model", *FILES)


def test_usage():
    assert "--bench" in run("--help").stdout
    assert "MODEL is missing" in refusal()
    assert "GLOBAL.npy is missing" in refusal("model", FILES[0])
    assert "takes no files" in refusal("model", *FILES, "--bench")
    assert "takes no metadata" in refusal("model", *FILES, "--metadata", FILES[1])
    assert "nowhere: No such file" in refusal("nowhere", *FILES)
    assert "Is a directory" in refusal(".", *FILES)
    no_driver = {"PORTKERN_BACKEND": "opencl", "OCL_ICD_VENDORS": "/nonexistent"}
    no_driver["PORTKERN_CACHE"] = str(Path("cache").resolve())
    assert "opencl" in run("model", *FILES, status=3, **no_driver).stderr
    assert "opencl" in run("model", "--bench", status=3, **no_driver).stderr


def test_a_full_disk_is_noticed():
    with open("/dev/full", "w") as full:
        done = subprocess.run([PROGRAM, "model", *FILES], stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 2
    assert b"cannot be written" in done.stderr
