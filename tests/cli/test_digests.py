"""Digests against python-xxhash, hashlib, hmac, pycryptodome and b3sum."""

import hashlib
import hmac
import os
import random
import subprocess
import tempfile
from pathlib import Path

import pytest
import xxhash
from Cryptodome.Hash import keccak
from hash_library import Context, advanced, describe, host

MIB = 1 << 20
DATA = random.Random(1).randbytes(3 * MIB)
SEED = 0xF1E2D3C4B5A69788
KEY = DATA[-32:]


def each(new):
    return lambda messages: [new(message).digest() for message in messages]


def b3sum(messages, key=None):
    with tempfile.TemporaryDirectory() as folder:
        names = [str(number) for number in range(len(messages))]
        for name, message in zip(names, messages, strict=True):
            Path(folder, name).write_bytes(message)
        command = ["b3sum", "--no-names", "--num-threads=1", *(["--keyed"] if key else []), *names]
        lines = subprocess.check_output(command, input=key, cwd=folder).split()
    return [bytes.fromhex(line.decode()) for line in lines]


# The number in pk_algorithm, the seed or key, and the reference.
ALGORITHMS = {
    "xxh3": (1, {}, each(xxhash.xxh3_64)),
    "xxh3-seeded": (1, {"seed": SEED}, each(lambda m: xxhash.xxh3_64(m, SEED))),
    "xxh128": (2, {"seed": SEED}, each(lambda m: xxhash.xxh3_128(m, SEED))),
    "xxh32": (3, {"seed": SEED >> 32}, each(lambda m: xxhash.xxh32(m, SEED >> 32))),
    "xxh64": (4, {"seed": SEED}, each(lambda m: xxhash.xxh64(m, SEED))),
    "sha256": (5, {}, each(hashlib.sha256)),
    "hmac": (6, {"key": 3 * KEY}, each(lambda m: hmac.new(3 * KEY, m, "sha256"))),
    "sha3-256": (7, {}, each(hashlib.sha3_256)),
    "sha3-512": (8, {}, each(hashlib.sha3_512)),
    "keccak256": (9, {}, each(lambda m: keccak.new(digest_bits=256, data=m))),
    "blake3": (10, {}, b3sum),
    "blake3-keyed": (11, {"key": KEY}, lambda messages: b3sum(messages, KEY)),
}


@pytest.fixture(scope="module")
def context():
    opened = Context()
    yield opened
    opened.close()


@pytest.mark.parametrize("name", ALGORITHMS)
def test_every_length_at_every_alignment(context, name):
    number, options, reference = ALGORITHMS[name]
    edges = [(1024 << power) + step for power in range(2, 7) for step in (-1, 0, 1)]
    lengths = [*range(2101), *edges]
    # Copy i of the data starts at alignment i, so one reference digest serves all 16. Going by
    # length keeps the threads of a group equally busy.
    pitch = max(lengths) + 16
    assert pitch % 16 == 1
    spans = [(copy * pitch, length) for length in lengths for copy in range(16)]
    found = context.hash(describe(number, **options), context.upload(16 * DATA[:pitch]), spans)
    expected = dict(zip(lengths, reference([DATA[:length] for length in lengths]), strict=True))
    wrong = [span for span, digest in zip(spans, found, strict=True) if digest != expected[span[1]]]
    assert wrong[:5] == []


@pytest.mark.parametrize("size", [0, 1, 63, 64, 65, 200])
def test_hmac_keys(context, size):
    found = context.hash(describe(6, key=DATA[:size]), host(DATA), [(300, 100)])
    assert found == [hmac.digest(DATA[:size], DATA[300:400], "sha256")]


@pytest.mark.parametrize("name", ALGORITHMS)
def test_stream(context, name):
    number, options, reference = ALGORITHMS[name]
    # One piece is more than a hasher gathers.
    lengths = [1, 0, 1000, MIB + 77, 63, 5000]
    sources = host(DATA), context.upload(DATA[: sum(lengths)])
    pieces = [(advanced(sources[i % 2], sum(lengths[:i])), n) for i, n in enumerate(lengths)]
    assert [context.stream(describe(number, **options), pieces)] == reference(
        [DATA[: sum(lengths)]]
    )


def test_hasher_of_nothing(context):
    for number, options, reference in ALGORITHMS.values():
        assert [context.stream(describe(number, **options), [])] == reference([b""])


# Software drivers would take minutes; on a card, `portbench check` has such streams.
if os.environ["PORTKERN_BACKEND"] == "cpu":
    TURNS = (4 << 30) // len(DATA) + 1

    @pytest.mark.parametrize(
        ("number", "new"),
        [(1, xxhash.xxh3_64), (2, xxhash.xxh3_128), (3, xxhash.xxh32), (4, xxhash.xxh64)],
    )
    def test_xxhash_stream_over_4_gib(context, number, new):
        expected = new()
        for _ in range(TURNS):
            expected.update(DATA)
        found = context.stream(describe(number), TURNS * [(host(DATA), len(DATA))])
        assert found == expected.digest()

    def test_blake3_stream_over_4_gib(context):
        pipe = subprocess.PIPE
        with subprocess.Popen(["b3sum", "--raw"], stdin=pipe, stdout=pipe) as expected:
            expected.stdin.writelines(TURNS * [DATA])
            found = context.stream(describe(10), TURNS * [(host(DATA), len(DATA))])
            assert found == expected.communicate()[0]
