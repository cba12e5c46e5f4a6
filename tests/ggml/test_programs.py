"""llama.cpp and whisper.cpp themselves, as integrations/ggml/setup leaves them."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from fake_drivers import FERMI, fake_drivers

ROOT = Path(__file__).resolve().parents[2]
BIN, MODELS = ROOT / "build/ggml/bin", ROOT / "build/ggml/models"
PLUG_IN = (
    Path(os.environ["PORTBENCH"]).resolve().parent / "tests/ggml/llama.cpp/libggml-portkern.so"
)
MAXWELL = {"name": "GeForce GTX 970", "capability": "5.2"}
FAMILIES = ["llama", "qwen2", "qwen3", "gemma2", "gemma3", "qwen3moe"]
TRANSCRIBE = ["whisper-cli", "-m", MODELS / "whisper-tiny.bin", "-nt", MODELS / "jfk.wav"]


def run(program, *arguments, **variables):
    own = {"GGML_BACKEND_PATH": str(PLUG_IN)} if variables else {}
    done = subprocess.run(
        [BIN / program, *arguments],
        env={**os.environ, **own, **variables},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture(scope="module")
def transcript():
    text = run(*TRANSCRIBE).stdout
    assert "ask not what your country can do for you" in text
    return text


@pytest.mark.parametrize(
    ("backend", "flag"), [("vulkan", "-fa"), ("opencl", "-fa"), ("cpu", "-nfa")]
)
def test_whisper_gives_the_transcript_of_the_cpu(transcript, backend, flag):
    done = run(*TRANSCRIBE, flag, PORTKERN_BACKEND=backend)
    assert "using portkern0 backend" in done.stderr
    assert done.stdout == transcript


@pytest.mark.parametrize(
    ("drivers", "route"),
    [
        ({"cuda": FERMI}, "cuda"),
        (
            {
                "cuda": {**MAXWELL, "fault": "error", "call": "cuLaunchKernel", "code": 801},
                "opencl": MAXWELL,
            },
            "opencl",
        ),
    ],
)
def test_whisper_transcribes_on_old_cards(transcript, tmp_path, drivers, route):
    variables = {**fake_drivers(tmp_path, **drivers), "FAKE_LOG": os.devnull}
    done = run(*TRANSCRIBE, **variables, PORTKERN_CACHE=str(tmp_path / "cache"))
    assert f"through {route}" in done.stderr
    assert "using portkern0 backend" in done.stderr
    assert done.stdout == transcript


@pytest.mark.parametrize("family", FAMILIES)
def test_only_the_input_embedding_stays_on_the_cpu(tmp_path, family):
    model = tmp_path / "model.gguf"
    python = ROOT / ".deps/ggml-python/bin/python"
    subprocess.run([python, ROOT / "bench/random_model.py", family, model], check=True)
    for flash, keys, values in (
        ("1", "f16", "f16"),
        ("0", "f16", "f16"),
        ("1", "q8_0", "q8_0"),
        ("0", "q8_0", "f16"),
    ):
        options = ["-fa", flash, "-ctk", keys, "-ctv", values, "-p", "40", "-n", "3", "-r", "1"]
        done = run("llama-bench", "-m", model, *options, "-v", PORTKERN_BACKEND="cpu")
        assert "replays a graph" in done.stderr
        assert set(re.findall(r"splits = (\d+)", done.stderr)) == {"2"}, options


def test_a_real_model_answers_with_its_layers_on_two_cards(tmp_path):
    variables = {**fake_drivers(tmp_path, opencl={"cards": 2}), "FAKE_LOG": os.devnull}
    question = ["-p", "The capital of France is", "-n", "2", "--temp", "0", "-no-cnv", "-c", "256"]
    done = run(
        *["llama-completion", "-m", MODELS / "smollm2-q4_k_m.gguf", *question, "-v"],
        **variables,
        PORTKERN_CACHE=str(tmp_path / "cache"),
    )
    assert "portkern0 model buffer" in done.stderr
    assert "portkern1 model buffer" in done.stderr
    assert "Paris" in done.stdout
