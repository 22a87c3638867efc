"""The commands for whoever is on call, which need no sharedioctld."""

import json
import subprocess
import tarfile

import pytest
from controller.tools import QUICK, await_rounds, page
from health.adapter import Adapter
from rig import eventually
from rig.checks import await_waiting

TWO_TRAYS = {"n002": ["n001"], "n004": ["n003"]}


def problems(cluster, *nodes):
    result = cluster.sharedio("status", "--problems", *nodes, check=False)
    return result.returncode, result.stdout.splitlines()


def test_each_tray_that_is_not_at_work_has_one_line(make_cluster):
    cluster = make_cluster(TWO_TRAYS, ["u1"], watch=False)
    job = cluster.occupy("n001", "--time=60")
    cluster.scontrol("reboot", "n002")
    await_waiting(cluster, job)
    end = cluster.run("squeue", "-h", "-o%e").stdout.strip()
    status, [line] = problems(cluster)
    assert (
        status == 0
        and line.startswith("n[001-002]: reboot due")
        and line.endswith(f"Wait until {end}")
    )
    cluster.sharedio("service", "start", "n004", "--reason", "fan")
    cluster.update("u1", "drain", "dimm")
    status, lines = problems(cluster)
    assert status == 1 and lines[2] == line
    assert "fan" in lines[0] and lines[0].endswith("Next: sharedio service end n004")
    assert lines[1].startswith("u1: u1 is drained: dimm")
    assert problems(cluster, "n001") == (0, [line])


@pytest.mark.parametrize("watch", [False, QUICK, {"WatchTime": 600}], ids=["alone", "seen", "late"])
def test_the_dead_daemon_of_a_waiting_reboot_is_named_once(make_cluster, watch):
    cluster = make_cluster(watch=watch)
    job = cluster.occupy("n001")
    cluster.scontrol("reboot", "n002")
    await_waiting(cluster, job)
    cluster["n002"].stop_daemon()
    if watch == QUICK:
        eventually(cluster.notices, "sharedioctld to notice")
    status, lines = problems(cluster)
    [line] = [line for line in lines if "systemctl start sharediod" in line]
    assert status == 1 and line.startswith("n002: ")


def test_status_asks_the_daemons_while_slurmctld_is_down(make_cluster):
    cluster = make_cluster(TWO_TRAYS, slurm={"MessageTimeout": 3})
    cluster.sharedio("service", "start", "n002", "--reason", "fan")
    cluster["n003"].stop_daemon()
    cluster.stop_controller()
    result = cluster.sharedio("status", "--json")
    report = json.loads(result.stdout)
    assert report["slurm_error"] and "what the daemons say" in result.stderr
    assert [node["ready"] for node in report["nodes"]] == [False, False, None, True]
    assert "out for repair" in cluster.sharedio("status", "n002").stdout
    status, lines = problems(cluster)
    assert (
        status == 1
        and lines[0].endswith("Next: start slurmctld")
        and lines[1].startswith("n[001-002]: n002 is out for repair. Next")
        and lines[2].startswith("n003: sharediod")
    )
    assert cluster.entries("n001")[0]["action"] == "service start"


def test_ports_folds_those_that_are_alike(make_cluster):
    def prepare(cluster):
        Adapter(cluster["n004"].sysfs).set("../../fw_ver", "28.36\x1b[2J")
        Adapter(cluster["n003"].sysfs).set("counters/symbol_error", 7)

    cluster = make_cluster(TWO_TRAYS, ["u1"], watch=False, prepare=prepare)
    groups = json.loads(cluster.sharedio("ports", "ALL", "--json").stdout)["groups"]
    assert groups[0]["nodes"] == ["n001", "n002", "u1"] and groups[0]["rate_gbps"] == 400
    assert {g["nodes"][0]: g["errors"] for g in groups[1:]} == {
        "n003": {"symbol_error": 7},
        "n004": {},
    }
    cluster["u1"].stop_daemon()
    result = cluster.sharedio("ports", "ALL", check=False)
    assert result.returncode == 1 and "on u1" in result.stderr
    assert "n[001-002]  mlx5_0/1" in result.stdout and "\x1b" not in result.stdout


def test_a_report_has_each_nodes_own_kernel_log(make_cluster):
    def prepare(cluster):
        script = cluster.root / "bin/dmesg"
        script.write_text(
            '#!/bin/sh\necho "mlx5_core on $(hostname)"; echo usb; echo "mlx5 key=1"\n'
        )
        script.chmod(0o755)

    cluster = make_cluster(TWO_TRAYS, watch=False, prepare=prepare)
    cluster.sharedio("report", "n[001-002]", "-o", "all.tgz")
    with tarfile.open(cluster.root / "jobs/all.tgz") as archive:
        files = {
            m.name.partition("/")[2]: archive.extractfile(m).read().decode()
            for m in archive
            if m.isfile()
        }
    for node in ("n001", "n002"):
        assert files[f"nodes/{node}/kernel.log"] == f"mlx5_core on {node}\n[line removed]\n"
        assert f"node: {node}" in files[f"nodes/{node}/system.txt"]
        assert "mlx5_core/version" in files[f"nodes/{node}/system.txt"]
    assert "nodes/n003/kernel.log" not in files
    result = cluster.sharedio("report", "n001", "--dry-run", user="nobody")
    assert "the kernel's log of n001: only root may" in result.stdout
    cluster["n002"].stop_daemon()
    assert "Left out all of n002" in cluster.sharedio("report", "ALL", "--dry-run").stdout


def test_prometheus_takes_the_fleets_page(make_cluster):
    cluster = make_cluster(watch=QUICK)
    await_rounds(cluster)
    assert "sharedio_protected" in page(cluster)
    subprocess.run(["promtool", "check", "metrics"], input=page(cluster), text=True, check=True)


def test_there_is_no_all_clear_while_nothing_watches(cluster):
    cluster.stop_sharedioctld()
    status, [line] = problems(cluster)
    assert status == 1 and "cannot tell whether the trays are protected" in line


def test_a_host_without_power_is_the_cause_of_its_clients_link(cluster):
    cluster["n002"].power_off()
    cluster.await_node("n001", "DRAIN", reason="link down")
    said = eventually(lambda: cluster.sharedio("doctor", "ALL", check=False).stdout, "")
    assert "n002 holds the adapter, and has lost power" in said and "cable" not in said
