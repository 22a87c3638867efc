"""How a node finds its name in Slurm, and what an admin may call nodes."""

import json
import re

import pytest
from rig import eventually
from rig.checks import await_one_reboot, await_waiting


def rename(cluster, node, hostname, alias=False):
    """slurmd is given the node's name with -N all the same."""
    (cluster[node].home / "hostname").write_text(hostname)
    hosts = cluster.root / "hosts"
    line = f" {node} {hostname}\n" if alias else f" {node}\n127.0.1.1 {hostname}\n"
    hosts.write_text(hosts.read_text().replace(f" {node}\n", line))


def reboot_safely(cluster):
    job = cluster.occupy("n001")
    cluster.scontrol("reboot", "n002")
    await_waiting(cluster, job)
    job.finish()
    await_one_reboot(cluster)


@pytest.mark.parametrize("hostname", ["n002-mgmt", "right.example.org"])
def test_a_host_finds_its_name_by_an_alias(make_cluster, hostname):
    reboot_safely(make_cluster(prepare=lambda c: rename(c, "n002", hostname, alias=True)))


@pytest.mark.parametrize("daemon", ["runs", "is dead"])
def test_a_node_that_cannot_find_its_name_does_not_reboot(make_cluster, daemon):
    cluster = make_cluster(prepare=lambda cluster: rename(cluster, "n002", "nameless"))
    host = cluster["n002"]
    assert "NodeName" in host.run("sharedio", "status").stdout
    if daemon == "is dead":
        host.stop_daemon()
    job = cluster.occupy("n001")
    assert "NodeName" in host.run("sharedio-reboot", "--dry-run", check=False).stderr
    cluster.scontrol("reboot", "n002")
    logs = ("slurmd", "slurmd-file")
    eventually(
        lambda: re.search("reboot request|Reboot power action", "".join(map(host.log, logs))),
        "the gate's call",
    )
    eventually(lambda: not host.run("pgrep", "sharedio-reboot", check=False).stdout, "its end")
    assert not host.reboot_commands
    job.finish()


def test_a_site_gives_the_name_outright(make_cluster):
    def prepare(cluster):
        rename(cluster, "n002", "nameless")
        (cluster.root / "etc/sharedio.conf.d/names.conf").write_text(
            "nodename = n002  NodeHostname=Nameless.example.org\r\n"
        )

    cluster = make_cluster(prepare=prepare)
    assert cluster["n001"].status()["node"] == "n001"
    reboot_safely(cluster)


def test_a_name_without_its_machine_is_refused(cluster):
    for line in [
        "NodeName=n001",
        "NodeName=n[1-2] NodeHostname=a",
        "NodeName=n[1-2] NodeHostname=a,A",
    ]:
        (cluster.root / "etc/sharedio.conf.d/names.conf").write_text(line)
        result = cluster.sharedio("trays", check=False)
        assert (result.returncode, "names.conf:1: " in result.stderr) == (2, True)


def test_every_program_on_a_node_goes_by_its_name_in_slurm(make_cluster):
    def prepare(cluster):
        (cluster["n002"].home / "hostname").write_text("right")

    cluster = make_cluster(
        slurm_lines="NodeName=n001 CPUs=2\nNodeName=n002 NodeHostname=right NodeAddr=n002 CPUs=2",
        prepare=prepare,
    )
    reboot_safely(cluster)
    assert "NodeName=n002" in cluster["n002"].run("sharedio", "features").stdout
    assert "sharedio_host" in cluster.node("n002").fields["ActiveFeatures"]
    assert "partner" not in cluster.sharedio("doctor", "ALL", check=False).stdout


def test_a_daemon_learns_its_name_from_the_first_job(make_cluster):
    cluster = make_cluster(prepare=lambda cluster: rename(cluster, "n002", "nameless"))
    cluster.run("srun", "-w", "n002", "true")
    assert cluster["n002"].status()["role"] == "host"
    cluster["n002"].stop_daemon()
    cluster["n002"].start_daemon()
    eventually(lambda: cluster["n002"].status()["node_confirmed"], "the name after a restart")


def test_nodes_are_named_in_every_way_that_scontrol_takes(make_cluster):
    def prepare(cluster):
        (cluster["n005"].home / "hostname").write_text("five")
        (cluster.root / "etc/topology.conf").write_text(
            "SwitchName=leaf1 Nodes=n[001-002]\nSwitchName=leaf2 Nodes=n[003-005]\n"
            "SwitchName=top Switches=leaf[1-2]\n"
        )

    cluster = make_cluster(
        unpaired=["n003", "n004", "n005"],
        slurm={"TopologyPlugin": "topology/tree"},
        slurm_lines="NodeName=n[001-003] CPUs=2\nNodeName=n004 CPUs=2 Features=gpu\n"
        "NodeName=n005 NodeHostname=five NodeAddr=n005 CPUs=2\n"
        "NodeSet=listed Nodes=n[003,005]\nNodeSet=gpus Feature=gpu\n",
        prepare=prepare,
    )
    eventually(lambda: cluster["n005"].status()["node"] == "n005", "its name")

    def selected(word):
        groups = json.loads(cluster.sharedio("features", "--json", word).stdout)["groups"]
        nodes = json.loads(cluster.sharedio("status", "--json", word).stdout)["nodes"]
        named = {node["node"] for node in nodes}
        assert {node for group in groups for node in group["nodes"]} == named
        return "".join(sorted(name[-1] for name in named))

    assert selected("listed") == "35"
    assert selected("gpus,n003") == "34"
    assert selected("n003 n004") == "34"
    assert selected("five") == "5"
    assert selected("all") == "12345"
    assert selected("feature{gpu}") == "4"
    assert selected("switch{leaf[1-2]}") == selected("switch{top}") == "12345"
    assert selected("switchwith{n004}") == "345"
    for word in ["nowhere", "feature{none}", "switch{leaf3}", "rack{1}", "switch{leaf1"]:
        result = cluster.sharedio("service", "start", "--reason=x", word, check=False)
        assert (result.returncode, word[:4] in result.stderr) == (2, True), result.stderr
    cluster.sharedio("service", "start", "--reason=fan", "gpus")
    assert [name for name, node in cluster.nodes().items() if not node.at_work] == ["n004"]
