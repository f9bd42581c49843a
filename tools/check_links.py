#!/usr/bin/env python3
"""Checks the links between a git checkout's tracked files, and never uses the network.

It finds dead links and pictures, anchors without a heading, C names that the linked source lacks,
pages that code mentions but that are gone, and pages or pictures of the manual that nothing links.
"""

import argparse
import posixpath
import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

SOURCES = (".c", ".h", ".cu", ".cuh", ".cpp", ".py", ".sh")
MUST_BE_LINKED = (".md", ".svg", ".png", ".jpg", ".jpeg", ".gif", ".webp")

FENCED = re.compile(r"^ *(`{3,}|~{3,})[^`\n]*\n.*?(?:^ *\1[`~]* *$|\Z)", re.M | re.S)
CODE = re.compile(r"(?<!`)(`+)(?!`)(?:(?!\n\n).)+?(?<!`)\1(?!`)", re.S)
COMMENT = re.compile(r"<!--.*?-->", re.S)
# A lookahead, so that a picture inside a link is found as well as the link.
INLINE = re.compile(
    r"(?=\[(?P<text>(?:[^\[\]]|\[[^\[\]]*\])*)\]"
    r"\(\s*(?P<target><[^<>]*>|(?:[^\s()]|\([^\s()]*\))*)(?:\s+\"[^\"]*\")?\s*\))"
)
DEFINITION = re.compile(r"^ {0,3}\[(?P<text>[^\]^]+)\]: +(?P<target>\S+)", re.M)
HTML = re.compile(r"<(?P<text>a|img)\b[^>]*?\b(?:href|src)=[\"'](?P<target>[^\"']*)")
HEADING = re.compile(r"^ {0,3}#{1,6} +(.*?)(?: +#+)? *$", re.M)
EXTERNAL = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]*:|//")
C_NAME = re.compile(r"`([A-Za-z_]\w*)(?:\(\))?`")
MENTION = re.compile(r"\w+://\S+|(?<![\w-])(?P<target>docs/[\w./-]+\.md\b(?:#[\w-]+)?)")


@dataclass(frozen=True)
class Link:
    file: str
    line: int
    text: str
    target: str  # as written
    path: str  # from the root
    anchor: str


def blank(pattern: re.Pattern[str], text: str) -> str:
    """Every other character keeps its place."""
    return pattern.sub(lambda match: re.sub(r"[^\n]", " ", match[0]), text)


def anchors(markdown: str) -> set[str]:
    """GitHub's slugs: lower case, no punctuation, a dash for each space, and -1 on a repeat."""
    found: set[str] = set()
    for heading in HEADING.findall(blank(COMMENT, blank(FENCED, markdown))):
        words = re.sub(r"\[([^\]]*)\]\([^)]*\)", r"\1", heading).lower()
        slug = first = re.sub(r"[^\w -]", "", words).replace(" ", "-")
        repeats = 0
        while slug in found:
            repeats += 1
            slug = f"{first}-{repeats}"
        found.add(slug)
    return found


def line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def links(file: str, markdown: str) -> Iterator[Link]:
    prose = blank(COMMENT, blank(CODE, blank(FENCED, markdown)))
    for match in (m for form in (INLINE, DEFINITION, HTML) for m in form.finditer(prose)):
        target = match["target"].strip("<>")
        if EXTERNAL.match(target):
            continue
        place, _, anchor = target.partition("#")
        path = posixpath.join(posixpath.dirname(file), unquote(place)) if place else file
        text = markdown[match.start("text") : match.end("text")]
        line = line_at(prose, match.start())
        yield Link(file, line, text, target, posixpath.normpath(path).lstrip("/"), unquote(anchor))


def mentions(file: str, source: str) -> Iterator[Link]:
    for match in MENTION.finditer(source):
        if target := match["target"]:
            path, _, anchor = target.partition("#")
            yield Link(file, line_at(source, match.start()), "", target, path, anchor)


class Checkout:
    def __init__(self, root: Path) -> None:
        listing = subprocess.run(["git", "ls-files", "-z"], cwd=root, stdout=subprocess.PIPE)
        if listing.returncode != 0:
            sys.exit(f"{root}: not a git checkout")
        self.root = root
        self.files = [f for f in listing.stdout.decode().split("\0") if (root / f).is_file()]
        self.paths = {*self.files, *(str(up) for f in self.files for up in Path(f).parents)}

    def text(self, file: str) -> str:
        """Empty for a binary file."""
        text = (self.root / file).read_text(encoding="utf-8", errors="replace")
        return "" if "\0" in text else text

    def fault(self, link: Link) -> str | None:
        if link.path not in self.paths:
            return "not tracked by git" if (self.root / link.path).exists() else "no such file"
        if link.anchor and link.path.endswith(".md"):
            return None if link.anchor in anchors(self.text(link.path)) else "no such heading"
        name = C_NAME.fullmatch(link.text)
        if name and link.path.endswith(SOURCES):
            found = re.search(rf"\b{name[1]}\b", self.text(link.path))
            return None if found else f"does not have {name[1]}"
        return None

    def faults(self) -> Iterator[str]:
        linked: set[str] = set()
        for file in self.files:
            is_page = file.endswith(".md")
            for link in (links if is_page else mentions)(file, self.text(file)):
                if is_page and link.path != file:
                    linked.add(link.path)
                if fault := self.fault(link):
                    yield f"{file}:{link.line}: {link.target}: {fault}"
        for file in self.files:
            if file.startswith("docs/") and file.endswith(MUST_BE_LINKED) and file not in linked:
                yield f"{file}: no other page links to it"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", nargs="?", type=Path, default=Path(__file__).resolve().parents[1])
    root = parser.parse_args().root
    if not root.is_dir():
        parser.error(f"{root}: no such folder")
    faults = list(Checkout(root).faults())
    for fault in faults:
        print(fault)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
