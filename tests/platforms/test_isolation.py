"""A program on Windows outlives its driver, and remembers it until the drivers change."""

import os
import shutil
import signal
from contextlib import contextmanager
from pathlib import Path

import pytest
from wine import wait_until

CLASSES = r"HKLM\SYSTEM\CurrentControlSet\Control\Class"
ADAPTER = CLASSES + r"\{4d36e968-e325-11ce-bfc1-08002be10318}\0007"
COMPONENT = CLASSES + r"\{5c4c3332-344d-483c-8739-259e934c9cc8}\0007"
VARIABLES = {
    "WINEDLLOVERRIDES": "vulkan-1=n",
    "BAD_DRIVER_LOG": "calls",
    "PORTKERN_BACKEND": "vulkan,cpu",
    "PORTKERN_LOG": "info",
}


@pytest.fixture(autouse=True)
def loader(wine):
    with wine.bad_driver_as("vulkan-1.dll") as library:
        yield library


def calls():
    return len(Path("calls").read_text().split()) if Path("calls").exists() else 0


def survive(wine, program, **variables):
    output, errors = wine.run(program, **VARIABLES, **variables)
    assert output == "32 by cpu\r\n"
    return errors


@pytest.mark.parametrize(
    ("fault", "words", "remembered"),
    [
        ("crash", "crashed with exception 0xC0000005 (access violation) while listing", True),
        ("abort", "exited with status 3 while listing", True),
        ("killed", "was interrupted with status 0x1 while listing", False),
    ],
)
def test_a_driver_that_ends_its_process(wine, with_dll, fault, words, remembered):
    assert words in survive(wine, with_dll, BAD_DRIVER=fault)
    before = calls()
    assert words in survive(wine, with_dll, BAD_DRIVER=fault)
    assert (calls() == before) == remembered


def test_a_static_program_outlives_a_crash(wine, all_in_one):
    assert "the driver crashed" in survive(wine, all_in_one)


def test_a_driver_that_hangs(wine, with_dll):
    errors = survive(wine, with_dll, BAD_DRIVER="hang", PORTKERN_TIMEOUT=1)
    assert "the driver hung for 1 s while listing" in errors
    wait_until(lambda: not wine.helpers())


def test_each_change_of_the_drivers_ends_the_memory(wine, with_dll, loader):
    def register(key, name, *data):
        wine.run("reg", "add", key, "/f", "/v", name, *data)

    def touch(path):
        os.utime(path, (1e9, 1e9))

    first, second, library = (wine.system / name for name in ("1.json", "2.json", "icd.dll"))
    for file in (first, second, library):
        file.write_text(r'{"ICD": {"library_path": ".\\icd.dll"}}')
    system = r"C:\windows\system32"
    changes = [
        lambda: None,
        lambda: register(ADAPTER, "DriverVersion", "/d", "31.0.15.3623"),
        lambda: register(ADAPTER, "DriverVersion", "/d", "31.0.15.3667"),
        lambda: register(
            COMPONENT, "VulkanDriverName", "/t", "REG_MULTI_SZ", "/d", rf"{system}\1.json"
        ),
        lambda: touch(library),
        lambda: register(
            r"HKCU\SOFTWARE\Khronos\Vulkan\ImplicitLayers",
            rf"{system}\2.json",
            "/t",
            "REG_DWORD",
            "/d",
            "0",
        ),
        lambda: touch(loader),
    ]
    # A crash is recorded once a second helper has repeated it.
    for count, change in enumerate(changes, 1):
        change()
        survive(wine, with_dll)
        assert calls() == 2 * count
    survive(wine, with_dll)
    assert calls() == 2 * len(changes)
    survive(wine, with_dll, vk_loader_drivers_select="*")
    assert calls() == 2 * (len(changes) + 1)


def intents(cache):
    return [path for path in cache.glob("journal/*/*") if not path.suffix]


@contextmanager
def hung(wine, program):
    """Kills the program at the end."""
    with wine.start(program, **VARIABLES, BAD_DRIVER="hang", PORTKERN_TIMEOUT=3600) as caller:
        try:
            wait_until(calls)
            yield
        finally:
            caller.kill()


def test_a_killed_program_leaves_no_helper_and_no_intent(wine, all_in_one, cache):
    with hung(wine, all_in_one):
        assert len(wine.helpers()) == 2
        assert intents(cache)
    wait_until(lambda: not wine.helpers())
    assert not intents(cache)


def test_the_worker_ends_with_its_supervisor(wine, with_dll):
    with hung(wine, with_dll):
        [supervisor], [worker] = wine.helpers("supervise"), wine.helpers("work")
        os.kill(supervisor, signal.SIGKILL)
        wait_until(lambda: worker not in wine.helpers())
        # The program tries again. Killed within CreateProcess, it would leave a suspended child.
        wait_until(lambda: calls() == 2)
    wait_until(lambda: not wine.helpers())


def test_an_intent_is_an_outage_only_after_a_boot(wine, with_dll, cache):
    with hung(wine, with_dll):
        for copy in ("same-boot", "next-boot"):
            shutil.copytree(cache, copy)
    wait_until(lambda: not wine.helpers())
    assert "crashed" in survive(wine, with_dll, PORTKERN_CACHE="same-boot")
    # A power cut loses what was never synced.
    [witness] = Path("next-boot").glob("journal/*/*.witness")
    witness.write_bytes(b"")
    wine.shut_down()
    wine.boot()
    before = calls()
    assert "the machine went down" in survive(wine, with_dll, PORTKERN_CACHE="next-boot")
    assert calls() == before
