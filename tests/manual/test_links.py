"""Every link between pages leads somewhere, in the source and in an installed copy."""

import os
import re
import subprocess
from collections import Counter
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

from markdown_it import MarkdownIt

ROOT = Path(__file__).resolve().parents[2]
FOLDERS = [
    path.name
    for path in ROOT.iterdir()
    if path.is_dir() and not re.fullmatch(r"\..*|build.*|dist|shared", path.name)
]
FILES = [path for folder in FOLDERS for path in (ROOT / folder).rglob("*") if path.is_file()]
PAGES = [*ROOT.glob("*.md"), *(path for path in FILES if path.suffix == ".md")]


@cache
def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def spans(page):
    return [span for token in tokens(page) for span in token.children or []]


def anchors(page):
    """As GitHub names them."""
    seen = Counter()
    for opening, heading in zip(tokens(page), tokens(page)[1:], strict=False):
        if opening.type == "heading_open":
            title = "".join(span.content for span in heading.children)
            name = re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")
            yield f"{name}-{seen[name]}" if seen[name] else name
            seen[name] += 1


def dead_links(root, pages):
    dead = []
    for page in pages:
        for span in spans(page):
            link = span.attrs.get("href") or span.attrs.get("src")
            if not link or urlsplit(link).scheme:
                continue
            path, _, anchor = unquote(link).partition("#")
            target = (page.parent / path).resolve() if path else page
            found = target.exists() and target.is_relative_to(root)
            if not found or (anchor and anchor not in anchors(target)):
                dead.append(f"{page.relative_to(root)}: {link}")
    return dead


def test_dead_links_are_found(tmp_path):
    (tmp_path / "other.md").write_text("# The `first` one\n\n    # Code\n")
    page = tmp_path / "page.md"
    page.write_text(
        "# Top\n\n[a](#top) [b](other.md#the-first-one) `[c](code.md)` [d](other.md#code)\n\n"
        "| [e](gone.md) | ![f](gone.png) | [g](..) | [h](#end) |\n|---|---|---|---|\n"
    )
    dead = ["other.md#code", "gone.md", "gone.png", "..", "#end"]
    assert dead_links(tmp_path, [page]) == [f"page.md: {link}" for link in dead]


def test_in_the_source():
    assert ROOT / "docs/tutorial.md" in PAGES
    assert dead_links(ROOT, PAGES) == []


def test_in_the_installed_copy(tmp_path):
    build = Path(os.environ["PORTBENCH"]).parent
    install = ["cmake", "--install", build, "--component", "manual", "--prefix", tmp_path]
    subprocess.run(install, check=True)
    manual = tmp_path / "share/doc/portkern"
    pages = list(manual.rglob("*.md"))
    assert manual / "README.md" in pages
    assert dead_links(manual, pages) == []


def test_the_source_files_that_pages_name():
    path = re.compile(rf"(?:{'|'.join(FOLDERS)})/[\w./-]*")
    named = {
        (str(page.relative_to(ROOT)), span.content)
        for page in PAGES
        for span in spans(page)
        if span.type == "code_inline"
        and path.fullmatch(span.content)
        and "NAME" not in span.content
    }
    assert named
    assert [(page, name) for page, name in named if not (ROOT / name).exists()] == []


def test_the_pages_that_comments_and_messages_name():
    named = {
        (str(file.relative_to(ROOT)), page.decode())
        for file in FILES
        if "__pycache__" not in file.parts
        for page in re.findall(rb"(?<![\w/])(?:docs|src|tests)/[\w/-]+\.md", file.read_bytes())
    }
    assert named
    assert [(file, page) for file, page in named if not (ROOT / page).exists()] == []
