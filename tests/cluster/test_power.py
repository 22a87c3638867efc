"""sharedio power, when a BMC or Slurm lets it down. test_outages.py has the plain case."""

import subprocess

import pytest
from rig import eventually
from rig.checks import await_rest

TWO_TRAYS = {"n002": ["n001"], "n004": ["n003"]}


def actions(cluster):
    return [f"{action} {node}" for action, node, _ in cluster.hardware_log]


def use_bmc(cluster, cases, **conf):
    """`cases` are branches of a shell's `case` on "on n001" or "off n001", for the odd BMCs."""
    bmc = cluster.root / "bin/bmc"
    bmc.write_text(f'#!/bin/sh\ncase "$*" in {cases} *) exec hardware "$@" ;; esac\n')
    bmc.chmod(0o755)
    cluster.write_conf({"PowerOnCommand": f'"{bmc} on"', "PowerOffCommand": f'"{bmc} off"'} | conf)


def test_a_tray_that_fails_is_named_and_holds_up_no_other(make_cluster):
    cluster = make_cluster(TWO_TRAYS)
    hangs = "until [ -e done ]; do sleep 0.1; done; echo no session >&2; exit 1"
    use_bmc(cluster, f'"off n001") {hangs} ;;')
    off = cluster.spawn("sharedio", "power", "off", "ALL", "--reason=heat", stderr=subprocess.PIPE)
    eventually(lambda: actions(cluster) == ["off n003", "off n004"], "the other tray")
    assert "n001 awaits power-off, by root: heat" in cluster.node("n001").reason
    (cluster.root / "jobs/done").touch()
    errors = off.communicate()[1]
    assert off.returncode == 1 and cluster["n002"].running
    assert "n001 failed to power off: PowerOffCommand for n001 exited with 1: no session" in errors
    assert "n002 failed to power off: its client n001 may still run" in errors
    for name, node in cluster.nodes().items():
        state = "failed to power off" if cluster[name].running else "is powered off by root: heat"
        assert "DRAIN" in node.flags and f": {name} {state}" in node.reason

    use_bmc(cluster, '"on n004") exit 1 ;;')
    on = cluster.sharedio("power", "on", "ALL", check=False)
    assert on.returncode == 1 and "n003 failed to power on: its host n004 is not up" in on.stderr
    assert "on n003" not in actions(cluster)
    cluster.await_at_work("n001", "n002")
    cluster.await_node("n004", "DRAIN", reason="n004 failed to power on (PowerOnCommand")


def test_a_client_that_failed_to_power_on_stays_out_after_an_abandoned_cycle(make_cluster):
    cluster = make_cluster({"n002": ["n001"]})
    use_bmc(cluster, '"on n001") exit 1 ;;')
    assert cluster.sharedio("power", "cycle", "n002", check=False).returncode == 1
    cluster.await_at_work("n002")
    cluster.occupy("n002")
    again = cluster.sharedio("power", "cycle", "n002", "--timeout", "2", check=False)
    assert "Nothing was powered off" in again.stdout
    cluster.await_node("n001", "DRAIN", reason="n001 failed to power on")
    assert "sharedio power on n001" in cluster.sharedio("status", "--problems", check=False).stdout
    use_bmc(cluster, "")
    cluster.sharedio("power", "on", "n001")
    cluster.await_at_work("n001")


def test_a_client_whose_bmc_fails_keeps_no_other_client_out(make_cluster):
    cluster = make_cluster({"n003": ["n001", "n002"]}, tray_options="ClientPolicy=power-off")
    use_bmc(cluster, '"on n001") echo no session >&2; exit 1 ;;')
    cluster.scontrol("reboot", "n003")
    cluster.await_node("n001", "DRAIN", reason="failed: n001 may be off")
    cluster.await_at_work("n002", "n003")
    assert actions(cluster).count("on n002") == 1
    problems = cluster.sharedio("status", "--problems", check=False).stdout
    assert "PowerOnCommand for n001 exited with 1: no session. Next: mend that" in problems
    use_bmc(cluster, "")
    cluster.await_at_work("n001")


def test_a_cancel_frees_a_tray_whose_client_has_a_dead_bmc_and_runs_on(make_cluster):
    cluster = make_cluster({"n003": ["n001", "n002"]}, tray_options="ClientPolicy=power-off")
    use_bmc(cluster, '*" n002") exit 1 ;;')
    cluster.scontrol("reboot", "n003")
    cluster.await_node("n003", "DRAIN", reason="cannot reboot: PowerOffCommand for n002")
    cluster.sharedio("cancel", "n003")
    cluster.await_at_work("n001", "n003")
    cluster.await_node("n002", "DRAIN", reason="failed: n002 may be off")
    cluster.await_at_work("n002", timeout=150)
    assert actions(cluster) == ["off n001", "on n001"]


def test_a_node_that_still_runs_is_not_off(make_cluster):
    cluster = make_cluster(TWO_TRAYS)
    use_bmc(cluster, '"off n001" | "off n003") ;;', CommandTimeout=2, ResetWaitTime=0)
    cluster["n003"].stop_daemon()
    result = cluster.sharedio("power", "cycle", "ALL", check=False)
    assert result.returncode == 1 and not cluster.hardware_log
    assert "n[001,003] failed to power off: it still answers" in result.stderr
    assert all("failed to power off" in node.reason for node in cluster.nodes().values())


def test_force_keeps_the_order_without_the_controller(make_cluster):
    cluster = make_cluster(slurm={"MessageTimeout": 2})
    force = ["--force", "--reason=leak"]
    # Slurm's refusal of a user is not its absence.
    assert cluster.sharedio("power", "off", "n002", *force, user=65534, check=False).returncode == 1
    cluster.stop_controller()
    assert cluster.sharedio("power", "off", "n002", check=False).returncode == 1
    assert cluster.sharedio("power", "off", "main", *force, check=False).returncode == 2
    assert not cluster.hardware_log
    assert "Slurm does not know" in cluster.sharedio("power", "off", "ALL", *force).stderr
    cluster.sharedio("power", "on", "n002", *force)
    expected = ["off n001", "off n002", "on n002", "on n001"]
    eventually(lambda: actions(cluster) == expected, "the client to start last")


def test_a_tray_that_is_off_starts_whole_without_its_comments_and_service_end_names_it(cluster):
    cluster.sharedio("power", "off", "n002", "--reason=cooling")
    cluster.update("n001", "drain", "bad dimm")
    cluster.scontrol("update", "nodename=n001,n002", "comment=ticket 99")
    cluster.sharedio("power", "on", "n002")
    cluster.await_boot("n001")
    cluster.sharedio("power", "off", "n002", "--reason=cooling")
    ended = cluster.sharedio("service", "end", "n002", "--no-wait")
    assert "If it is off: sharedio power on n[001-002]" in ended.stdout


def test_on_starts_the_clients_of_an_off_that_slurm_never_heard_of(make_cluster):
    cluster = make_cluster({"n003": ["n001", "n002"]})
    cluster.scontrol("update", "nodename=n002", "state=drain", "reason=bad dimm")
    for node in ("n001", "n002", "n003"):
        cluster.run("hardware", "off", node)
    eventually(lambda: not any(cluster[node].running for node in ("n001", "n002", "n003")), "off")
    cluster.sharedio("power", "on", "n003")
    assert [action for action in actions(cluster) if "on " in action] == ["on n003", "on n001"]


def test_force_does_not_wait_for_the_job_of_a_dead_node(make_cluster):
    cluster = make_cluster(TWO_TRAYS)
    job = cluster.occupy("n001")
    cluster["n001"].power_off()
    result = cluster.sharedio("power", "off", "ALL", "--force", "--reason=water leak")
    assert f"Not waiting any longer for job {job.id}" in result.stdout
    assert not any(machine.running for machine in cluster.machines.values())


def test_nodes_that_have_not_reported_since_a_restart_are_given_back(cluster):
    cluster.stop_controller()
    for machine in cluster.machines.values():
        machine.power_off()
    cluster.start_controller()
    result = cluster.sharedio("power", "off", "n002", "--timeout=1", check=False)
    assert "Nothing was powered off" in result.stdout, result.stderr
    assert not any("DRAIN" in node.flags for node in cluster.nodes().values())


@pytest.mark.parametrize("command", ["service", "power"])
@pytest.mark.parametrize("return_to_service", [0, 2])
def test_a_tray_returns_that_was_off_for_longer_than_slurmd_timeout(
    make_cluster, return_to_service, command
):
    cluster = make_cluster(slurm={"SlurmdTimeout": 10, "ReturnToService": return_to_service})
    cluster.update("n001", "drain", "dimm")
    if command == "service":
        cluster.sharedio("service", "start", "n002", "--reason=fan")
        for name in ("n001", "n002"):
            cluster[name].power_off()
    else:
        cluster.sharedio("power", "off", "n002")
    for name in cluster.machines:
        cluster.await_node(name, "DOWN", "DRAIN")
    assert "held" in cluster.sharedio("status", "--problems", "--json", check=False).stdout
    if command == "service":
        for name in ("n002", "n001"):
            cluster[name].power_on()
        cluster.sharedio("service", "end", "n002")
    else:
        cluster.sharedio("power", "on", "n002")
    cluster.await_at_work("n002")
    await_rest(cluster)
    assert cluster.await_node("n001", "DRAIN", without=["DOWN"]).reason == "dimm"


@pytest.mark.parametrize("return_to_service", [1, 2])
def test_a_drain_keeps_a_node_out_that_slurm_has_set_down_in_a_repair(
    make_cluster, return_to_service
):
    """With 2, Slurm ends any DOWN, so the drain must come once the node runs. See limits.md."""
    cluster = make_cluster(slurm={"SlurmdTimeout": 10, "ReturnToService": return_to_service})
    cluster.sharedio("service", "start", "n002", "--reason=fan")
    cluster.sharedio("power", "off", "n002")
    for name in cluster.machines:
        cluster.await_node(name, "DOWN", "DRAIN")
    cluster.update("n002", "drain", "psu")
    cluster.sharedio("power", "on", "n002")
    if return_to_service == 2:
        cluster.await_node("n002", "DRAIN", without=["DOWN"])
        cluster.update("n002", "drain", "psu again")
    ended = cluster.sharedio("service", "end", "n002")
    assert "n002 stays out for another cause: psu" in ended.stdout
    cluster.await_at_work("n001")
    assert not cluster.node("n002").at_work


@pytest.mark.parametrize("when", ["while it is off", "as it boots"])
def test_a_tray_that_is_resumed_without_power_still_returns(make_cluster, when):
    cluster = make_cluster({"n002": ["n001"]}, slurm={"SlurmdTimeout": 10})
    cluster.sharedio("power", "off", "n002")
    if when == "while it is off":
        cluster.update("n[001-002]", "resume")
        for name in cluster.machines:
            cluster.await_node(name, "DOWN", without=["DRAIN"])
    else:
        cluster["n001"].boot_time = 15
    on = cluster.spawn("sharedio", "power", "on", "n002", stdout=subprocess.PIPE)
    if when == "as it boots":
        cluster.await_node("n001", "DRAIN", reason="returning")
        cluster.update("n001", "resume")
    assert "stays out" not in on.communicate()[0] and on.returncode == 0
    cluster.await_boot("n001")
    assert cluster.submit("n001", seconds=1).await_end() == "COMPLETED"
    cluster.await_at_work("n001", "n002")


def test_a_failure_shows_in_a_repair_and_a_second_try_waits_for_no_host_that_is_off(make_cluster):
    cluster = make_cluster(TWO_TRAYS)
    cluster.sharedio("service", "start", "n002", "--reason=fan")
    use_bmc(cluster, '"off n002") exit 1 ;;')
    assert cluster.sharedio("power", "off", "ALL", check=False).returncode == 1
    cluster.await_node("n002", "DRAIN", reason="failed: n002 failed to power off")
    problems = cluster.sharedio("status", "--problems", check=False)
    assert "n002 failed to power off" in problems.stdout
    use_bmc(cluster, "")
    assert "n004 does not answer" not in cluster.sharedio("power", "off", "ALL").stdout
    assert not cluster["n002"].running
    cluster.sharedio("power", "on", "ALL")
    cluster.await_at_work("n003", "n004")
    cluster.await_node("n002", "DRAIN", reason="out for repair")
