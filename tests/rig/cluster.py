"""The controller, the nodes, and the files that they share."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
import time
from pathlib import Path

from .machine import Machine, innermost, write
from .project import PLUGIN_DIR, PREFIX, PROJECT, SLURM, SLURM_ETC, eventually
from .slurm import Job, parse_nodes

HERE = Path(__file__).parent


def slurm_release():
    text = subprocess.check_output([SLURM / "sbin/slurmctld", "-V"], text=True)
    return tuple(int(part) for part in re.search(r"(\d+)\.(\d+)", text).groups())


def slurm_plugin_dir():
    patterns = ("lib*/slurm/auth_munge.so", "lib/*/slurm-wlm/auth_munge.so")
    return next(path for pattern in patterns for path in SLURM.glob(pattern)).parent


class Cluster:
    """`trays` maps each host to its clients, and `unpaired` names further nodes.

    `slurm` and `conf` add to or replace keys of slurm.conf and sharedio.conf; in their values,
    {root} is the cluster's directory. `slurm_lines` and `conf_lines` are appended as they are.
    With `protected` off, the cluster is plain Slurm. `watch` has keys for sharedioctld, or is False
    for a site without one.
    """

    def __init__(
        self,
        trays=None,
        unpaired=(),
        *,
        slurm=None,
        conf=None,
        slurm_lines="",
        conf_lines="",
        tray_options="",
        protected=True,
        watch=None,
        cpus=2,
        ipv6=False,
        directory=None,
    ):
        self.root = Path(tempfile.mkdtemp(prefix="sharedio-", dir=directory))
        self.root.chmod(0o755)
        self.trays = {"n002": ["n001"]} if trays is None else trays
        self.protected = protected
        self.ipv6 = ipv6
        self.before_controller = []  # Each is called with the cluster, once it has its namespaces.
        self.has_old_release = False
        self.stopping = False
        self.sysfs_lock = threading.Lock()
        self.hardware_log = []  # (action, node, time)
        self.failures = []
        self.threads = []
        self.process = self.init = self.slurmctld = self.sharedioctld = None
        names = sorted([*self.trays, *(c for cs in self.trays.values() for c in cs), *unpaired])
        self.machines = {name: Machine(self, name, i + 2) for i, name in enumerate(names)}
        for host, clients in self.trays.items():
            for client in clients if "split" not in tray_options else ():
                self[client].host = self[host]
        for machine in self.machines.values():
            machine.set_link("ACTIVE")
            if not protected:
                (machine.home / "no-daemon").touch()
        self.environment = {
            "PATH": f"{self.root}/bin:{self.root}/prefix/bin:{self.root}/prefix/sbin:"
            f"{SLURM}/sbin:{SLURM}/bin:/usr/sbin:/usr/bin:/sbin:/bin",
            "SLURM_ETC": str(SLURM_ETC),
        }
        self._write_files()
        self._write_slurm_conf(slurm or {}, slurm_lines, cpus)
        self.tray_options = tray_options
        self.write_conf(conf or {}, conf_lines)
        self.is_watched = protected and watch is not False
        self.is_watch_tested = self.is_watched and "WatchTime" in (watch or {})
        if self.is_watched:
            self.write_watch_conf(watch or {})

    def __getitem__(self, name):
        return self.machines[name]

    def _write_files(self):
        for name in ("etc/sharedio.conf.d", "prefix", "ctl/state", "jobs"):
            (self.root / name).mkdir(parents=True)
        # Under the prefix, the SPANK plugin finds its helper by a path from its own directory.
        under_prefix = PLUGIN_DIR.is_relative_to(PREFIX)
        plugins = "prefix" / PLUGIN_DIR.relative_to(PREFIX) if under_prefix else PLUGIN_DIR
        (self.root / "plugins").symlink_to(plugins)
        shutil.copytree(HERE / "bin", self.root / "bin")
        (self.root / "scontrol").symlink_to(SLURM / "bin/scontrol")
        shutil.copy(HERE / "node-init", self.root)
        (self.root / "jobs").chmod(0o777)
        (self.root / "munge.key").write_bytes(os.urandom(128))
        (self.root / "munge.key").chmod(0o600)
        os.mkfifo(self.root / "control")
        (self.root / "control").chmod(0o666)
        hosts = [f"{self.address(m.number)} {m.name}" for m in self.machines.values()]
        local = f"{'::1' if self.ipv6 else '127.0.0.1'} localhost"
        write(self.root / "hosts", "\n".join([local, f"{self.address(1)} ctl", *hosts]))

    def address(self, number):
        return f"fd99::{number}" if self.ipv6 else f"10.99.{number // 250}.{number % 250}"

    def at_boot(self, line):
        """A shell command for each node to run before its services."""
        init = self.root / "node-init"
        init.write_text(init.read_text().replace("\noptions=()", f"\n{line}\noptions=()"))

    def _write_slurm_conf(self, changes, lines, cpus):
        keys = {
            "ClusterName": "test",
            "SlurmctldHost": "ctl",
            "SlurmUser": "root",
            "StateSaveLocation": "{root}/ctl/state",
            "SlurmctldPidFile": "{root}/ctl/state/pid",
            "SlurmdPidFile": "/run/slurmd.pid",
            "SlurmdSpoolDir": "/run/slurmd",
            "PluginDir": f"{slurm_plugin_dir()}:{{root}}/plugins",
            "ProctrackType": "proctrack/linuxproc",
            "TaskPlugin": "task/none",
            "MpiDefault": "none",
            "MailProg": "/bin/true",
            "SelectType": "select/cons_tres",
            "SelectTypeParameters": "CR_CPU",
            "SlurmdParameters": "config_overrides",
            "SchedulerParameters": "nohold_on_prolog_fail,batch_sched_delay=0,sched_interval=1",
            "AuthInfo": "cred_expire=10",
            "PrologFlags": "Alloc",
            "ReturnToService": 1,
            "ResumeTimeout": 120,
            "MinJobAge": 3600,
            "RebootProgram": '"{root}/bin/hardware reboot"',
        }
        if slurm_release() == (24, 5):
            # Without slurmdbd, its main scheduler takes each job's account for invalid.
            keys["SchedulerParameters"] += ",bf_interval=1"
        if self.protected:
            keys["RebootProgram"] = "{root}/prefix/sbin/sharedio-reboot"
            keys["NodeFeaturesPlugins"] = "node_features/sharedio"
            shutil.copy(PROJECT / "conf/plugstack.conf", self.root / "etc")
        text = self._settings(keys | changes)
        if "NodeName=" not in lines:
            text += f"NodeName={','.join(self.machines)} CPUs={cpus}\n"
        text += lines.replace("{root}", str(self.root))
        if "PartitionName=" not in lines:
            text += "\nPartitionName=main Nodes=ALL Default=YES"
        write(self.root / "etc/slurm.conf", text)
        # Before 24.05, Slurm needs a cgroup plugin, so it gets one that points at nothing.
        unused = f"CgroupPlugin=cgroup/v1\nCgroupMountpoint={self.root}/no-cgroups"
        cgroup = unused if slurm_release() < (24, 5) else "CgroupPlugin=disabled"
        write(self.root / "etc/cgroup.conf", cgroup)

    def _settings(self, keys):
        text = "".join(f"{key}={value}\n" for key, value in keys.items() if value is not None)
        return text.replace("{root}", str(self.root))

    def write_conf(self, changes, lines=""):
        keys = {
            "RebootCommand": '"{root}/bin/hardware reboot"',
            "PowerOnCommand": '"{root}/bin/hardware on"',
            "PowerOffCommand": '"{root}/bin/hardware off"',
            "LinkStableTime": 1,
        }
        trays = "".join(
            f"HostNode={host} ClientNodes={','.join(clients)} {self.tray_options}\n"
            for host, clients in self.trays.items()
        )
        lines = lines.replace("{root}", str(self.root))
        write(self.root / "etc/sharedio.conf", trays + self._settings(keys | changes) + lines)

    def write_watch_conf(self, changes):
        keys = {
            "ControllerHost": "ctl",
            "StateDirectory": "{root}/ctl/sharedio",
            "NotifyCommand": '"/usr/bin/tee -a {root}/ctl/notified"',
        }
        write(self.root / "etc/sharedio.conf.d/00-watch.conf", self._settings(keys | changes))

    def start(self):
        command = ["unshare", "--net", "--uts", "--mount", "--pid", "--fork", "--mount-proc"]
        command += ["--kill-child", HERE / "controller-init", self.root, PREFIX]
        self.process = subprocess.Popen(
            [*command, *self.machines], stdin=subprocess.PIPE, env=self.environment
        )
        eventually((self.root / "ctl/up").exists, "the controller's namespaces", interval=0.02)
        self.init = innermost(self.process.pid)
        self.in_background(self._obey_hardware_commands)
        for action in self.before_controller:
            action(self)
        self.start_controller()
        if self.is_watched and not self.is_watch_tested:
            self.start_sharedioctld()
        for machine in self.machines.values():
            machine.start()
        self.await_at_work(*self.machines)
        # An earlier round would report a daemon that has yet to start.
        if self.is_watch_tested:
            self.start_sharedioctld()
        return self

    def stop(self):
        self.stopping = True
        for machine in self.machines.values():
            machine.may_reset.set()
        if self.init:
            self.process.communicate()  # Its init ends with its input, and takes all else along.
            self._tell_hardware("stop -")
            for thread in self.threads:
                thread.join()
        shutil.rmtree(self.root)

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            print(self.logs())
            self.stop()
            raise

    def __exit__(self, *_):
        self.stop()

    def logs(self, lines=40):
        paths = sorted({*self.root.glob("ctl/[bs]*.log"), *self.root.glob("*/[is]*[td].log")})
        noise = re.compile("pmix|MPI|cons_tres|_job_complete|submit_batch|CPU|sigprocmask")
        texts = {p: p.read_text(errors="replace").splitlines() for p in paths}
        tails = {p: [t for t in texts[p] if not noise.search(t)][-lines:] for p in paths}
        return "\n".join(
            f"--- {p.relative_to(self.root)}\n" + "\n".join(t) for p, t in tails.items()
        )

    # Processes

    def spawn(self, *command, on=None, **options):
        enter = ["nsenter", "-t", on or self.init, "--net", "--uts", "--mount", "--pid", "--time"]
        enter += ["--root", f"--wdns={self.root}/jobs"]
        options.setdefault("stdin", subprocess.DEVNULL)
        words = [str(word) for word in [*enter, *command]]
        return subprocess.Popen(words, env=self.environment, text=True, **options)

    def run(self, *command, on=None, check=True, user=None, input="", timeout=200):
        """On the controller, which also serves as the login node."""
        if user:
            command = ["setpriv", f"--reuid={user}", "--regid=65534", "--clear-groups", *command]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = self.spawn(*command, on=on, **pipes)
        output, errors = process.communicate(input, timeout)
        assert not check or process.returncode == 0, f"{command}: {output}{errors}"
        return subprocess.CompletedProcess(command, process.returncode, output, errors)

    def in_background(self, action):
        def guarded():
            try:
                action()
            except Exception as error:
                if not self.stopping:
                    self.failures.append(error)

        thread = threading.Thread(target=guarded, daemon=True)
        self.threads.append(thread)
        thread.start()

    def spawn_logged(self, *command, name=None, on=None):
        with open(self.root / f"ctl/{name or command[0]}.log", "a") as log:
            return self.spawn(*command, on=on, stdout=log, stderr=log)

    def await_port(self, port):
        listeners = ("ss", "-Hltn", f"sport = {port}")
        eventually(lambda: self.run(*listeners).stdout, f"port {port}", interval=0.05)

    def start_controller(self):
        self.slurmctld = self.spawn_logged("slurmctld", "-D")
        self.await_port(6817)

    def stop_controller(self, number=signal.SIGTERM):
        pid = (self.root / "ctl/state/pid").read_text().strip()
        self.run("sh", "-c", f"kill -{int(number)} {pid}")

        def has_ended():
            try:
                self.slurmctld.wait(10)
            except subprocess.TimeoutExpired:
                # Before 24.11.6 it can miss an event, and sleep with its state unsaved until the
                # next signal. This is one that it otherwise ignores.
                self.run("sh", "-c", f"kill -CHLD {pid}", check=False)
                return False
            return not self.run("ss", "-Hltn", "sport = 6817").stdout

        eventually(has_ended, "slurmctld to end")

    def start_sharedioctld(self, *wrapper):
        script = "echo $$ >/run/sharedioctld.pid; exec sharedioctld"
        self.sharedioctld = self.spawn_logged(*wrapper, "sh", "-c", script, name="sharedioctld")
        self.await_port(6832)

    def signal_sharedioctld(self, number):
        self.run("sh", "-c", f'kill -{int(number)} "$(cat /run/sharedioctld.pid)"')

    def stop_sharedioctld(self, number=signal.SIGTERM):
        self.signal_sharedioctld(number)
        self.sharedioctld.send_signal(signal.SIGCONT)  # nsenter stops when its child does.
        self.sharedioctld.wait(30)

    def entries(self, *arguments, **options):
        return json.loads(self.sharedio("log", "--json", *arguments, **options).stdout)["entries"]

    def notices(self):
        """What NotifyCommand has been told."""
        path = self.root / "ctl/notified"
        return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []

    def note_state(self):
        """Has slurmctld save its state, and keeps a copy."""
        self.stop_controller()
        shutil.copytree(self.root / "ctl/state", self.root / "ctl/noted", dirs_exist_ok=True)
        self.start_controller()

    def crash_to_noted_state(self, lost=("node_state", "resv_state")):
        """As if slurmctld had crashed before it saved any later change to these files."""
        self.stop_controller()
        time.sleep(1)  # Its start is known to the second.
        for name in lost:
            (self.root / "ctl/state" / name).unlink()
            shutil.copy(self.root / "ctl/noted" / name, self.root / "ctl/state")
        self.start_controller()

    # Hardware

    def _tell_hardware(self, line):
        descriptor = os.open(self.root / "control", os.O_RDWR)
        os.write(descriptor, f"{line}\n".encode())
        os.close(descriptor)

    def _obey_hardware_commands(self):
        with open(os.open(self.root / "control", os.O_RDWR)) as control:
            while not self.stopping and (line := control.readline()) != "stop -\n":
                action, name = line.split()
                machine = self[name]
                self.hardware_log.append((action, name, time.time()))
                # A site's ResumeProgram also reboots a node that is running.
                if action == "reboot" or (action == "resume" and machine.running):
                    machine.reboot_commands.append(time.time())
                    self.in_background(machine.reboot)
                else:
                    self.in_background(machine.power_off if action == "off" else machine.power_on)

    def break_hardware(self, action, how="fail"):
        """Makes a command fail, or hang until the next call and then fail. None mends it."""
        path = self.root / f"broken-{action}"
        path.unlink() if how is None else write(path, how)

    def partition(self, a, b, cut=True):
        """Two daemons cannot reach each other. Other traffic passes, as a job on both needs it."""
        for here, there in ((a, b), (b, a)):
            address = self.address(self[there].number)
            rule = ["to", address, "ipproto", int(socket.IPPROTO_TCP), "dport", 6831, "blackhole"]
            self.run("ip", "-n", here, "rule", "add" if cut else "del", *rule)

    # Slurm

    def scontrol(self, *arguments, **options):
        return self.run("scontrol", *arguments, **options)

    def sharedio(self, *arguments, **options):
        return self.run("sharedio", *arguments, **options)

    def update(self, node, state, reason=None):
        reasons = [f"reason={reason}"] if reason else []
        self.scontrol("update", f"nodename={node}", f"state={state}", *reasons)

    def nodes(self):
        return parse_nodes(self.scontrol("show", "nodes").stdout)

    def node(self, name):
        return parse_nodes(self.scontrol("show", "node", name).stdout)[name]

    def await_node(self, name, *flags, without=(), reason="", timeout=90):
        def matches():
            node = self.node(name)
            fits = node.flags >= set(flags) and not node.flags & set(without)
            return fits and reason in node.reason and node

        try:
            return eventually(matches, f"{name} {flags} without {without} '{reason}'", timeout)
        except AssertionError as error:
            node = self.node(name)
            raise AssertionError(f"{error}, and it is {node.flags} '{node.reason}'") from None

    def await_at_work(self, *names, timeout=90):
        def ready():
            nodes = self.nodes()
            return all(nodes[name].at_work for name in names)

        eventually(ready, f"{names} to be at work", timeout)

    def await_boot(self, name, count=2, timeout=90):
        eventually(lambda: self[name].boot_count >= count, f"boot {count} of {name}", timeout)

    def submit(self, nodes=None, *options, seconds=3600, ranks=None, user=None):
        """A job that dies with its link. `nodes` has commas between, or is None for any node."""
        ranks = ranks or (len(nodes.split(",")) if nodes else 1)
        script = f"{'srun -K ' if ranks > 1 else ''}{self.root}/bin/job {seconds}"
        placement = [f"--nodelist={nodes}"] if nodes else []
        command = ["sbatch", "--parsable", "-o/dev/null", f"-N{ranks}", *placement, *options]
        return Job(self, self.run(*command, "--wrap", script, user=user).stdout.strip())

    def occupy(self, nodes, *options, **keywords):
        return self.submit(nodes, *options, **keywords).await_start(len(nodes.split(",")))

    def jobs_in(self, states):
        return self.run("squeue", "-h", f"--states={states}", "-o", "%i").stdout.split()

    def dead_jobs(self):
        """Jobs that lost their link, or that Slurm ended as failed."""
        logs = (self.root / "jobs").glob("*.log")
        dead = {log.stem for log in logs if "died" in log.read_text()}
        return dead | set(self.jobs_in("FAILED,NODE_FAIL,BOOT_FAIL"))

    def requests_by_type(self):
        """How many of each request slurmctld has served."""
        text = self.run("sdiag").stdout
        return {
            k: int(n) for k, n in re.findall(r"^\s+([A-Z_]+) +\( *\d+\) count:(\d+)", text, re.M)
        }
