"""Slurm's power saving, through sharedio-suspend and sharedio-resume."""

import signal
import subprocess
import time

import pytest
from rig import eventually
from rig.checks import await_one_reboot, await_rest, needs_sbatch_reboot
from rig.cluster import slurm_release
from rig.rolls import Roll, script

COMMANDS = {
    "SuspendCommand": '"{root}/bin/hardware off"',
    "ResumeCommand": '"{root}/bin/hardware resume"',
}
SLURM = {
    "SuspendProgram": "{root}/prefix/sbin/sharedio-suspend",
    "ResumeProgram": "{root}/prefix/sbin/sharedio-resume",
    "SuspendTime": 3600,
    "SuspendTimeout": 5,
    "ResumeTimeout": 60,
    "SlurmctldParameters": "power_save_interval=1",
}


@pytest.fixture
def cluster(make_cluster):
    cluster = make_cluster(slurm=SLURM, conf=COMMANDS)
    yield cluster
    assert "not resumed by ResumeTimeout" not in (cluster.root / "ctl/slurmctld.log").read_text()


def actions(cluster):
    return [f"{action} {node}" for action, node, _ in cluster.hardware_log]


def power_down(cluster, *names):
    cluster.update(",".join(names), "power_down")
    for name in names:
        cluster.await_node(name, "POWERED_DOWN", without=["POWERING_DOWN"])


def test_a_host_goes_off_with_its_last_client_and_comes_on_first(cluster):
    job = cluster.occupy("n001")
    power_down(cluster, "n002")
    job.finish()
    assert not cluster.hardware_log
    power_down(cluster, "n001")
    eventually(lambda: actions(cluster) == ["off n001", "off n002"], "both to be off")
    assert cluster.submit("n001", seconds=1).await_end(timeout=150) == "COMPLETED"
    assert actions(cluster)[2:] == ["resume n002", "resume n001"]
    cluster.await_at_work("n001", "n002")
    await_rest(cluster)


def test_a_host_that_stays_off_holds_up_no_other_trays_client(make_cluster):
    trays = {"n002": ["n001"], "n004": ["n003"]}
    cluster = make_cluster(trays, slurm=SLURM | {"ResumeTimeout": 600}, conf=COMMANDS)
    power_down(cluster, *cluster.machines)
    eventually(lambda: not any(m.running for m in cluster.machines.values()), "all to be off")
    cluster["n004"].boots = False
    cluster.update("n001,n003", "power_up")
    cluster.await_boot("n001")
    assert "resume n004" in actions(cluster) and "resume n003" not in actions(cluster)


def test_a_whole_tray_sleeps_through_a_service_and_wakes_in_order(cluster):
    power_down(cluster, "n001", "n002")
    eventually(lambda: not cluster["n002"].running, "the host to be off")
    cluster.sharedio("service", "start", "n002", "--reason=fan")
    cluster.sharedio("service", "end", "n002", "--no-wait")
    assert cluster.submit("n001,n002", seconds=1).await_end(timeout=150) == "COMPLETED"
    assert actions(cluster) == ["off n001", "off n002", "resume n002", "resume n001"]


def test_a_sleeping_tray_that_boots_as_its_repair_ends_is_not_left_down(cluster):
    """It gets power as it is pushed back in, and Slurm has not asked for these boots."""
    cluster.sharedio("service", "start", "n002", "--reason=fan")
    power_down(cluster, "n001", "n002")
    for name in ("n001", "n002"):
        cluster.await_node(name, "DRAIN", reason="fan")
        cluster[name].power_off()
    cluster.sharedio("service", "end", "n002", "--no-wait")
    for name in ("n002", "n001"):
        cluster[name].power_on()
    for name in ("n002", "n001"):
        cluster.await_node(name, without=["POWERED_DOWN"])
    cluster.await_at_work("n001", "n002")
    await_rest(cluster)


def test_a_drain_that_follows_the_repair_of_a_sleeping_tray_outlasts_its_wake_up(cluster):
    """22.05 erases the reason of a node that it wakes, so nothing there says whose drain it is."""
    power_down(cluster, "n001", "n002")
    eventually(lambda: not cluster["n002"].running, "the host to be off")
    cluster.sharedio("service", "start", "n002", "--reason=fan")
    cluster.sharedio("service", "end", "n002", "--no-wait")
    cluster.update("n002", "drain", "bad dimm")
    problems = cluster.sharedio("status", "--problems", check=False)
    assert "n002 is drained: bad dimm" in problems.stdout
    cluster.update("n001,n002", "power_up")
    cluster.await_at_work("n001")
    eventually(lambda: "cycled" not in cluster.node("n002").comment, "our note to go")
    cluster.await_node("n002", "DRAIN", without=["POWERING_UP"])


def test_no_job_wakes_a_tray_that_is_powered_off(cluster):
    cluster.sharedio("power", "off", "n002", "--reason=water leak")
    power_down(cluster, "n001", "n002")  # Slurm takes the drains off.
    for name in ("n001", "n002"):
        cluster.await_node(name, "DRAIN", reason="water leak")
    cluster.update("n001", "resume")
    job = cluster.submit("n001", seconds=1)
    cluster.await_node("n001", "DRAIN", without=["POWERING_UP"], reason="water leak")
    assert job.state() != "RUNNING"
    assert all(action.startswith("off") for action in actions(cluster))
    cluster.sharedio("power", "on", "n002")
    assert cluster.submit("n001,n002", seconds=1).await_end(timeout=150) == "COMPLETED"


def test_power_on_of_a_sleeping_tray_leaves_nothing_down(cluster):
    """Slurm has not asked for these boots, and erases each node's reason as it registers."""
    power_down(cluster, "n001", "n002")
    eventually(lambda: not cluster["n002"].running, "the host to be off")
    cluster.update("n001", "drain", "bad dimm")
    cluster.sharedio("power", "on", "n[001-002]")
    cluster.await_at_work("n002")
    cluster.await_node("n001", "DRAIN", without=["DOWN"], reason="bad dimm")
    await_rest(cluster)


@pytest.mark.skipif(slurm_release() >= (24, 11), reason="24.11 keeps it without slurmdbd")
def test_slurm_alone_erases_the_reason_of_a_sleeping_node_that_registers(make_cluster):
    """limits.md says so, and some of the schedules that still fail come from this."""
    programs = {"SuspendProgram": "/bin/true", "ResumeProgram": "/bin/true"}
    cluster = make_cluster(slurm=SLURM | programs, protected=False)
    cluster.update("n001", "down", "bad dimm")
    power_down(cluster, "n001")
    assert "bad dimm" in cluster.node("n001").reason
    cluster["n001"].power_off()
    cluster["n001"].power_on()
    cluster.await_node("n001", "DOWN", reason="unexpectedly rebooted")
    assert "bad dimm" not in cluster.node("n001").reason


def test_a_client_wakes_only_once_its_host_has_gone_off(cluster):
    """SuspendCommand returns at once for the host, which then takes its time."""
    command = cluster.root / "bin/slow-off"
    command.write_text(
        f"#!/bin/sh\nPATH={cluster.environment['PATH']}\n"
        '[ "$1" = n002 ] || exec hardware off "$1"\ntouch "$0.told"\n'
    )
    command.chmod(0o755)
    cluster.write_conf(COMMANDS | {"SuspendCommand": command})
    power_down(cluster, "n001", "n002")
    eventually((cluster.root / "bin/slow-off.told").exists, "the host to be told")
    # As Slurm 24.11 does when the program has run for too long.
    group = cluster.run("pgrep", "-of", "sharedio-suspend").stdout.strip()
    cluster.run("sh", "-c", f"kill -KILL -{group}")
    plan = cluster.spawn("sharedio-resume", "--dry-run", "n001", stderr=subprocess.PIPE)
    assert "n001 waits until its tray has been switched off" in plan.stderr.readline()
    job = cluster.submit("n001", seconds=1)
    cluster.await_node("n001", "POWERING_UP")
    cluster["n002"].power_off()
    assert job.await_end(timeout=150) == "COMPLETED"
    assert actions(cluster) == ["off n001", "resume n002", "resume n001"]
    assert plan.wait() == 0


def test_a_client_whose_suspend_slurm_has_forgotten_is_switched_on_again(cluster):
    told = cluster.root / "told"
    cluster.write_conf(COMMANDS | {"SuspendCommand": f'"/usr/bin/mkdir -p {told}/{{node}}"'})
    cluster.note_state()
    cluster.update("n001", "power_down")
    eventually(told.exists, "the client to be told")
    cluster.crash_to_noted_state()
    cluster.await_node("n001", without=["POWERING_DOWN", "POWERED_DOWN"])
    cluster["n001"].power_off()
    cluster.await_boot("n001")
    await_rest(cluster)
    assert cluster.submit("n001", seconds=1).await_end() == "COMPLETED"
    assert actions(cluster) == ["on n001"]


def test_so_is_one_that_was_off_before_the_crash(cluster):
    cluster.note_state()
    cluster.update("n001", "power_down")
    eventually(lambda: not cluster["n001"].running, "the client to go off")
    time.sleep(2)  # It is seen off.
    cluster.crash_to_noted_state()
    cluster.await_boot("n001")
    await_rest(cluster)
    assert actions(cluster) == ["off n001", "on n001"]


def test_a_slow_suspend_keeps_its_seal_and_a_host_that_got_a_job_meanwhile_returns(make_cluster):
    cluster = make_cluster(slurm=SLURM, conf=COMMANDS)
    slow = '[ "$1" != n002 ] || until [ -e $root/go ]; do sleep 0.2; done; hardware off "$1"'
    script(cluster, "slow-off", f"PATH={cluster.environment['PATH']}; {slow}")
    cluster.write_conf(COMMANDS | {"SuspendCommand": "{root}/bin/slow-off", "HostBootTime": 5})
    power_down(cluster, "n001", "n002")
    eventually(lambda: ",sealed," in cluster.node("n002").comment, "the seal")
    time.sleep(15)  # Longer than HostBootTime, and the wait for Slurm's save.
    cluster["n002"].run("sh", "-c", "kill -HUP $(cat /run/slurmd.pid)")
    job = cluster.submit("n002", seconds=1)
    eventually(lambda: cluster["n002"].status()["jobs"], "the job's prolog")
    assert not (cluster.root / f"jobs/{job.id}.log").exists()
    (cluster.root / "go").touch()
    cluster.await_boot("n002")
    cluster.await_at_work("n002")
    assert not cluster.dead_jobs()


def test_a_resume_outlasts_an_absence_of_the_controller(make_cluster):
    cluster = make_cluster(unpaired=["n003"], conf=COMMANDS, slurm={"MessageTimeout": 2})
    cluster.stop_controller()
    for machine in cluster.machines.values():
        machine.power_off()
    resume = cluster.spawn("sharedio-resume", "n001,n003", stderr=subprocess.PIPE)
    assert "trying again" in resume.stderr.readline()
    eventually(lambda: actions(cluster) == ["resume n003"], "the node that is in no tray")
    cluster.start_controller()
    eventually(lambda: "resume n001" in actions(cluster), "the client")
    assert resume.wait() == 0


def test_a_guarded_tray_is_left_on(cluster):
    script = "echo flashing; until [ -e done ]; do sleep 0.1; done"
    cluster.write_conf(COMMANDS | {"ResetWaitTime": 0})
    guard = cluster.spawn(
        "sharedio", "guard", "n002", "--", "sh", "-c", script, stdout=subprocess.PIPE
    )
    assert "flashing\n" in iter(guard.stdout.readline, "")
    power_down(cluster, "n001", "n002")
    said = cluster.run("sharedio-suspend", "n[001-002]").stderr
    assert all(f"{node} is left as it is: n002 is guarded" in said for node in ("n001", "n002"))
    (cluster.root / "jobs/done").touch()
    assert guard.wait() == 0
    cluster.await_at_work("n001")
    assert not cluster.hardware_log
    power_down(cluster, "n001")
    eventually(lambda: actions(cluster) == ["off n001", "off n002"], "both to be off")


def test_a_guarded_node_that_shares_no_adapter_is_left_on(make_cluster):
    script = "echo flashing; until [ -e done ]; do sleep 0.1; done"
    cluster = make_cluster(unpaired=["n003"], slurm=SLURM, conf=COMMANDS | {"ResetWaitTime": 0})
    guard = cluster.spawn(
        "sharedio", "guard", "n003", "--", "sh", "-c", script, stdout=subprocess.PIPE
    )
    assert "flashing\n" in iter(guard.stdout.readline, "")
    power_down(cluster, "n003")
    said = cluster.run("sharedio-suspend", "n003").stderr
    assert "n003 is left as it is: n003 is guarded" in said
    (cluster.root / "jobs/done").touch()
    assert guard.wait() == 0
    assert not cluster.hardware_log


def test_a_host_that_was_left_on_resumes_without_a_boot(cluster):
    job = cluster.occupy("n001")
    power_down(cluster, "n002")
    assert cluster.submit("n002", seconds=1).await_end(timeout=150) == "COMPLETED"
    job.finish()
    assert not cluster.hardware_log
    cluster.await_at_work("n001", "n002")


def test_a_host_reboots_while_its_client_sleeps(cluster):
    power_down(cluster, "n001")
    cluster.scontrol("reboot", "n002")
    await_one_reboot(cluster, at_work=["n002"])
    assert cluster.submit("n001", seconds=1).await_end(timeout=150) == "COMPLETED"


def test_a_roll_ends_although_its_client_is_asleep(cluster):
    power_down(cluster, "n001")
    eventually(lambda: not cluster["n001"].running, "the client to be off")
    end = Roll(cluster, "n002").finish(1)
    assert (end["nodes"], end["left_out"]) == ({"done": "n[001-002]"}, ["n001 is powered off"])
    # Since our undrain, Slurm waits for it to report.
    cluster.await_node("n001", "POWERED_DOWN", "NOT_RESPONDING", without=["DRAIN"])
    assert actions(cluster) == ["off n001", "reboot n002"]


def test_a_tray_that_has_failed_in_a_roll_stays_out_while_it_sleeps(make_cluster):
    cluster = make_cluster(slurm=SLURM, conf=COMMANDS | {"CheckCommand": "{root}/bin/check"})
    script(cluster, "check", "echo wrong kernel >&2; exit 1")
    Roll(cluster, "n002").finish(1)
    power_down(cluster, "n001")  # Slurm takes the drain off.
    cluster.await_node("n001", "DRAIN", "POWERED_DOWN", reason="wrong kernel")
    script(cluster, "check", "true")
    Roll(cluster, "n002").finish()
    cluster.await_at_work("n001", "n002")


def test_a_host_that_shuts_down_cleanly_leaves_its_sleeping_client_open(cluster):
    power_down(cluster, "n001")
    host = cluster["n002"]
    host.run("touch", "/run/stopping")
    host.stop_daemon(signal.SIGTERM)
    assert "local" in cluster.scontrol("show", "node", "n002").stdout
    cluster.await_node("n001", "POWERED_DOWN", without=["DRAIN"])


def test_a_host_that_is_suspended_while_it_waits_still_reboots(make_cluster):
    """It has to be idle for SuspendTime, since a `power_down` cancels a reboot."""
    cluster = make_cluster(slurm=SLURM, conf=COMMANDS)
    job = cluster.occupy("n001")
    cluster.scontrol("reboot", "n002")
    cluster.await_node("n002", "DRAIN", without=["REBOOT_ISSUED"], reason="reboot due")
    with (cluster.root / "etc/slurm.conf").open("a") as conf:
        conf.write("SuspendTime=10\nSuspendExcNodes=n001\n")
    cluster.stop_controller()
    cluster.start_controller()
    cluster.await_node("n002", "DRAIN", "POWERED_DOWN")
    job.finish()
    cluster.await_boot("n002")
    cluster.await_at_work("n001")
    assert actions(cluster) == ["reboot n002"]


@needs_sbatch_reboot
@pytest.mark.parametrize("wait", ["short", "long"])
def test_a_reboot_that_a_job_triggers_is_gated(cluster, wait):
    other = cluster.occupy("n001")
    job = cluster.submit("n002", "--reboot", seconds=1)
    cluster.await_node("n001", "DRAIN", reason="shares its adapter")
    refusal = cluster.sharedio("cancel", "n002", check=False)
    assert refusal.returncode == 1 and "Cancel the job, which this lists" in refusal.stderr
    if wait == "long":
        cluster.await_node("n002", "DRAIN", without=["POWERING_UP"], reason=f"job {job.id} asked")
    assert not cluster.hardware_log
    assert "undrain" not in cluster["n001"].log()
    other.finish()
    assert job.await_end(timeout=200) == "COMPLETED"
    await_one_reboot(cluster)


def test_a_client_that_sleeps_through_its_hosts_return_takes_jobs_again(make_cluster):
    """Slurm wakes no drained node, and the client cannot see its link come back."""
    slurm = SLURM | {"SuspendTime": 20, "SuspendExcNodes": "n002", "ReturnToService": 2}
    cluster = make_cluster(slurm=slurm, conf=COMMANDS)
    cluster.occupy("n001").finish()
    cluster["n002"].power_off()
    cluster.await_node("n001", "DRAIN", "POWERED_DOWN", reason="link down")
    eventually(lambda: not cluster["n001"].running, "the client to be off")
    cluster["n002"].power_on()
    assert cluster.submit("n001", seconds=1).await_end() == "COMPLETED"
