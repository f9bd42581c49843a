"""tools/check_links.py passes a sound checkout, and names each kind of fault in one."""

import subprocess
import sys
from pathlib import Path

import pytest

CHECKER = Path(__file__).resolve().parents[2] / "tools" / "check_links.py"
# Never spelled together with a page's name, which the checker would look for in this repository.
DOCS = "docs"
PAGE = f"{DOCS}/guide/a.md"

SOUND = {
    "README.md": f"[a]({PAGE}) [source](src) [web](https://example.org/gone.md#x)\n",
    PAGE: """# A page

## `metrics.json`, R@50 & more
## Twice
## Twice

[one](#metricsjson-r50--more) [two](#twice-1) [a wrapped
text](../../README.md "title") [![plot](../my%20plot.svg)](a.md#a-page) [`ns_sum`](../../src/sum.c)
`[code](gone.md)` <!-- [comment](gone.md) -->

```text
# Fenced
[fenced](gone.md)
```
""",
    f"{DOCS}/my plot.svg": "<svg/>\n",
    "src/sum.c": f"/* See {PAGE}, and https://example.org/{DOCS}/b.md. */\nint ns_sum(void);\n",
}


def check(root: Path, additions: dict[str, str]) -> tuple[int, list[str]]:
    for name in SOUND.keys() | additions.keys():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(SOUND.get(name, "") + additions.get(name, ""))
    subprocess.run(["git", "init", "-q"], cwd=root, check=True)
    subprocess.run(["git", "add", "."], cwd=root, check=True)
    (root / "untracked.txt").touch()
    done = subprocess.run([sys.executable, CHECKER, root], stdout=subprocess.PIPE, text=True)
    return done.returncode, done.stdout.splitlines()


def test_a_sound_checkout_passes(tmp_path: Path) -> None:
    assert check(tmp_path, {}) == (0, [])


@pytest.mark.parametrize(
    ("file", "addition", "fault"),
    [
        ("README.md", "[b](b.md)", ":2: b.md: no such file"),
        ("README.md", "[`x[0]`](b.md)", ":2: b.md: no such file"),
        ("README.md", "[![b](b.png)](src)", ":2: b.png: no such file"),
        ("README.md", '<img width="9" src="b.png">', ":2: b.png: no such file"),
        ("README.md", "[b]: b.md", ":2: b.md: no such file"),
        ("README.md", "[b](untracked.txt)", ":2: untracked.txt: not tracked by git"),
        ("README.md", f"[b]({PAGE}#twice-2)", f":2: {PAGE}#twice-2: no such heading"),
        ("README.md", f"[b]({PAGE}#fenced)", f":2: {PAGE}#fenced: no such heading"),
        ("README.md", "[b](#twice)", ":2: #twice: no such heading"),
        ("README.md", "[`ns_su`](src/sum.c)", ":2: src/sum.c: does not have ns_su"),
        ("src/sum.c", f"/* {DOCS}/b.md. */", f":3: {DOCS}/b.md: no such file"),
        ("run.sh", f"# {PAGE}#thrice", f":1: {PAGE}#thrice: no such heading"),
        (f"{DOCS}/b.md", "# B\n[itself](#b)", ": no other page links to it"),
        (f"{DOCS}/b.png", "\0", ": no other page links to it"),
    ],
)
def test_a_fault_is_named(tmp_path: Path, file: str, addition: str, fault: str) -> None:
    assert check(tmp_path, {file: addition}) == (1, [file + fault])
