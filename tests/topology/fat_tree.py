"""Generated fabrics, as ibnetdiscover prints them and ibsim reads them, and ibsim itself."""

import contextlib
import glob
import subprocess
import time
from pathlib import Path


class Fabric:
    def __init__(self):
        self.devices = []  # (is a switch, description, ports, [(far device, far port)])
        self.rates = {}  # By (device, port), for both ends of a cable that is not 4xEDR.
        self.unplugged = set()  # The same.

    def switch(self, description, ports=36):
        self.devices.append((True, description, ports, []))
        return len(self.devices) - 1

    def adapter(self, leaf, description):
        self.devices.append((False, description, 1, []))
        self.cable(leaf, len(self.devices) - 1)

    def cable(self, a, b):
        near, far = self.devices[a][3], self.devices[b][3]
        near.append((b, len(far) + 1))
        far.append((a, len(near)))

    def named(self, description):
        return [entry[1] for entry in self.devices].index(description)

    def ends(self, device, port):
        return {(device, port), self.devices[device][3][port - 1]}

    def leaf(self, name, hosts, spines=(), ports=36):
        leaf = self.switch(name, ports)
        for host in hosts:
            self.adapter(leaf, f"{host} HCA-1")
        for spine in spines:
            self.cable(leaf, spine)
        return leaf

    @staticmethod
    def guid(device):
        return 0x0002C90300000000 + 4 * device

    def id(self, device):
        return f"{'S' if self.devices[device][0] else 'H'}-{self.guid(device):016x}"

    def _end(self, device, port):
        is_switch = self.devices[device][0]
        return f"[{port}]" if is_switch else f"[{port}]({self.guid(device) + port:x}) "

    def dump(self):
        """Adapters come first, because ibsim puts its clients on the first device."""
        lines = ["#", "# Topology file: generated", "#"]
        for device in sorted(range(len(self.devices)), key=lambda i: self.devices[i][0]):
            is_switch, description, ports, links = self.devices[device]
            if all((device, port + 1) in self.unplugged for port in range(len(links))):
                continue
            kind = "Switch" if is_switch else "Ca"
            lines += [
                "",
                "vendid=0x2c9",
                "devid=0x1003",
                f"sysimgguid={self.guid(device):#x}",
                f"{kind.lower()}guid={self.guid(device):#x}",
                f'{kind}\t{ports} "{self.id(device)}"\t\t# "{description}"',
            ]
            lines += [
                f'{self._end(device, port)}\t"{self.id(far)}"{self._end(far, far_port)}'
                f'\t\t# "{self.devices[far][1]}" lid 0 {self.rates.get((device, port), "4xEDR")}'
                for port, (far, far_port) in enumerate(links, 1)
                if (device, port) not in self.unplugged
            ]
        return "\n".join(lines) + "\n"


def three_levels(hosts, hosts_per_leaf=32, leaves_per_pod=32, spines_per_pod=8):
    """A fat tree of 128-port switches, with four cores above each spine of a pod."""
    fabric = Fabric()
    cores = [fabric.switch(f"core{i}", 128) for i in range(4 * spines_per_pod)]
    for leaf, first in enumerate(range(0, hosts, hosts_per_leaf)):
        if leaf % leaves_per_pod == 0:
            pod = leaf // leaves_per_pod
            spines = [fabric.switch(f"pod{pod}-spine{i}", 128) for i in range(spines_per_pod)]
            for i, core in enumerate(cores):
                fabric.cable(spines[i % spines_per_pod], core)
        names = [f"n{i:06}" for i in range(first, min(first + hosts_per_leaf, hosts))]
        fabric.leaf(f"leaf{leaf}", names, spines, hosts_per_leaf + spines_per_pod)
    return fabric


class Ibsim:
    """ibsim in a network namespace of its own, where its sockets are."""

    def __init__(self, process, directory, enter):
        self.process = process
        self.enter = enter
        self.directory = directory

    def command(self, *argv):
        """A command line that runs argv on the simulated fabric."""
        [library] = glob.glob("/usr/lib/*/umad2sim/libumad2sim.so")
        return [*self.enter, "env", f"--chdir={self.directory}", f"LD_PRELOAD={library}", *argv]

    def run(self, *argv):
        return subprocess.run(
            self.command(*argv), check=False, capture_output=True, text=True, timeout=600
        )

    def opensm(self):
        cache = f"OSM_CACHE_DIR={self.directory}"
        return ["env", cache, "opensm", "--log_file=opensm.log", "--dump_files_dir=."]

    def route(self):
        """Has OpenSM sweep once."""
        assert self.run(*self.opensm(), "--once").returncode == 0

    def console(self, line):
        """Gives ibsim a command, and returns once it has prompted for the next."""
        seen = self.prompts()
        self.process.stdin.write(line + "\n")
        self.process.stdin.flush()
        self.wait_for_prompt(seen)

    def prompts(self):
        return (self.directory / "ibsim.log").read_text().count("sim> ")

    def wait_for_prompt(self, seen):
        deadline = time.monotonic() + 300
        while self.prompts() == seen:
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError((self.directory / "ibsim.log").read_text()[-2000:])
            time.sleep(0.02)


@contextlib.contextmanager
def ibsim(fabric, directory, enter=None):
    """`enter` is the start of a command that joins namespaces which are there already."""
    directory = Path(directory)
    (directory / "net").write_text(fabric.dump())
    switches = sum(device[0] for device in fabric.devices)
    ports = sum(device[2] + 1 for device in fabric.devices)
    limits = ["-N", len(fabric.devices) + 1, "-S", switches + 1, "-P", ports + 1]
    with (
        open(directory / "ibsim.log", "w") as log,
        subprocess.Popen(
            [*(enter or ["unshare", "--net"]), "ibsim", "-s", *map(str, limits), directory / "net"],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            text=True,
        ) as process,
    ):
        try:
            simulator = Ibsim(process, directory, enter or ["nsenter", f"-t{process.pid}", "--net"])
            simulator.wait_for_prompt(0)
            yield simulator
        finally:
            process.kill()
