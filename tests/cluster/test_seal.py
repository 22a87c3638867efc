"""No job starts on a sealed tray, whoever resumes a node and whichever daemon is dead."""

import re
import signal
import subprocess

import pytest
from rig import eventually
from rig.checks import await_one_reboot, await_rest, await_waiting


def begin_shutdown(cluster):
    """n002's services have stopped, and its adapter stays up until `may_reset` is set."""
    cluster["n002"].may_reset.clear()
    cluster.scontrol("reboot", "n002")
    eventually(lambda: not cluster["n002"].running, "n002 to shut down")


def land(cluster, node, *options):
    """Resumes the node until a job has landed on it."""
    job = cluster.submit(node, *options, seconds=2)

    def has_landed():
        cluster.scontrol("update", f"nodename={node}", "state=resume", check=False)
        return job.state() != "PENDING"

    eventually(has_landed, f"a job to land on {node}")
    return job


def await_held(cluster, job, node):
    """The prolog has asked at least once, and has been told to wait."""
    line = f"sharedio: job {job.id} waits"
    eventually(
        lambda: line in cluster[node].log("slurmd-file") or job.events("start"), "the prolog"
    )
    assert not job.events("start")


def trouble(cluster, how):
    """Returns the cure."""
    client = cluster["n001"]
    if how == "dead":
        client.stop_daemon()
        return client.start_daemon
    if how == "stopped":
        client.signal_daemon(signal.SIGSTOP)
        return lambda: client.signal_daemon(signal.SIGCONT)
    cluster.partition("n001", "n002")
    return lambda: cluster.partition("n001", "n002", cut=False)


@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize("how", ["dead", "stopped", "cut-off"])
def test_a_job_that_lands_in_the_shutdown_waits_for_the_reboot(make_cluster, how, when):
    cluster = make_cluster(conf={"LaunchWaitTime": 1})
    if when == "after":
        begin_shutdown(cluster)
    cure = trouble(cluster, how)
    if when == "before":
        begin_shutdown(cluster)
    cluster.update("n002", "resume")
    job = land(cluster, "n001", "--no-requeue")
    await_held(cluster, job, "n001")
    cluster["n002"].may_reset.set()
    cluster.await_boot("n002")
    cure()
    assert job.await_end() == "COMPLETED"
    cluster.await_at_work("n001", "n002")
    assert len(cluster["n002"].reboot_commands) == 1 and not cluster.dead_jobs()


def test_a_reset_is_not_said_to_hit_a_job_that_waits_for_it(cluster):
    begin_shutdown(cluster)
    job = land(cluster, "n001", "--no-requeue")
    await_held(cluster, job, "n001")
    cluster["n002"].may_reset.set()
    assert job.await_end() == "COMPLETED"
    log = cluster["n001"].log()
    assert "link down" in log and "the link was lost under" not in log


def test_the_clients_copy_outlasts_a_crash_of_the_controller(cluster):
    begin_shutdown(cluster)
    cluster["n001"].stop_daemon()
    # What a crash before the next save leaves.
    cluster.scontrol("update", "nodename=n002", "state=resume", "comment=")
    job = land(cluster, "n001")
    await_held(cluster, job, "n001")
    cluster["n002"].may_reset.set()
    assert job.await_end() == "COMPLETED" and not cluster.dead_jobs()


def test_a_held_job_stays_held_when_nobody_can_be_asked(cluster):
    begin_shutdown(cluster)
    cluster["n001"].stop_daemon()
    job = land(cluster, "n001")
    await_held(cluster, job, "n001")
    helper = cluster.root / "prefix/libexec/sharedio/sharedio-launch"
    broken = cluster.root / "jobs/broken"
    broken.write_text(f"#!/bin/sh\necho >>{broken}.log\nexit 1\n")
    broken.chmod(0o755)
    cluster["n001"].run("mount", "--bind", broken, helper)
    log = broken.with_suffix(".log")
    eventually(lambda: log.exists() and len(log.read_text()) > 1, "two more questions")
    assert not job.events("start")
    cluster["n001"].start_daemon()
    cluster["n002"].may_reset.set()
    assert job.await_end() == "COMPLETED"
    await_one_reboot(cluster)


def test_jobs_start_on_a_tray_with_no_daemons(make_cluster):
    cluster = make_cluster(unpaired=["n003"])
    for machine in cluster.machines.values():
        machine.stop_daemon()
    cluster["n003"].set_link("DOWN")
    assert cluster.run("srun", "-N3", "true").returncode == 0
    assert not any("unchecked" in m.log("slurmd-file") for m in cluster.machines.values())


def test_a_daemon_that_starts_later_undoes_the_drain_for_a_refused_job(make_cluster):
    cluster = make_cluster(conf={"LaunchWaitTime": 1})
    client = cluster["n001"]
    client.stop_daemon()
    client.set_link("DOWN")
    job = cluster.submit("n001", seconds=1)
    cluster.await_node("n001", "DRAIN", reason="Prolog error")
    client.set_link("ACTIVE")
    client.start_daemon()
    assert job.await_end() == "COMPLETED" and not cluster.dead_jobs()


def test_a_launch_asks_slurmctld_nothing(cluster):
    def reads():
        return cluster.requests_by_type().get("REQUEST_NODE_INFO_SINGLE")

    def launch_is_free():  # A new daemon reads Slurm for reasons of its own.
        before = reads()
        cluster.run("srun", "-N2", "true")
        return reads() == before

    eventually(launch_is_free, "a launch with no request")


@pytest.mark.parametrize("text", ["", "rack 12 [row B]  ", "größe [sio2 x] $(id)"])
def test_the_sites_comment_comes_back_byte_for_byte(cluster, text):
    cluster.scontrol("update", "nodename=n002", f"comment={text}")
    begin_shutdown(cluster)
    comment = cluster.node("n002").comment
    assert (
        comment.startswith(text)
        and "[sio2 " in comment
        and " reboot:" in comment
        and ",sealed," in comment
    )
    assert cluster["n001"].status()["seal"]["kind"] == "reboot"
    cluster["n002"].may_reset.set()
    await_one_reboot(cluster)
    eventually(lambda: cluster.node("n002").comment == text, "the last note to go")


def test_a_seal_that_a_script_overwrites_is_written_again(cluster):
    def is_sealed_once():
        cluster.sharedio("service", "start", "n002", "--reason=fan")
        return cluster.node("n002").comment.count(",sealed,") == 1

    assert is_sealed_once()
    eventually(is_sealed_once, "a later command's claim to replace the first")
    cluster.scontrol("update", "nodename=n002", "comment=inventory 7")
    eventually(lambda: re.search(r"7 \[sio2 .*,sealed,", cluster.node("n002").comment), "the seal")
    cluster.sharedio("service", "end", "n002")
    cluster.await_at_work("n001", "n002")
    eventually(lambda: cluster.node("n002").comment == "inventory 7", "the ended claim to go")


@pytest.mark.parametrize("node", ["n001", "n002"])
def test_a_tray_that_is_out_for_repair_starts_no_job_without_its_daemons(cluster, node):
    for machine in cluster.machines.values():
        machine.stop_daemon()
    assert "safe to pull" in cluster.sharedio("service", "start", "n001", "--reason=fan").stdout
    job = land(cluster, node)
    await_held(cluster, job, node)
    for machine in cluster.machines.values():
        machine.start_daemon()
    cluster.await_node(node, "DRAIN", reason="out for repair, by root: fan")
    cluster.sharedio("service", "end", "n001")
    assert job.await_end() == "COMPLETED"
    await_rest(cluster)


def test_a_command_does_not_act_behind_the_back_of_a_running_host(cluster):
    cluster["n002"].signal_daemon(signal.SIGSTOP)
    result = cluster.sharedio("guard", "n002", "--timeout=9", "--", "echo", "flash", check=False)
    assert result.returncode == 1 and "flash\n" not in result.stdout
    assert "sharediod on n002 does not answer" in result.stdout
    cluster["n002"].signal_daemon(signal.SIGCONT)
    cluster.await_at_work("n001", "n002")
    assert cluster.run("srun", "-N2", "true").returncode == 0


def start_flash(cluster):
    """A guarded command that runs until the file `done` exists."""
    script = "echo flashing; until [ -e done ]; do sleep 0.1; done"
    return cluster.spawn(
        "sharedio", "guard", "n002", "--", "sh", "-c", script, stdout=subprocess.PIPE
    )


def await_line(process, text):
    assert any(text in line for line in iter(process.stdout.readline, ""))


@pytest.mark.parametrize("gate", ["node", "controller"])
@pytest.mark.parametrize("node", ["n001", "n002"])
def test_a_reboot_waits_for_a_flash(make_cluster, gate, node):
    cluster = make_cluster(
        slurm={"SlurmctldParameters": "reboot_from_controller" if gate == "controller" else None},
        conf={"ResetWaitTime": 0, "ControllerRebootCommand": '"{root}/bin/hardware reboot"'},
    )
    guard = start_flash(cluster)
    await_line(guard, "flashing")
    cluster.scontrol("reboot", "nextstate=RESUME", node)
    cluster.await_node(node, without=["DOWN"], reason=f"{node} waits, since n002 is guarded")
    assert not cluster.hardware_log
    (cluster.root / "jobs/done").touch()
    assert guard.wait() == 0
    await_one_reboot(cluster, node)
    assert [entry[:2] for entry in cluster.hardware_log] == [("reboot", node)]


def test_a_flash_waits_for_a_reboot(make_cluster):
    cluster = make_cluster(conf={"ResetWaitTime": 0})
    begin_shutdown(cluster)
    guard = start_flash(cluster)
    await_line(guard, "Waiting: n002 is rebooting")
    cluster["n002"].may_reset.set()
    await_line(guard, "flashing")
    assert cluster["n002"].boot_count == 2
    (cluster.root / "jobs/done").touch()
    assert guard.wait() == 0
    await_one_reboot(cluster)


def test_cancel_does_not_take_silence_for_safety(make_cluster):
    cluster = make_cluster(slurm={"ResumeTimeout": 15})
    begin_shutdown(cluster)
    cluster.await_node("n002", "DOWN", reason="timed out")
    for silent in (False, True):
        if silent:
            cluster["n001"].stop_daemon()
        result = cluster.sharedio("cancel", "n002", check=False)
        assert result.returncode == 1 and "--force" in result.stderr
        assert "DRAIN" in cluster.node("n001").flags
    cluster["n001"].start_daemon()
    cluster.sharedio("cancel", "--force", "n002")
    assert cluster.run("srun", "-w", "n001", "true").returncode == 0


def test_a_forced_cancel_frees_a_tray_whose_reboot_command_did_nothing(make_cluster):
    cluster = make_cluster(conf={"RebootCommand": "/bin/true"}, slurm={"ResumeTimeout": 600})
    cluster.scontrol("reboot", "n002")
    eventually(
        lambda: (cluster["n002"].status()["request"] or {}).get("phase") == "resetting",
        "the reset to begin",
    )
    cluster.sharedio("cancel", "--force", "n002")
    cluster.await_at_work("n001", "n002")


def test_cancel_changes_nothing_in_observe_mode(cluster):
    job = cluster.occupy("n001")
    cluster.scontrol("reboot", "n002")
    await_waiting(cluster, job)
    cluster.write_conf({"Mode": "observe"})
    result = cluster.sharedio("cancel", "n002", check=False)
    assert result.returncode == 1 and "Mode=observe" in result.stderr
    status = cluster.sharedio("status").stdout
    assert "n002 is waiting to reboot" in status and "sharedio cancel" not in status
    problems = cluster.sharedio("status", "--problems", check=False)
    assert problems.returncode == 1 and "sharedio purge" in problems.stdout
    await_waiting(cluster, job)


def test_cancel_forgets_a_lost_port_only_when_that_is_all_it_is_asked(cluster):
    client = cluster["n001"]
    client.set_link("ACTIVE", "mlx5_1")
    eventually(lambda: len(client.status()["ports"]) == 2, "the second port")
    job = cluster.occupy("n001")
    client.set_link("DOWN", "mlx5_1")
    cluster.await_node("n001", "DRAIN", reason="mlx5_1/1")
    for everything in ("ALL", "main", "n002"):
        assert "Nothing waits" in cluster.sharedio("cancel", everything).stdout
    cluster.scontrol("reboot", "n002")
    await_waiting(cluster, job)
    assert "forget" not in cluster.sharedio("cancel", "n[001-002]").stdout
    cluster.await_at_work("n002")
    cluster.await_node("n001", "DRAIN", reason="mlx5_1/1")
    assert "n001 will forget its port mlx5_1/1" in cluster.sharedio("cancel", "n001").stdout
    cluster.await_at_work("n001")


def test_a_host_whose_client_is_future_reboots_alone(cluster):
    cluster.update("n001", "future")
    cluster["n001"].power_off()
    cluster.scontrol("reboot", "n002")
    cluster.await_boot("n002")
    cluster.await_at_work("n002")


@pytest.mark.parametrize("stale", ["n001", "n002"])
def test_the_file_that_has_the_tray_wins(cluster, stale):
    conf = cluster.root / "etc/sharedio.conf"
    old = cluster.root / "old.conf"
    old.write_text(conf.read_text().replace("HostNode=n002 ClientNodes=n001", ""))
    cluster[stale].run("mount", "--bind", old, "/etc/slurm/sharedio.conf")
    for name in (stale, *{"n001", "n002"} - {stale}):
        cluster[name].stop_daemon()
        cluster[name].start_daemon()
    for machine in cluster.machines.values():
        eventually(lambda m=machine: m.status()["tray_dispute"], "both to say so")
        assert "sharedio.conf" in machine.log()
    job = cluster.occupy("n001")
    cluster.scontrol("reboot", "n002")
    await_waiting(cluster, job)
    job.finish()
    await_one_reboot(cluster)


@pytest.mark.parametrize("daemons", ["reloaded", "booted", "dead"])
@pytest.mark.parametrize("before", ["swapped", "unpaired"])
def test_a_repair_outlasts_a_change_of_its_tray_and_then_ends(make_cluster, before, daemons):
    """It is stored on n001, which then becomes a client."""
    earlier = [{"n001": ["n002"]}] if before == "swapped" else [{}, ["n001", "n002"]]
    cluster = make_cluster(*earlier, watch=False)
    cluster.scontrol("update", "nodename=n001", "comment=rack 12")
    cluster.sharedio("service", "start", "n001", "--reason=fan")
    cluster.trays = {"n002": ["n001"]}
    cluster.write_conf({})
    for machine in cluster.machines.values():
        if daemons == "reloaded":
            machine.signal_daemon(signal.SIGHUP)
            continue
        machine.stop_daemon()
        machine.run("sh", "-c", "rm /run/sharedio/*.json")
        if daemons == "booted":
            machine.start_daemon()
    if daemons != "dead":
        eventually(lambda: ",sealed," in cluster.node("n002").comment, "n002 to store the repair")
        for name in cluster.machines:
            cluster.await_node(name, "DRAIN", reason="out for repair")
    ended = cluster.sharedio("service", "end", "n002", "--no-wait", timeout=60)
    assert "This ends: out for repair" in ended.stdout
    for machine in cluster.machines.values() if daemons == "dead" else ():
        machine.start_daemon()
    cluster.await_at_work("n001", "n002")
    eventually(lambda: cluster.node("n001").comment == "rack 12", "the site's Comment")
    assert cluster.sharedio("status", "--problems").stdout == "Every tray is at work.\n"


def test_a_tray_that_leaves_both_files_is_forgotten(cluster):
    cluster.trays = {}
    cluster.write_conf({})
    for machine in cluster.machines.values():
        machine.signal_daemon(signal.SIGHUP)
        if machine.name == "n001":
            eventually(lambda m=machine: m.status()["tray_dispute"], "n002 to call")
    for machine in cluster.machines.values():
        eventually(lambda m=machine: m.status()["role"] == "none", "the tray to go")
