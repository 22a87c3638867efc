"""What the tests of sharedioctld share."""

import json
import re
import sys

from rig import PROJECT, eventually

QUICK = {"WatchTime": 2}


def await_entry(cluster, action, result="", nodes="ALL", **fields):
    """The last entry of that action, once its result starts so."""

    def find():
        entries = [entry for entry in cluster.entries(nodes) if entry["action"] == action]
        print(entries)
        last = entries[-1] if entries else None
        fits = last and last["result"].startswith(result) and fields.items() <= last.items()
        return fits and last

    return eventually(find, f"{action}: {result}", timeout=60)


def ids(jobs):
    return [str(job["id"]) for job in jobs]


def events(cluster, node, *options):
    result = cluster.sharedio("events", node, "--json", *options, check=False)
    return json.loads(result.stdout)["events"]


def stored(cluster, node, kind="drop"):
    """Its events as sharedioctld has them, whatever the node knows."""
    reply = call(cluster, {"op": "events", "nodes": [node]})
    return [row for row in reply["nodes"][0]["rows"] if row["kind"] == kind]


def flap(cluster, *nodes):
    """Once, and as slowly as each daemon needs to see it."""
    for state, is_up in (("DOWN", False), ("ACTIVE", True)):
        for node in nodes:
            cluster[node].set_link(state)
        for node in nodes:
            eventually(lambda n=node, up=is_up: cluster[n].status()["link"]["up"] == up, state)


def call(cluster, request, on=None, user=None):
    """A signed request to sharedioctld, from a node or from the controller."""
    script = (PROJECT / "tests/controller/caller.py").read_text()
    init = cluster[on].init if on else None
    result = cluster.run(
        sys.executable, "-c", script, on=init, user=user, input=json.dumps(request)
    )
    return json.loads(result.stdout)


def page(cluster):
    script = (
        "import urllib.request as u; print(u.urlopen('http://ctl:6833/metrics').read().decode())"
    )
    return cluster.run(sys.executable, "-c", script).stdout


def protection(cluster):
    found = re.findall(r'^sharedio_protected\{tray="(.*)"\} (\d)$', page(cluster), re.M)
    return {tray: int(value) for tray, value in found}


def await_rounds(cluster, count=2):
    def last():
        found = re.search(r"^sharedio_watch_timestamp_seconds (\d+)", page(cluster), re.M)
        return found and found[1]

    for _ in range(count):
        before = last()
        eventually(lambda known=before: last() not in (None, known), "a round of the watch")
