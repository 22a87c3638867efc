"""Dumps of real fabrics, and a real slurmctld on what is made of them."""

import json
import os
import re
import subprocess
from collections import defaultdict
from pathlib import Path

import pytest
from rig.project import SLURM
from topology.fat_tree import Fabric
from topology.tools import (
    DATA,
    SHAREDIO,
    expand,
    islands,
    leaves,
    needs_data,
    nodes_below,
    sharedio,
)

FABRICS = DATA / "fabrics"
# The number of nodes and the exit status. 1 stands for a scan that is partial.
USABLE = {
    "hwloc-avakas.ports": (281, 0),
    "hwloc-plafrim2-subnet0.ports": (96, 0),
    "hwloc-plafrim2-subnet1.ports": (2, 0),
    "ibtopotool-3.ibnd": (5, 1),
    "loginoff-topo.ibnd": (144, 0),
    "selene-compute.ibnd": (469, 0),
    "selene-storage.ibnd": (628, 0),
    "topograph-example.ibnd": (121, 0),
    "treydock-test2.ports": (1, 1),
    "ufm-small.ibnd": (5, 0),
}
SLURM_CONF = """
ClusterName=topology
SlurmctldHost=controller(127.0.0.1)
SlurmUser=root
StateSaveLocation=/run/slurm
SlurmctldPidFile=/run/slurm/pid
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
TopologyPlugin=topology/tree
PartitionName=all Nodes=ALL Default=yes
"""


def with_slurmctld(directory, nodes, topology, *command):
    """`nodes` maps each node to the rest of its line in slurm.conf."""
    lines = [f"NodeName={node} NodeAddr=127.0.0.1 {rest}\n" for node, rest in nodes.items()]
    (directory / "slurm.conf").write_text("".join(lines) + SLURM_CONF)
    (directory / "topology.conf").write_text(topology)
    unshare = ["unshare", "--net", "--uts", "--mount-proc", "--pid", "--kill-child"]
    script = Path(__file__).with_name("with-slurmctld")
    return subprocess.run(
        [*unshare, script, directory, *command],
        env=os.environ | {"PATH": f"{SLURM}/sbin:{SLURM}/bin:{os.environ['PATH']}"},
        check=False,
        capture_output=True,
        text=True,
        timeout=120,
    )


def assert_slurm_reads(directory, topology):
    """slurmctld starts, and has the same nodes below each switch as we do."""
    below = nodes_below(topology)
    nodes = dict.fromkeys(set().union(*below.values()), "")
    shown = with_slurmctld(directory, nodes, topology, "scontrol", "show", "topology")
    assert shown.returncode == 0, shown.stderr
    found = re.findall(r"SwitchName=(\S+) .*Nodes=(\S+)", shown.stdout)
    assert {name: set(expand(hostlist)) for name, hostlist in found} == below
    log = (directory / "slurmctld.log").read_text()
    assert not re.search("lack access|Multiple leaf|Invalid hostnames", log)


def topology(name, *options):
    return sharedio("topology", "--from", FABRICS / name, *options, status=USABLE[name][1])


def hosts_by_switch(text):
    """The first word of each adapter's description, by the switch that it is plugged into."""
    hosts = defaultdict(set)
    for host, switch in re.findall(r'^Ca.*# "(\S+).*\n\[.*?"(S-\w+)"', text, re.MULTILINE):
        hosts[switch].add(host)
    for switch, host in re.findall(r"^CA.* - SW.* (0x\w+) \( '(\S+)", text, re.MULTILINE):
        hosts[switch].add(host)
    return hosts


@needs_data
@pytest.mark.parametrize("name", USABLE)
def test_slurmctld_starts_on_every_usable_dump(name, tmp_path):
    output = topology(name).stdout
    [island] = islands(output)
    assert len(island) == USABLE[name][0]
    wired = hosts_by_switch((FABRICS / name).read_text()).values()
    for nodes in leaves(output).values():
        assert any(nodes <= hosts for hosts in wired)
    assert_slurm_reads(tmp_path, output)


def test_slurmctld_takes_odd_names_splits_and_joins(tmp_path):
    fabric = Fabric()
    fabric.guid = lambda device: 0x9000000000000000 + 4096 * device
    spine = fabric.switch("x" * 64)
    for i, name in enumerate(["", "", "7", "08", "a b=c#d", "s9", "s010", "s" + "9" * 30]):
        fabric.leaf(name, [f"n{i}", f"m{i}.site", f"{i}"], [spine])
    options = ["--ethernet=e[1-2]", "--split=big=n[0-3]", "--join=e[1-2]", "--join=s9,s010"]
    output = sharedio("topology", "--from=-", *options, stdin=fabric.dump()).stdout
    assert len(islands(output)) == 3
    assert_slurm_reads(tmp_path, output)


def test_slurm_gives_the_nodes_their_host_names_and_their_features(tmp_path):
    fabric = Fabric()
    fabric.leaf("leaf", ["n1", "box2", "n3", "oss1"])
    (tmp_path / "dump").write_text(fabric.dump())
    nodes = {"n1": "Features=zen4,big", "n2": "NodeHostname=box2 Features=zen4"}
    nodes |= {"n3": "Features=zen", "n4": ""}
    options = ["--from", tmp_path / "dump", "--slurm-nodes", "--split-by-feature=zen"]
    before = "SwitchName=old Nodes=n[1-4]\n"
    result = with_slurmctld(tmp_path, nodes, before, SHAREDIO, "topology", *options)
    assert result.returncode == 1, result.stderr
    assert leaves(result.stdout) == {"leaf": {"n1", "n2"}, "leaf-zen": {"n3"}, "alone-n4": {"n4"}}
    assert re.search("not on the fabric.*: n4$", result.stderr, re.MULTILINE)
    assert "not among the nodes: oss1" in result.stderr


@needs_data
@pytest.mark.parametrize("name", ["loginoff-topo.ibnd", "hwloc-plafrim2-subnet0.ports"])
def test_a_dump_from_a_terminal_log_gives_the_same_bytes(name):
    clean = (FABRICS / name).read_text()
    for tab in ["    ", ""]:
        saved = f"Last login: today\n[root@n1 ~]# ibnetdiscover\n{clean}[root@n1 ~]# "
        saved = saved.replace("\t", tab).replace("\n", "\r\n")
        assert sharedio("topology", "--from", "-", stdin=saved).stdout == topology(name).stdout


@needs_data
@pytest.mark.parametrize("percent", [1, 30, 60, 99])
def test_a_cut_off_dump_prints_no_tree(percent):
    text = (FABRICS / "topograph-example.ibnd").read_text()
    result = sharedio("topology", "--from", "-", stdin=text[: len(text) * percent // 100], status=2)
    assert re.search(r"standard input:\d+: .*cut off", result.stderr)
    assert result.stdout == ""


@needs_data
def test_a_scan_that_saw_only_its_own_adapter_is_refused():
    result = sharedio("topology", "--from", FABRICS / "topograph-example-bad.ibnd", status=2)
    assert "has no link to any switch" in result.stderr


@needs_data
def test_a_scan_that_timed_out_is_reported_as_partial():
    assert "ibnd:1: the scan is partial" in topology("ibtopotool-3.ibnd").stderr


@needs_data
def test_leaves_with_only_storage_are_pruned():
    everything = leaves(topology("selene-storage.ibnd").stdout)
    compute = {node for nodes in everything.values() for node in nodes if node.startswith("luna")}
    result = topology("selene-storage.ibnd", "--nodes", ",".join(compute))
    assert islands(result.stdout) == {frozenset(compute)}
    pruned = {name for name, nodes in everything.items() if not nodes & compute}
    assert len(pruned) > 10
    assert not pruned & nodes_below(result.stdout).keys()
    assert "ai400x-[001-160]" in result.stderr


@needs_data
def test_three_real_levels_keep_their_four_pods():
    report = json.loads(topology("selene-compute.ibnd", "--json").stdout)
    pods = [s for s in report["switches"] if s["name"].startswith("CSPINE")]
    assert [len(pod["switches"]) for pod in pods] == [7, 7, 4, 7]
    assert report["left_out"]["aggregation_nodes"] == 666


@needs_data
def test_hosts_on_two_fabrics_go_to_the_larger_unless_a_filter_says_otherwise():
    both = ["--from", FABRICS / "selene-storage.ibnd"]
    default = leaves(topology("selene-compute.ibnd", *both).stdout)
    assert "luna-0001" in default["LG01-01"]
    assert "ai400x-005" in default["SLG01-14"]
    storage = leaves(topology("selene-compute.ibnd", *both, "--adapter", "mlx5_4").stdout)
    assert all(name.startswith("SLG") for name in storage)


@needs_data
def test_what_is_no_node_is_left_out_and_listed():
    result = topology("topograph-example.ibnd")
    assert not re.search("Mellanox|MT4129|localhost", result.stdout)
    assert "40 aggregation nodes" in result.stderr
    assert "72 unnamed adapters" in result.stderr


@needs_data
def test_a_real_sites_file_is_read_by_check():
    site = DATA / "slurm/janus-topology.conf"
    fabric = Fabric()
    spine = fabric.switch("spine", 128)
    for i, nodes in enumerate(leaves(site.read_text()).values()):
        fabric.leaf(f"leaf{i}", sorted(nodes), [spine])
    result = sharedio("topology", "--from", "-", "--check", site, stdin=fabric.dump())
    assert "matches the fabric" in result.stdout
