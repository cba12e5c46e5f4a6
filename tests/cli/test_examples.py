"""whisper_encoder. PORTKERN_BACKEND chooses where TestNetworks runs."""

import io
import os
import re
import resource
import subprocess
from pathlib import Path

import numpy as np
import pytest
from fake_drivers import fake_drivers
from whisper_model import (
    checkpoint_bytes,
    checkpoint_parts,
    encode,
    random_mel,
    random_weights,
    rounded,
)

EXAMPLES = Path(os.environ["PORTBENCH"]).parent / "examples"
LIMITS = {"f32": 1e-4, "f16": 1e-2}
FLAGS = {"f32": [], "f16": ["--f16"]}
WEIGHTS = random_weights()
MEL = random_mel(WEIGHTS)
MODEL = checkpoint_bytes(*checkpoint_parts(WEIGHTS))
FILES = ["model.safetensors", "mel.npy", "-o", "out.npy"]


@pytest.fixture(autouse=True)
def _inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("model.safetensors").write_bytes(MODEL)
    np.save("mel.npy", MEL)


def run(program, *arguments, status=0, before=None, **variables):
    """Returns standard output and error together, in the order in which they were written."""
    done = subprocess.run(
        [EXAMPLES / program, *map(str, arguments)],
        env={**os.environ, **variables},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        preexec_fn=before,
        text=True,
        errors="replace",
        check=False,
    )
    assert done.returncode == status, done.stdout
    return done.stdout


def output_error(weights=WEIGHTS, mel=MEL):
    found, expected = np.load("out.npy"), encode(weights, mel)
    assert (found.dtype, found.shape) == (np.float32, expected.shape)
    difference = found - expected
    return max(
        np.linalg.norm(difference) / np.linalg.norm(expected),
        abs(difference).max() / abs(expected).max(),
    )


def assert_all_was_planned(log):
    assert f"route {os.environ['PORTKERN_BACKEND']} " in log
    assert "will not use" not in log
    planning, running = log.split("planned\n")
    assert "passed its test" in planning
    assert "passed its test" not in running


def assert_precision(error, precision):
    # The lower bound shows that --f16 is obeyed.
    assert (1e-5 if precision == "f16" else 0) < error < LIMITS[precision]


@pytest.mark.parametrize("precision", LIMITS)
class TestNetworks:
    def test_encoder(self, precision):
        log = run("whisper_encoder", *FILES, *FLAGS[precision], PORTKERN_LOG="debug")
        assert_all_was_planned(log)
        assert_precision(output_error(), precision)


class TestOnAFakeCard:
    """Spot checks are off, since they download samples and would catch a fault first."""

    @staticmethod
    def card(folder, **keys):
        settings = {"PORTKERN_BACKEND": "opencl", "PORTKERN_VERIFY": "off"}
        return {
            **fake_drivers(folder, opencl=keys),
            **settings,
            "PORTKERN_CACHE": f"{folder}/cache",
        }

    def events_after_planning(self, folder, program, *arguments):
        """The program's own lines go into the driver's log, which puts the two in order."""
        with open("drivers.log", "a") as log:
            subprocess.run(
                [EXAMPLES / program, *map(str, arguments)],
                env={**os.environ, **self.card(folder)},
                stdout=log,
                check=True,
            )
        running = Path("drivers.log").read_text().split("planned\n")[1]
        events = re.findall(r"^\S+ \d+ (upload|download|launch|compile) (\S+)", running, re.M)
        assert {event for event, _ in events} == {"upload", "launch", "download"}
        return events, running

    @staticmethod
    def moved(events, way):
        return sum(int(detail) for event, detail in events if event == way)

    def test_the_encoder_moves_only_its_input_and_output(self, tmp_path):
        events, _ = self.events_after_planning(tmp_path, "whisper_encoder", *FILES)
        assert self.moved(events, "upload") == MEL.nbytes
        assert self.moved(events, "download") == np.load("out.npy").nbytes
        assert output_error() < LIMITS["f32"]

    def test_it_is_the_timed_passes_whose_output_is_saved(self, tmp_path):
        # The fault spares as many launches as a plain run makes, so only timed passes are wrong.
        run("whisper_encoder", *FILES, **self.card(tmp_path))
        right = np.load("out.npy")
        pids = re.findall(r"^\S+ (\d+) launch", Path("drivers.log").read_text(), re.M)
        faulty = self.card(tmp_path, fault="wrong", after=pids.count(pids[-1]) + 1)
        run("whisper_encoder", *FILES, "--repeat", 1, **faulty)
        assert not np.array_equal(np.load("out.npy"), right)


def npy_bytes(array, version=None):
    stream = io.BytesIO()
    np.lib.format.write_array(stream, array, version)
    return stream.getvalue()


def with_weights(changes):
    """The model with tensors replaced, or with None removed."""
    weights = {name: x for name, x in {**WEIGHTS, **changes}.items() if x is not None}
    return checkpoint_bytes(*checkpoint_parts(weights))


def with_entry(**fields):
    """The model with fields of conv2.bias replaced in its header."""
    header, data = checkpoint_parts(WEIGHTS)
    header["model.encoder.conv2.bias"].update(fields)
    return checkpoint_bytes(header, data)


def zeros(*shape):
    return np.zeros(shape, np.float32)


# What the error must say, and how to make the file.
BAD_MODELS = [
    ("cut short", lambda: b""),
    ("cut short", lambda: MODEL[:100]),
    ("cut short", lambda: MODEL[:-1]),
    ("its header says", lambda: MODEL + b"\0"),
    ("not a safetensors file", lambda: b"\xff" * 8 + MODEL[8:]),
    ("not a JSON object", lambda: MODEL[:8] + b"?" + MODEL[9:]),
    ("not a JSON object", lambda: checkpoint_bytes([], b"")),
    ("Git LFS pointer", lambda: b"version https://git-lfs.github.com/spec/v1\noid sha256:00\n"),
    ("PyTorch checkpoint", lambda: b"PK\3\4\0\0\x08\x08" + bytes(64)),
    ("PyTorch checkpoint", lambda: b"\x80\2\x8a\nl\xfc\x9cF\xf9 j\xa8P\x19."),
    ("index of a sharded", lambda: b'{\n  "metadata": {},\n  "weight_map": {}\n}\n'),
    ("is a .npy file", lambda: npy_bytes(MEL)),
    ("not a Whisper checkpoint", lambda: checkpoint_bytes(*checkpoint_parts(WEIGHTS, "bert."))),
    ("layers.1.fc2.bias is missing", lambda: with_weights({"layers.1.fc2.bias": None})),
    ("layers.2.self_attn_layer_norm.weight is", lambda: with_weights({"layers.3.x": zeros(1)})),
    ("layers.2.", lambda: with_weights({f"layers.{10**30}.x": zeros(1)})),
    ("(128, 72), but (72, 128)", lambda: with_weights({"layers.1.fc1.weight": zeros(128, 72)})),
    ("needs 3 axes", lambda: with_weights({"conv1.weight": zeros(128, 240)})),
    ("not empty", lambda: with_weights({"embed_positions.weight": zeros(0, 128)})),
    ("whole number of heads", lambda: with_weights({"conv1.weight": zeros(96, 80, 3)})),
    ("conv2.bias holds I32", lambda: with_entry(dtype="I32")),
    ("conv2.bias has no dtype", lambda: with_entry(dtype=None)),
    ("do not match its shape", lambda: with_entry(dtype="F16")),
    ("do not match its shape", lambda: with_entry(shape=[128, 274177, 67280421310721])),
    ("no valid shape", lambda: with_entry(shape=[1] * 6 + [128])),
    ("no valid shape", lambda: with_entry(shape=[128.5])),
    ("no valid data_offsets", lambda: with_entry(data_offsets=[512, 0])),
    ("no valid data_offsets", lambda: with_entry(data_offsets=[-512, 0])),
    ("no valid data_offsets", lambda: with_entry(data_offsets=[2**64, 2**64 + 512])),
    ("overlap", lambda: with_entry(data_offsets=[3, 515])),
]
BAD_MELS = [
    ("is empty", lambda: b""),
    ("not an .npy file", lambda: MODEL),
    ("truncated inside its header", lambda: npy_bytes(MEL)[:40]),
    ("is truncated", lambda: npy_bytes(MEL)[:-1]),
    ("more than one array", lambda: npy_bytes(MEL) * 2),
    ("format is 4", lambda: npy_bytes(MEL).replace(b"NUMPY\1", b"NUMPY\4")),
    ("no plain dtype", lambda: npy_bytes(MEL).replace(b"'<", b'"<')),
    ("no plain dtype", lambda: npy_bytes(MEL).replace(b"descr", b"xxxxx")),
    ("True or False", lambda: npy_bytes(MEL).replace(b"False", b"maybe")),
    ("is malformed", lambda: npy_bytes(MEL).replace(b"(80,", b"(80 ")),
    ("is malformed", lambda: npy_bytes(MEL).replace(b"(80,", b"(-8,")),
    ("holds int32", lambda: npy_bytes(MEL.astype(np.int32))),
    ("(42, 80), but (80, 42)", lambda: npy_bytes(MEL.T)),
    ("(2, 80, 42), but", lambda: npy_bytes(np.stack([MEL, MEL]))),
    ("not finite", lambda: npy_bytes(np.full(MEL.shape, np.inf, np.float16))),
]


class TestFiles:
    @staticmethod
    def refusal(*arguments, status=2, **settings):
        files = set(os.listdir())
        log = run("whisper_encoder", *arguments, status=status, **settings)
        assert set(os.listdir()) == files
        return log

    @pytest.mark.parametrize(
        ("prefix", "dtype", "sizes"),
        [
            ("encoder.", "F16", {"mels": 128, "width": 64, "layers": 11, "positions": 8}),
            ("model.encoder.", "BF16", {"width": 192, "layers": 1, "positions": 1}),
        ],
    )
    def test_other_checkpoints(self, prefix, dtype, sizes):
        weights = random_weights(**sizes)
        Path(FILES[0]).write_bytes(checkpoint_bytes(*checkpoint_parts(weights, prefix, dtype)))
        np.save("mel.npy", mel := random_mel(weights))
        run("whisper_encoder", *FILES)
        stored = {name: rounded(values, dtype)[1] for name, values in weights.items()}
        assert output_error(stored, mel) < LIMITS["f32"]

    @pytest.mark.parametrize(
        ("mel", "version"),
        [
            (MEL.astype(np.float16), (1, 0)),
            (np.asfortranarray(MEL[None], np.float64), (2, 0)),
            (MEL[None].astype(">f4"), (3, 0)),
        ],
    )
    def test_other_forms_of_mel(self, mel, version):
        Path("mel.npy").write_bytes(npy_bytes(mel, version))
        run("whisper_encoder", *FILES)
        assert output_error(mel=mel.reshape(MEL.shape)) < LIMITS["f32"]

    @pytest.mark.parametrize(
        ("path", "complaint", "make"),
        [(FILES[0], *case) for case in BAD_MODELS] + [(FILES[1], *case) for case in BAD_MELS],
    )
    def test_bad_file(self, path, complaint, make):
        Path(path).write_bytes(make())
        assert re.search(f"{path}: .*{re.escape(complaint)}", self.refusal(*FILES))

    def test_a_shard(self):
        shard = Path(FILES[0]).rename("model-00001-of-00002.safetensors")
        assert f"{shard}: is one part of a sharded" in self.refusal(shard, *FILES[1:])

    def test_weights_that_are_not_finite(self):
        Path(FILES[0]).write_bytes(with_weights({"layer_norm.bias": zeros(128) + np.nan}))
        assert "the output is not finite" in self.refusal(*FILES, status=1)
        assert "\ntime " not in self.refusal(*FILES, "--repeat", 1, status=1)

    @pytest.mark.parametrize(
        ("arguments", "complaint"),
        [
            (["absent", *FILES[1:]], "absent: cannot be read: No such file"),
            ([".", *FILES[1:]], ".: is a folder"),
            ([*FILES[:3], "absent/out.npy"], "absent/out.npy: cannot be written: No such file"),
            ([*FILES[:3], "."], ".: cannot be written: Is a directory"),
            (FILES[:2], "-o is missing"),
            (FILES[:3], "-o needs a value"),
            ([*FILES, "third"], "third is not expected"),
            ([*FILES, "--f64"], "--f64 is not expected"),
            ([*FILES, "--repeat", "2x"], "--repeat takes a number"),
        ],
    )
    def test_bad_arguments_are_refused_before_any_work(self, arguments, complaint):
        log = self.refusal(*arguments)
        assert complaint in log
        assert "route" not in log

    def test_a_failed_write_keeps_the_old_output(self):
        def limit_files():
            resource.setrlimit(resource.RLIMIT_FSIZE, (8192, 8192))

        Path("out.npy").write_text("old")
        log = self.refusal(*FILES, "--repeat", 1, before=limit_files)
        assert "out.npy: cannot be written: File too large" in log
        assert "\ntime " not in log
        assert Path("out.npy").read_text() == "old"

    def test_a_link_and_a_pipe_are_written_through(self):
        Path("out.npy").touch()
        Path("link").symlink_to("out.npy")
        run("whisper_encoder", *FILES[:3], "link")
        assert output_error() < LIMITS["f32"]

        os.mkfifo("pipe")
        with open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
            run("whisper_encoder", *FILES[:3], "pipe")
            assert pipe.read() == Path("out.npy").read_bytes()

    def test_times_and_profile(self):
        log = run("whisper_encoder", *FILES, "--repeat", 2, "--profile")
        assert output_error() < LIMITS["f32"]
        assert float(re.search(r"^time (\S+) ms$", log, re.M)[1]) > 0
        steps = re.findall(r"^step (\S+) +(\S+) ms +(\d+) calls (\w+)\.\S+$", log, re.M)
        counts = {kind: (int(calls), operation) for kind, _, calls, operation in steps}
        assert (counts["conv"], counts["qkv"]) == ((2, "conv"), (2, "gemm"))
        assert sum(calls for calls, _ in counts.values()) == 5 + 9 * 2
        assert all(float(milliseconds) > 0 for _, milliseconds, _, _ in steps)

    def test_the_statuses_of_a_backend_that_cannot_be_used(self, tmp_path):
        assert "quantum" in run("whisper_encoder", *FILES, status=2, PORTKERN_BACKEND="quantum")
        no_driver = {**fake_drivers(tmp_path), "PORTKERN_BACKEND": "opencl"}
        assert "opencl" in run("whisper_encoder", *FILES, status=3, **no_driver)
