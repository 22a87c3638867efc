"""What a reboot, and a roll that waits, cost slurmctld when the queue is long.

Usage, from tests/: python3 -m bench.long_queue [JOBS]
"""

import json
import re
import subprocess
import sys
import time

from rig import Cluster
from rig.checks import await_waiting

TRAYS = {"n002": ["n001"], "n004": ["n003"]}
WATCHED_SECONDS = 240


def hold_jobs(cluster, count):
    """Updating an array splits it into a record for each job."""
    submit = ["sbatch", "--parsable", "-H", "-o/dev/null", f"-a0-{count - 1}", "--wrap", "true"]
    array = cluster.run(*submit).stdout.strip()
    cluster.scontrol("update", f"jobid={array}_[1-{count - 1}]", "comment=x", timeout=900)


def kilobytes_sent(cluster, names):
    links = json.loads(cluster.run("ip", "-s", "-j", "link").stdout)
    return sum(link["stats64"]["tx"]["bytes"] for link in links if link["ifname"] in names) / 1000


def time_serving(cluster):
    """In seconds, by slurmctld's own account of its requests."""
    by_type = cluster.run("sdiag").stdout.partition("statistics by user")[0]
    return sum(map(int, re.findall(r"total_time:(\d+)", by_type))) / 1e6


def reboots(cluster):
    for host, (client,) in TRAYS.items():
        job = cluster.occupy(client) if host == "n004" else None
        before = kilobytes_sent(cluster, (host, client))
        cluster.scontrol("reboot", host)
        if job:
            await_waiting(cluster, job, host, client)
            time.sleep(10)
            job.end()
        cluster.await_boot(host)
        cluster.await_at_work(host, client)
        time.sleep(10)
        sent = kilobytes_sent(cluster, (host, client)) - before
        print(
            f"To the nodes for the reboot of {'a busy' if job else 'an idle'} tray: {sent:.0f} kB"
        )


def waiting_roll(cluster):
    cluster.occupy("n001")
    served, tables = time_serving(cluster), cluster.requests_by_type().get("REQUEST_JOB_INFO", 0)
    command = ["timeout", WATCHED_SECONDS, "sharedio", "reboot", "n002"]
    cluster.spawn(*command, stdout=subprocess.DEVNULL).wait()
    share = (time_serving(cluster) - served) / WATCHED_SECONDS
    tables = cluster.requests_by_type()["REQUEST_JOB_INFO"] - tables
    print(
        f"A roll that waits {WATCHED_SECONDS} s: {share:.2%} of slurmctld's time, {tables} tables"
    )


if __name__ == "__main__":
    jobs = int(sys.argv[1]) if sys.argv[1:] else 100_000
    limits = {"MaxJobCount": 2 * jobs, "MaxArraySize": 2 * jobs, "MessageTimeout": 100}
    with Cluster(TRAYS, slurm=limits) as cluster:
        hold_jobs(cluster, jobs)
        reboots(cluster)
        waiting_roll(cluster)
