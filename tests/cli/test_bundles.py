"""portkern-bundle, and portbench on what it makes."""

import json
import os
import re
import struct
import subprocess

import pytest
import xxhash
from bundles import MAKER, ROOT, fake_guests, make_bundle, write_manifest
from fake_drivers import FERMI, HAVE_CUDA, driver_log, fake_drivers

GOOD = "WORD(job, to, 0u) = job.args.n;"
ONLY_C = ["--without", "vulkan,opencl,ptx,fatbin"]


def make(manifest, *options, status=0, base="made"):
    command = [*MAKER, manifest, "-o", manifest.parent / base, *options]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == status, done.stderr
    assert (manifest.parent / f"{base}.bundle").exists() == (status == 0)
    return done.stderr


@pytest.mark.parametrize("where", ["1", "ON_VULKAN", "ON_OPENCL", "ON_CUDA"])
def test_an_error_names_the_authors_file_and_line(tmp_path, where):
    (tmp_path / "in here").mkdir()
    (tmp_path / "in here/first.h").write_text("/* nothing */\n")
    inner = f'#include "first.h"\n#if {where}\nu32 broken = nowhere;\n#endif\n'
    (tmp_path / "in here/inner.h").write_text(inner)
    manifest = write_manifest(tmp_path, {"k": '#include "in here/inner.h"'})
    assert f"{tmp_path}/in here/inner.h:3" in make(manifest, "--without=fatbin", status=1)


def test_a_missing_file_or_compiler_is_named(tmp_path):
    manifest = write_manifest(tmp_path, {"k": '#include "gone.h"'})
    assert "k.h:3: cannot read" in make(manifest, status=2)
    manifest = write_manifest(tmp_path, {"k": GOOD})
    assert "give --without fatbin" in make(manifest, "--nvcc", "no-such-nvcc", status=3)


def test_no_source_is_written_over(tmp_path):
    manifest = write_manifest(tmp_path, {"k": GOOD})
    assert "cannot write" in make(manifest, *ONLY_C, base="k", status=2)
    assert GOOD in (tmp_path / "k.h").read_text()


def example(**changes):
    usual = {"groups": 1, "arguments": {"n": 1}, "buffers": {"to": {"zeros": 4}}}
    return {"tests": [{**usual, "expect": {"to": {"words": [1]}}, **changes}]}


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"thread": 1}, "'thread' is unknown here; the keys are: name,"),
        ({"threads": 1025}, "threads must be a whole number from 1 to 1024"),
        ({"outputs": []}, "outputs must name at least one"),
        ({"inputs": ["to"]}, "outputs: to is declared twice"),
        ({"inputs": list("abcdefgh")}, "to is one too many"),
        ({"inputs": ["a);"]}, "a name is a letter"),
        ({"arguments": {"n": "int"}}, "the type of n must be"),
        ({"shared": {"a": 12288, "b": 1}}, "12289 words in all"),
        ({"tests": []}, "at least one known-answer test"),
        ({"parameters": ["P"]}, "tests[0]: parameters lacks P"),
        (example(expect={}), "tests[0]: expect lacks to"),
        (example(expect={"to": {"words": [1, 2]}}), "8 bytes, but the buffer has 4"),
        (example(arguments={"n": -1}), "n: it must be a whole number"),
        (example(buffers={"to": {"hex": "abc"}}), "two hexadecimal digits"),
        (example(buffers={"to": {"zeros": 2**40}}), "zeros must be a whole number"),
    ],
)
def test_a_bad_manifest_is_refused_by_name(tmp_path, changes, words):
    said = make(write_manifest(tmp_path, {"k": GOOD}, **changes), status=2)
    assert "own.json: kernels[0]: " in said
    assert words in said


@pytest.mark.parametrize(
    ("encoding", "end"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\r")]
)
def test_how_and_where_files_are_saved_changes_no_byte(tmp_path, encoding, end):
    bundles = []
    for folder in (tmp_path / "plain", tmp_path / "other"):
        folder.mkdir()
        manifest = write_manifest(folder, {"k": GOOD})
        for path in [manifest, folder / "k.h"] if bundles else []:
            path.write_bytes(path.read_text().rstrip().replace("\n", end).encode(encoding))
        make(manifest, "--without=fatbin")
        bundles.append((folder / "made.bundle").read_bytes())
    assert bundles[0] == bundles[1]


def test_the_depfile_lists_what_is_included(tmp_path):
    (tmp_path / "a b.h").write_text(f'#include "k.h"\n{GOOD}')
    make(write_manifest(tmp_path, {"k": '#include "a b.h"'}), *ONLY_C, "--depfile", tmp_path / "d")
    assert f"{tmp_path}/a\\ b.h" in (tmp_path / "d").read_text()


@pytest.mark.parametrize("bits", [32, 64] if HAVE_CUDA else [])
@pytest.mark.parametrize("shifts", [(">>", "<<"), ("<<", ">>")])
def test_the_old_ptx_wraps_the_amount_of_a_rotation(tmp_path, bits, shifts):
    """clang-14 does not, and a card then shifts everything out."""
    body = f"""u{bits} x = *(u{bits} *)&WORD(job, to, 0u); u32 n = job.args.n;
        *(u{bits} *)&WORD(job, to, 0u) = x {shifts[0]} n % {bits}u | x {shifts[1]} -n % {bits}u;"""
    bundle = make_bundle(write_manifest(tmp_path, {"k": body}), tmp_path, "fatbin,vulkan,opencl")
    ptx = re.search(rb"\.version[^\0]*", bundle.read_bytes())[0].decode()
    wrapped = rf"and.b32 %amt2, %r\d+, {bits} - 1;\s+sh..b{bits} %lhs, %\w+, %amt2;\s+"
    assert re.search(rf"{wrapped}sub.s32 %amt2, {bits}, %amt2;\s+sh..b{bits}\s+%rhs", ptx)
    command = [os.environ["OLD_PTXAS"], "-arch=sm_35", "-o", os.devnull, "-"]
    subprocess.run(command, input=ptx, text=True, check=True)


# ---- portbench ----


def results(portbench, *arguments, **options):
    found = json.loads(portbench(*arguments, "--json", **options).stdout)["results"]
    return {(r["backend"], r.get("kernel")): r for r in found}


def test_check_tells_the_backends_apart_and_outlives_each(portbench, tmp_path):
    bodies = {"odd": "WORD(job, to, 0u) = 1u + ON_OPENCL;", "far": "WORD(job, to, 4u) = 1u;"}
    bodies["trap"] = f"#if ON_CPU\n__builtin_trap();\n#endif\n{GOOD}"
    bundle = make_bundle(write_manifest(tmp_path, {**bodies, "good": GOOD}), tmp_path)
    found = results(portbench, "check", "--bundle", bundle, status=1, PORTKERN_CACHE=tmp_path)
    backends = ["cpu", "vulkan", "opencl"]
    assert [found[b, "odd"]["status"] for b in backends] == ["ok", "ok", "failed"]
    assert "a word of to at 4, but there are 4" in found["cpu", "far"]["reason"]
    assert "crashed" in found["cpu", "trap"]["reason"]
    assert [found[b, "good"]["status"] for b in backends] == ["ok"] * 3


def test_run_times_only_what_is_right(portbench, tmp_path):
    right, wrong = example()["tests"], example(arguments={"n": 2})["tests"]
    manifest = write_manifest(tmp_path, {"k": GOOD}, benchmarks=right + wrong)
    bundle = make_bundle(manifest, tmp_path, "fatbin,vulkan")
    said = portbench("run", "--bundle", bundle, "--backend=opencl,vulkan", "--json", status=1)
    found = {(r["backend"], r.get("example")): r for r in json.loads(said.stdout)["results"]}
    assert 0 < found["opencl", 0]["seconds"] < 0.1
    assert "seconds" not in found["opencl", 1]
    assert "made without this backend" in found["vulkan", None]["reason"]
    portbench("run", "--bundle", bundle, "--backend=vulkan", status=3)
    assert "does not go with" in portbench("run", "--bundle", bundle, "--full", status=2).stderr


def sealed(pieces, version=1):
    """As docs/appendix/bundles.md says."""
    body = b"".join(struct.pack("<QQ", len(p), 0) + p + bytes(16 - len(p) % 16) for p in pieces)
    head = struct.pack("<QQQ", version, 32 + len(body), xxhash.xxh3_64_intdigest(body))
    return b"PKBUNDLE" + head + body


def test_format_1_is_read_as_the_manual_gives_it(portbench, tmp_path):
    manifest = write_manifest(tmp_path, {"k": ""}).read_bytes()
    opencl = b"""struct a { uint first, n; };
        kernel void bundle_own_k(struct a a, global uint *to, ulong skip) { to[skip / 4] = a.n; }"""
    pieces = [manifest, b"", opencl, b"", b"", b""]
    for contents, status, words in [
        (sealed(pieces), 0, ""),
        (sealed(pieces, version=2), 2, "has format 2"),
        (sealed(pieces[:-1]), 2, "runs past its end"),
        (sealed([*pieces, b""]), 2, "pieces for no kernel"),
        (sealed(pieces)[:-1], 2, "cut short"),
        (manifest, 2, "it is no bundle"),
    ]:
        (tmp_path / "file").write_bytes(contents)
        said = portbench("check", "--bundle", "file", "--backend=opencl", status=status)
        assert words in said.stderr


@pytest.mark.parametrize("card", [FERMI] if HAVE_CUDA else [])
def test_the_whole_dialect_loads_on_fermi(portbench, tmp_path, card):
    bundle = make_bundle(ROOT / "tests/bundles/trial.json", tmp_path)
    drivers = {**fake_drivers(tmp_path, cuda=card), **fake_guests(tmp_path)}
    said = portbench("check", "--bundle", bundle, "--backend=cuda", **drivers).stdout
    assert "6 passed, 0 failed" in said
    modules = [detail for _, _, event, detail in driver_log(tmp_path) if event == "module"]
    assert modules[-1] == ["ptx", "3.2", "sm_20"]
