"""What watching the links costs.

Usage, from tests/: python3 -m bench.health [ports|sample|idle|doctor|event]...
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from health.adapter import SHAREDIO, Adapter, LoneDaemon
from qemu.guest import boot
from rig import Cluster

from .reboot import report
from .usage import OF_THE_DAEMON, SETTLING, usage

COUNTERS = """port_rcv_errors link_error_recovery local_link_integrity_errors port_xmit_discards
    excessive_buffer_overrun_errors port_xmit_data""".split()


def complete(adapter):
    """Adds the files that a real port has, and that ibstat needs."""
    for name in COUNTERS:
        adapter.set(f"counters/{name}", 0)
    guid = "0c42:a103:0000:0010"
    device = {"node_type": "1: CA", "node_guid": guid, "sys_image_guid": guid, "fw_ver": "28.39.1"}
    for name, text in (device | {"hw_rev": "0x0", "hca_type": "MT4129", "board_id": "X"}).items():
        adapter.set(f"../../{name}", text)
    adapter.set("lid_mask_count", 0)
    adapter.set("sm_sl", 0)
    adapter.set("cap_mask", "0xa751e848")
    adapter.set("gids/0", f"fe80:0000:0000:0000:{guid}")
    adapter.set("pkeys/0", "0xffff")
    adapter.set_celsius(60)


def ports(directory):
    node = LoneDaemon(directory)
    complete(node.adapter)
    runs, times = 200, {"ibstat": [], f"{SHAREDIO} ports": []}
    for _ in range(5):
        for command, samples in times.items():
            loop = f"for i in $(seq {runs}); do {command} >/dev/null; done"
            start = time.monotonic()
            subprocess.run(node.command("sh", "-ec", loop), check=True)
            samples.append((time.monotonic() - start) * 1000 / runs)
    theirs, ours = times.values()
    report("ibstat", theirs, "ms")
    report("sharedio ports", ours, "ms")
    print(f"ratio: {statistics.median(ours) / statistics.median(theirs):.2f}")


def watch(directory, conf, seconds, port_count=1):
    """The daemon's CPU time in that span, in ms, and its resident size in MiB."""
    directory.mkdir()
    node = LoneDaemon(directory, conf)
    for number in range(port_count):
        complete(Adapter(node.adapter.sysfs, f"mlx5_{number}").create())
    node.start()
    try:
        time.sleep(SETTLING)
        before, _ = usage(node.process.pid)
        time.sleep(seconds)
        after, resident = usage(node.process.pid)
        return after - before, resident
    finally:
        node.process.terminate()
        node.process.wait()


def sample(directory):
    seconds, port_count = 30, 4
    with ThreadPoolExecutor() as pool:
        (busy, _), (calm, _) = pool.map(
            lambda n: watch(directory / str(n), f"HealthSampleTime={n}", seconds, port_count),
            (1, 3600),
        )
    print(f"one health sample: {(busy - calm) / seconds / port_count:.3f} ms of CPU per port")


def idle(directory):
    seconds = 300  # One survey of the subnet managers falls in it.
    cpu, resident = watch(directory / "node", f"MetricsFile={directory}/a.prom", seconds)
    print(f"with no controller: {cpu / seconds / 10:.4f}% of a core, {resident:.1f} MiB resident")


def doctor(_):
    with Cluster({f"n{i + 1:03}": [f"n{i:03}"] for i in range(1, 101, 2)}) as cluster:
        samples = []
        for _ in range(10):
            start = time.monotonic()
            result = cluster.sharedio("doctor", "ALL", "--json", check=False)
            samples.append(time.monotonic() - start)
            assert len(json.loads(result.stdout)["examined"]) == 100
    report("sharedio doctor on 100 nodes", samples)


# Both times are the guest's. The daemon notes in its cache when it learnt of the change.
IN_GUEST = """
import fcntl, json, socket, struct, time
def switch(up):
    start = time.clock_gettime(time.CLOCK_BOOTTIME) * 1000
    fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH22x", b"dummy0", up))
    while True:
        time.sleep(1)
        link = json.load(open("/run/sharedio/state.json"))["link"]
        if link["up"] == up:
            return link["since"] - int(start)
print([[switch(False), switch(True)][0] for _ in range(10)])
"""


def event(_):
    with boot() as guest:
        guest.add_adapter()
        with guest.daemon("Nodes=guest Ports=rxe0/1"):
            guest.await_link(events=True, up=True)
            guest.write("/run/event.py", IN_GUEST)
            samples = json.loads(guest.run("/usr/bin/python3 /run/event.py"))
            _, resident = json.loads(guest.run(OF_THE_DAEMON))
    report("from taking an rxe link down to the daemon's knowing it, emulated", samples, "ms")
    print(f"with libibverbs' providers loaded: {resident:.1f} MiB resident")


if __name__ == "__main__":
    benchmarks = {f.__name__: f for f in (ports, sample, idle, doctor, event)}
    for name in sys.argv[1:] or benchmarks:
        with tempfile.TemporaryDirectory(prefix="sharedio-bench-") as scratch:
            benchmarks[name](Path(scratch))
