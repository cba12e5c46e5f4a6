"""portbench tune on the test drivers, and what ordinary programs make of its results."""

import json
import os
import time
from itertools import pairwise

import pytest
from conftest import BUILD, Machine

# On one compute unit, all f32 tiles are rivals at this shape.
SHAPE, CALL = "128,128,16", "gemm:128:128:16"
DEFAULT, DEFAULT_KERNEL = "gemm.f32.128x128x8-8x8.nt", "gemm_tiled_128_128_8_8_8_"
RIVAL, RIVAL_KERNEL = "gemm.f32.64x64x8-8x4.nt", "gemm_tiled_64_64_8_8_4_"
SLOW_DEFAULT = {"fault": "slow", "kernel": DEFAULT_KERNEL, "us": 60000}
# A known-answer test has at most four launches, and a tryout at least six.
PAST_THE_TEST = 5
AS_A_USER = ["setpriv", "--bounding-set=-dac_override,-fowner"] if os.geteuid() == 0 else []
WATCH = {"LD_PRELOAD": BUILD / "tests/survival/libdisk_watch.so"}


def card(machine, **keys):
    """Of no known vendor, so that rows which the table keeps for other hardware compete too."""
    return machine.install(opencl={"units": 1, "vendor_id": 0x1234, **keys})


def start(machine, *arguments, **settings):
    return machine.start("tune", *arguments, program=BUILD / "portbench", **settings)


def complaint(machine, *arguments, status, **settings):
    process = start(machine, *arguments, **settings)
    errors = process.communicate(timeout=300)[1]
    assert process.returncode == status, errors
    return errors


def report(machine, *arguments, **settings):
    return json.loads(machine.portbench("tune", "--json", *arguments, **settings))


def tune(machine, *arguments, shape=SHAPE, **settings):
    """The one class, with its candidates by name and the report's counts."""
    whole = report(machine, "--shape", shape, *arguments, backend="opencl", **settings)
    (sweep,) = whole["routes"][0]["classes"]
    candidates = {candidate["variant"]: candidate for candidate in sweep["candidates"]}
    return {**whole, **sweep, "candidates": candidates}


def chosen(machine, call=CALL, **settings):
    run = machine.run(call, backend="opencl", **settings)
    assert run.backends == ["opencl"] * 2
    return run[1].variant


def launched(machine, kernel):
    return [detail for _, detail in machine.events("launch") if detail[0].startswith(kernel)]


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    """A machine on which the default has lost, its sweep, and its exported results."""
    machine = card(Machine(tmp_path_factory.mktemp("tuned")), **SLOW_DEFAULT)
    sweep = tune(machine)
    machine.portbench("tune", "--export", "results.json")
    return machine, sweep, (machine.folder / "results.json").read_text()


def imported(machine, text, encoding="utf-8"):
    (machine.folder / "results.json").write_text(text, encoding=encoding)
    assert "1 result imported" in machine.portbench("tune", "--import", "results.json")
    return machine


def with_winner(tuned, winner):
    results = json.loads(tuned[2])
    results["results"][0]["winner"] = winner
    return json.dumps(results)


def test_programs_use_the_winner_for_its_class_alone(tuned):
    machine, sweep, _ = tuned
    winner = sweep["winner"]
    assert sweep["default"] == DEFAULT != winner
    assert sweep["left"] == 0
    assert all(c["status"] == "ok" and c["rate"] > 0 for c in sweep["candidates"].values())
    assert "gemm.f32.baseline" not in sweep["candidates"]
    assert "gemm.f32.128x128x8-16x8.nt" in sweep["candidates"]
    assert chosen(machine) == chosen(machine, "gemm-wait:120:125:12") == winner
    assert chosen(machine, "gemm:256:256:16") == DEFAULT
    assert "skinny" in chosen(machine, "gemm:1:128:1024", quirks="")
    assert chosen(machine, disable="tuned") == "gemm.f32.baseline"


def test_convolution_is_tuned_with_and_without_prepared_weights(machine):
    prepared = tune(card(machine), shape="conv:1,32,20,20,32,3,3")
    assert prepared["class"] == "conv.f32-f32.nhwc.3x3-s1x1.1x20x20.32to32"
    assert any("winograd" in name for name in prepared["candidates"])
    assert {candidate["status"] for candidate in prepared["candidates"].values()} == {"ok"}

    machine.portbench("tune", "--export", "results.json")
    results = json.loads((machine.folder / "results.json").read_text())
    plain = tune(machine, "--seconds=0", shape="conv:1,16,12,12,16,1,3,nchw,unprepared")
    winner = next(name for name in plain["candidates"] if name != plain["default"])
    results["results"][0].update(
        {"class": plain["class"], "shape": plain["shape"], "winner": winner}
    )
    assert chosen(imported(machine, json.dumps(results)), "conv:16:12") == winner


def test_a_finished_sweep_is_printed_and_not_repeated(tuned):
    machine, sweep, _ = tuned
    machine.clear_log()
    lines = machine.portbench("tune", "--shape", SHAPE).splitlines()
    assert any(DEFAULT in line and line.endswith("%  default") for line in lines)
    assert any(sweep["winner"] in line and "winner" in line for line in lines)
    assert not launched(machine, "gemm")


def test_a_backend_is_named_in_any_case(tuned, machine):
    results = json.loads(tuned[2])
    results["results"][0]["backend"] = results["results"][0]["backend"].upper()
    assert chosen(imported(card(machine), json.dumps(results))) == tuned[1]["winner"]


def test_results_serve_a_twin_and_no_other_driver_or_model(tuned, machine):
    imported(machine, tuned[2].replace("\n", "\r\n"), "utf-16")
    assert chosen(card(machine, bus=7)) == tuned[1]["winner"]
    assert tune(machine)["tried"] == 0
    assert chosen(card(machine, driver="581.0"), CUDA_VISIBLE_DEVICES=0) == DEFAULT
    assert chosen(card(machine, name="NVIDIA GeForce RTX 3080"), CUDA_VISIBLE_DEVICES=1) == DEFAULT


@pytest.mark.parametrize(
    "winner", ["gemm.f32.of-the-future", "gemm.f32.64x64x8-8x4.nn", "gemm.f32.baseline"]
)
def test_a_winner_that_is_unknown_unfit_or_hopeless_is_ignored(tuned, machine, winner):
    assert chosen(imported(card(machine), with_winner(tuned, winner))) == DEFAULT


def test_a_winner_is_tested_like_any_variant(tuned, machine):
    imported(card(machine, fault="wrong", kernel=RIVAL_KERNEL), with_winner(tuned, RIVAL))
    assert chosen(machine) == DEFAULT
    assert machine.events("fault")


def test_forget_keeps_results_unless_asked(tuned, machine):
    imported(card(machine), with_winner(tuned, RIVAL))
    assert "kept" in machine.portbench("forget")
    assert chosen(machine) == RIVAL
    machine.portbench("forget", "--tuning")
    assert chosen(machine) == DEFAULT
    assert "no results" in complaint(machine, "--export", "none.json", status=2)


def test_a_bad_file_changes_nothing(tuned, machine):
    imported(card(machine), with_winner(tuned, RIVAL))
    before = {path: path.read_bytes() for path in machine.cache.glob("tuning/*")}
    good = json.loads(tuned[2])
    for text, cause in [
        (tuned[2][:200], "not valid JSON"),
        ('{"format": 1, "results": []}', "some other file"),
        (json.dumps({**good, "format": 2}), "format 2 is unknown"),
        (json.dumps({**good, "results": [*good["results"], {"backend": "cuda"}]}), "result 2"),
        (json.dumps({**good, "results": [{"backend": "metal"}]}), "'metal' is not one of cpu"),
        ("\0\1", "not text"),
    ]:
        (machine.folder / "bad.json").write_text(text)
        assert cause in complaint(machine, "--import", "bad.json", status=2)
    assert before == {path: path.read_bytes() for path in machine.cache.glob("tuning/*")}


def test_damaged_results_cost_only_speed(tuned, machine):
    imported(card(machine), with_winner(tuned, RIVAL))
    for path in machine.cache.glob("tuning/*"):
        path.write_bytes(path.read_bytes()[:-9])
    assert chosen(machine) == DEFAULT


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"fault": "abort-in-compile"}, "signal 6"),
        ({"fault": "crash-in-launch", "after": PAST_THE_TEST}, "signal 11"),
        ({"fault": "wrong"}, "known-answer"),
        ({"fault": "wrong-one", "after": PAST_THE_TEST}, f"wrong result at {SHAPE}"),
    ],
)
def test_a_faulty_candidate_is_barred_for_everyone(machine, fault, cause):
    sweep = tune(card(machine, kernel=DEFAULT_KERNEL, **fault), status=1)
    failed = sweep["candidates"][DEFAULT]
    assert failed["status"] == "barred"
    assert cause in failed["reason"]
    assert "seconds" not in failed
    assert sweep["left"] == 0
    assert DEFAULT not in (sweep["default"], sweep["winner"])
    machine.clear_log()
    assert "recorded" in tune(machine, "--again", "--seconds=0")["candidates"][DEFAULT]["reason"]
    assert chosen(machine) == sweep["winner"]
    assert not any(DEFAULT_KERNEL in kernel for _, (kernel,) in machine.events("compile"))


def test_a_hang_is_a_strike_and_two_bar(machine):
    card(machine, fault="hang", kernel=RIVAL_KERNEL, after=PAST_THE_TEST)
    machine.portbench("devices")
    for status in (1, 1, 0):
        sweep = tune(machine, status=status, timeout=1)
        assert "hung" in sweep["candidates"][RIVAL]["reason"]
        assert sweep["left"] == 0
    assert len({pid for pid, _ in machine.events("fault")}) == 2


def test_it_resumes_after_a_kill(machine):
    card(machine, fault="hang-in-compile", kernel=RIVAL_KERNEL)
    process = start(machine, "--shape", SHAPE)
    wait_for(lambda: any(RIVAL_KERNEL in kernel for _, (kernel,) in machine.events("compile")))
    assert process.pid not in [pid for pid, _ in machine.events("load")]
    process.kill()
    progress = [line.split(": ")[1] for line in process.communicate()[1].splitlines()[1:]]
    assert progress[0] == DEFAULT
    assert progress[-1] == RIVAL
    sweep = tune(card(machine))
    assert [name for name, c in sweep["candidates"].items() if c["recalled"]] == progress[:-1]
    assert sweep["candidates"][RIVAL]["status"] == "ok"
    assert tune(machine, "--again")["tried"] == len(sweep["candidates"])


def test_the_budget_ends_the_search(machine):
    # Each candidate sleeps for at least six launches, so no machine gets through all of them.
    card(machine, fault="slow", kernel="gemm_tiled", us=15000)
    sweep = tune(machine, "--seconds=0.3")
    assert sweep["left"] > 0
    assert sweep["tried"] + sweep["left"] == len(sweep["candidates"])


def test_classes_take_turns(machine):
    errors = complaint(card(machine), "--shape", SHAPE, "--shape=64,128,16,f16,nn", status=0)
    shapes = [line.split()[4] for line in errors.splitlines()[1:5]]
    assert shapes == [f"{SHAPE},f32,nt:", "64,128,16,f16,nn:"] * 2


def test_a_slow_candidate_is_abandoned_and_not_blamed(machine):
    sweep = tune(card(machine, fault="slow", kernel=RIVAL_KERNEL, us=50000))
    assert sweep["candidates"][RIVAL]["status"] == "slow"
    assert sweep["winner"] != RIVAL
    assert tune(machine)["tried"] == 0


@pytest.mark.parametrize("us", [3000, 25000])
def test_the_card_rests_and_the_times_leave_that_out(machine, us):
    rules = machine.folder / "one.ini"
    rules.write_text(
        "format = 1\n[one]\nbackend = opencl\nreason = speed\n"
        "disable_kernel = *-16x8.*, *x64x*, *-4x4.*, *skinny*\n"
    )
    card(machine, **{**SLOW_DEFAULT, "us": us})
    seconds = tune(machine, duty=20, quirks=rules)["candidates"][DEFAULT]["seconds"]
    # A busy host lengthens both sides of each comparison.
    times = [(float(d[2]), float(d[3])) for d in launched(machine, DEFAULT_KERNEL)[1:]]
    periods = [later[0] - earlier[0] for earlier, later in pairwise(times)]
    assert sum(periods) > 3 * sum(end - begin for begin, end in times[:-1])
    assert seconds < max(periods) / 2


@pytest.mark.skipif(not WATCH["LD_PRELOAD"].exists(), reason="sanitizers rule out the preload")
def test_a_power_cut_stops_tuning_on_every_backend(machine):
    machine.install(opencl={"units": 1, "fault": "hang-in-compile", "kernel": "gemm"}, vulkan={})
    process = start(machine, "--shape", SHAPE, backend="opencl", WATCH_BOOT="first", **WATCH)
    wait_for(lambda: any("gemm" in kernel for _, (kernel,) in machine.events("compile")))
    (intent,) = [path for path in machine.cache.glob("journal/*/*") if not path.suffix]
    on_disk = intent.read_bytes()
    process.kill()
    process.communicate()
    wait_for(lambda: not intent.exists())
    intent.write_bytes(on_disk)

    machine.install(opencl={"units": 1}, vulkan={}).clear_log()
    for backend in ("vulkan", "opencl", "auto"):
        errors = complaint(machine, status=3, backend=backend, WATCH_BOOT="second", **WATCH)
        assert "went down" in errors
        assert "portbench forget" in errors
    assert not machine.events("open")
    machine.portbench("forget")
    assert tune(machine, "--seconds=0", WATCH_BOOT="second", **WATCH)["left"] > 0


@pytest.mark.parametrize("folder", ["", "tuning", "journal"])
def test_a_read_only_cache_is_an_error(machine, folder):
    card(machine).cache.mkdir(mode=0o700)
    if folder:
        tune(machine, "--seconds=0")
    for path in [machine.cache / folder, *(machine.cache / folder).rglob("*")]:
        path.chmod(0o500)
    errors = complaint(machine, status=1, prefix=AS_A_USER)
    assert "tuning needs a cache" in errors
    assert str(machine.cache) in errors
    assert not launched(machine, "gemm")


def test_the_cases_suit_the_route_and_twins_are_tuned_once(machine):
    def cases(*arguments):
        routes = report(machine, "--seconds=0", *arguments)["routes"]
        (classes,) = [route["classes"] for route in routes if route["classes"]]
        return [sweep["case"] for sweep in classes]

    card(machine, cards=2)
    assert "gemm.f32.square-512" in cases()
    assert "gemm.f32.square-4096" not in cases()
    assert (
        cases("--full", "--case=*.odd") == cases("--case=*.odd") == ["gemm.f16.odd", "gemm.f32.odd"]
    )
    assert len(cases("--full")) == 24


def test_a_shape_that_does_not_fit_blames_no_variant(machine):
    sweep = tune(card(machine, max_buffer="8M"), shape="2048,2048,2048")
    assert "over the route's limit" in sweep["reason"]
    assert {candidate["status"] for candidate in sweep["candidates"].values()} == {"untried"}


def test_bad_usage(machine):
    card(machine)
    for arguments, cause in [
        (["--shape=4,4"], "too few numbers for M,N,K"),
        (["--shape=4,0,4"], "'0' is not a whole number from 1"),
        (["--shape=4,4,4,f64"], "bf16"),
        (["--shape=4,4,4,f32,x"], "'x' cannot follow the numbers"),
        (["--shape=500,500,500", "--shape=512,512,512"], "one class"),
        (["--shape=conv:1,8,9,9,8,3"], "too few numbers for N,C,H,W,K,R,S"),
        (["--shape=conv:1,8,9,9,8,3,3,1,3"], "groups must divide"),
        (["--shape=conv:1,8,9,9,8,3,3,i8"], "'i8' cannot follow the numbers"),
        (["--shape=conv:1,8,9,9,8,3,3", "--shape=conv:1,8,9,9,8,3,3,1,nhwc"], "one class"),
        (["--case=hash*"], "conv.f16.go-tower"),
        (["--seconds=nan"], "--seconds"),
        (["--export=a", "--again"], "no option"),
        (["--import=absent"], "cannot read absent"),
    ]:
        assert cause in complaint(machine, *arguments, status=2)
    assert "vulkan cannot be used" in complaint(machine, "--backend=vulkan", status=3)
    assert "nothing to tune" in machine.portbench("tune", "--backend=cpu")
