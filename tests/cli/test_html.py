"""The page that --html writes: in a real browser, and from reports that are sparse or mistyped."""

import itertools
import json
import math
import os
import random
import re
from pathlib import Path

import pytest
import sample_reports as samples
from browser import PAPER_HEIGHT, PAPER_WIDTH, Browser
from sample_reports import BACKENDS, RATES, bare, result, route, seat

PROBES = Path(__file__).with_name("page_probes.js").read_text()
NAMES = ("Vulkan", "CUDA", "OpenCL")
LOOKS = {
    "light": {},
    "dark": {"scheme": "dark", "width": 700},
    "phone": {"width": 360},
    "print": {"media": "print", "scheme": "dark", "width": PAPER_WIDTH},
}


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with Browser(tmp_path_factory.mktemp("chromium")) as running:
        yield running


@pytest.fixture
def write(portbench):
    """Gives the page's text, which must be UTF-8."""

    def run(report):
        text = json.dumps(report, ensure_ascii=False)
        Path("report.json").write_bytes(text.encode(errors="surrogateescape"))
        portbench("show", "report.json", "--html", "page.html")
        return Path("page.html").read_text(encoding="utf-8")

    return run


@pytest.fixture
def view(write, browser):
    """Opens the page, and gives the function that evaluates JavaScript in it."""

    def run(report):
        write(report)
        browser.open(Path("page.html"))
        browser.evaluate(PROBES)
        return browser.evaluate

    return run


def replace_leaves(value, change, name=""):
    if isinstance(value, dict):
        return {key: replace_leaves(item, change, key) for key, item in value.items()}
    if isinstance(value, list):
        return [replace_leaves(item, change, name) for item in value]
    return value if name == "format" else change(name, value)


def assert_only_finite_numbers(page):
    assert page.endswith("</html>\n")
    assert not re.search(r"(?<![a-z])(nan|inf)(?![a-z])", page, re.IGNORECASE)
    assert all(0 <= float(share) <= 100 for share in re.findall(r'="([^"]*)%"', page))


def test_the_page_stands_alone(view, browser):
    page = view(samples.full())
    requests = [event["request"]["url"] for event in browser.seen("Network.requestWillBeSent")]
    assert requests == [Path("page.html").resolve().as_uri()]
    assert browser.seen("Log.entryAdded") == []  # where a refusal by the policy would be
    assert page("all('script, link, img, [src], [href]:not([href^=\"#\"])').length") == 0
    assert page("all('a').every(link => document.querySelector(link.hash))")
    page("document.body.append(Object.assign(document.createElement('script'), {text: 'ran=1'}))")
    assert page("typeof ran") == "undefined"


def test_findings_come_first_and_verdicts_are_words(view, portbench):
    report = samples.full()
    report["routes"][0] |= {"verdict": "blocked", "status": "untried", "reasons": ["it hangs"]}
    page = view(report)
    findings = json.loads(portbench("show", "report.json", "--json").stdout)["findings"]
    shown = page("all('main > section:first-of-type .finding').map(e => e.textContent)")
    assert findings[0]["severity"] == "error"
    for text, finding in zip(shown, findings, strict=True):
        assert text.startswith(finding["severity"])
        assert all(finding.get(name, "") in text for name in ("text", "advice", "device", "pci"))

    expected = {
        "header": ["gpu-node-17", "2026-01-31T12:00:00Z", "0.1.0", "Rank3", "interrupted"],
        "#choice": ["CUDA on NVIDIA H200", "first in NVIDIA's order"],
        "#device0 .route": ["Vulkan blocked", "it hangs", "Open262 ms", "First call4.1 ms"],
        "#device0 .facts": ["gen 5 x8", "gen 5 x16", "140 GiB", "700 W", "ecc_corrected: 3"],
        "#device1": ["OpenCL demoted", "a baseline kernel has failed"],
        "#device0-numbers": ["48,399 GFLOP/s", "20.7 µs", "the driver has no f64"],
        "#soak": ["all cards730,000 GFLOP/s", "element 1,207 is wrong", "70 s, at 100% load"],
        "#other-cards": [samples.card_facts(5)["pci"]],
    }
    for selector, parts in expected.items():
        text = page(f"words(all('{selector}')[0])")
        assert [part for part in parts if part not in text] == []


def test_bars_show_the_rates(view):
    page = view(samples.full())
    charts = ["gemm-f32", "gemm-f16", "gemm-i8", "conv-f32", "conv-f16"]
    charts += ["hash", "memory", "peak", "latency"]
    bars = {chart: page(f"bars('device0-{chart}')") for chart in charts}
    colours = set()
    for case, rates in RATES.items():
        family, kind = case.split(".")[:2]
        chart = family if family in charts else f"{family}-{kind.removeprefix('b')}"
        group = [bar for bar in bars[chart] if case.endswith(f".{bar['case']}")]
        assert [bar["name"] for bar in group[:3]] == list(NAMES)
        assert max(bar["pixels"] for bar in group) > 30
        for bar, rate in zip(group, rates, strict=True):
            value = 1e6 / rate if family == "latency" else rate
            assert bar["to"] == pytest.approx(value, rel=0.02)
            assert abs(bar["from"]) < 0.02 * value
            assert float(bar["label"].replace(",", "")) == pytest.approx(value, rel=0.005)
        colours.add(tuple(bar["colour"] for bar in group[:3]))
    assert len(colours) == 1

    assert bars["gemm-f32"][0]["note"] == "0.96× cuBLAS 77% of f32 ceiling"  # noqa: RUF001
    assert bars["hash"][0]["note"] == "92% of memory ceiling"
    assert {"case": "f64", "name": "Vulkan", "note": "skipped the driver has no f64"} in bars[
        "peak"
    ]
    assert [(bar["name"], bar.get("label")) for bar in page("bars('cpu-gemm-f32')")] == [
        ("CPU", "487"),
        ("OpenCL 1", "96.0"),
        ("OpenCL 2", "12.5"),
        ("OpenBLAS", "785"),
        ("CLBlast", "41.0"),
        ("CLBlast", None),
    ]


def test_lines_show_the_transfers_and_the_soak(view):
    report = samples.full()
    page = view(report)
    colours = [bar["colour"] for bar in page("bars('device0-memory')")]
    panels = page("panels('device0-bandwidth', true)")
    assert len(panels) == 4
    for node, direction in itertools.product((0, 1), ("upload", "download")):
        lines = panels[f"{direction.title()}, NUMA node {node} (GB/s)"]["lines"]
        drawn = {(line["colour"], line["dashed"]): line["points"] for line in lines}
        for backend, memory in itertools.product(BACKENDS, ("pinned", "pageable")):
            assert drawn[colours[BACKENDS.index(backend)], memory == "pageable"] == [
                pytest.approx([math.log2(row["bytes"]), row["rate"]], abs=0.1)
                for row in samples.transfers(0, nodes=[node])
                if row["backend"] == backend and f"{direction}.{memory}" in row["case"]
            ]

    panels = page("panels('soak-chart')")
    fields = {"Rate (GFLOP/s)": "rate", "Temperature (°C)": "temperature_c", "Power (W)": "power_w"}
    assert set(panels) == {*fields, "Load (%)"}
    for title, name in fields.items():
        assert panels[title]["failures"] == [pytest.approx(70, abs=0.2)]
        for line, card in zip(panels[title]["lines"], report["soak"]["cards"], strict=True):
            assert line["points"] == [
                pytest.approx([sample["time"], sample[name]], rel=0.005, abs=0.2)
                for sample in card["samples"]
            ]
    ramp = [[0, 25], [15, 25], [15, 50], [30, 50], [30, 75], [45, 75], [45, 100], [120, 100]]
    assert panels["Load (%)"]["lines"][0]["points"] == [pytest.approx(p, abs=0.2) for p in ramp]


def test_a_long_soak_is_thinned_and_keeps_its_dip(view):
    card = samples.soak_card(0, seconds=8000)
    card["samples"][2500]["rate"] = 50000
    panels = view(bare(soak={"cards": [card]}))("panels('soak-chart')")
    points = panels["Rate (GFLOP/s)"]["lines"][0]["points"]
    assert len(points) <= 1000
    assert min(points, key=lambda point: point[1]) == pytest.approx([5002, 50000], rel=0.01)


def test_every_look_is_legible(view, browser):
    page = view(samples.full())
    page("unfold()")
    for name, look in LOOKS.items():
        browser.emulate(**look)
        flaws = page("flaws()")
        assert flaws["texts"] > 1000
        assert flaws["found"] == [], name
        assert (page("luminance(background(document.body))") < 0.1) == (name == "dark")

    # In print, the last of them:
    inks = "['cuda', 'vulkan', 'opencl', 'cpu', 'peer'].map(name => all(`.${name} rect`)[0])"
    greys = page(f"{inks}.map(rect => luminance(getComputedStyle(rect).fill) + 0.05)")
    assert all(lighter / darker > 1.25 for darker, lighter in itertools.pairwise(greys))
    assert page("all('figure').every(e => getComputedStyle(e).breakInside == 'avoid')")
    assert page("Math.max(...all('figure').map(e => box(e).height))") < PAPER_HEIGHT

    tree = browser.call("DOM.getDocument", depth=0)["root"]["nodeId"]
    figures = browser.call("Accessibility.queryAXTree", nodeId=tree, role="figure")["nodes"]
    assert [node["name"]["value"] for node in figures] == page("all('figure h3').map(words)")


def test_strings_stay_text(view, browser):
    odd = '</title></style></svg><i id="odd">\'&amp; %s\x01\udcff\udcc3(' + "W" * 60
    structural = {"type", "status", "backend", "time"}

    def spoil(name, value):
        return value + odd if isinstance(value, str) and name not in structural else value

    report = samples.full()
    report["results"] = [*report["results"][:3], *samples.transfers(0, ["1k", "4m"], [0])]
    report["results"] += [{**seat(odd), "case": "hash.", "status": odd, "reason": ""}]
    report["routes"] += [{"backend": odd, "status": "unavailable", "reason": ""}]
    page = view({**replace_leaves(report, spoil), "system": {odd: odd}})
    assert page("all('i, #odd').length") == 0
    clean = odd.replace("\x01\udcff\udcc3", "???")
    assert page("all('#device0 h2')[0].textContent") == f"Device 0: NVIDIA H200{clean}"
    assert clean in page("document.title")
    browser.emulate(**LOOKS["phone"])
    assert page("flaws()")["found"] == []


def test_eight_cards_fold_but_print(view, browser):
    report = samples.large()
    report["results"][-1]["status"] = "wrong"
    page = view(report)
    shown = "all('.routes ~ * figure, .routes ~ figure').filter(e => e.checkVisibility()).length"
    assert page(shown) == 10
    assert page("all('summary .badge').map(e => [e.closest('section').id, words(e)])") == [
        ["device7", "1 failed or wrong"]
    ]
    assert page("(ids => ids.length - new Set(ids).size)(all('[id]').map(e => e.id))") == 0
    assert Path("page.html").stat().st_size < 2 << 20

    page("all('#device2, #device2 ~ section').forEach(e => e.remove())")  # which saves time
    browser.emulate(**LOOKS["print"])
    assert page(shown) == 20
    assert page("Math.max(...all('.bars').map(e => box(e).height))") < PAPER_HEIGHT - 100


def test_variants_and_a_single_size_are_bars(view):
    variants = [
        result(seat("cuda"), "gemm.f32.odd", rate, variant=name)
        for name, rate in (("baseline", 40), ("tiled", 47247))
    ]
    page = view(bare([*variants, *samples.transfers(0, ["64m"])]))
    assert page("all('figure').map(e => e.id)") == ["device0-gemm-f32", "device0-transfers"]
    drawn = [(bar["note"], bar["label"]) for bar in page("bars('device0-gemm-f32')")]
    assert drawn == [("baseline", "40.0"), ("tiled", "47,247")]
    cases = [bar["case"] for bar in page("bars('device0-transfers')")]
    assert len(cases) == 24
    assert cases.count("upload.pinned.64m node 1") == 3


def test_units_never_share_a_chart(write):
    rows = [result(seat("cuda"), "new.a", 5), result(seat("cuda"), "new.b", 7, unit="GB/s")]
    assert re.findall('<figure id="(.*?)"', write(bare(rows))) == [
        "device0-other",
        "device0-other-2",
    ]


def test_a_result_that_is_not_ok_shows_no_rate(write):
    rows = list(samples.transfers(0, nodes=[0]))
    for row in (rows[0], result(seat("cuda"), "memory.read", 1)):
        page = write(
            bare([*rows[1:], {**row, "rate": 98765, "status": "wrong", "reason": "bit 3"}])
        )
        assert "98,765" not in page
        assert re.search("<figure((?!</figure>).)*wrong</span> bit 3", page, re.DOTALL)


def test_a_missing_backend_is_named_once(write):
    missing = {"backend": "cuda", "device": "", "status": "unavailable", "reason": "no libcuda"}
    rows = [{**missing, "case": case} for case in RATES]
    for routes in ([missing, route(seat("vulkan"))], []):
        page = write(bare(rows, routes=routes, choice=None))
        assert page.count("no libcuda") == 1
        assert "no route opens" in page
        assert "<figure" not in page


@pytest.mark.parametrize("number", [0, -1, 5e-324, 1e-300, 1e18, 1.7e308, -1.7e308])
def test_extreme_numbers(write, number):
    for kept in ({"index"}, {"index", "bytes", "seconds", "time"}, {"rate"}):

        def change(name, value, kept=kept):
            return number if isinstance(value, int | float) and name not in kept else value

        report = samples.full()
        report["results"] = report["results"][::4]
        assert_only_finite_numbers(write(replace_leaves(report, change)))


def test_sparse_and_mistyped_reports(write):
    chance = random.Random(1)
    strays = [None, True, "", "text", -3, 1e308, [], [1, None, "a", {}], {}, {"a": [0]}]

    def damage(value, share):
        if chance.random() < share:
            return chance.choice(strays)
        if isinstance(value, dict):
            return {k: damage(v, share) for k, v in value.items() if chance.random() > share}
        return [damage(item, share) for item in value] if isinstance(value, list) else value

    assert_only_finite_numbers(write(bare()))
    whole = samples.full() | {"system": {"kernel": "6.1", "memory_bytes": 1 << 37}}
    for stray in strays:
        assert_only_finite_numbers(write({**dict.fromkeys(whole, stray), **bare([stray])}))
    for share in (0.03, 0.1, 0.3) * 5:
        report = {name: damage(value, share) for name, value in whole.items()}
        rows = [damage(row, share) for row in whole["results"]]
        assert_only_finite_numbers(write({**report, **bare(rows)}))


@pytest.mark.parametrize("path", ["no-folder/page.html", "folder"])
def test_an_unwritable_path(portbench, path):
    Path("report.json").write_text(json.dumps(bare()))
    Path("folder").mkdir()
    done = portbench("show", "report.json", "--html", path, status=2)
    assert f"cannot write {path}: " in done.stderr
    assert sorted(os.listdir()) == ["folder", "report.json"]
