"""Follows docs/tutorial.md as a reader would: saves its programs, and types its commands."""

import doctest
import os
import re
import subprocess
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]


def run(command, folder):
    return subprocess.run(
        ["bash", "-c", command],
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )


def test_every_command_prints_what_the_page_shows(tmp_path):
    (tmp_path / "src").symlink_to(ROOT / "src")
    (tmp_path / "build").symlink_to(Path(os.environ["PORTBENCH"]).parent)
    paragraph, saved, typed = "", [], []
    for token in MarkdownIt().parse((ROOT / "docs/tutorial.md").read_text(encoding="utf-8")):
        if token.type == "inline":
            paragraph = token.content
        elif token.info == "c":
            [name] = re.findall(r"`(\w+)\.c`:$", paragraph)
            (tmp_path / f"{name}.c").write_text(token.content)
            saved.append(name)
        elif token.type in ("fence", "code_block"):
            assert token.info == "console", f"this would go untested:\n{token.content}"
            before, *steps = re.split(r"^\$ ", token.content, flags=re.M)
            assert not before
            for step in steps:
                command, _, shown = step.partition("\n")
                done = run(command, tmp_path)
                same = doctest.OutputChecker().check_output(shown, done.stdout, doctest.ELLIPSIS)
                assert same, f"$ {command}\n{done.stdout}\nThe page shows:\n{shown}"
                assert done.returncode == 0, command
                typed.append(command)
    assert saved
    assert [name for name in saved if f"./{name}" not in typed] == []
