"""The doctor and the daemon on ibsim, with real opensm."""

import json
import re
import signal
import subprocess

import pytest
from health.adapter import SHAREDIO, LoneDaemon, codes
from rig import eventually
from topology.fat_tree import Fabric, ibsim

HOSTS = ["n1", "n2", "n3", "n4", "n5", "admin\x1b[31m`id`"]
OPENSM_CONF = "sminfo_polling_timeout 1000\npolling_retry_number 2\nsweep_on_trap FALSE\n"


class Subnet:
    """Commands run on n1.

    The kernel times out a datagram that gets no answer, and ibsim does not: the opensm that sent it
    waits for ever. So no manager may be asked anything while it starts or dies.
    """

    def __init__(self, fabric, simulator):
        self.fabric = fabric
        self.simulator = simulator
        self.managers = []
        self.conf = simulator.directory / "doctor.conf"
        self.conf.touch()

    def port_of(self, host):
        return self.fabric.id(1 + HOSTS.index(host))

    def start_manager(self, host, priority):
        home = self.simulator.directory / f"opensm{len(self.managers)}"
        home.mkdir()
        (home / "conf").write_text(OPENSM_CONF)
        (home / "log").touch()
        settings = [f"SIM_HOST={self.port_of(host)}", f"OSM_CACHE_DIR={home}"]
        options = ["-F", home / "conf", "-f", home / "log", "--dump_files_dir", home]
        command = self.simulator.command(*settings, "opensm", *options, "-p", str(priority), "-s2")
        self.managers.append(subprocess.Popen(command, stdout=subprocess.DEVNULL))
        eventually(
            lambda: re.search("Entering (MASTER|STANDBY)", (home / "log").read_text()),
            f"opensm on {host}",
        )
        self.managers[0].send_signal(signal.SIGHUP)  # The sweep that the trap did not start.
        eventually(
            lambda: (
                self.simulator.run("saquery", "SMIR").stdout.count("GUID") == len(self.managers)
            ),
            f"the master to know of {host}",
        )

    def kill_master(self):
        master, *standbys = self.managers
        for standby in standbys:
            standby.send_signal(signal.SIGSTOP)
        self.simulator.run("sminfo")  # It is answered after whatever they had asked.
        master.kill()
        master.wait()
        for standby in standbys:
            standby.send_signal(signal.SIGCONT)

    def doctor(self, *options):
        command = [SHAREDIO, "--config", self.conf, "doctor", "--local", *options]
        return self.simulator.run(*command)

    def await_findings(self, *wanted):
        def matches():
            result = self.doctor("--json")
            report = json.loads(result.stdout)
            print(report)
            if codes(report) == list(wanted) and "subnet managers" not in str(report["skipped"]):
                assert result.returncode == (1 if wanted else 0)
                return report

        return eventually(matches, f"the findings {wanted}", interval=0.5)["findings"]


@pytest.fixture
def subnet(tmp_path):
    fabric = Fabric()
    fabric.leaf("leaf", HOSTS)
    with ibsim(fabric, tmp_path) as simulator:
        subnet = Subnet(fabric, simulator)
        yield subnet
        for manager in subnet.managers:
            manager.kill()
            manager.wait()


def test_no_manager_then_a_healthy_fabric_then_a_dead_manager(subnet):
    [finding] = subnet.await_findings("no-manager")
    assert "INIT" in finding["seen"]
    subnet.start_manager("n2", 1)
    subnet.await_findings()
    subnet.kill_master()
    subnet.await_findings("manager-silent")
    assert subnet.doctor("--check").returncode == 0, "a silent manager must drain no node"


def test_two_managers_are_right_and_five_are_named_as_text(subnet):
    subnet.start_manager("n2", 9)
    subnet.await_findings()
    subnet.start_manager("n3", 8)
    subnet.await_findings()
    for host in HOSTS[3:]:
        subnet.start_manager(host, 1)
    eventually(lambda: "5 subnet managers" in subnet.doctor().stdout, "five managers")
    text = subnet.doctor().stdout
    assert all(f"{host} HCA-1" in text for host in HOSTS[1:5])
    assert "admin\\x1b[31m`id`" in text


def test_a_master_in_a_tray_is_named(subnet):
    subnet.conf.write_text("Trays=n[3-4]\n")
    subnet.start_manager("n3", 1)
    assert subnet.await_findings("master-on-compute-node")[0]["nodes"] == ["n3"]


def test_an_unplugged_link(subnet):
    subnet.start_manager("n2", 1)
    subnet.await_findings()
    subnet.simulator.console(f'Unlink "{subnet.port_of("n1")}"')
    assert "DOWN" in subnet.await_findings("port-down")[0]["seen"]
    subnet.simulator.console(f'ReLink "{subnet.port_of("n1")}"')
    subnet.await_findings()


def test_rising_symbol_errors(subnet):
    subnet.start_manager("n2", 1)
    subnet.await_findings()
    command = [SHAREDIO, "--config", subnet.conf, "doctor", "--local", "--json", "--watch", "3"]
    with subprocess.Popen(subnet.simulator.command(*command), stdout=subprocess.PIPE) as doctor:
        port, errors = subnet.port_of("n1"), 0
        while doctor.poll() is None:
            errors += 5
            subnet.simulator.console(
                f'PerformanceSet "{port}"[1] PortCounters.SymbolErrorCounter={errors}'
            )
        [finding] = json.load(doctor.stdout)["findings"]
    assert (finding["code"], finding["severity"]) == ("errors", "fault")
    assert "symbol_error +" in finding["seen"]
    assert subnet.await_findings("errors")[0]["severity"] == "warning"


def test_the_daemon_sees_a_failover(subnet, tmp_path):
    subnet.start_manager("n2", 9)
    subnet.await_findings()
    subnet.start_manager("n3", 1)
    # ibsim's sysfs is a still picture, so the daemon has a tree of its own, and only its survey of
    # the managers is live.
    home = tmp_path / "n1"
    home.mkdir()
    daemon = LoneDaemon(home, "ManagerCheckTime=1", enter=subnet.simulator.command())
    daemon.adapter.device.rename(daemon.adapter.device.with_name("ibsim0"))
    with daemon:

        def managers():
            return daemon.health()["ports"][0]["survey"]["managers"]

        eventually(lambda: len(managers()) == 2, "the standby")
        subnet.kill_master()
        [event] = daemon.await_events("failover")
        assert "the master is now n3 HCA-1" in event["text"]
        assert codes(daemon.doctor()) == ["failover"]


DROP_QUERIES = """
#include <dlfcn.h>
#include <infiniband/umad.h>
int umad_send(int port, int agent, void* umad, int length, int timeout, int retries) {
  const unsigned char* mad = umad_get_mad(umad);
  if (mad[1] == 3 && mad[17] != 1) return 0; /* Subnet administration, but not ClassPortInfo. */
  __typeof__(umad_send)* send = dlsym(RTLD_NEXT, "umad_send");
  return send(port, agent, umad, length, timeout, retries);
}
"""


def test_a_manager_that_drops_untrusted_queries_is_not_dead(subnet, tmp_path):
    """Only NVIDIA's manager has sa_enhanced_trust_model, so we drop the queries on their way."""
    library = tmp_path / "drop.so"
    compiler = ["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", "-xc", "-", "-o", library]
    subprocess.run(compiler, input=DROP_QUERIES, text=True, check=True)
    subnet.start_manager("n4", 1)
    subnet.await_findings()

    def report():
        doctor = [SHAREDIO, "--config", subnet.conf, "doctor", "--local", "--json"]
        script = f'LD_PRELOAD="$LD_PRELOAD {library}" exec "$@"'
        return json.loads(subnet.simulator.run("sh", "-c", script, "sh", *doctor).stdout)

    seen = report()
    assert codes(seen) == []
    assert "sa_enhanced_trust_model" in str(seen["skipped"])
    subnet.kill_master()
    assert codes(report()) != []
