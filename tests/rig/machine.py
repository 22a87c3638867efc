"""A simulated node: its power, its boots and its adapter."""

import json
import os
import shutil
import signal
import threading
import time
import uuid
from pathlib import Path

from .project import eventually

STATES = {
    "ACTIVE": ("4: ACTIVE", "5: LinkUp"),
    "INIT": ("2: INIT", "5: LinkUp"),
    "DOWN": ("1: DOWN", "2: Polling"),
}


def write(path, text):
    """Readers never see half a file, as in sysfs."""
    draft = path.with_name(f".{path.name}.{threading.get_ident()}")
    draft.write_text(f"{text}\n")
    draft.rename(path)


def innermost(pid):
    """Follows a chain of nsenter and unshare down to the process 1 that it started."""
    while Path(f"/proc/{pid}/comm").read_text().strip() in ("nsenter", "unshare"):
        pid = int(Path(f"/proc/{pid}/task/{pid}/children").read_text().split()[0])
    return pid


class Machine:
    # Seconds. Slurm accepts a boot only if it is later than the request.
    shutdown_time = 2.0
    stops_when_cut = False  # Whether a cut of its power early in a reboot ends that reboot.
    boot_time = 2.0
    link_time = 1.0

    def __init__(self, cluster, name, number):
        self.cluster = cluster
        self.name = name
        self.guid = f"0c42:a103:0000:{number * 16:04x}"
        self.number = number
        self.home = cluster.root / name
        self.sysfs = self.home / "class/infiniband"
        self.host = self  # Whose adapter it uses.
        self.has_adapter = True
        self.adapter_vanishes = False  # While the host is off, instead of going DOWN.
        self.link_returns = True
        self.boot_repairs = False  # Its own boot brings back a link that did not return.
        self.boots = True
        self.may_reset = threading.Event()  # While it is clear, a shutdown hangs with the link up.
        self.may_reset.set()
        self.boot_count = 0
        self.reboot_commands = []  # When each was run.
        self.process = None
        self.init = None
        self.lock = threading.RLock()
        self.sysfs.mkdir(parents=True)
        (self.home / "hostname").write_text(name)

    def set_link(self, state, device="mlx5_0", port=1, layer="InfiniBand"):
        """`state` is ACTIVE, INIT or DOWN, or None to remove the device."""
        with self.cluster.sysfs_lock:
            directory = self.sysfs / device
            if state is None:
                if directory.exists():
                    shutil.rmtree(directory.rename(self.home / "removed"))
                return
            if not (directory / f"ports/{port}").exists():
                self._add_port(directory, port, layer)
            write(directory / f"ports/{port}/phys_state", STATES[state][1])
            write(directory / f"ports/{port}/state", STATES[state][0])

    def _add_port(self, directory, port, layer):
        draft = directory if directory.exists() else self.home / "added"
        (draft / f"ports/{port}/counters").mkdir(parents=True)
        guid = self.guid if directory.name == "mlx5_0" else self.guid[:-1] + "1"
        files = {
            "node_type": "1: CA",
            "node_guid": guid,
            "sys_image_guid": self.host.guid,
            "fw_ver": "28.39.1002",
            "board_id": "LNV0000000049",
            "hca_type": "MT4129",
            "node_desc": f"{self.name} {directory.name}",
            f"ports/{port}/link_layer": layer,
            f"ports/{port}/rate": "400 Gb/sec (4X NDR)",
            f"ports/{port}/lid": hex(self.number + 1),
            f"ports/{port}/sm_lid": "0x1",
            f"ports/{port}/state": STATES["DOWN"][0],
            f"ports/{port}/counters/link_downed": 0,
            f"ports/{port}/counters/symbol_error": 0,
        }
        for name, text in files.items():
            write(draft / name, text)
        draft.rename(directory)

    def remove_adapter(self):
        self.has_adapter = False
        (self.home / "no-adapter").touch()
        self.set_link(None)

    def _dependants(self):
        machines = self.cluster.machines.values()
        return [m for m in machines if m is not self and m.host is self and m.has_adapter]

    @property
    def running(self):
        return self.process is not None

    def start(self):
        """The kernel is up: a new boot id, an uptime of zero, and an empty /run."""
        with self.lock:
            if self.running or self.cluster.stopping:
                return
            (self.home / "powered").touch()
            (self.home / "up").unlink(missing_ok=True)
            write(self.home / "boot_id", uuid.uuid4())
            self.cluster.run("ip", "link", "set", self.name, "up")
            uptime = int(time.clock_gettime(time.CLOCK_BOOTTIME))
            command = [
                *("nsenter", f"--net=/run/netns/{self.name}"),
                *("unshare", "--uts", "--mount", "--pid", "--fork", "--mount-proc", "--kill-child"),
                *("--time", f"--boottime={-uptime}"),
                *(self.cluster.root / "node-init", self.cluster.root, self.name),
            ]
            with open(self.home / "init.log", "a") as log:
                process = self.cluster.spawn(*command, stdout=log, stderr=log)
            eventually((self.home / "up").exists, f"{self.name} to start", interval=0.02)
            self.init = innermost(process.pid)
            self.process = process
            self.boot_count += 1

    def halt(self):
        """Every process ends, and the management port goes dark. The adapter is not reset yet."""
        with self.lock:
            if self.running and not self.cluster.stopping:
                os.kill(self.init, signal.SIGKILL)
                self.process.wait()
                self.process = None
                self.cluster.run("ip", "link", "set", self.name, "down")

    def power_off(self):
        with self.lock:
            self.halt()
            if self.has_adapter:
                self.set_link("DOWN")
            for client in self._dependants():
                client.set_link(None if client.adapter_vanishes else "DOWN")
            (self.home / "powered").unlink(missing_ok=True)

    def power_on(self):
        with self.lock:
            if self.running or not self.boots:
                return
            time.sleep(self.boot_time)
            self.link_returns = self.link_returns or self.boot_repairs
            self.start()
        time.sleep(self.link_time)
        for machine in [self, *self._dependants()]:
            if machine.has_adapter and machine.host.running:
                machine.set_link("ACTIVE" if machine.link_returns else "INIT")

    def reboot(self):
        """A clean shutdown, in which the link stays up for a while after the services have gone."""
        process = self.process
        time.sleep(self.shutdown_time / 2)
        with self.lock:
            if self.stops_when_cut and self.process is not process:
                return
            if self.running and not self.cluster.stopping:
                self.run("touch", "/run/stopping")
                self.stop_daemon(signal.SIGTERM)
            self.halt()
            time.sleep(self.shutdown_time / 2)
            self.may_reset.wait()
            self.power_off()
        self.power_on()

    def crash(self):
        self.power_off()
        self.cluster.in_background(self.power_on)

    def run(self, *command, **options):
        return self.cluster.run(*command, on=self.init, **options)

    def spawn(self, *command, **options):
        return self.cluster.spawn(*command, on=self.init, **options)

    def signal_daemon(self, number):
        self.run("sh", "-c", f'kill -{int(number)} "$(cat /run/sharediod.pid)"')

    def stop_daemon(self, number=signal.SIGKILL):
        script = f"""pid=$(cat /run/sharediod.pid) && rm /run/sharediod.pid &&
            kill -{int(number)} $pid && flock /run/sharedio/lock true"""
        self.run("sh", "-c", script, check=False)

    def start_daemon(self):
        self.run("start-sharediod")
        eventually(lambda: self.status(check=False), f"the daemon of {self.name}")

    def status(self, check=True):
        result = self.run("sharedio", "status", "--json", check=check)
        return json.loads(result.stdout) if result.returncode == 0 else None

    def log(self, name="sharediod"):
        path = self.home / f"{name}.log"
        return path.read_text(errors="replace") if path.exists() else ""
