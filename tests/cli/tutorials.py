"""Follows a page of the manual as a reader would: saves its files, and types its commands."""

import doctest
import re
import subprocess
from pathlib import Path

from markdown_it import MarkdownIt

DOCS = Path(__file__).parents[2] / "docs"


def read_page(name):
    """Its files as {name: text}, and its commands, each with what the page shows of its output."""
    paragraph, files, commands = "", {}, []
    for token in MarkdownIt().parse((DOCS / name).read_text(encoding="utf-8")):
        if token.type == "inline":
            paragraph = token.content
        elif token.info in ("c", "json", "cmake"):
            [file] = re.findall(r"`(\w+\.\w+)`:$", paragraph)
            files[file] = token.content
        elif token.type in ("fence", "code_block"):
            assert token.info == "console", f"this would go untested:\n{token.content}"
            before, *steps = re.split(r"^\$ ", token.content, flags=re.M)
            assert not before
            commands += [step.partition("\n")[::2] for step in steps]
    assert files
    assert commands
    return files, commands


def save_files(files, folder):
    for name, text in files.items():
        (folder / name).write_text(text)


def type_commands(commands, folder):
    for command, shown in commands:
        done = subprocess.run(
            ["bash", "-c", command],
            cwd=folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        same = doctest.OutputChecker().check_output(shown, done.stdout, doctest.ELLIPSIS)
        assert same, f"$ {command}\n{done.stdout}\nThe page shows:\n{shown}"
        assert done.returncode == 0, command
