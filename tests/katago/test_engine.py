"""katago_net against KataGo, on positions that KataGo plays. KATAGO is the folder of conda-forge's
package. KATAGO_ENGINE names a newer engine, and KATAGO_NETWORKS further files for test_many."""

import os
from pathlib import Path

import numpy as np
import pytest
from engine import Engine
from katago_files import Design, Network
from program import FILES, answers_of, run, save_positions
from reference import softmax

PACKAGE = Path(os.environ["KATAGO"])
MODELS = PACKAGE / "etc/conda/test-files/katago/0/cpp/tests/models"
SMALLEST = MODELS / "g170-b6c96-s175395328-d26788732.bin.gz"
NETWORKS = [
    SMALLEST,
    MODELS / "g170e-b10c128-s1141046784-d204142634.bin.gz",
    PACKAGE / "var/katago/weights/kata1-b28c512nbt-s8209287936-d4596492266.bin.gz",
    *map(Path, os.environ.get("KATAGO_NETWORKS", "").split()),
]
# As docs/katago.md states them. The lead is in points, and KataGo prints three decimals of it.
LIMITS = {
    "f32": {"policy": 1e-3, "win": 1e-3, "loss": 1e-3, "ownership": 1e-3, "lead": 0.01},
    "f16": {"policy": 1e-2, "win": 1e-2, "loss": 1e-2, "ownership": 1e-2, "lead": 0.2},
}


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    program = os.environ.get("KATAGO_ENGINE", PACKAGE / "bin/katago")
    return Engine(program, tmp_path_factory.mktemp("engine"))


@pytest.fixture(scope="module")
def few(engine):
    return engine.play(SMALLEST, 3, share=0.2)


@pytest.fixture(scope="module")
def many(engine):
    return engine.play(SMALLEST, 50)


def largest_errors(model, positions, expected, precision, **variables):
    save_positions([p.spatial for p in positions], [p.features for p in positions])
    done = run(model, *FILES, *["--f16"] * (precision == "f16"), **variables)
    assert not done.stderr
    errors = dict.fromkeys(LIMITS[precision], 0)
    for found, right in zip(answers_of(done), expected, strict=True):
        is_legal = ~np.isnan(right["policy"])
        found["policy"] = softmax(found["policy"][is_legal])
        right = {**right, "policy": right["policy"][is_legal]}
        for key, error in errors.items():
            errors[key] = max(error, np.abs(found[key] - right[key]).max())
    assert all(errors[key] < limit for key, limit in LIMITS[precision].items()), errors
    return errors


@pytest.mark.parametrize("backend", ["cpu", "vulkan", "opencl"])
def test_the_smallest_network(engine, few, backend):
    expected = engine.evaluate(SMALLEST, few)
    singles, halves = (
        largest_errors(SMALLEST, few, expected, precision, PORTKERN_BACKEND=backend)
        for precision in LIMITS
    )
    assert halves["ownership"] > 5 * singles["ownership"], "--f16 is not obeyed"


def test_the_text_form(engine, few):
    text = str(SMALLEST).replace(".bin", ".txt")
    largest_errors(text, few, engine.evaluate(SMALLEST, few), "f32", PORTKERN_BACKEND="cpu")


@pytest.mark.parametrize("version", [8, 9, 10, 11, 12, 13, 14, 15, 16])
def test_each_version_is_read_as_the_engine_reads_it(engine, few, version):
    blocks = ["gpool", ["ordinary", "gpool"], "ordinary"]
    model = Path("made_up.bin").resolve()
    model.write_bytes(Network(Design(blocks, version)).to_bytes())
    largest_errors(model, few, engine.evaluate(model, few), "f32", PORTKERN_BACKEND="cpu")


def test_older_networks_are_refused_by_their_version():
    model = MODELS / "g103-b6c96-s103408384-d26419149.txt.gz"
    assert "model version 5 is not supported" in run(model, *FILES, status=2).stderr


@pytest.mark.parametrize("model", NETWORKS, ids=lambda path: path.name.partition(".")[0])
def test_many(engine, many, model):
    """On the route that PORTKERN_BACKEND chooses. With -s, it prints the errors."""
    expected = engine.evaluate(model, many)
    for precision in LIMITS:
        errors = largest_errors(model, many, expected, precision)
        print(model.name, precision, *(f"{key} {error:.1e}" for key, error in errors.items()))
