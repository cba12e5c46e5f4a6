"""The libraries and the packed portbench, as another program or machine sees them."""

import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from public_headers import INCLUDE, declared_functions
from whisper_model import checkpoint_bytes, checkpoint_parts, encode, random_mel, random_weights

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ["PORTBENCH"]).parent
EXAMPLE = ROOT / "examples/first_program.c"


def output(*command):
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


@pytest.mark.parametrize("library", [["-D", BUILD / "libportkern.so"], [BUILD / "libportkern.a"]])
def test_symbols_are_those_of_the_header(library):
    defined = output("nm", "--defined-only", "--extern-only", "--just-symbols", *library).split()
    assert sorted(defined) == declared_functions()


def test_the_static_library_calls_no_xxhash_cjson_zstd_or_volk_but_its_own():
    used = output("nm", "--undefined-only", "--just-symbols", BUILD / "libportkern.a").split()
    assert "dlopen" in used
    assert not [name for name in used if re.match("XXH|cJSON|ZSTD|volk|vk", name)]


def test_the_library_links_no_gpu_runtime_and_cannot_end_its_caller():
    needed = re.findall(r"NEEDED.*\[(.*)\]", output("readelf", "-d", BUILD / "libportkern.so"))
    assert "libc.so.6" in needed
    assert not [name for name in needed if re.search("vulkan|cuda|OpenCL|blas", name)]
    used = re.findall(r" U (\w+)", output("nm", "-D", BUILD / "libportkern.so"))
    assert "dlopen" in used
    assert not {"exit", "_exit", "abort", "__assert_fail", "signal", "sigaction"} & set(used)


@pytest.mark.parametrize(
    "language", [[os.environ["CC"], "-std=c99"], ["c++", "-std=c++11", "-xc++"]]
)
def test_first_program_with_the_static_library(tmp_path, language):
    strict = ["-Wall", "-Wextra", "-Wpedantic", "-Werror", f"-I{INCLUDE}"]
    libraries = [BUILD / "libportkern.a", "-lm", "-ldl", "-pthread"]
    output(*language, *strict, EXAMPLE, "-xnone", *libraries, "-o", tmp_path / "first")
    assert output(tmp_path / "first").startswith("58 64\n139 154\n")


def test_the_static_library_holds_its_helper(tmp_path):
    program = tmp_path / "first"
    libraries = [BUILD / "libportkern.a", "-lm", "-ldl", "-pthread"]
    output(os.environ["CC"], f"-I{INCLUDE}", EXAMPLE, *libraries, "-o", program)
    settings = {"PORTKERN_BACKEND": "opencl", "PORTKERN_LOG": "info"}
    done = subprocess.run([program], env=os.environ | settings, capture_output=True, text=True)
    assert done.stdout.startswith("58 64\n139 154\n")
    assert "the opencl driver runs in process" in done.stderr


def test_first_program_with_the_shared_library():
    assert output(BUILD / "examples/first_program").startswith("58 64\n139 154\n")


def test_the_pack_runs_from_another_folder(tmp_path):
    output(ROOT / "tools/pack", BUILD, tmp_path / "dist")
    elsewhere = tmp_path / "some where"
    elsewhere.mkdir()
    output("tar", "-C", elsewhere, "-xf", tmp_path / "dist/portbench.tar.gz")
    assert "Choice: " in output(elsewhere / "portbench/portbench", "explain")
    assert "cJSON" in (elsewhere / "portbench/licenses/third-party-notices.txt").read_text()

    weights, model, mel = random_weights(), tmp_path / "model", tmp_path / "mel.npy"
    model.write_bytes(checkpoint_bytes(*checkpoint_parts(weights)))
    np.save(mel, random_mel(weights))
    encoder = subprocess.run(
        [elsewhere / "portbench/whisper_encoder", model, mel, "-o", tmp_path / "out.npy"],
        env={**os.environ, "LD_DEBUG": "libs", "PORTKERN_BACKEND": "cpu"},
        capture_output=True,
        text=True,
        check=True,
    )
    assert f"calling init: {elsewhere}/portbench/lib/libportkern" in encoder.stderr
    assert np.allclose(np.load(tmp_path / "out.npy"), encode(weights, np.load(mel)), atol=1e-3)
    assert "MEL.npy" in output(elsewhere / "portbench/whisper_encoder", "--help")
    assert "--bench" in output(elsewhere / "portbench/katago_net", "--help")
    assert (elsewhere / "portbench/networks.py").is_file()
    assert (elsewhere / "portbench/pytorch_peer.py").is_file()
