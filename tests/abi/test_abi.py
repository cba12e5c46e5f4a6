"""The library against the interface on record. To record additions: test_abi.py LIBPORTKERN"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

import pytest

HERE = Path(__file__).resolve().parent
HEADERS = HERE.parents[1] / "src" / "include"
RECORD, CONSTANTS = HERE / "libportkern.abi", HERE / "constants.txt"
MAY_GROW = re.compile(r"pk_(options|\w+_desc|route|limits|call_info)")


def describe(library, headers=HEADERS):
    command = ["abidw", "--headers-dir", headers, "--drop-private-types", "--type-id-style", "hash"]
    command += ["--exported-interfaces-only", "--no-show-locs", "--no-parameter-names"]
    command += ["--no-corpus-path", "--no-comp-dir-path", "--no-elf-needed", "--no-architecture"]
    corpus = ElementTree.fromstring(subprocess.check_output([*command, library]))
    for unit in corpus.iter("abi-instr"):
        # abidiff passes over a second file of the same name, so the folder stays.
        unit.set("path", "/".join(Path(unit.get("path")).parts[-2:]))
    return corpus


def constants():
    """Flags and most enums travel as plain integers, so libabigail does not see them."""
    text = "".join(path.read_text() for path in sorted(HEADERS.glob("*.h")))
    found = re.findall(r"^(?: +(PK_\w+) =|#define (PK_MAX_\w+)) (\w+)", text, re.MULTILINE)
    return [f"{enumerator or macro} {value}" for enumerator, macro, value in found]


def without_growth(corpus, record):
    """libabigail's own way to allow new last members would hide every other change to a struct."""
    sizes = {it.get("name"): it.get("size-in-bits") for it in record.iter("class-decl")}
    for struct in corpus.iter("class-decl"):
        size = sizes.get(struct.get("name"))
        if size and MAY_GROW.fullmatch(struct.get("name")):
            for member in struct.findall("data-member"):
                if int(member.get("layout-offset-in-bits")) >= int(size):
                    struct.remove(member)
                    struct.set("size-in-bits", size)
    known = {it.get("name") for it in record.iter("enumerator")}
    for enum in corpus.iter("enum-decl"):
        for value in enum.findall("enumerator"):
            if value.get("name") not in known:
                enum.remove(value)
    return corpus


def breaks(corpus, folder):
    """abidiff's report, or nothing. A renamed field is harmless to it, and not to source code."""
    path = folder / "current.abi"
    path.write_bytes(ElementTree.tostring(without_growth(corpus, ElementTree.parse(RECORD))))
    path.write_text(path.read_text().replace('"', "'"))
    command = ["abidiff", "--no-added-syms", "--harmless", "--no-default-suppression", RECORD, path]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode & 3 == 0, done.stderr
    return done.stdout if done.returncode else ""


@pytest.fixture
def corpus():
    return describe(os.environ["LIBPORTKERN"])


def test_the_library_keeps_the_recorded_interface(corpus, tmp_path):
    assert breaks(corpus, tmp_path) == ""
    assert set(CONSTANTS.read_text().splitlines()) <= set(constants())


def test_all_of_the_interface_is_on_record(corpus):
    def names(tree):
        kinds = "function-decl", "var-decl"
        return sorted({it.get("name") for kind in kinds for it in tree.iter(kind)})

    assert names(corpus) == names(ElementTree.parse(RECORD))
    assert {it.get("name") for it in corpus.iter("elf-symbol")} <= set(names(corpus))
    assert constants() == CONSTANTS.read_text().splitlines()


def test_structs_may_grow_at_the_end(tmp_path):
    later = Path(os.environ["LATER"])
    corpus = describe(later, later.parent)
    assert corpus.find(".//var-decl[@name='added']") is not None
    assert breaks(corpus, tmp_path) == ""


@pytest.mark.parametrize(
    ("place", "key", "value", "words"),
    [
        ("var-decl[@name='ldb']/..", "layout-offset-in-bits", "64", "ldb"),
        ("var-decl[@name='ldb']", "name", "pitch_b", "pitch_b"),
        ("class-decl[@name='pk_operand']", "size-in-bits", "576", "pk_operand"),
        ("enumerator[@name='PK_ERROR_LOST']", "value", "70", "PK_ERROR_LOST"),
        ("elf-symbol[@name='pk_flush']", "name", "pk_send", "pk_flush"),
    ],
)
def test_a_break_is_noticed(corpus, tmp_path, place, key, value, words):
    for element in corpus.findall(f".//{place}"):
        element.set(key, value)
    assert words in breaks(corpus, tmp_path)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        test_the_library_keeps_the_recorded_interface(describe(sys.argv[1]), Path(scratch))
    text = ElementTree.tostring(describe(sys.argv[1]), encoding="unicode")
    RECORD.write_text(text.replace('"', "'") + "\n")
    CONSTANTS.write_text("\n".join(constants()) + "\n")
