"""sharedioctld with 10,000 nodes. Usage: python3 -m bench.controller [storm] [queries] [idle]

slurmctld and munged are real. The nodes are records in Slurm, and fake_nodes.py speaks for them.
"""

import json
import re
import shlex
import sqlite3
import statistics
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from pathlib import Path

from cluster.test_many_trays import Records
from controller.tools import page
from rig import eventually

NODES = 10_000
ROWS = 5_000_000  # Of entries, and as many of events.
HERE = Path(__file__).parent

# Prints the milliseconds of 20 runs of its arguments.
TIMER = """
import json, subprocess, sys, time
def once():
    start = time.perf_counter()
    subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
    return 1000 * (time.perf_counter() - start)
print(json.dumps([once() for _ in range(20)]))
"""


@contextmanager
def fleet():
    """Yields the cluster, and a function that gives the nodes a line and returns their answer."""
    cluster = Records(NODES // 2, "")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    nodes = []

    def start_nodes(_):
        nodes.append(cluster.spawn(sys.executable, HERE / "fake_nodes.py", NODES, **pipes))
        cluster.await_port(6831)

    def tell(line):
        print(line, file=nodes[0].stdin, flush=True)
        return json.loads(nodes[0].stdout.readline())

    cluster.before_controller.append(start_nodes)
    with cluster:
        eventually(
            lambda: "sharedio_watch_timestamp" in page(cluster), "the first round", interval=2
        )
        yield cluster, tell


def usage(cluster):
    """CPU time in ms with its helpers, and its largest size in MiB."""
    pid = cluster.run("cat", "/run/sharedioctld.pid").stdout.strip()
    cpu, _ = json.loads(
        cluster.run("sh", "-c", f"{sys.executable} {shlex.quote(str(HERE))}/usage.py {pid}").stdout
    )
    peak = re.search(r"VmHWM:\s+(\d+)", cluster.run("cat", f"/proc/{pid}/status").stdout)[1]
    return cpu, int(peak) / 1024


def database(cluster):
    return closing(sqlite3.connect(cluster.root / "ctl/sharedio/sharedio.db"))


def storm():
    with fleet() as (cluster, tell):
        for number in range(1, 4):
            before = usage(cluster)[0]
            seconds, retries, _ = tell(f"storm{number}")
            print(f"sharedioctld has used {(usage(cluster)[0] - before) / 1000:.1f} s of CPU")
            with database(cluster) as stored:
                assert stored.execute("SELECT count(*) FROM events").fetchone()[0] == number * NODES
            print(f"{NODES} drops stored in {seconds:.1f} s, with {retries} retries")
        print(f"At most {usage(cluster)[1]:.0f} MiB")


def fill(stored):
    now, each = int(time.time()), ROWS // NODES
    bodies = {
        "entries": {
            "nodes": ["NODE"],
            "action": "reboot",
            "user": "root",
            "from": "NODE",
            "ended": now,
        }
        | {
            "reason": "firmware",
            "result": "rebooted",
            "waited_for": [{"id": 4711, "user": "nobody"}],
        }
        | {"asked_by": [], "hit": [], "revision": 3, "uid": 0},
        "events": {
            "kind": "drop",
            "port": "mlx5_0/1",
            "text": "the port went DOWN",
            "planned": False,
        }
        | {"celsius": 61.0, "traffic_gbps": 310.2, "errors": {"symbol_error": 3}, "jobs": [4711]}
        | {"down_for": 3, "failover": False, "partner_reboot": False},
    }
    stored.execute("PRAGMA synchronous = OFF")
    stored.execute("PRAGMA cache_size = -1000000")
    stored.execute("PRAGMA journal_mode = OFF")
    for table, body in bodies.items():
        text = json.dumps(body | {"id": "a", "time": "TIME"}, separators=(",", ":"))
        stored.execute(
            f"""WITH RECURSIVE
                counts(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM counts LIMIT {ROWS}),
                rows(node, time) AS (SELECT printf('n%05d', i / {each} + 1),
                    {now} - ({each} - i % {each}) * 20000 FROM counts)
                INSERT INTO {table} SELECT node, time, 'a', {"3," if table == "entries" else ""}
                replace(replace(?, 'NODE', node), '"TIME"', time) FROM rows""",
            [text],
        )
    stored.commit()


def queries():
    with fleet() as (cluster, _):
        cluster.stop_sharedioctld()
        with database(cluster) as stored:
            fill(stored)
        size = (cluster.root / "ctl/sharedio/sharedio.db").stat().st_size
        start = time.monotonic()
        cluster.start_sharedioctld()
        print(f"It starts on {size / 1e9:.1f} GB in {time.monotonic() - start:.0f} s")
        eventually(
            lambda: "sharedio_watch_timestamp" in page(cluster), "the first round", interval=2
        )
        for command in ("log", "events"):
            words = ["sharedio", command, "n[05001-05002]"]
            lines = len(cluster.run(*words).stdout.splitlines()) - 1
            times = json.loads(cluster.run(sys.executable, "-c", TIMER, *words).stdout)
            print(f"{command}, {lines} lines: {statistics.median(times):.0f} ms ({max(times):.0f})")


def idle(seconds=480):
    """Two whole rounds, and a scrape each minute."""
    with fleet() as (cluster, tell):
        time.sleep(40)  # The first round's second look.
        (before, _), asked = usage(cluster), tell("count")[2]
        for _ in range(seconds // 60):
            time.sleep(60)
            page(cluster)
        cpu, peak = usage(cluster)
        print(f"Idle: {(cpu - before) / seconds / 10:.2f}% of a core, at most {peak:.0f} MiB")
        print(f"It has asked {tell('count')[2] - asked} nodes in {seconds} s")


if __name__ == "__main__":
    for name in sys.argv[1:] or ["storm", "queries", "idle"]:
        globals()[name]()
