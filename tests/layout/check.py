#!/usr/bin/python3
"""Refuses an include that the layout forbids. docs/development/architecture.md gives the reasons.

tests/layout/check.py [TREE]
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# The folders of common/, each with those that it may include. What these may include, it may too.
LIBRARIES = {
    "core": [],
    "protocol": ["core"],
    "roll": ["protocol"],
    "health": ["core"],
    "topology": ["core"],
    "sweep": ["topology"],
    "features": ["core"],
    "watch": ["health", "protocol"],
    "os": ["core"],
    "config": ["os"],
    "ipc": ["os"],
    "arguments": ["os"],
    "slurm": ["ipc"],
    "partner": ["config", "ipc"],
    "fabric": ["health", "sweep", "ipc"],
    "runner": ["protocol", "partner", "slurm"],
    "server": ["ipc"],
    "controller": ["fabric", "roll", "runner", "watch"],
    "cli": ["arguments", "controller", "features"],
}
DECISIONS = {"core", "protocol", "roll", "health", "topology", "sweep", "features", "watch"}

# The programs and plugins. None may include another.
PROGRAMS = {
    "daemon/sharedio": ["cli"],
    "daemon/sharedioctld": ["arguments", "controller", "server"],
    "daemon/sharediod": ["arguments", "controller", "features", "server"],
    "daemon/helpers/discover": ["core"],
    "daemon/helpers/launch": ["fabric", "runner"],
    "daemon/helpers/managers": ["core"],
    "daemon/helpers/query": ["core"],
    "daemon/helpers/slurm": ["slurm"],
    "daemon/helpers/task": ["runner"],
    "plugin/node_features": ["config", "fabric", "features"],
    "plugin/power_saving": ["arguments", "runner"],
    "plugin/prolog": ["arguments", "ipc"],
    "plugin/reboot_gate": ["arguments", "runner"],
    "plugin/runtime": [],
    "plugin/spank": ["ipc"],
}

# Other projects' headers that only some folders may include.
CONFINED = {
    "boost/": ["common/partner", "common/server"],
    "sqlite3.h": ["daemon/sharedioctld"],
    "CLI/": ["common/arguments"],
    "infiniband/": [
        "daemon/sharediod",
        "daemon/helpers/discover",
        "daemon/helpers/managers",
        "daemon/helpers/query",
    ],
    "slurm/": ["daemon/helpers/slurm", "plugin/node_features", "plugin/spank"],
}
# All that a decision may include from outside: fmt, fnmatch, and the C++ library without its I/O.
IMPURE = "cstdio|ctime|filesystem|fstream|future|iostream|random|thread"
PURE = re.compile(rf"fmt/.*|fnmatch\.h|(?!({IMPURE})$)\w+")

INCLUDE = re.compile(r'\s*#\s*include\s*(["<])([^">]*)')
OURS = ("common/", "daemon/", "plugin/", "tests/")
ARROWS = {f"common/{name}": uses for name, uses in LIBRARIES.items()} | PROGRAMS


def folder_of(path: str) -> str | None:
    return next((folder for folder in ARROWS if path.startswith(f"{folder}/")), None)


def reach(folder: str) -> set[str]:
    return {folder}.union(*(reach(f"common/{name}") for name in ARROWS[folder]))


def objection(source: str, header: str, quoted: bool) -> str | None:
    """Why the file `source` may not include `header`, or None."""
    ours = header.startswith(OURS)
    if ours != quoted or ".." in header or (ours and not header.endswith(".h")):
        return 'a header of ours is written "folder/name.h", from the top of the tree'
    folder = folder_of(source)
    if folder is None:  # A test may include anything.
        return None
    if ours:
        allowed = reach(folder)
        if folder_of(header) not in allowed:
            return f"{folder} may include only {', '.join(sorted(allowed))}"
        return None
    if folder.removeprefix("common/") in DECISIONS and not PURE.fullmatch(header):
        return f"{folder} holds decisions, which have no clock and no I/O"
    for prefix, folders in CONFINED.items():
        if header.startswith(prefix) and folder not in folders:
            return f"only {', '.join(folders)} may include it"
    return None


def faults(tree: Path) -> Iterator[str]:
    for path in sorted(path for top in OURS for path in (tree / top).rglob("*")):
        source = str(path.relative_to(tree))
        if path.suffix not in (".cpp", ".h"):
            continue
        if folder_of(source) is None and not source.startswith("tests/"):
            yield f"{source}: its folder is not listed in tests/layout/check.py"
        for number, line in enumerate(path.read_text().splitlines(), 1):
            found = INCLUDE.match(line)
            if found and (why := objection(source, found[2], found[1] == '"')):
                yield f"{source}:{number}: {found[2]}: {why}"


if __name__ == "__main__":
    lines = list(faults(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).resolve().parents[2]))
    sys.exit("\n".join(lines) or 0)
