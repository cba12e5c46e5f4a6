"""The API reference is what tools/api_reference.py makes of the headers, and leaves nothing out."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

from public_headers import INCLUDE, declared_functions

ROOT = Path(__file__).parents[2]
SCRIPT, PAGE = "tools/api_reference.py", "docs/appendix/api.md"


def generate(root, *options):
    command = [sys.executable, root / SCRIPT, *options]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_the_page_is_fresh():
    done = generate(ROOT, "--check")
    assert done.returncode == 0, done.stderr


def test_the_page_declares_every_function_and_constant():
    code = "".join(re.findall(r"```c\n(.*?)```", (ROOT / PAGE).read_text(), re.S))
    headers = "".join(header.read_text() for header in INCLUDE.glob("*.h"))
    constants = set(re.findall(r"^(?:#define| +) ?(PK_\w+)", headers, re.M))
    assert {"PK_OK", "PK_GEMM_DESC_INIT"} < constants
    assert {*declared_functions(), *constants} - set(re.findall(r"\w+", code)) == set()


def test_a_new_function_makes_the_page_stale(tmp_path):
    shutil.copytree(INCLUDE, tmp_path / "src/include")
    for name in SCRIPT, PAGE:
        (tmp_path / name).parent.mkdir(parents=True)
        shutil.copy(ROOT / name, tmp_path / name)
    header = tmp_path / "src/include/portkern.h"
    before = "/* ---- Options ---- */\n"
    added = "/* Gives 2 *x. */\nPK_API int pk_twice(const int *x);\n\n"
    header.write_text(header.read_text().replace(before, added + before))

    stale = generate(tmp_path, "--check")
    assert stale.returncode == 1
    assert f"run {SCRIPT}" in stale.stderr
    assert generate(tmp_path).returncode == 0
    entry = "# `pk_twice`\n\n```c\nPK_API int pk_twice(const int *x);\n```\n\nGives 2 \\*x.\n"
    assert entry in (tmp_path / PAGE).read_text()
