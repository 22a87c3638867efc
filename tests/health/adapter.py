"""A node that is only a sysfs tree, and the shipped programs looking at it."""

import json
import os
import signal
import socket
import subprocess

from rig import PREFIX, eventually
from rig.machine import STATES, write

SHAREDIO = PREFIX / "bin/sharedio"


def sharedio(*arguments, status=0):
    result = subprocess.run([SHAREDIO, *map(str, arguments)], capture_output=True, text=True)
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout


def codes(report):
    return [finding["code"] for finding in report["findings"]]


class Adapter:
    def __init__(self, sysfs, device="mlx5_0", port=1):
        self.sysfs = sysfs
        self.device = sysfs / device
        self.port = self.device / f"ports/{port}"

    def create(self, state="ACTIVE", layer="InfiniBand"):
        self.set("../../node_desc", "n001 mlx5_0")
        self.set("link_layer", layer)
        self.set("rate", "400 Gb/sec (4X NDR)")
        self.set("lid", "0x5")
        self.set("sm_lid", "0x1")
        for name in ("symbol_error", "link_downed", "port_rcv_data"):
            self.set(f"counters/{name}", 0)
        self.set_state(state)
        return self

    def set(self, name, value):
        path = self.port / name
        path.parent.mkdir(parents=True, exist_ok=True)
        write(path, value)

    def set_state(self, state):
        self.set("phys_state", STATES[state][1])
        self.set("state", STATES[state][0])

    def set_celsius(self, celsius):
        self.set("../../device/hwmon/hwmon3/temp1_input", celsius * 1000)


class LoneDaemon:
    """sharediod in namespaces of its own, where no controller answers. `enter` is a command line
    that joins an existing network namespace in their place."""

    def __init__(self, directory, conf="", enter=("unshare", "--net")):
        self.directory = directory
        self.enter = enter
        self.adapter = Adapter(directory / "class/infiniband").create()
        (directory / "run").mkdir()
        (directory / "key").write_bytes(os.urandom(64))
        (directory / "key").chmod(0o600)
        write(directory / "slurm.conf", "ClusterName=none\nSlurmctldHost=localhost")
        self.conf = directory / "sharedio.conf"
        write(self.conf, f"KeyFile={directory}/key\n{conf}")
        self.process = None

    def command(self, *argv):
        script = 'mount --bind "$0/run" /run && mount --bind "$0/class" /sys/class && exec "$@"'
        settings = ["env", f"SLURM_CONF={self.directory}/slurm.conf"]
        return ["unshare", "--mount", "sh", "-c", script, self.directory, *settings, *argv]

    def start(self):
        daemon = [PREFIX / "sbin/sharediod", "--config", self.conf]
        with open(self.directory / "log", "a") as log:
            self.process = subprocess.Popen(self.command(*self.enter, *daemon), stderr=log)
        eventually(lambda: self.health().get("sampled"), "the first sample")
        return self

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        self.process.wait()
        print(self.log())

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def log(self):
        return (self.directory / "log").read_text()

    def run(self, *arguments):
        argv = self.command("unshare", "--net", SHAREDIO, "--config", self.conf, *arguments)
        return subprocess.run(argv, capture_output=True, text=True)

    def doctor(self):
        return json.loads(self.run("doctor", "--local", "--json").stdout)

    def health(self):
        with socket.socket(socket.AF_UNIX) as connection:
            if connection.connect_ex(str(self.directory / "run/sharedio/sharediod.sock")):
                return {}
            connection.sendall(b'{"op":"health"}\n')
            return json.loads(connection.makefile().readline())

    def events(self, kind):
        return [event for event in self.health()["events"] if event["kind"] == kind]

    def await_events(self, kind, count=1):
        eventually(lambda: len(self.events(kind)) >= count, f"{count} of the event {kind}")
        return self.events(kind)

    def drop(self, meanwhile=lambda: None):
        count = len(self.events("drop")) + 1
        self.adapter.set_state("DOWN")
        self.await_events("drop", count)
        meanwhile()
        self.adapter.set_state("ACTIVE")
        self.await_events("up", count)
