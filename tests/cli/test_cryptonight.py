"""The example, against py-cryptonight."""

import json
import os
import random
import re
import subprocess
from pathlib import Path

import pycryptonight
import pytest
from bundles import BUILD, ROOT, fake_guests, make_bundle
from fake_drivers import FERMI, driver_log, fake_drivers

VARIANTS = {"0": 0, "1": 1, "2": 2, "r": 4}
VECTORS = Path(pycryptonight.__file__).parent / "tests/data"
BLOB = bytes(range(76))


def cryptonight(variant, *arguments, status=0, **variables):
    command = [BUILD / "cryptonight", "--variant", variant, *map(str, arguments)]
    environment = {**os.environ, **{name: str(value) for name, value in variables.items()}}
    done = subprocess.run(command, capture_output=True, text=True, env=environment, check=False)
    assert done.returncode == status, done.stderr
    return done.stderr if status else done.stdout.splitlines()


def expected(variant, blob, height=0):
    return pycryptonight.cn_slow_hash(blob, VARIANTS[variant], 0, height).hex()


def assert_random_blobs_agree(variant, count, seed, *options, **variables):
    draw = random.Random(f"{variant} {seed}")
    lengths = [43, 135, 136, 272][: count - 1]
    lengths += [draw.randint(43 if variant == "1" else 0, 300) for _ in range(count - len(lengths))]
    blobs, height = [draw.randbytes(n) for n in lengths], draw.getrandbits(draw.choice([22, 63]))
    found = cryptonight(variant, "--height", height, *options, *map(bytes.hex, blobs), **variables)
    assert found == [expected(variant, blob, height) for blob in blobs]


class TestOnARoute:
    @pytest.mark.parametrize("variant", VARIANTS)
    def test_random_blobs(self, variant):
        assert_random_blobs_agree(variant, 2, os.environ["PORTKERN_BACKEND"])


class TestOnTheCpu:
    @pytest.mark.parametrize("variant", VARIANTS)
    def test_the_published_vectors(self, variant):
        suffix = "" if variant == "0" else f"-{VARIANTS[variant]}"
        lines = (VECTORS / f"tests-slow{suffix}.txt").read_text().splitlines()
        assert len(lines) >= 4
        for digest, blob, *height in map(str.split, lines):
            assert cryptonight(variant, blob, *(["--height", *height] if height else [])) == [
                digest
            ]

    def test_batches_take_turns_and_the_last_is_short(self):
        assert_random_blobs_agree("0", 11, 1, "--batch", 3)

    def test_an_empty_blob(self):
        assert cryptonight("0", "") == [expected("0", b"")]

    @pytest.mark.parametrize("seed", range(8))
    def test_random_heights(self, seed):
        assert_random_blobs_agree("r", 1, seed)

    def test_a_search_finds_just_the_nonces_under_the_target(self):
        nonces = range(2**32 - 9, 2**32)
        blobs = {n: BLOB[:39] + n.to_bytes(4, "little") + BLOB[43:] for n in nonces}
        digests = {n: expected("1", blob) for n, blob in blobs.items()}
        values = {n: int.from_bytes(bytes.fromhex(d)[24:], "little") for n, d in digests.items()}
        target = sorted(values.values())[3]
        options = ["--first", nonces[0], "--count", len(nonces), "--batch", 4]
        found = cryptonight("1", BLOB.hex(), "--target", hex(target), *options)
        assert found == [f"{n} {digests[n]}" for n in nonces if values[n] < target]

    def test_the_benchmark(self):
        said = cryptonight("0", "--bench", "--seconds", 0, "--batch", 2, "--json")
        report = json.loads("".join(said))
        rates = [report[part]["hashes_per_second"] for part in ("hash", "ceiling")]
        assert report["share"] == pytest.approx(rates[0] / rates[1])

    @pytest.mark.parametrize(
        ("arguments", "words"),
        [
            (["3", "00"], "--variant must be"),
            (["0"], "name at least one blob"),
            (["0", "00", "0g"], "blob 2: character 2"),
            (["0", "000"], "odd number"),
            (["1", "00" * 42], "variant 1 needs 43"),
            (["r", "--height", "-1", "00"], "--height: '-1'"),
            (["0", "--target", 1, "00"], "--target needs --count"),
            (["0", "--target", 1, "--count", 1, "00" * 42], "too few for a nonce at 39"),
            (["0", "--target", 1, "--first", 1, "--count", 2**32, BLOB.hex()], "--count"),
        ],
    )
    def test_bad_input(self, arguments, words):
        assert words in cryptonight(*arguments, status=2)


class TestOnFermi:
    @pytest.fixture(scope="class")
    def made(self, tmp_path_factory):
        folder = tmp_path_factory.mktemp("cryptonight")
        make_bundle(ROOT / "examples/cryptonight/cryptonight.json", folder, "fatbin,vulkan,opencl")
        return folder, fake_guests(folder)

    @pytest.fixture
    def card(self, made, tmp_path):
        def install(**keys):
            drivers = fake_drivers(tmp_path, cuda={**FERMI, "units": 16, **keys})
            return {**drivers, **made[1], "PORTKERN_CACHE": tmp_path, "PORTKERN_BACKEND": "cuda"}

        return install

    def events(self, folder, wanted):
        return [detail for _, _, event, detail in driver_log(folder) if event == wanted]

    @pytest.mark.parametrize("variant", VARIANTS)
    def test_it_runs_from_the_old_ptx(self, card, tmp_path, variant):
        assert_random_blobs_agree(variant, 1, "fermi", **card(memory="1G"))
        assert self.events(tmp_path, "module")[-1] == ["ptx", "3.2", "sm_20"]

    def test_the_batch_suits_the_memory_and_the_largest_allocation(self, card, tmp_path):
        assert_random_blobs_agree("0", 7, "small", **card(memory="16M", max_buffer="5M"))
        sizes = [int(size) for kind, size in self.events(tmp_path, "allocate") if kind == "device"]
        assert sizes.count(4 << 20) > 2
        assert self.events(tmp_path, "refuse")

    def test_a_find_that_the_cpu_does_not_confirm_is_an_error(self, card):
        lying = card(fault="wrong", kernel="sweep_0", after=20)
        said = cryptonight("0", BLOB.hex(), "--target", 2**64 - 1, "--count", 1, status=1, **lying)
        assert "another digest than the CPU for the nonce 0" in said

    def test_the_kernels_all_but_fit_63_registers(self, made):
        """No assembler at hand knows Fermi, but the first Keplers have as few."""
        files = list((made[0] / "kept").glob("*.ptx"))
        assert len(files) == 7
        for ptx in files:
            text = re.sub(r"\.maxntid.*", ".maxnreg 63", ptx.read_text())
            command = [os.environ["OLD_PTXAS"], "-v", "-arch=sm_35", "-o", os.devnull, "-"]
            said = subprocess.run(command, input=text, capture_output=True, text=True, check=True)
            assert int(re.search(r"(\d+) bytes stack frame", said.stderr)[1]) <= 64, ptx.name
