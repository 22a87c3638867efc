"""A crash, a full disk, a damaged database, and callers that are wrong or too many."""

import json
import random
import shutil
import signal
import sqlite3
import sys
import time
from contextlib import closing

import pytest
from controller.tools import QUICK, await_rounds, call, flap, page, stored
from rig import PROJECT, eventually

CALLER = (PROJECT / "tests/controller/caller.py").read_text().partition("if __name__")[0]


def report(node, events=(), entries=()):
    return {"op": "report", "node": node, "events": events, "entries": entries, "keepsake": None}


def event(name, age=0, **more):
    return {"id": name, "time": int(time.time() - age), "kind": "drop", "text": "x"} | more


def test_a_kill_at_any_moment_loses_nothing_that_was_acknowledged(make_cluster):
    cluster = make_cluster({}, ["u1"])
    script = f"""{CALLER}
import os, time
for number in range(1000):
    if os.path.exists("enough"):
        break
    rows = [{{"id": str(number), "time": int(time.time()), "nodes": ["u1"], "reason": str(number)}}]
    try:
        if "error" not in call({{"op": "entries", "entries": rows}}):
            print(number, flush=True)
    except (OSError, ValueError, subprocess.CalledProcessError):
        time.sleep(0.02)
"""
    acknowledged = cluster.root / "jobs/acknowledged"
    with acknowledged.open("w") as output:
        writer = cluster.spawn(sys.executable, "-c", script, stdout=output)
    for _ in range(8):
        size = acknowledged.stat().st_size
        eventually(lambda known=size: acknowledged.stat().st_size > known, "a write", interval=0.01)
        time.sleep(random.uniform(0, 0.1))
        cluster.stop_sharedioctld(signal.SIGKILL)
        cluster.start_sharedioctld()
    (cluster.root / "jobs/enough").touch()
    assert writer.wait() == 0
    reasons = [entry["reason"] for entry in cluster.entries("u1")]
    assert set(acknowledged.read_text().split()) <= set(reasons) and len(set(reasons)) == len(
        reasons
    )


def test_a_node_reports_only_as_itself_and_only_root_changes_anything(make_cluster):
    cluster = make_cluster(watch=QUICK)
    await_rounds(cluster, 1)
    assert "comes from 10.99.0.2" in call(cluster, report("n002", [event("a")]), on="n001")["error"]
    assert "comes from" in call(cluster, {"op": "recall", "node": "n002"}, on="n001")["error"]
    assert "not a node in Slurm" in call(cluster, report("ctl", [event("a")]))["error"]
    entry = {"id": "a", "time": int(time.time()), "nodes": ["n002"], "user": "alice", "from": "ctl"}
    for request in (
        report("n001", [event("a")]),
        {"op": "entries", "entries": [entry]},
        {"op": "clear", "nodes": ["n001"], "time": 1},
    ):
        assert "only root" in call(cluster, request, on="n001", user="nobody")["error"]
    assert stored(cluster, "n001") == stored(cluster, "n002") == cluster.entries() == []
    assert "error" not in call(cluster, report("n001", entries=[entry]), on="n001")
    [kept] = cluster.entries()
    assert (kept["nodes"], kept["from"], kept["user"]) == (["n001"], "n001", "")


def test_a_nodes_text_stays_text(make_cluster):
    cluster = make_cluster({}, ["u1"])
    text = "'); DROP TABLE events; --\x1b[2J\n\"}\0é"
    entry = {"id": text, "time": int(time.time()), "action": text, "reason": text, "result": text}
    assert "error" not in call(
        cluster, report("u1", [event(text, text=text, port=text)], [entry]), on="u1"
    )
    assert stored(cluster, "u1")[0]["text"] == cluster.entries()[0]["reason"] == text
    for command in (["log"], ["events", "u1"]):
        lines = cluster.sharedio(*command).stdout.splitlines()
        assert len(lines) == 2 and "\\x1b[2J" in lines[1] and "\x1b" not in lines[1]
    assert call(cluster, {"op": "log", "nodes": [text]})["nodes"][0]["rows"] == []
    for bad in (
        [],
        {"op": 1},
        report("u1", [{"id": "a"}]),
        report("u1", [event("")]),
        report(text),
    ):
        assert call(cluster, bad, on="u1")["error"]
    assert "DROP" not in page(cluster)


def test_a_flood_from_one_node_starves_no_other(make_cluster):
    cluster = make_cluster({}, ["u1", "u2"])
    script = f"""{CALLER}
import itertools, os, time
for number in itertools.count():
    now = int(time.time())
    rows = [{{"id": f"{{number}}.{{i}}", "time": now, "kind": "up"}} for i in range(200)]
    request = {{"op": "report", "node": "u1", "events": rows, "entries": [], "keepsake": None}}
    if "too much" in call(request).get("error", ""):
        break
idle = []
while not os.path.exists("enough"):
    idle = idle[-900:] + [socket.create_connection(("ctl", 6832)) for _ in range(50)]
    if len(idle) > 900:
        open("flooding", "w").close()
    time.sleep(0.05)
"""
    flood = cluster["u1"].spawn(sys.executable, "-c", script)
    eventually((cluster.root / "jobs/flooding").exists, "the flood")
    flap(cluster, "u2")
    eventually(lambda: stored(cluster, "u2", "up"), "the other node's report")
    assert "sharedioctld" not in cluster["u2"].log()
    (cluster.root / "jobs/enough").touch()
    assert flood.wait() == 0
    with closing(sqlite3.connect(cluster.root / "ctl/sharedio/sharedio.db")) as database:
        assert database.execute("SELECT count(*) FROM events").fetchone()[0] < 2500


def test_old_rows_expire(make_cluster):
    cluster = make_cluster({}, ["u1"], watch=QUICK | {"KeepDays": 2})
    rows = [event("old", age=3 * 86400), event("new", age=86400)]
    call(cluster, report("u1", rows, rows), on="u1")
    eventually(lambda: [row["id"] for row in stored(cluster, "u1")] == ["new"], "the expiry")
    assert len(cluster.entries("u1")) == 1


def test_on_a_full_disk_it_says_so_and_the_nodes_keep_their_events(make_cluster):
    def prepare(cluster):
        disk = cluster.root / "ctl/sharedio"
        disk.mkdir()
        mount = ("mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", disk)
        cluster.before_controller.append(lambda _: cluster.run(*mount))

    cluster = make_cluster({}, ["u1"], watch=QUICK, prepare=prepare)
    filler = cluster.root / "ctl/sharedio/filler"
    flap(cluster, "u1")
    eventually(lambda: stored(cluster, "u1", "up"), "a first report")
    cluster.run("sh", "-c", f"cat /dev/zero >{filler}", check=False)
    flap(cluster, "u1")
    eventually(
        lambda: "disk is full" in (cluster["u1"].status()["report_error"] or ""), "the error"
    )
    eventually(lambda: "store" in [notice["code"] for notice in cluster.notices()], "the notice")
    assert len(stored(cluster, "u1")) == 1
    cluster.run("rm", filler)
    eventually(lambda: len(stored(cluster, "u1", "up")) == 2, "the second")
    assert [notice["code"] for notice in cluster.notices()].count("store") == 1


def scribble(path):
    with path.open("r+b") as file:
        file.seek(4096)
        file.write(b"\xff" * 8192)


def run_sql(statement):
    def change(path):
        with closing(sqlite3.connect(path)) as database:
            database.execute(statement)

    return change


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (scribble, "It is left as it is"),
        (lambda path: path.write_bytes(path.read_bytes()[:10000]), "It is left as it is"),
        (lambda path: path.write_text("my notes\n" * 100), "not a database"),
        (run_sql("PRAGMA user_version = 2"), "its schema has version 2"),
        (run_sql("PRAGMA application_id = 7"), "another program's"),
    ],
    ids=["pages", "cut", "text", "later", "foreign"],
)
def test_a_database_that_it_cannot_use_is_left_as_it_is(make_cluster, damage, cause):
    cluster = make_cluster({}, ["u1"])
    call(cluster, report("u1", [event("a")]), on="u1")
    cluster.stop_sharedioctld()
    path = cluster.root / "ctl/sharedio/sharedio.db"
    assert path.stat().st_mode & 0o077 == 0
    damage(path)
    before = path.read_bytes()
    result = cluster.run("sharedioctld", check=False, timeout=30)
    assert result.returncode == 2 and str(path) in result.stderr and cause in result.stderr
    assert path.read_bytes() == before
    assert json.loads(cluster.sharedio("status", "ALL", "--json").stdout)["nodes"][0]["ready"]


def test_a_database_that_is_moved_takes_no_more_and_a_copy_becomes_private(make_cluster):
    cluster = make_cluster({}, ["u1"], watch=QUICK)
    call(cluster, report("u1", [event("a")]), on="u1")
    folder = cluster.root / "ctl/sharedio"
    away = folder.rename(cluster.root / "ctl/away")
    # If a report of u1 has been refused meanwhile, that is told too, and may come first.
    [notice] = eventually(lambda: [n for n in cluster.notices() if n["code"] == "store"], "it")
    assert "has been moved" in notice["seen"]
    cluster.stop_sharedioctld()
    shutil.copytree(away, folder, copy_function=shutil.copyfile, dirs_exist_ok=True)
    cluster.start_sharedioctld()
    assert (folder / "sharedio.db").stat().st_mode & 0o077 == 0
