"""Runs the shipped command, and reads what it prints with no help from its own parser."""

import re
import subprocess

import pytest
from rig import DATA, PREFIX

SHAREDIO = str(PREFIX / "bin/sharedio")

needs_data = pytest.mark.skipif(not DATA.is_dir(), reason=f"no real data in {DATA}")


def sharedio(*arguments, stdin="", status=0):
    result = subprocess.run(
        [SHAREDIO, *map(str, arguments)],
        input=stdin,
        check=False,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert result.returncode == status, result.stderr
    return result


def expand(hostlist):
    names = []
    for stem, ranges in re.findall(r"(?=[^,])([^,\[]*)(?:\[([^\]]*)\])?", hostlist):
        if not ranges:
            names.append(stem)
        for first, last in re.findall(r"(\d+)(?:-(\d+))?", ranges):
            numbers = range(int(first), int(last or first) + 1)
            names += [f"{stem}{number:0{len(first)}}" for number in numbers]
    return names


def nodes_below(text):
    """The nodes below each switch of a topology.conf, which must be a forest."""
    below, placed = {}, set()
    for line in text.splitlines():
        if line.startswith("#"):
            continue
        name, key, members = re.fullmatch(
            r"SwitchName=([\w.-]{1,64}) (Nodes|Switches)=(\S+)", line
        ).groups()
        assert name not in below
        if key == "Nodes":
            below[name] = set(expand(members))
            assert not placed & below[name]
            placed |= below[name]
        else:
            below[name] = set().union(*(below[child] for child in expand(members)))
    return below


def leaves(text):
    return {name: set(expand(nodes)) for name, nodes in re.findall(r"Name=(\S+) Nodes=(\S+)", text)}


def islands(text):
    """The largest sets of nodes that a job can span."""
    sets = {frozenset(nodes) for nodes in nodes_below(text).values()}
    return {nodes for nodes in sets if not any(nodes < other for other in sets)}
