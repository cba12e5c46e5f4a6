"""The installed tree, the packages, and outside projects that build on them or on the source."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from bundles import fake_guests, make_bundle
from fake_drivers import fake_drivers
from tutorials import read_page, save_files, type_commands

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
BUILD = Path(os.environ["PORTBENCH"]).parent
CC = os.environ["CC"]


def output(*command, **variables):
    environment = {**os.environ, **{name: str(value) for name, value in variables.items()}}
    return subprocess.check_output(list(map(str, command)), text=True, env=environment)


def assert_multiplies(program, backend="opencl"):
    assert output(program, PORTKERN_BACKEND=backend) == f"32 by {backend}\n"


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PORTKERN_CACHE", str(tmp_path / "cache"))


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    output("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved here")


def pkg_config(prefix, *options):
    [file] = prefix.rglob("portkern.pc")
    return shlex.split(output("pkg-config", *options, "portkern", PKG_CONFIG_PATH=file.parent))


def test_no_text_names_where_it_was_built_or_installed(prefix):
    texts = [*prefix.rglob("*.cmake"), *prefix.rglob("*.pc")]
    assert len(texts) == 6
    for text in texts:
        assert not [path for path in (ROOT, BUILD, prefix.parent) if f"{path}/" in text.read_text()]


def test_the_plug_in_for_ggml_finds_the_library_and_its_helper(prefix):
    [plug_in] = prefix.rglob("libggml-portkern.so")
    assert str(prefix) in output("ldd", plug_in)
    user = BUILD / "tests/ggml/llama.cpp/user"
    said = output(user, "bytes", GGML_BACKEND_PATH=plug_in, PORTKERN_BACKEND="opencl")
    assert "(opencl)" in said
    assert "bytes|right" in said


def test_pkg_config(prefix):
    [libdir] = pkg_config(prefix, "--variable=libdir")
    flags = pkg_config(prefix, "--cflags", "--libs")
    output(CC, HERE / "outside.c", *flags, f"-Wl,-rpath,{libdir}", "-o", "program")
    assert_multiplies("./program")
    assert re.search(r"NEEDED +libportkern\.so\.\d+\n", output("objdump", "-p", "program"))


def test_one_static_program_beside_its_own_volk_cjson_and_xxhash(prefix, capfd):
    flags = pkg_config(prefix, "--cflags", "--libs", "--static")
    flags[flags.index("-lportkern")] = "-l:libportkern.a"
    own_copies = os.environ["OWN_COPIES"].split("|")
    output(CC, "-DOWN_HELPER", HERE / "outside.c", *own_copies, *flags, "-o", "program")
    assert not re.search(
        "NEEDED +lib(portkern|cjson|xxhash|zstd)", output("objdump", "-p", "program")
    )
    assert_multiplies("./program", "vulkan")
    assert "own copies are apart" in capfd.readouterr().err


def test_a_static_program_hands_its_kernels_to_the_installed_helper(prefix):
    flags = pkg_config(prefix, "--cflags", "--libs", "--static")
    flags[flags.index("-lportkern")] = "-l:libportkern.a"
    output(CC, HERE / "outside.c", *flags, "-o", "program")
    shutil.copy(*pkg_config(prefix, "--variable=helper"), ".")
    assert_multiplies("./program", "vulkan")


def test_only_the_two_libraries_hold_the_kernels(prefix, tmp_path):
    files = {
        p.name: p.read_bytes() for p in prefix.rglob("*") if p.is_file() and not p.is_symlink()
    }
    [shared] = [name for name in files if name.startswith("libportkern.so")]
    samples = re.findall(rb"portkern kernels[0-9a-f]{64}(.{256})", files[shared], re.S)
    assert len(samples) >= 2
    for sample in samples:
        copies = {name: data.count(sample) for name, data in files.items() if sample in data}
        assert copies == {shared: 1, "libportkern.a": 1}
    assert (ROOT / "opencl/dialect.cl").read_bytes()[:200] not in files[shared]
    # A build with tests keeps debugging information for tests/abi.
    output("strip", "-g", "-o", tmp_path / "helper", next(prefix.rglob("portkern-helper")))
    assert (tmp_path / "helper").stat().st_size < 2_000_000


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (None, "holds the kernels, and cannot be read: No such file"),
        (lambda data: data.replace(b"portkern kernels", b"portkern kernelZ"), "from another build"),
        (lambda data: data[: data.index(b"portkern kernels") + 100], "is damaged"),
    ],
)
def test_portbench_without_its_library_says_so_and_blames_no_driver(prefix, spoil, cause):
    shutil.copy(prefix / "bin/portbench", ".")
    [library] = prefix.rglob("libportkern.so.0")
    if spoil:
        Path(library.name).write_bytes(spoil(library.read_bytes()))
    said = " ".join(output("./portbench", "explain").split())
    assert "Choice: cpu" in said
    assert re.search(f"libportkern.so.0 [a-z ,]*{cause}", said)
    assert "Choice: opencl" in output(prefix / "bin/portbench", "explain", "--backend", "opencl")


def test_the_notices_of_what_is_compiled_in(prefix):
    notices = (prefix / "share/doc/portkern/third-party-notices.txt").read_text()
    assert re.findall(r"^(\w+)\n/\*", notices, re.M) == [
        "xxHash",
        "cJSON",
        "zstd",
        "BLAKE3",
        "volk",
    ]
    assert len(re.findall(r"Copyright \(c\) \w", notices, re.I)) == 4


def build_outside(*options):
    output("cmake", "-S", HERE / "outside", "-B", "build", "-G", "Ninja", *options)
    output("cmake", "--build", "build")
    assert_multiplies("build/bin/with_shared")
    assert_multiplies("build/bin/with_static")


def test_find_package(prefix):
    build_outside(f"-DCMAKE_PREFIX_PATH={prefix}")


def test_the_tutorial_on_own_kernels(prefix, tmp_path, monkeypatch):
    """CUDA is the test driver. The other backends are the rig's."""
    files, commands = read_page("own-kernels.md")
    save_files(files, tmp_path)
    make_bundle(tmp_path / "letters.json", tmp_path, "fatbin,vulkan,opencl")
    drivers = fake_drivers(tmp_path, cuda={})
    variables = {name: drivers[name] for name in ("LD_LIBRARY_PATH", "FAKE_CUDA", "FAKE_STATE")}
    variables |= {"CMAKE_PREFIX_PATH": str(prefix), "PATH": f"{prefix}/bin:{os.environ['PATH']}"}
    for name, value in (variables | fake_guests(tmp_path)).items():
        monkeypatch.setenv(name, value)
    type_commands(commands, tmp_path)


def test_a_bundle_without_cmake(prefix, tmp_path):
    save_files(read_page("own-kernels.md")[0], tmp_path)
    options = ["-o", "letters_bundle", "--clang", "clang-14", "--without", "fatbin"]
    output(prefix / "bin/portkern-bundle", "letters.json", *options)
    [libdir] = pkg_config(prefix, "--variable=libdir")
    flags = [*pkg_config(prefix, "--cflags", "--libs"), "-lm", f"-Wl,-rpath,{libdir}"]
    output(CC, "-Wall", "-Wextra", "-Werror", "main.c", "letters_bundle.c", *flags)
    assert output("./a.out", "abba" * 999, PORTKERN_BACKEND="cpu") == "on cpu: a=1998 b=1998\n"


def test_fetch_content(tmp_path):
    """The repository is made here, so that the test sees changes that are not committed. It has no
    .deps, so this is also the build with the system's cJSON and zstd."""
    source = tmp_path / "source"
    left_out = shutil.ignore_patterns(".*", "build", "build-*", "dist", "tests")
    shutil.copytree(ROOT, source, ignore=left_out)
    git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    output(*git, "init", "--initial-branch=main")
    output(*git, "add", ".")
    output(*git, "commit", "--no-gpg-sign", "--message=All")
    build_outside(f"-DREPOSITORY={source.as_uri()}", "-DPORTKERN_CUDA=OFF", "-DPORTKERN_VULKAN=OFF")
    assert not list(Path("build").rglob("portbench.dir"))


def test_the_man_page_has_every_option_and_no_warning(prefix):
    page = prefix / "share/man/man1/portbench.1"
    shown = subprocess.run(
        ["groff", "-man", "-ww", "-Tascii", "-P-cbou", page], capture_output=True, check=True
    )
    assert shown.stderr == b""
    portbench = prefix / "bin/portbench"
    commands = re.findall(r"^  ([a-z]+)  ", output(portbench, "--help"), re.M)
    assert {"run", "hash", "generate"} < set(commands)
    for command in commands:
        section = shown.stdout.decode().split(f"\n   portbench {command} ")[1].split("\n   p")[0]
        options = re.findall(r"^  (?:-\w,|   ) (--[\w-]+)", output(portbench, command, "-h"), re.M)
        assert [option for option in options[5:] if option not in section] == []


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("co", "compare conv"),
        ("--backend c", "cuda cpu"),
        ("--backend = v", "vulkan"),
        ("--json check --s", "--seed --shard"),
        ("hash -a xxh3", "xxh32 xxh3"),
        ("generate m", "man"),
        ("hash co", ""),
    ],
)
def test_completion(prefix, line, offered):
    script = """source "$0"; COMP_WORDS=(portbench "$@"); COMP_CWORD=$#
        _portbench portbench "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[*]}" """
    file = prefix / "share/bash-completion/completions/portbench"
    assert output("bash", "-c", script, file, *line.split()) == f"{offered}\n"


def test_the_packages(tmp_path, prefix):
    output("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", tmp_path)
    [tarball], [deb] = tmp_path.glob("*.tar.gz"), tmp_path.glob("*.deb")
    names = {name.partition("/")[2].rstrip("/") for name in output("tar", "tf", tarball).split()}
    assert names - {""} == {str(path.relative_to(prefix)) for path in prefix.rglob("*")}

    depends = output("dpkg-deb", "--field", deb, "Depends")
    assert "libc6" in depends
    assert not re.search("vulkan|opencl|cuda|cjson|xxhash|zstd", depends)
    root = tmp_path / "root"
    (root / "var/lib/dpkg").mkdir(parents=True)
    apart = [f"--root={root}", "--log=dpkg.log", "--force-not-root,bad-path"]
    # All that is left to configure is a run of ldconfig, which that root lacks.
    output("dpkg", *apart, "--unpack", deb)
    assert "ldconfig" in (root / "var/lib/dpkg/info/portkern.postinst").read_text()

    # Every file that it so much as looks for is seen, in its helpers too.
    strace = ["strace", "--follow-forks", "--trace=%file", "--output=trace"]
    command = ["run", "--backend", "opencl", "--case", "memory.read-small"]
    assert "Choice: opencl" in output(*strace, root / "usr/bin/portbench", *command, PYTHONPATH="")
    trace = Path("trace").read_text()
    assert "--portkern-helper" in trace
    assert f"{ROOT}/" not in trace
    assert f"{BUILD}/" not in trace
