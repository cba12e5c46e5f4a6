"""--soak: the ramp, the checks of every result, and the journal."""

import json
import signal

import pytest
from cards import FIRST, SECOND, finish, on_cards, start, wait_until
from fake_drivers import DRIVERS, driver_log

LOAD = ["run", "--json", "--backend=opencl", "--case=peak.f32-small", "--soak"]
QUICK = ["run", "--json", "--backend=cpu", "--case=latency.queued"]
# With a compute unit for each group, no launch is cut, so they can be counted.
WIDE = {"units": 256}
BOOTS = {"LD_PRELOAD": DRIVERS.parent / "survival/libdisk_watch.so"}


def journal(folder):
    """The entries, less the envelope that all files of the cache have."""
    paths = [path for path in folder.glob("cache/soaks/*") if not path.suffix]
    return [json.loads(path.read_bytes()[32:]) for path in paths]


def test_two_devices_at_once_under_a_rising_load(portbench):
    done = portbench(*LOAD, 3, POCL_DEVICES="pthread basic")
    soak = json.loads(done.stdout)["soak"]
    assert [step["load"] for step in soak["steps"]] == [20, 40, 60, 80, 100]
    assert len(soak["cards"]) == 2
    assert soak["rate"] == pytest.approx(sum(card["rate"] for card in soak["cards"]))
    for card in soak["cards"]:
        assert (card["status"], card["case"]) == ("ok", "peak.f32-small")
        assert card["calls"] == sum(sample["calls"] for sample in card["samples"]) > 0
        loads = [sample["load"] for sample in card["samples"]]
        assert loads == sorted(loads)
        full = [sample["rate"] for sample in card["samples"] if sample["load"] == 100]
        assert min(full) <= card["rate"] * 1.000001 <= max(full) * 1.00001


@pytest.mark.parametrize(
    ("fault", "status", "cause"),
    [
        ("wrong-one", "wrong", "differs from the first"),
        ("crash-in-launch", "failed", "crashed with signal 11"),
    ],
)
def test_a_card_that_fails_leaves_the_other_running(portbench, tmp_path, fault, status, cause):
    # The known-answer test, the first call and the first of the load are spared.
    driver = {**WIDE, "cards": 2, "card": 1, "fault": fault, "kernel": "peak", "after": 4}
    done = portbench(*LOAD, 2, status=1, **on_cards(tmp_path, "cards=2", opencl=driver))
    report = json.loads(done.stdout)
    good, bad = report["soak"]["cards"]
    assert (good["pci"], good["status"], good["rate"]) == (FIRST, "ok", report["soak"]["rate"])
    assert good["samples"][-1]["power_w"] > 0
    assert (bad["pci"], bad["status"]) == (SECOND, status)
    assert bad["failed_load"] >= 20
    assert cause in bad["reason"]
    assert "rate" not in bad
    assert SECOND in [f.get("pci") for f in report["findings"] if f["severity"] == "error"]
    assert journal(tmp_path) == []


def test_a_card_without_a_usable_route_is_not_passed_over(portbench, tmp_path):
    (tmp_path / "rule.ini").write_text(
        "format = 1\n[none]\nbackend = opencl\naction = block\nreason = a test\n"
    )
    variables = on_cards(tmp_path, opencl={})
    command = ["--json", "--case=peak.f32-small", "--soak=5"]
    done = portbench(*command, status=1, PORTKERN_QUIRKS="rule.ini", **variables)
    [card] = json.loads(done.stdout)["soak"]["cards"]
    assert (card["pci"], card["status"]) == (FIRST, "unavailable")


def soak_until_loaded(folder, **variables):
    run = start(*LOAD, 600, **on_cards(folder, "cards=1", opencl=WIDE), **variables)
    wait_until(lambda: [entry for entry in journal(folder) if entry["load"]], run)
    return run


def test_after_a_power_cut_the_next_run_says_where_it_died(portbench, tmp_path):
    run = soak_until_loaded(tmp_path, WATCH_BOOT="first", **BOOTS)
    host = on_cards(tmp_path, opencl={})
    meanwhile = portbench(*QUICK, WATCH_BOOT="first", **BOOTS, **host)
    assert "unfinished_soaks" not in json.loads(meanwhile.stdout)
    run.kill()
    run.communicate()

    for _ in range(2):
        report = json.loads(portbench(*QUICK, WATCH_BOOT="second", **BOOTS, **host).stdout)
        [died] = report["unfinished_soaks"]
        assert (died["rebooted"], died["load"], died["seconds"]) == (True, 20, 600)
        assert [(card["pci"], card["backend"]) for card in died["cards"]] == [(FIRST, "opencl")]
        assert "power supply" in json.dumps(report["findings"][0])
    portbench(*LOAD, 1, **host)
    assert journal(tmp_path) == []


def test_a_soak_that_was_killed_is_told_once(portbench, tmp_path):
    run = soak_until_loaded(tmp_path)
    run.kill()
    run.communicate()
    host = on_cards(tmp_path, opencl={})
    report = json.loads(portbench(*QUICK, **host).stdout)
    assert [died["rebooted"] for died in report["unfinished_soaks"]] == [False]
    assert "unfinished_soaks" not in json.loads(portbench(*QUICK, **host).stdout)


def test_forget_clears_the_journal(portbench, tmp_path):
    run = soak_until_loaded(tmp_path, WATCH_BOOT="first", **BOOTS)
    run.kill()
    run.communicate()
    portbench("forget", **on_cards(tmp_path))
    assert journal(tmp_path) == []


def spans_under_load(folder):
    log = driver_log(folder)
    peaks = [d for _, _, event, d in log if event == "launch" and d[0].startswith("peak")]
    return [(float(begin), float(end)) for _, _, begin, end in peaks[4:]]


def wait_for_a_sample(folder, run):
    def is_sent():
        spans = spans_under_load(folder)
        return len(spans) > 2 and spans[-2][1] - spans[0][0] > 1.5  # a 400th of the soak

    wait_until(is_sent, run)
    # The run listens and then writes its journal. The first entry may be under way already.
    for _ in range(2):
        before = journal(folder)
        wait_until(lambda before=before: journal(folder) != before, run)


def test_the_card_rests_at_first_and_an_interrupt_keeps_the_samples(tmp_path):
    run = soak_until_loaded(tmp_path)
    wait_for_a_sample(tmp_path, run)
    run.send_signal(signal.SIGINT)
    assert finish(run, 130)["soak"]["cards"][0]["samples"]
    assert journal(tmp_path) == []
    spans = spans_under_load(tmp_path)
    busy = sum(end - begin for begin, end in spans[:-1])
    assert busy < 0.25 * (spans[-1][0] - spans[0][0])
