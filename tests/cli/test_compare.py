"""`portbench compare`, on reports that the tests write."""

import json
import math
import random
from pathlib import Path

import pytest

H100, RADEON = "NVIDIA H100 80GB HBM3", "AMD Radeon RX 6900 XT"
FIRST, SECOND = "0000:03:00.0", "0000:41:00.0"
GEMM, CONV = "gemm.f32.square-4096", "conv.f32.go-tower"


def result(case=GEMM, slow=1.0, *, seconds=1e-3, status="ok", **fields):
    made = {"case": case, "backend": "cuda", "device": H100, "pci": FIRST, "type": "discrete"}
    made |= {"variant": "tiled", "status": status, "unit": "GFLOP/s"}
    if status == "ok":
        made |= {"seconds": seconds * slow, "spread": 0.01, "rate": 1 / (seconds * slow)}
    return made | fields


def route(of, **fields):
    return {key: of[key] for key in ("backend", "device", "pci", "type")} | fields


def missing(backend):
    nowhere = {"backend": backend, "device": "", "pci": "", "type": ""}
    return result(status="unavailable", reason="no driver", **nowhere)


def report(*results, host="node", also=(), driver="535", **fields):
    """The least that a report has. `also` are results whose routes the machine has, idle."""
    routes = [route(each, driver=driver) for each in (*results, *also) if each["device"]]
    head = {"format": 1, "version": "0.1.0", "host": host, "time": "2026-01-31T12:00:00Z"}
    return head | {"machine": {"format": 1, "routes": routes}, "results": list(results)} | fields


def fleet(*slows):
    return [report(result(slow=slow), host=f"node{i}") for i, slow in enumerate(slows)]


def write(reports, folder="."):
    Path(folder).mkdir(exist_ok=True)
    paths = [Path(folder, f"{i:04}.json") for i in range(len(reports))]
    for path, each in zip(paths, reports, strict=True):
        path.write_text(json.dumps(each))
    return paths


def pick(remarks, *keys):
    return [tuple(remark.get(key) for key in keys) for remark in remarks]


@pytest.fixture
def compare(portbench):
    def run(*reports, status, options=()):
        done = portbench("compare", "--json", *options, *write(reports), status=status)
        return json.loads(done.stdout)

    return run


# ---- Before and after ----


def test_a_slowdown_is_named_with_its_place_variant_and_driver(portbench, compare):
    steady = result(CONV), result(pci=SECOND)
    before = report(result(), *steady)
    after = report(result(slow=1.25, variant="plain"), *steady, driver="550")
    found = compare(before, after, status=1)
    assert pick([found], "format", "mode", "compared", "not_compared") == [
        (1, "before-after", 3, 0)
    ]
    [slow] = found["named"]
    assert pick([slow], "kind", "host", "pci", "backend", "case", "slowdown", "margin") == [
        ("slower", "node", FIRST, "cuda", GEMM, 0.25, 0.05)
    ]
    assert pick([slow, slow["baseline"]], "seconds", "variant", "driver") == [
        (0.00125, "plain", "550"),
        (0.001, "tiled", "535"),
    ]
    text = " ".join(portbench("compare", *write([before, after]), status=1).stdout.split())
    assert f"node {FIRST} {H100} cuda {GEMM}: 20% slower, 800 GFLOP/s against 1,000;" in text
    assert "variant plain against tiled" in text
    assert "cuda driver 550, was 535" in text
    assert text.endswith("1 slower on 1 host; 3 results compared in 2 reports.")
    assert pick(compare(after, before, status=0)["notes"], "kind")[0] == ("faster",)


@pytest.mark.parametrize(
    ("fields", "options", "within", "beyond"),
    [
        ({}, [], 1.05, 1.06),
        ({}, ["--tolerance", "20%"], 1.19, 1.21),
        ({"spread": 0.1}, [], 1.19, 1.21),
        ({"case": "latency.launch"}, [], 1.45, 1.55),
        ({"case": "memory.upload-64k", "seconds": 2e-5}, [], 1.45, 1.55),
        ({"seconds": 2e-5}, [], 1.04, 1.06),
        ({"case": "memory.upload.pageable.64m"}, [], 1.45, 1.55),
        ({"case": "hash.sha256.pinned-4k"}, [], 1.14, 1.16),
    ],
)
def test_margins(compare, fields, options, within, beyond):
    for slow, status in (within, 0), (beyond, 1):
        pair = report(result(**fields)), report(result(slow=slow, **fields))
        assert len(compare(*pair, status=status, options=options)["named"]) == status


def test_failures_old_and_new_are_named_and_a_fixed_one_is_good_news(portbench, compare):
    wrong = result("b", status="wrong", reason='C[3] is "nan"')
    before = report(result("a"), wrong, result("c", status="failed"), result("d"))
    after = report(result("a", status="failed"), wrong, result("c"), result("d"))
    found = compare(before, after, status=1)
    assert pick(found["named"], "kind", "case", "reason") == [
        ("wrong", "b", 'C[3] is "nan"'),
        ("failed", "a", None),
    ]
    assert pick(found["notes"], "kind", "case") == [("fixed", "c")]
    text = portbench("compare", *write([before, after]), status=1).stdout
    assert "wrong (wrong before too)" in text
    assert "failed (ok before)" in text
    compare(before, report(*map(result, "abcd")), status=0)


VULKAN, OTHER_CARD = result(backend="vulkan"), result(pci=SECOND)
WHOLE = (result(), result(CONV), VULKAN, OTHER_CARD)


@pytest.mark.parametrize(
    ("results", "lost"),
    [
        (
            [result(), result(CONV, status="skipped"), VULKAN, OTHER_CARD],
            (FIRST, "cuda", CONV, "skipped"),
        ),
        (
            [*WHOLE[:2], result(backend="vulkan", status="unavailable"), OTHER_CARD],
            (FIRST, "vulkan", None, "unavailable"),
        ),
        ([*WHOLE[:2], missing("vulkan"), OTHER_CARD], (FIRST, "vulkan", None, "unavailable")),
        ([*WHOLE[:2], VULKAN | {"pci": SECOND}, OTHER_CARD], (FIRST, "vulkan", None, "gone")),
        (WHOLE[:3], (SECOND, None, None, "gone")),
    ],
)
def test_what_worked_and_no_longer_does_is_named_once(compare, results, lost):
    named = compare(report(*WHOLE), report(*results), status=1)["named"]
    assert pick(named, "kind", "pci", "backend", "case", "status") == [("lost", *lost)]


@pytest.mark.parametrize(
    ("after", "left_out"),
    [
        (report(result(), VULKAN, OTHER_CARD), 1),
        (report(*WHOLE[:2], OTHER_CARD), 1),
        (report(*WHOLE[:3], also=[OTHER_CARD]), 1),
        (report(result(), also=WHOLE, interrupted=True), 3),
        (report(result(), also=WHOLE, routes=[route(VULKAN, status="untried")]), 3),
    ],
    ids=["case", "backend", "device", "interrupted", "untried"],
)
def test_what_the_second_run_left_out_is_only_counted(compare, after, left_out):
    assert compare(report(*WHOLE), after, status=0)["not_compared"] == left_out


def test_what_is_unavailable_on_both_sides_is_no_failure(compare):
    same = report(result(), missing("opencl"), result(backend="vulkan", status="unavailable"))
    assert compare(same, same, status=0)["compared"] == 1


def test_a_broken_route_and_too_few_gpus_are_named(compare):
    broken = [route(VULKAN, status="failed", reason="device lost")]
    after = report(result(), VULKAN, routes=broken, gpus=1, required_gpus=2)
    named = compare(report(result(), VULKAN), after, status=1)["named"]
    assert pick(named, "kind", "backend", "gpus") == [
        ("failed", "vulkan", None),
        ("too-few-gpus", None, 1),
    ]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"index": 0, "device": "Graphics Device"}, {"index": 3}),
        ({"pci": FIRST}, {"pci": "00000000:03:00.0"}),
        ({"pci": FIRST}, {"pci": SECOND}),
        ({"pci": ""}, {"pci": FIRST}),
        ({"pci": "", "device": "llvmpipe (LLVM 15)"}, {"pci": "", "device": "llvmpipe (LLVM 17)"}),
    ],
)
def test_a_card_is_known_again(compare, before, after):
    found = compare(report(result(**before)), report(result(slow=2, **after)), status=1)
    assert pick(found["named"], "kind") == [("slower",)]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({"numa_node": 0}, {"numa_node": 1}),
        ({"variant": "a"}, {"variant": "b"}),
        ({"device": f"{RADEON} (RADV NAVI21)"}, {"device": RADEON}),
        ({"pci": "", "index": 0}, {"pci": "", "index": 1}),
    ],
)
def test_results_of_one_case_are_kept_apart(compare, one, other):
    before = report(result(**one), result(slow=2, **other), machine={})
    after = report(result(slow=2, **other), result(slow=1.5, **one), machine={})
    found = compare(before, after, status=1)
    assert pick(found["named"], "slowdown") == [(0.5,)]
    assert found["compared"] == 2


def test_a_soak_is_a_case(compare):
    def soaked(rate):
        card = route(result(), case=GEMM, status="ok", rate=rate, spread=0.01, unit="GFLOP/s")
        return report(result(), soak={"cards": [card]})

    named = compare(soaked(1000), soaked(800), status=1)["named"]
    assert pick(named, "case", "rate", "seconds", "slowdown") == [(f"soak.{GEMM}", 800, None, 0.25)]


def test_a_folder_of_two_goes_by_time(portbench):
    write([report(result(slow=2), time="2026-02-01T00:00:00Z"), report(result())], "runs")
    Path("runs/notes.txt").write_text("no report")
    assert "Before:   runs/0001.json" in portbench("compare", "runs/", status=1).stdout


@pytest.mark.parametrize(
    ("options", "count"),
    [
        (["--case", "conv*"], 1),
        (["--backend", "vulkan,cpu"], 1),
        (["--device", "41:00.0"], 1),
        (["--device", "h100", "--backend", "cuda"], 3),
    ],
)
def test_filters(compare, options, count):
    after = report(*(each | {"seconds": 1} for each in WHOLE))
    assert len(compare(report(*WHOLE), after, status=1, options=options)["named"]) == count


# ---- Several hosts ----


def transfers(near, far, slow=1.0, **fields):
    return [
        result("memory.upload", slow, numa_node=near, **fields),
        result("memory.upload", 2, numa_node=far, **fields),
    ]


def test_another_host_is_a_baseline_by_model_and_best_node(compare):
    baseline = report(*transfers(0, 1), result(device=RADEON, pci=SECOND), host="good")
    cards = *transfers(1, 0, pci=SECOND), *transfers(1, 0, 1.3, pci="0000:81:00.0")
    found = compare(baseline, report(*cards, host="new"), status=1)
    assert found["mode"] == "baseline"
    assert pick(found["named"], "host", "pci", "slowdown") == [("new", "0000:81:00.0", 0.3)]


def test_a_fleet_goes_by_the_best_node(compare):
    reports = [report(*transfers(i % 2, 1 - i % 2), host=f"node{i}") for i in range(5)]
    assert compare(*reports, status=0)["compared"] == 5


@pytest.mark.parametrize(
    ("slows", "named"),
    [
        ([1.2, 1], [0]),
        ([1, 1.03, 1.18], [2]),
        ([1, 1.01, 0.99, 1.15, 1.02, 1.4], [5, 3]),
        ([1, 1.01, 0.7, 1, 0.99], []),
        ([1.3] * 7 + [1, 1.01, 0.99], range(7)),
    ],
    ids=["two", "three", "worst first", "one fast", "most bad"],
)
def test_small_fleets(compare, slows, named):
    found = compare(*fleet(*slows), status=1 if named else 0, options=["--fleet"])
    assert pick(found["named"], "host") == [(f"node{i}",) for i in named]


def test_one_report_names_its_failures_and_odd_cards(compare):
    cards = [result(slow=slow, pci=f"0000:0{i}:00.0") for i, slow in enumerate([1, 1.3, 1])]
    named = compare(report(*cards, result(CONV, status="wrong")), status=1)["named"]
    assert pick(named, "kind", "pci") == [("wrong", FIRST), ("slower", "0000:01:00.0")]


def test_two_ranks_are_a_fleet(compare):
    slow = result(slow=1.3)
    ranks = report(slow, also=[OTHER_CARD], rank=0), report(OTHER_CARD, also=[slow], rank=1)
    found = compare(*ranks, status=1)
    assert pick(found["named"], "kind", "pci", "rank") == [("slower", FIRST, 0)]


def test_a_card_in_many_reports_votes_once(compare):
    found = compare(*[report(result(slow=1.3), host="bad")] * 30, *fleet(1, 1), status=1)
    assert set(pick(found["named"], "host", "like_cards")) == {("bad", 3)}


def test_one_card_is_held_against_its_history(compare):
    found = compare(*[report(result(slow=slow)) for slow in (1, 1.01, 1.3)], status=1)
    assert pick(found["named"], "file") == [("0002.json",)]


def test_a_model_keeps_together_across_names_and_drivers(compare):
    def radeon(host, name, slow=1.0, **fields):
        opencl = result(backend="opencl", device="gfx1030")
        vulkan = result(slow=slow, backend="vulkan", device=name) if name else missing("vulkan")
        return report(vulkan, opencl, host=host, **fields)

    found = compare(
        radeon("a", f"{RADEON} (RADV NAVI21)"),
        radeon("b", RADEON),
        radeon("c", f"{RADEON} (RADV SIENNA_CICHLID)", 1.3, driver="21.0"),
        radeon("d", None),
        report(result(slow=9, backend="vulkan"), host="other model"),
        status=1,
    )
    assert pick(found["named"], "kind", "host", "backend", "like_cards") == [
        ("lost", "d", "vulkan", 3),
        ("slower", "c", "vulkan", 3),
    ]
    assert found["notes"][1]["reason"] == f"{RADEON} has 2 vulkan drivers: 21.0 on 1, 535 on 2"
    assert pick(found["notes"], "kind", "host")[-1] == ("note", "other model")
    assert found["not_compared"] == 1


def test_a_backend_that_a_run_did_not_ask_for_is_not_lacking(compare):
    both = [report(result(), VULKAN, host=host) for host in "ab"]
    assert compare(*both, report(result(), host="c"), status=0)["compared"] == 5


def noisy_fleet(cards, cases, slow):
    draw = random.Random(1)

    def results(factor):
        return [result(f"c{i}", factor * math.exp(draw.gauss(0, 0.02))) for i in range(cases)]

    return [
        report(*results(1.15 if i in slow else 1), host=f"node{i}", machine={})
        for i in range(cards)
    ]


@pytest.mark.parametrize(
    ("cards", "cases", "slow"), [(1000, 8, {617}), (8, 150, {3}), (100, 10, set(range(60)))]
)
def test_slow_cards_stand_out_of_noise(portbench, cards, cases, slow):
    write(noisy_fleet(cards, cases, slow), "fleet")
    found = json.loads(portbench("compare", "--json", "fleet", status=1).stdout)
    assert {each["host"] for each in found["named"]} == {f"node{i}" for i in slow}
    assert found["compared"] == cards * cases
    lines = portbench("compare", "fleet", status=1).stdout.splitlines()
    assert len(lines) < (10 if len(slow) == 1 else 150)
    assert f"slower on {len(slow)} host" in lines[-1]


# ---- Input ----

GOOD = json.dumps(report(result(variant="größe")), indent=1, ensure_ascii=False)


@pytest.mark.parametrize(
    "data",
    [
        GOOD.replace("\n", "\r\n").encode("utf-16"),
        GOOD.encode("utf-8-sig"),
        GOOD.replace("0.001", "1.0E-3").replace("größe", "gr\\u00f6\\u00dfe").encode(),
        GOOD.replace("0.001", "0.00100000000000000002081668171172").encode(),
        (GOOD[:-1] + ', "later": ' + "[" * 50 + "]" * 50 + "}").encode(),
        (GOOD[:-1] + ', "later": [' + "0," * 5000 + "true,false,null,-1]}").encode(),
    ],
    ids=["utf-16", "bom", "escapes", "digits", "deep", "dense"],
)
def test_other_spellings_through_a_pipe(portbench, data):
    [after] = write([report(result(slow=2))])
    done = portbench("compare", "--json", "/dev/stdin", after, stdin=data, status=1)
    baseline = json.loads(done.stdout)["named"][0]["baseline"]
    assert pick([baseline], "seconds", "variant") == [(0.001, "größe")]


def with_result(**fields):
    return json.dumps(report(result(), result(CONV) | fields, machine={}))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (" \n", "empty"),
        ("\0\1", "binary"),
        ("case  backend  rate\n", "line 1 is not valid JSON"),
        (GOOD.replace('"node"', "node"), "line 4 is not valid JSON"),
        (GOOD.replace("1000.0", "1000.0,"), "not valid JSON"),
        (GOOD[: GOOD.index("HBM3")], "truncated"),
        (GOOD[:-2], "truncated"),
        ('{"reason": "C[3] \\" } is', "truncated"),
        (GOOD[:-2] + ",\n}", "not valid JSON"),
        (GOOD + "\ndone", "text after the end"),
        (GOOD + "\n" + GOOD, "a second report"),
        ("[]", "not a report"),
        ('{"format": 1, "os": "linux", "routes": []}', "machine description"),
        ('{"choice": null, "routes": []}', "'explain'"),
        ('{"format": 2, "results": []}', "format 2 is newer"),
        ('{"results": []}', "format is missing"),
        ('{"format": 1, "results": [3]}', "result 1: it must be an object"),
        (with_result(seconds="0.1"), f"result 2 ({CONV}): seconds must be"),
        (with_result(seconds=-1), "seconds must be"),
        (with_result(seconds=None), "seconds must be"),
        (with_result(seconds=7).replace(": 7", ": 1e999"), "seconds must be"),
        (with_result(pci=3), "pci must be a string"),
        (with_result(status=None), "status is missing"),
    ],
    ids=lambda value: value[:24].replace("\0", ""),
)
def test_bad_input_is_named_with_its_cause(portbench, text, cause):
    Path("bad.json").write_text(text)
    done = portbench("compare", *write([report(result())]), "bad.json", status=2)
    assert "bad.json: " in done.stderr
    assert cause in done.stderr
    assert not done.stdout


@pytest.mark.parametrize(("slow", "status"), [(1, 2), (2, 1)])
def test_a_fleet_goes_on_without_an_unreadable_file(portbench, slow, status):
    done = portbench("compare", "--json", "absent.json", *write(fleet(1, slow, 1)), status=status)
    found = json.loads(done.stdout)
    assert pick(found["unreadable"], "file") == [("absent.json",)]
    assert found["compared"] == 3
    assert "absent.json: No such file" in done.stderr


@pytest.mark.parametrize(
    ("reports", "options", "cause"),
    [
        ([report(result())], [], "no two like cards"),
        ([report(result()), report(result(CONV))], [], "timed no case"),
        ([report(), report()], [], "no result has a time"),
        (fleet(1, 1, 1), ["--case", "hash*"], "matches --case"),
        ([], ["."], "no *.json files"),
        (fleet(1, 1), ["--tolerance", "-1"], "--tolerance takes"),
        (fleet(1, 1), ["--backend", "metal"], "not one of"),
    ],
)
def test_no_comparison_is_no_pass(portbench, reports, options, cause):
    assert cause in portbench("compare", *options, *write(reports), status=2).stderr


def test_names_are_cleaned(portbench):
    evil = "a\x1b[2J\nb"
    failure = result(evil, status="failed", reason=evil, device=evil)
    [path] = write([report(failure, host=evil)])
    path.write_bytes(path.read_bytes().replace(b"tiled", b"\xff"))
    assert "\x1b" not in portbench("compare", path, status=1).stdout
    named = json.loads(portbench("compare", "--json", path, status=1).stdout)["named"]
    assert pick(named, "host", "device", "case", "reason", "variant") == [("a?[2J b",) * 4 + ("?",)]


def test_a_real_report_compares_with_itself(portbench):
    run = portbench("run", "--json", "--backend", "cpu", "--case", "memory.read-small")
    Path("real.json").write_text(run.stdout)
    done = portbench("compare", "real.json", "real.json")
    assert done.stdout.endswith("No failure or slowdown; 1 result compared in 2 reports.\n")
