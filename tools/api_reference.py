#!/usr/bin/env python3
"""Writes docs/appendix/api.md from the public headers, or with --check says whether it is stale.

A comment at the start of a line describes the declarations that follow it, up to a blank line or
the next such comment. A comment that begins `---- Title ----` starts a section. Lines of a comment
that are indented by four spaces keep their layout.
"""

import argparse
import os
import re
import sys
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PAGE = ROOT / "docs/appendix/api.md"
PREFACE = """# API reference

`tools/api_reference.py` makes this page from the public headers. To change it, edit a header and
run that script.

The headers are valid C99 and C++. If you are new to the library, start with the
[tutorial](../tutorial.md). [Operations](../operations.md) has examples, accuracy and limits.
"""

# What serves only the compiler, and what takes its place.
SCAFFOLDING = [
    (r"^ \* SPDX-.*\n", ""),
    (r"^#ifndef \w+_H\n#define \w+_H\n|^#endif\n\Z|^#include .*\n", ""),
    (r"^#if[^\n]*\n(#define PK_API.*\n|#else\n)+#endif\n", ""),
    (r"^/\* (NOLINT|clang-format).*\n", ""),
    (r'^#ifdef __cplusplus\nextern "C" \{\n#endif\n|^#ifdef __cplusplus\n\}\n#endif\n', ""),
    (
        r"(?s)^#ifdef __cplusplus\n\}\n.*?^#else\n(.*?)^#endif\n",
        r"/* ---- Initialisers ---- */\n\n\1",
    ),
    (r"^(struct \w+;\n)+", ""),
]
COMMENT = r"/\*(?s:.*?)\*/"
# The declarations go on over a blank line only if an indented one follows, as inside a struct.
PIECE = re.compile(rf"(?P<comment>^{COMMENT}\n)?(?P<code>(?:(?!/\*).+\n(?:\n(?= ))?)*)", re.M)
NAME = re.compile(
    r"^PK_API [^;(]*?(\w+)\(|^#define (\w+)|^\} (\w+);|^typedef [^;{(]*?(\w+);"
    r"|^typedef [^;{(]*\(\*(\w+)\)|^ +(PK_\w+) =",
    re.M,
)


@dataclass
class Entry:
    level: int
    title: str
    text: str
    code: str = ""
    names: tuple[str, ...] = ()


def plain_text(comment: str) -> str:
    inside = comment.strip().removeprefix("/*").removesuffix("*/").strip()
    return re.sub(r"^ \*( |$)", "", inside, flags=re.M)


def title_of(names: tuple[str, ...]) -> str:
    types_and_functions = [name for name in names if name.islower()]
    shown = types_and_functions or list(names)
    prefix = os.path.commonprefix(shown).rpartition("_")[0]
    if not types_and_functions and len(shown) > 1 and "_" in prefix:
        return f"`{prefix}_*`"
    listed = ", ".join(f"`{name}`" for name in shown[:4])
    return f"{listed} and others" if len(shown) > 4 else listed


def entries_of(header: Path) -> Iterator[Entry]:
    source = header.read_text(encoding="utf-8")
    for pattern, replacement in SCAFFOLDING:
        source = re.sub(pattern, replacement, source, flags=re.M)
    opening, *pieces = (piece for piece in PIECE.finditer(source) if piece[0])
    yield Entry(2, header.name, plain_text(opening["comment"]))
    level = 3
    for piece in pieces:
        text, code = plain_text(piece["comment"] or ""), piece["code"]
        if section := re.match(r"---- (.*?) ----", text):
            title, _, subject = section[1].partition(": ")
            lead = f"    {subject}\n\n" if " = " in subject else ""
            yield Entry(3, title, lead + text[section.end() :].strip())
            text, level = "", 4
        declared = NAME.findall(re.sub(COMMENT, "", code))
        names = tuple(dict.fromkeys(map("".join, declared)))
        if code and not names:
            sys.exit(f"{header}: no name was found in\n{code}")
        if text or code:
            yield Entry(level, title_of(names), text, code, names)


def anchor(title: str) -> str:
    return re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")


def markdown(text: str, homes: dict[str, str]) -> Iterator[str]:
    def marked(found: re.Match[str]) -> str:
        word = found[0]
        if word.startswith("`"):
            return word
        if not found["name"]:
            return "\\" + word
        home = homes.get(word.removesuffix("()"))
        return f"[`{word}`](#{home})" if home and word.islower() else f"`{word}`"

    special = r"`[^`]*`|(?P<name>\b(?:pk_|PK_|PORTKERN_|_[A-Z])[\w*]*(?:\(\))?)|[<\[]|\*(?=\S)"
    for paragraph in filter(None, re.split(r"\n\n+", text)):
        if paragraph.startswith("    "):
            yield f"```\n{textwrap.dedent(paragraph)}\n```"
        else:
            # A line that began with * or + would become an item of a list.
            yield re.sub(special, marked, re.sub(r"\n(?=[-*+>] )", " ", paragraph))


def page() -> str:
    headers = sorted((ROOT / "src/include").glob("*.h"))
    entries = [entry for header in headers for entry in entries_of(header)]
    homes = {name: anchor(entry.title) for entry in entries for name in entry.names}
    contents = [
        f"{'  ' * (entry.level - 2)}- [{entry.title}](#{anchor(entry.title)})"
        for entry in entries
        if entry.title and not entry.code and entry.title != "Initialisers"
    ]
    blocks = [PREFACE.strip(), "\n".join(contents)]
    for entry in entries:
        if entry.title:
            blocks.append(f"{'#' * entry.level} {entry.title}")
        if entry.code:
            blocks.append(f"```c\n{entry.code}```")
        others = {name: home for name, home in homes.items() if name not in entry.names}
        blocks.extend(markdown(entry.text, others))
    return "\n\n".join(blocks) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="fail if the page is stale")
    check = parser.parse_args().check
    fresh = page()
    if not check:
        PAGE.write_text(fresh, encoding="utf-8")
    elif not PAGE.exists() or PAGE.read_text(encoding="utf-8") != fresh:
        sys.exit(f"{PAGE} does not match the headers: run tools/api_reference.py")


if __name__ == "__main__":
    main()
