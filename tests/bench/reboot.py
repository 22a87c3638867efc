"""Reboots, link events, the launch query and the idle daemon, on the real test cluster.

Usage, from tests/: python3 -m bench.reboot [idle_tray|last_job|link|launch|idle_daemon]...
"""

import json
import random
import re
import statistics
import sys
import time

from rig import Cluster, eventually
from rig.checks import await_rest

from .usage import OF_THE_DAEMON, SETTLING

ROUNDS = 10


def report(what, samples, unit="s"):
    figures = f"median {statistics.median(samples):.3f}, max {max(samples):.3f} {unit}"
    print(f"{what}: {figures} ({len(samples)} samples)", flush=True)


def log_times(cluster, pattern):
    """When slurmctld logged each line that matches, to the millisecond."""
    text = (cluster.root / "ctl/timed.log").read_text()
    stamps = re.findall(rf"^\[(\S+?)\.(\d+)\] .*{pattern}", text, re.M)
    return [time.mktime(time.strptime(s, "%Y-%m-%dT%H:%M:%S")) + int(ms) / 1000 for s, ms in stamps]


TIMED = {"SlurmctldLogFile": "{root}/ctl/timed.log", "SlurmctldDebug": "debug"}


def await_return(cluster, boots):
    cluster.await_boot("n002", boots)
    cluster.await_at_work("n001", "n002")
    if cluster.protected:
        await_rest(cluster)
    time.sleep(1 + random.random())  # Slurm issues reboots on a tick of one second.


def idle_tray():
    for protected in (False, True):
        with Cluster(protected=protected, slurm=TIMED) as cluster:
            for boots in range(2, 2 + ROUNDS):
                cluster.scontrol("reboot", "n002")
                await_return(cluster, boots)
            issued = log_times(cluster, "Issuing reboot request")
            ran = cluster["n002"].reboot_commands
            delays = [b - a for a, b in zip(issued, ran, strict=True)]
            report(
                f"Slurm's order to RebootCommand, {'with' if protected else 'without'} us", delays
            )


def last_job():
    with Cluster() as cluster:
        delays = []
        for boots in range(2, 2 + ROUNDS):
            job = cluster.occupy("n001")
            cluster.scontrol("reboot", "n002")
            cluster.await_node("n002", "DRAIN", reason="is busy")
            time.sleep(4 + random.random())
            job.end()
            await_return(cluster, boots)
            delays.append(cluster["n002"].reboot_commands[-1] - job.events("finished")[0][1])
        report("End of the last job to RebootCommand", delays)


def link():
    with Cluster(slurm=TIMED, conf={"FlapLimit": 0}) as cluster:
        whole, after_notice = [], []
        client = cluster["n001"]
        for _ in range(2 * ROUNDS):
            time.sleep(1 + random.random())
            drops, drains = client.log().count("link down: mlx5_0/1 is DOWN\n"), len(whole)
            dropped = time.time()
            client.set_link("DOWN")
            while client.log().count("link down: mlx5_0/1 is DOWN\n") == drops:
                time.sleep(0.001)
            noticed = time.time()
            time.sleep(0.5)
            cluster.await_node("n001", "DRAIN")
            drained = log_times(cluster, "n001 state set to DRAINED")[drains]
            whole.append(drained - dropped)
            after_notice.append(drained - noticed)
            client.set_link("ACTIVE")
            cluster.await_at_work("n001")
        report("Link drop to drain, with sysfs alone", whole)
        report("The daemon's notice of the drop to the drain", after_notice)


# The echo, a process that only answers, shows what the machine itself adds.
QUERIES = """
import json, os, socket, time
echo = socket.create_server("/run/echo.sock", family=socket.AF_UNIX)
if (child := os.fork()) == 0:
    while True:
        with echo.accept()[0] as caller:
            caller.sendall(caller.recv(4096))

def ask(path, op, job):
    start = time.perf_counter()
    with socket.socket(socket.AF_UNIX) as s:
        s.connect(path)
        s.sendall(b'{"op":"%s","job":%d}\\n' % (op, job))
        assert b"error" not in s.recv(4096)
    return (time.perf_counter() - start) * 1000

times = {"The launch query": [], "A bare echo": []}
for job in range(1, 10001):
    times["The launch query"].append(ask("/run/sharedio/sharediod.sock", b"launch", job))
    ask("/run/sharedio/sharediod.sock", b"job_end", job)
    time.sleep(0.002)
    times["A bare echo"].append(ask("/run/echo.sock", b"launch", job))
    time.sleep(0.002)
os.kill(child, 9)
print(json.dumps(times))
"""

SRUNS = """
import json, subprocess, time
times = []
for _ in range(50):
    start = time.perf_counter()
    subprocess.run(["srun", "-w", "n001", "true"], check=True)
    times.append(time.perf_counter() - start)
    time.sleep(0.3)
print(json.dumps(times))
"""


def launch():
    for protected in (False, True):
        with Cluster(protected=protected) as cluster:
            times = json.loads(cluster.run("python3", "-c", SRUNS).stdout)
            report(f"srun true, {'with' if protected else 'without'} the plugin", times)
            if protected:
                series = json.loads(cluster["n001"].run("python3", "-c", QUERIES).stdout)
                for name, times in series.items():
                    report(name, times, "ms")
                    print(f"  p99 {statistics.quantiles(times, n=100)[98]:.3f} ms")


def idle_daemon(seconds=300):
    def usage(machine):
        return json.loads(machine.run("sh", "-c", OF_THE_DAEMON).stdout)

    def queries():
        counts = cluster.requests_by_type().items()
        return sum(n for kind, n in counts if re.match("REQUEST_(?!STATS)", kind))

    conf = {"MetricsFile": "/run/sharedio.prom"}
    with Cluster(conf=conf, conf_lines="Trays=other[00001-09998]") as cluster:
        eventually(lambda: all(m.status()["ready"] for m in cluster.machines.values()), "ready")
        time.sleep(SETTLING)
        before, asked = {m: usage(m) for m in cluster.machines.values()}, queries()
        time.sleep(seconds)
        for machine, (cpu, _) in before.items():
            now, resident = usage(machine)
            share = (now - cpu) / seconds / 10
            print(f"Idle daemon on {machine.name}: {resident:.1f} MiB, {share:.4f}% of a core")
        print(f"Requests to slurmctld in {seconds} s: {queries() - asked}")


if __name__ == "__main__":
    for name in sys.argv[1:] or ["idle_tray", "last_job", "link", "launch", "idle_daemon"]:
        globals()[name]()
