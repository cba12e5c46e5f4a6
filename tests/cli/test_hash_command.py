"""`portbench hash`, against sha256sum, xxhsum and b3sum, and Python's libraries for the rest."""

import codecs
import hashlib
import hmac
import json
import os
import random
import signal
import subprocess
import threading
import time
from pathlib import Path

import pytest
import xxhash
from Cryptodome.Hash import keccak

MIB = 1 << 20
PIECE = 4 * MIB  # files of this size and more are streamed
TOOLS = {
    "xxh32": ["xxhsum", "-H0"],
    "xxh64": ["xxhsum", "-H1"],
    "xxh128": ["xxhsum", "-H2"],
    "xxh3": ["xxhsum", "-H3"],
    "sha256": ["sha256sum"],
    "blake3": ["b3sum"],
}
REFERENCES = {
    "xxh32": xxhash.xxh32_hexdigest,
    "xxh64": xxhash.xxh64_hexdigest,
    "xxh3": xxhash.xxh3_64_hexdigest,
    "xxh128": xxhash.xxh3_128_hexdigest,
    "sha256": lambda data: hashlib.sha256(data).hexdigest(),
    "sha3-256": lambda data: hashlib.sha3_256(data).hexdigest(),
    "sha3-512": lambda data: hashlib.sha3_512(data).hexdigest(),
    "keccak256": lambda data: keccak.new(data=data, digest_bits=256).hexdigest(),
    "blake3": lambda data: tool("b3sum", "--no-names", stdin=data).stdout.strip(),
}
SHA256 = ["hash", "-a", "sha256"]
CHECK = [*SHA256, "-c"]
ABC = hashlib.sha256(b"abc").hexdigest()
ODD_NAMES = [
    "back\\slash",
    "new\nline",
    "return\r",
    " blanks ",
    "*star",
    "a) = (b",
    "é😀",
    "\udce9",
]


def tool(*command, stdin=b"", check=True):
    done = subprocess.run(command, input=stdin, capture_output=True, check=check)
    done.stdout, done.stderr = os.fsdecode(done.stdout), os.fsdecode(done.stderr)
    return done


def start(*arguments, **options):
    return subprocess.Popen([os.environ["PORTBENCH"], *arguments], **options)


def write_sizes(*sizes):
    files = {f"f{size}": random.Random(size).randbytes(size) for size in sizes}
    for name, data in files.items():
        Path(name).write_bytes(data)
    return files


def write_abc(*names):
    for name in names:
        Path(name).write_bytes(b"abc")
    return names


def digests(done):
    return [entry["digest"] for entry in json.loads(done.stdout)["files"]]


@pytest.fixture(autouse=True)
def _in_a_folder_with_abc(portbench):
    write_abc("abc")


# ---- Digests and lines ----


@pytest.mark.parametrize("algorithm", REFERENCES)
def test_small_and_large_files_in_their_order(portbench, algorithm):
    files = write_sizes(0, 1, PIECE + 1, 241, 1025, 70_001)
    done = portbench("hash", "-a", algorithm, "--json", *files, "-", "abc", stdin=b"piped")
    assert digests(done) == [REFERENCES[algorithm](d) for d in [*files.values(), b"piped", b"abc"]]
    report = json.loads(done.stdout)
    assert (report["format"], report["algorithm"], report["backend"]) == (1, algorithm, "cpu")


@pytest.mark.parametrize(("backend", "algorithm"), [("vulkan", "blake3"), ("opencl", "xxh3")])
def test_forced_backends(portbench, backend, algorithm):
    files = write_sizes(0, 241, PIECE + 1, 4096)
    done = portbench("hash", "-a", algorithm, "--json", *files, PORTKERN_BACKEND=backend)
    assert digests(done) == [REFERENCES[algorithm](data) for data in files.values()]
    assert json.loads(done.stdout)["backend"] == backend


def test_a_short_run_looks_for_a_gpu_only_when_asked_to(portbench, tmp_path):
    cache = tmp_path / "cache"
    portbench(*SHA256, PORTKERN_CACHE=cache)
    portbench(*SHA256, "--backend", "auto", PORTKERN_CACHE=cache)
    assert not list(cache.glob("*"))
    portbench(*SHA256, "--device", "no such card", status=3, PORTKERN_CACHE=cache)
    assert list(cache.glob("*"))


def test_a_long_run_looks_for_a_gpu_in_the_middle_of_a_file():
    piece = random.Random(1).randbytes(PIECE)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    logging = os.environ | {"PORTKERN_LOG": "debug"}
    with open("log", "w") as log:
        ours = start("hash", "-a", "blake3", stderr=log, env=logging, **pipes)
    theirs = subprocess.Popen(["b3sum"], **pipes)
    deadline = time.monotonic() + 60
    while Path("log").read_text().count(": opened ") < 2 and time.monotonic() < deadline:
        ours.stdin.write(piece)
        theirs.stdin.write(piece)
    assert ours.communicate(2 * piece)[0] == theirs.communicate(2 * piece)[0]
    assert ours.returncode == 0
    assert Path("log").read_text().count(": opened ") == 2


def test_sizes_around_a_piece(portbench):
    files = write_sizes(PIECE - 1, PIECE, 2 * PIECE, 2 * PIECE + 1, 3 * MIB, 5)
    done = portbench("hash", "-a", "xxh64", "--json", *files, "-", stdin=files[f"f{2 * PIECE}"])
    expected = [xxhash.xxh64_hexdigest(data) for data in files.values()]
    assert digests(done) == [*expected, expected[2]]


@pytest.mark.parametrize("algorithm", ["xxh64", "xxh128", "blake3"])
def test_files_that_are_taken_in_parts_of_several_sizes(portbench, algorithm):
    files = write_sizes(11 * PIECE + 1024, 7, 4 * PIECE)
    done = portbench("hash", "-a", algorithm, "--json", *files)
    assert digests(done) == [REFERENCES[algorithm](data) for data in files.values()]


def test_a_file_that_is_cut_short_under_a_view_is_an_error():
    Path("abc").write_bytes(b"abc")
    Path("cut").write_bytes(b"x" * 32 * PIECE)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    ours = start("hash", "--backend", "cpu", "-a", "sha3-512", "cut", "abc", **pipes)
    while ours.poll() is None and "/cut\n" not in Path(f"/proc/{ours.pid}/maps").read_text():
        pass
    os.truncate("cut", 0)
    output, errors = ours.communicate()
    assert (ours.returncode, output.decode()) == (2, f"{REFERENCES['sha3-512'](b'abc')}  abc\n")
    assert b"cut: Input/output error" in errors


def test_more_files_and_longer_names_than_one_batch_holds(portbench):
    files = write_sizes(*range(7))
    names = [f"f{i % 7}" for i in range(9000)]
    assert portbench(*SHA256, *names).stdout == tool("sha256sum", *names).stdout
    paths = {"./" * (1900 + i % 50) + name: files[name] for i, name in enumerate(names[:350])}
    listed = "".join(f"{REFERENCES['sha256'](data)}  {path}\n" for path, data in paths.items())
    done = portbench(*CHECK, stdin=listed.encode())
    assert done.stdout.splitlines() == [f"{path}: OK" for path in paths]


@pytest.mark.parametrize(
    ("algorithm", "options"),
    [
        *((algorithm, []) for algorithm in TOOLS),
        *((algorithm, ["--tag"]) for algorithm in TOOLS if algorithm != "blake3"),
        ("xxh64", ["-q", "--little-endian"]),
        ("xxh128", ["--tag", "--little-endian"]),
        ("blake3", ["--no-names"]),
    ],
)
def test_the_same_lines_as_the_tools(portbench, algorithm, options):
    names = [*write_abc("two words", "é"), *write_sizes(0, 5000)]
    for files in (names, []):
        ours = portbench("hash", "-a", algorithm, *options, *files, stdin=b"piped")
        assert ours.stdout == tool(*TOOLS[algorithm], *options, *files, stdin=b"piped").stdout


@pytest.mark.parametrize("options", [[], ["--tag"], ["-b"], ["-t"], ["-z"], ["-z", "--tag"]])
def test_odd_names_as_sha256sum_prints_them(portbench, options):
    arguments = [*options, "--", *write_abc(*ODD_NAMES, "-c"), "-", "-"]
    ours = portbench(*SHA256, *arguments, stdin=b"once")
    assert ours.stdout == tool("sha256sum", *arguments, stdin=b"once").stdout


def test_odd_names_as_b3sum_prints_and_checks_them(portbench):
    names = write_abc("back\\slash", "new\nline")
    listed = tool("b3sum", *names).stdout
    assert portbench("hash", "-a", "blake3", *names).stdout == listed
    ours = portbench("hash", "-a", "blake3", "-c", stdin=listed.encode())
    assert ours.stdout == tool("b3sum", "-c", stdin=listed.encode()).stdout


def test_names_in_json(portbench):
    names = write_abc(*ODD_NAMES, 'quote"\t\x7f')
    report = json.loads(portbench(*SHA256, "--json", *names).stdout.encode())
    assert [entry["file"] for entry in report["files"]] == [n.replace("\udce9", "?") for n in names]


@pytest.mark.parametrize("algorithm", ["xxh32", "xxh64", "xxh3", "xxh128"])
def test_seeds(portbench, algorithm):
    files = write_sizes(3, PIECE + 9)
    seed = 2**32 - 1 if algorithm == "xxh32" else 2**64 - 1
    command = ["hash", "-a", algorithm, "--seed"]
    listed = portbench(*command, seed, "--tag", *files).stdout
    expected = [REFERENCES[algorithm](data, seed=seed) for data in files.values()]
    assert [line.split()[-1] for line in listed.splitlines()] == expected
    assert portbench(*command, hex(seed), "-c", stdin=listed.encode()).stdout.count(": OK") == 2


def test_keys(portbench):
    files = write_sizes(3, PIECE + 9)
    key = b"\0" + bytes(range(30)) + b"\n"
    Path("key").write_bytes(key)
    done = portbench(*SHA256, "--key-file", "key", "--json", *files)
    assert digests(done) == [hmac.new(key, data, "sha256").hexdigest() for data in files.values()]
    assert json.loads(done.stdout)["keyed"]
    done = portbench("hash", "-a", "blake3", "--key-file", "-", *files, stdin=key)
    assert done.stdout == tool("b3sum", "--keyed", *files, stdin=key).stdout


@pytest.mark.parametrize(
    ("algorithm", "tag"), [("sha256", "HMAC-SHA256"), ("blake3", "BLAKE3-KEYED")]
)
def test_keyed_and_plain_lines_do_not_pass_for_each_other(portbench, algorithm, tag):
    Path("key").write_bytes(bytes(32))
    command = ["hash", "-a", algorithm, "--tag", "abc"]
    plain = portbench(*command).stdout.encode()
    keyed = portbench(*command, "--key-file", "key").stdout.encode()
    assert portbench("hash", "-c", "--key-file", "key", stdin=keyed).stdout == "abc: OK\n"
    assert f"1: {tag} needs --key-file" in portbench("hash", "-c", stdin=keyed, status=2).stderr
    done = portbench("hash", "-c", "--key-file", "key", stdin=keyed + plain, status=2)
    assert f"2: {algorithm.upper()} takes no --key-file" in done.stderr


# ---- Awkward files ----


def test_unreadable_files_are_reported_in_place_and_the_rest_go_on(portbench):
    names = ["gone", "abc", ".", "/proc/self/mem", "", "abc"]
    with start(*SHA256, *names, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        assert process.stdout.read().decode().splitlines() == [
            "portbench: gone: No such file or directory",
            f"{ABC}  abc",
            "portbench: .: Is a directory",
            "portbench: /proc/self/mem: Input/output error",
            "portbench: : No such file or directory",
            f"{ABC}  abc",
        ]
    assert process.returncode == 2
    assert digests(portbench(*SHA256, "--json", "x" * 20_000, *names, status=2)) == [ABC, ABC]


def test_files_whose_size_is_not_their_length(portbench):
    data = random.Random(1).randbytes(PIECE + 100)
    os.mkfifo("fifo")
    threading.Thread(target=Path("fifo").write_bytes, args=[data], daemon=True).start()
    special = ["/proc/version", "/sys/devices/system/cpu/online", "/dev/null"]
    contents = [data, *(Path(name).read_bytes() for name in special)]
    done = portbench("hash", "-a", "xxh64", "--json", "fifo", *special)
    assert digests(done) == [xxhash.xxh64_hexdigest(content) for content in contents]


def test_standard_input_that_does_not_block():
    source, sink = os.pipe()
    os.set_blocking(source, False)
    with start(*SHA256, stdin=source, stdout=subprocess.PIPE) as process:
        for part in (b"a", b"bc"):
            time.sleep(0.15)
            os.write(sink, part)
        os.close(sink)
        assert process.stdout.read().decode() == f"{ABC}  -\n"
    os.close(source)


def test_output_that_cannot_be_written_ends_the_run():
    command = ["hash", "-a", "xxh64", *["abc"] * 5000, "/dev/zero"]
    with open("/dev/full", "wb") as full:
        process = start(*command, stdout=full, stderr=subprocess.PIPE)
    message = process.communicate(timeout=60)[1]
    assert message == b"portbench: cannot write the results: No space left on device\n"
    assert process.returncode == 1
    process = start(*command, stdout=subprocess.PIPE)
    process.stdout.close()
    assert process.wait(timeout=60) == -signal.SIGPIPE


def output_and_peak_memory(*arguments):
    # The address sanitizer would otherwise hold 256 MiB of freed memory.
    sanitizer = os.environ.get("ASAN_OPTIONS", "") + ":quarantine_size_mb=8"
    process = start(
        *arguments, stdout=subprocess.PIPE, env=os.environ | {"ASAN_OPTIONS": sanitizer}
    )
    with process.stdout:
        output = process.stdout.read().decode()
    _, process.returncode, usage = os.wait4(process.pid, 0)
    assert process.returncode == 0
    return output, usage.ru_maxrss * 1024


def test_memory_with_a_file_and_a_line_of_600_mib():
    Path("huge").touch()
    os.truncate("huge", 600 * MIB)
    with open("huge", "a") as huge:
        huge.write(f"\n{ABC}  abc\n")
    output, peak = output_and_peak_memory("hash", "-a", "xxh64", "huge")
    assert output == tool("xxhsum", "huge").stdout
    assert peak < 256 * MIB
    output, peak = output_and_peak_memory(*CHECK, "huge")
    os.remove("huge")
    assert output == "abc: OK\n"
    assert peak < 256 * MIB


def test_results_come_before_the_list_ends():
    with start(*CHECK, "--json", stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        listed = f"{ABC}  abc\n".encode() * 6000
        writer = threading.Thread(target=process.stdin.write, args=[listed])
        writer.start()
        watchdog = threading.Timer(60, process.kill)
        watchdog.start()
        early = process.stdout.read(1000)
        watchdog.cancel()
        writer.join()
        process.stdin.close()
        assert json.loads(early + process.stdout.read())["counts"]["ok"] == 6000


# ---- Checking ----


@pytest.mark.parametrize("algorithm", TOOLS)
def test_the_tools_and_we_check_each_others_lists(portbench, algorithm):
    names = list(write_sizes(0, 77, PIECE + 1))
    verdicts = "".join(f"{name}: OK\n" for name in names)
    Path("theirs").write_text(tool(*TOOLS[algorithm], *names).stdout)
    Path("ours").write_text(portbench("hash", "-a", algorithm, *names).stdout)
    assert portbench("hash", "-a", algorithm, "-c", "theirs").stdout == verdicts
    assert tool(TOOLS[algorithm][0], "-c", "ours").stdout == verdicts


@pytest.mark.parametrize("options", [[], ["--tag"], ["-b"]])
def test_odd_names_as_sha256sum_checks_them(portbench, options):
    listed = os.fsencode(tool("sha256sum", *options, *write_abc(*ODD_NAMES)).stdout)
    assert portbench(*CHECK, stdin=listed).stdout == tool("sha256sum", "-c", stdin=listed).stdout


GOOD, WRONG, GONE = f"{ABC}  abc\n", f"{ABC[::-1]}  abc\n", f"{ABC}  gone\n"


@pytest.mark.parametrize(
    ("listed", "options"),
    [
        (GOOD + WRONG + GONE + "junk\n" + GOOD, []),
        (GOOD + 2 * (WRONG + GONE + "junk\n"), ["--quiet"]),
        (GOOD + WRONG + GONE + "junk\n", ["--status"]),
        (GOOD, ["--status"]),
        (GOOD + GONE, []),
        (GOOD + GONE, ["--ignore-missing"]),
        (GONE, ["--ignore-missing"]),
        (GOOD + f"{ABC}  .\n", ["--ignore-missing"]),
        (GOOD + "junk\n", []),
        (GOOD + "junk\n", ["--strict"]),
        ("# a comment\n\n" + GOOD, ["--strict"]),
        (f"{ABC}  -\n", []),
    ],
)
def test_the_same_verdicts_as_sha256sum(portbench, listed, options):
    Path("list").write_text(listed)
    theirs = tool("sha256sum", "-c", *options, "list", stdin=b"abc", check=False)
    ours = portbench(*CHECK, *options, "list", stdin=b"abc", status=theirs.returncode)
    assert ours.stdout == theirs.stdout
    assert ours.stderr == theirs.stderr.replace("sha256sum:", "portbench:")


@pytest.mark.parametrize(
    ("mark", "encoding"),
    [
        (b"", "utf-8"),
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_UTF16_LE, "utf-16-le"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
    ],
)
def test_lists_as_people_have_them(portbench, mark, encoding):
    # Enough wide characters that some lie across the chunks in which a list is read.
    (name,) = write_abc("é" + "😀" * 60)
    lines = 150 * [
        f"{ABC}  {name}\r\n",
        f"{ABC.upper()} *{name}\n",
        f"\ufeff{ABC} {name}\r\n\r\n",
        f"  {ABC}\t{name}\n",
        f"SHA256 ({name}) = {ABC.upper()} \r\n",
        f"SHA2-256({name})= {ABC}\n",
    ]
    done = portbench(*CHECK, "--strict", stdin=mark + "".join(lines).rstrip().encode(encoding))
    assert (done.stdout, done.stderr) == (f"{name}: OK\n" * len(lines), "")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("count", [1, 2000])
def test_lines_that_end_in_cr_alone(portbench, encoding, count):
    listed = f"# sums\r\r{ABC}  abc\r" * count + f"oops\rSHA256 (abc) = {ABC}"
    done = portbench(*CHECK, "--warn", stdin=listed.encode(encoding))
    assert done.stdout == "abc: OK\n" * (count + 1)
    assert f"standard input: {3 * count + 1}: improperly" in done.stderr


@pytest.mark.parametrize("count", [1, 2000])
@pytest.mark.parametrize(("before", "after"), [(0, "\n"), (0, "\r\n"), (1, ""), (1000, "\n")])
def test_cr_line_ends_in_a_list_that_has_lf_too(portbench, count, before, after):
    lines = f"# sums\r\r{ABC}  abc\rSHA256 (abc) = {ABC}\r" * count + WRONG[:-1]
    listed = GOOD * before + lines + after
    done = portbench(*CHECK, "--json", "--ignore-missing", stdin=listed.encode(), status=1)
    *good, last = json.loads(done.stdout)["files"]
    assert [each["status"] for each in good] == ["ok"] * (before + 2 * count)
    assert (last["status"], last["line"]) == ("failed", before + 4 * count + 1)


def test_a_cr_is_part_of_a_name_unless_a_line_follows(portbench):
    write_abc("a\r\rb\rc")
    listed = f"{ABC}  a\r\rb\rc\nSHA256 (a\r\rb\rc) = {ABC}\n"
    files = json.loads(portbench(*CHECK, "--json", stdin=listed.encode()).stdout)["files"]
    assert [(each["file"], each["status"]) for each in files] == [("a\r\rb\rc", "ok")] * 2
    done = portbench(*CHECK, stdin=f"{ABC}  abc\roops\n".encode(), status=1)
    assert "standard input: 1: the name has a carriage return" in done.stderr


@pytest.mark.parametrize("first", [f"{ABC} abc", f"{ABC}\tabc", f"{ABC} *", f"junk\n{ABC}  abc"])
def test_the_first_line_tells_whether_names_have_a_mark(portbench, first):
    write_abc(" abc", "*abc", "*", "  b")
    Path("list").write_text(f"SHA256 (abc) = {ABC}\n{first}\n{ABC}  abc\n{ABC} *abc\n{ABC}   b\n")
    theirs = tool("sha256sum", "-c", "list", check=False)
    ours = portbench(*CHECK, "list", status=theirs.returncode)
    assert ours.stdout == theirs.stdout
    assert theirs.returncode == 0 or "the name begins with ' '" in ours.stderr


def test_blanks_after_a_name_are_dropped_only_if_that_finds_its_file(portbench):
    write_abc("abc ")
    listed = f"{ABC}  abc \t\n{ABC}  abc \n{ABC}  gone \n"
    done = portbench(*CHECK, stdin=listed.encode(), status=1)
    assert done.stdout == "abc: OK\nabc : OK\ngone : FAILED open or read\n"


def test_tagged_lines_choose_their_algorithm(portbench):
    lines = [f"{name.upper()} (abc) = {digest(b'abc')}\n" for name, digest in REFERENCES.items()]
    lines += [tool(*TOOLS[a], "--tag", "--little-endian", "abc").stdout for a in ("xxh32", "xxh3")]
    lines += [f"XXH3_{xxhash.xxh3_64_hexdigest(b'abc')}  abc\n"]
    for options in ([], ["-a", "blake3"]):
        done = portbench("hash", "-c", *options, stdin="".join(2 * lines).encode())
        assert (done.stdout, done.stderr) == ("abc: OK\n" * 2 * len(lines), "")
    done = portbench("hash", "-c", stdin=(lines[0] + GOOD).encode(), status=2)
    assert "2: the line has no tag; name its algorithm with -a" in done.stderr


def test_untagged_lists_of_xxhsum(portbench):
    for options in ([], ["--little-endian"]):
        listed = "".join(tool("xxhsum", f"-H{i}", *options, "abc").stdout for i in range(4))
        done = portbench("hash", "-a", "xxh64", "-c", *options, stdin=listed.encode())
        assert done.stdout == "abc: OK\n" * 4
    Path("list").write_text(f"{xxhash.xxh3_64_hexdigest(b'abc')}  stdin\n")
    command = ["hash", "-a", "xxh3", "-c", "list"]
    assert portbench(*command, stdin=b"abc").stdout == "stdin: OK\n"
    write_abc("stdin")
    assert portbench(*command, stdin=b"other").stdout == "stdin: OK\n"


def test_each_malformed_line_has_its_cause(portbench):
    flaws = {
        f"{ABC[:-1]}  abc": "wrong length",
        f"{ABC}0  abc": "wrong length",
        f"SHA3-512 (abc) = {ABC}": "wrong length",
        f"SHA256 (abc) = {ABC[:-1]}g": "not hexadecimal",
        f"MD5 (abc) = {ABC[:32]}": "unknown algorithm",
        f"SHA256_LE (abc) = {ABC}": "unknown algorithm",
        f"{ABC}  ": "names no file",
        f"SHA256 () = {ABC}": "names no file",
        f"\\{ABC}  a\\bc": "unknown escape",
        f"\\{ABC}  abc\\": "unknown escape",
        f"{ABC}  abc\0more": "binary data",
        f"{ABC}  {'x' * 100_000}": "too long",
        f"{ABC}  -": "standard input",
        ABC: "neither",
        "SHA256 (abc": "neither",
        "\\": "neither",
    }
    done = portbench(*CHECK, "--warn", stdin="\n".join([*flaws, GOOD]).encode())
    assert done.stdout == "abc: OK\n"
    *warnings, summary = done.stderr.splitlines()
    assert summary.endswith(f"{len(flaws)} lines are improperly formatted")
    for number, (warning, cause) in enumerate(zip(warnings, flaws.values(), strict=True), 1):
        assert f"standard input: {number}: " in warning
        assert cause in warning


@pytest.mark.parametrize(
    ("listed", "cause"),
    [
        (b"", "no properly formatted checksum lines found (the list is empty)"),
        (codecs.BOM_UTF16_LE, "no properly formatted checksum lines found"),
        (b"# only this\n\nhello\n", "found (line 3: it is neither"),
        (GOOD.encode("utf-16-le"), "UTF-16 without a byte-order mark"),
        (GOOD.encode("utf-16")[:-1], "1: the UTF-16 text is broken"),
        (
            (GOOD + "\ud800" + GOOD).encode("utf-16", "surrogatepass"),
            "2: the UTF-16 text is broken",
        ),
    ],
    ids=range(6),
)
def test_lists_that_cannot_be_used(portbench, listed, cause):
    assert cause in portbench(*CHECK, "--status", stdin=listed, status=2).stderr


def test_a_bad_list_does_not_stop_the_next(portbench):
    Path("empty").touch()
    Path("good").write_text(GOOD)
    done = portbench(*CHECK, "gone", ".", "empty", "good", "-", stdin=WRONG.encode(), status=2)
    assert done.stdout == "abc: OK\nabc: FAILED\n"
    for cause in ("gone: No such file", ".: Is a directory", "empty: no properly formatted"):
        assert cause in done.stderr


def test_a_check_in_json(portbench):
    Path("list").write_text(f"{GOOD}junk\n{WRONG}{GONE}{ABC}  .\n")
    command = [*CHECK, "--json", "--ignore-missing", "list", "list"]
    report = json.loads(portbench(*command, status=1).stdout)
    statuses = ["ok", "failed", "missing", "unreadable"]
    assert [entry["status"] for entry in report["files"]] == 2 * statuses
    assert report["counts"] == dict.fromkeys([*statuses, "malformed"], 2) | {"refused": 0}
    assert report["files"][1] == {
        "file": "abc",
        "status": "failed",
        "list": "list",
        "line": 3,
        "algorithm": "sha256",
        "expected": ABC[::-1],
        "digest": ABC,
    }
    assert report["files"][3]["reason"] == "Is a directory"
    report = json.loads(portbench(*command, "--quiet", status=1).stdout)
    assert [entry["status"] for entry in report["files"]] == 2 * statuses[1:]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("abc", "with -a: " + ", ".join(REFERENCES)),
        ("-a sha256 -c --tag", "--tag does not go with --check"),
        ("-a sha256 -c --status --json", "--status does not go with --json"),
        ("-a sha256 --quiet", "--quiet goes only with --check"),
        ("-a xxh64 --ignore-missing", "--ignore-missing goes only with --check"),
        ("-a sha256 --little-endian", "only with xxHash"),
        ("-a sha256 --seed 0", "sha256 takes no --seed"),
        ("-a xxh32 --seed 4294967296", "at most 32 bits"),
        ("-a xxh64 --seed 18446744073709551616", "at most 64 bits"),
        ("-a xxh64 --seed -1", "'-1' is not a whole number"),
        ("-a xxh64 --seed 0x", "'0x' is not a whole number"),
        ("-a xxh64 --key-file abc", "xxh64 takes no --key-file"),
        ("-a blake3 --key-file abc", "exactly 32 raw bytes"),
        ("-a sha256 --key-file gone", "gone: No such file"),
        ("-a sha256 --key-file /dev/null", "is empty"),
        ("-a sha256 --key-file /dev/zero", "longer than 65536 bytes"),
        ("-a sha256 --key-file -", "both the key and a FILE"),
    ],
)
def test_bad_usage(portbench, arguments, cause):
    done = portbench("hash", *arguments.split(), status=2)
    assert cause in done.stderr
    assert done.stdout == ""
