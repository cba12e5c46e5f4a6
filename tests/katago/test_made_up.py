"""Every kind of layer against a reference in NumPy. PORTKERN_BACKEND chooses the route."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from fake_drivers import HAVE_CUDA, driver_log, fake_drivers
from katago_files import METADATA_FEATURES, Design, Network
from program import FILES, PROGRAM, answers_of, run, save_positions
from reference import evaluate

LIMITS = {"f32": 1e-4, "f16": 2e-2}
NESTED = ["ordinary", ["gpool", ["ordinary"]], "gpool"]
TRANSFORMER = ["attention", "ffn", ["attention", "ffn"], "ordinary"]
DESIGNS = {
    "relu": Design(NESTED, version=8),
    "mish": Design(NESTED, has_metadata=True),
    "silu": Design(TRANSFORMER, 17, activation="SILU", tip="board", rotation="learnt", heads=4),
    "fixed angles": Design(TRANSFORMER, 17, tip="point", key_heads=1, value_size=4),
    "odd sizes": Design(["gpool", "attention"], channels=13, pooled=3, head=5, rotation="none"),
}
MIXED = [(11, 11), (9, 9), (5, 10)]
FULL = [(9, 9)] * 2


def save_case(design, sizes):
    """Returns the arguments of katago_net, and the answers that it should give."""
    network, random = Network(design), np.random.default_rng(2)
    Path("model.bin").write_bytes(network.to_bytes())
    boards = [random.random((22, *size)) < 0.2 for size in sizes]
    for board in boards:
        board[0] = 1
    features = random.random((len(sizes), 19), np.float32)
    save_positions(boards, features)
    arguments, metadata = ["model.bin", *FILES], [None] * len(sizes)
    if design.has_metadata:
        metadata = random.random((len(sizes), METADATA_FEATURES), np.float32)
        np.save("metadata.npy", metadata)
        arguments += ["--metadata", "metadata.npy"]
    return arguments, list(map(evaluate, [network] * len(sizes), boards, features, metadata))


def largest_error(done, expected):
    errors = []
    for found, right in zip(answers_of(done), expected, strict=True):
        pairs = [(found[key], np.ravel(right[key])) for key in ("win", "loss", "ownership")]
        pairs += [(found[key] / 20, right[key] / 20) for key in ("score", "lead")]
        pairs += [(found["policy"], np.append(right["moves"], right["pass"]))]
        errors += [np.abs(a - b).max() / max(np.abs(b).max(), 1) for a, b in pairs]
    return max(errors)


def flags(precision):
    return ["--f16"] * (precision == "f16")


class TestOnARoute:
    @pytest.mark.parametrize("precision", LIMITS)
    @pytest.mark.parametrize("name", DESIGNS)
    def test_mixed_boards(self, name, precision):
        arguments, expected = save_case(DESIGNS[name], MIXED)
        done = run(*arguments, *flags(precision), PORTKERN_LOG="warning")
        assert not done.stderr
        assert largest_error(done, expected) < LIMITS[precision]

    def test_full_boards_which_need_no_mask(self):
        arguments, expected = save_case(DESIGNS["silu"], FULL)
        assert largest_error(run(*arguments), expected) < LIMITS["f32"]


class TestOnTheCpu:
    @pytest.fixture(autouse=True)
    def _cpu(self, monkeypatch):
        monkeypatch.setenv("PORTKERN_BACKEND", "cpu")

    def test_more_positions_than_a_batch(self):
        arguments, expected = save_case(DESIGNS["mish"], MIXED * 11 + FULL)
        assert largest_error(run(*arguments), expected) < LIMITS["f32"]

    def test_features_off_the_board_are_ignored(self):
        arguments, expected = save_case(DESIGNS["relu"], MIXED)
        spatial = np.load(FILES[0])
        spatial[:, 1:] += 1e30 * (spatial[:, :1] == 0)
        np.save(FILES[0], spatial)
        assert largest_error(run(*arguments), expected) < LIMITS["f32"]

    @pytest.mark.parametrize("activation", ["RELU", "MISH"])
    def test_a_trunk_somewhat_beyond_f16_stays_in_f16(self, activation):
        gains = {"global": 1e5, "norm": 1e-5, "tip": 1e-5}
        design = Design(["ordinary"], activation=activation, gains=gains)
        arguments, expected = save_case(design, FULL)
        done = run(*arguments, "--f16")
        assert not done.stderr
        assert largest_error(done, expected) < LIMITS["f16"]

    @pytest.mark.parametrize("activation", ["RELU", "MISH", "SILU"])
    @pytest.mark.parametrize(
        "gains",
        [
            {"global": 1e7, "norm": 1e-7, "tip": 1e-7},
            {"open": 1e7, "close_norm": 1e-7},
            {"middle_norm": 1e7, "last": 1e-7},
        ],
        ids=["trunk", "nested stream", "weights"],
    )
    def test_f32_takes_over_when_f16_overflows(self, activation, gains):
        design = Design([["ordinary"]], activation=activation, gains=gains)
        arguments, _ = save_case(design, MIXED)
        done = run(*arguments, "--f16")
        assert "overflows f16" in done.stderr
        assert done.stdout == run(*arguments).stdout

    def test_an_overflow_that_relu_would_hide(self):
        """One channel of the trunk goes to -1e6, which its norms make small and positive."""
        design = Design(["ordinary"], version=8, gains={"norm": 1e-7, "tip": 1e-7})
        arguments, _ = save_case(design, MIXED)
        network = Network(design)
        network.layers["global"][:, 0] = -1e5
        Path("model.bin").write_bytes(network.to_bytes())
        assert "overflows f16" in run(*arguments, "--f16").stderr

    def test_an_overflow_of_f32_is_an_error(self):
        arguments, _ = save_case(Design(["ordinary"], gains={"norm": 1e30, "main": 1e30}), FULL)
        done = run(*arguments, status=2)
        assert "overflow f32" in done.stderr
        assert not done.stdout

    @pytest.mark.parametrize("name", ["mish", "silu"])
    def test_the_library(self, name):
        Path("model.bin").write_bytes(Network(DESIGNS[name]).to_bytes())
        subprocess.run([PROGRAM.parent / "tests/test_katago", "model.bin"], check=True)


class TestOnAFakeCard:
    """There the table chooses the kernels of a GPU, which do the steps after a sum themselves."""

    @staticmethod
    def card(folder, api, **keys):
        drivers = fake_drivers(folder, **{api: keys})
        return {**drivers, "PORTKERN_BACKEND": api, "PORTKERN_CACHE": f"{folder}/cache"}

    @pytest.mark.parametrize("precision", LIMITS)
    def test_a_block_is_two_kernels(self, tmp_path, precision):
        launches = []
        for blocks in 1, 3:
            arguments, expected = save_case(Design(["ordinary"] * blocks, channels=32), MIXED)
            card = self.card(tmp_path / str(blocks), "cuda" if HAVE_CUDA else "opencl")
            card["PORTKERN_DISABLE"] += ",winograd"
            done = run(*arguments, *flags(precision), **card, PORTKERN_VERIFY="always")
            assert largest_error(done, expected) < LIMITS[precision]
            kernels = [
                detail[0]
                for _, _, event, detail in driver_log(tmp_path / str(blocks))
                if event == "launch" and "conv_finish" not in detail[0]
            ]
            launches.append(len(kernels))
        assert launches[1] - launches[0] == 2 * 2

    def test_a_batch_that_is_large_for_the_card_goes_in_two_halves(self, tmp_path):
        design = Design(["ordinary", "gpool", "attention"], channels=112, has_metadata=True)
        arguments, expected = save_case(design, MIXED * 9)
        downloads = []
        for units in 1, 64:
            card = self.card(tmp_path / str(units), "opencl", units=units)
            done = run(*arguments, "--f16", **card, PORTKERN_VERIFY="always")
            assert not done.stderr
            assert largest_error(done, expected) < LIMITS["f16"]
            log = driver_log(tmp_path / str(units))
            downloads.append(sum(event == "download" for _, _, event, _ in log))
        # Each call's check takes downloads, and two halves are twice the calls.
        assert downloads[0] > 1.4 * downloads[1]

    @pytest.mark.parametrize("name", ["mish", "silu"])
    def test_the_library(self, tmp_path, name):
        Path("model.bin").write_bytes(Network(DESIGNS[name]).to_bytes())
        variables = {**os.environ, **self.card(tmp_path, "opencl")}
        subprocess.run(
            [PROGRAM.parent / "tests/test_katago", "model.bin"], env=variables, check=True
        )

    def test_the_bench_times_what_is_right_and_names_the_best(self, tmp_path):
        Path("model.bin").write_bytes(Network(Design(["ordinary"], channels=8)).to_bytes())
        card = self.card(tmp_path, "opencl", fault="wrong", kernel="conv")
        card["PORTKERN_BACKEND"] = "opencl,cpu"
        report = json.loads(run("model.bin", "--bench", "--f16", "--json", status=1, **card).stdout)
        broken, cpu = report["results"]
        assert broken["backend"] == "opencl"
        assert broken["failure"]
        assert "evaluations_per_second" not in broken
        assert list(cpu["evaluations_per_second"]) == ["1", "16", "64"]
        assert report["best"] == cpu
