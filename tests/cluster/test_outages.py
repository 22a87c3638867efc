"""sharedio service, guard, power and purge, and the policies for clients."""

import os
import re
import signal
import subprocess
import time

import pytest
from rig import eventually
from rig.checks import await_one_reboot, await_rest, await_waiting
from rig.machine import innermost


def start(cluster, *arguments):
    """A command that blocks, once it has said which job it waits for."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    process = cluster.spawn("sharedio", *arguments, **pipes)
    assert process.stdout.readline().startswith("Waiting for job")
    return process


def send(process, number):
    os.kill(innermost(process.pid), number)


def actions(cluster):
    return [f"{action} {node}" for action, node, _ in cluster.hardware_log]


def drained(cluster, *names):
    return all("DRAIN" in cluster.node(name).flags for name in names)


@pytest.mark.parametrize("adapter", ["shared", "split"])
def test_service_takes_out_the_whole_tray(make_cluster, adapter):
    cluster = make_cluster(tray_options=f"Adapter={adapter}", slurm={"ReturnToService": 0})
    job = cluster.occupy("n002")
    service = start(cluster, "service", "start", "n001", "--reason", "fan; $(reboot)")
    assert drained(cluster, "n001", "n002") and service.poll() is None
    assert "safe to pull" not in cluster.sharedio("status").stdout
    job.finish()
    assert "n[001-002] is safe to pull" in service.communicate()[0]
    assert "safe to pull" in cluster.sharedio("status").stdout

    cluster.update("n001", "resume")
    cluster.await_node("n001", "DRAIN", reason="fan; $(reboot)")
    cluster.sharedio("cancel", "n[001-002]")
    for name in ("n001", "n002"):
        cluster[name].power_off()
    cluster["n001"].link_returns = False
    for name in ("n002", "n001"):
        cluster[name].power_on()
    assert drained(cluster, "n001", "n002")

    end = cluster.sharedio("service", "end", "n002", "--timeout=5", check=False)
    assert end.returncode == 1 and "n001 is not back yet" in end.stdout
    cluster["n001"].set_link("ACTIVE")
    cluster.await_at_work("n001", "n002")
    await_rest(cluster)


@pytest.mark.parametrize("name", ["n001", "n002"])
def test_no_job_lands_on_a_node_that_returns_from_a_reboot_in_a_service(make_cluster, name):
    cluster = make_cluster(slurm={"ReturnToService": 0})
    cluster.sharedio("service", "start", "n002", "--reason=fan")
    job = cluster.submit(name, seconds=1)
    cluster.scontrol("reboot", "ASAP", "nextstate=RESUME", name)
    cluster.await_boot(name)
    cluster.await_node(name, "DRAIN", without=["DOWN", "NOT_RESPONDING"], reason="out for repair")
    assert f"JobId={job.id} NodeList" not in (cluster.root / "ctl/slurmctld.log").read_text()
    cluster.sharedio("service", "end", "n002")
    assert job.await_end() == "COMPLETED"
    await_rest(cluster)


def test_service_end_withdraws_a_repair_that_still_waits(cluster):
    job = cluster.occupy("n001")
    service = start(cluster, "service", "start", "n002", "--reason=fan")
    assert (
        "This ends: out for repair, by root: fan"
        in cluster.sharedio("service", "end", "n002").stdout
    )
    assert "Somebody has ended the repair of n[001-002]" in service.communicate()[0]
    assert service.returncode == 1
    job.finish()
    await_rest(cluster)


def test_service_end_and_status_name_a_node_that_an_admin_keeps_out(cluster):
    cluster.update("n001", "drain", "bad dimm")
    cluster.sharedio("service", "start", "n002", "--reason=fan")
    ended = cluster.sharedio("service", "end", "n002").stdout
    assert "n001 stays out for another cause: bad dimm" in ended and "n002 stays" not in ended
    assert "n001 is out for another cause: bad dimm" in cluster.sharedio("status", "n001").stdout


def test_service_outlasts_a_reboot_and_keeps_an_admins_drain(cluster):
    cluster.update("n001", "drain", "bad dimm")
    cluster.sharedio("service", "start", "n002", "--reason=fan")
    assert "bad dimm" in cluster.node("n001").reason
    cluster.scontrol("reboot", "nextstate=RESUME", "n002")
    cluster.await_boot("n002")
    cluster.await_node("n002", "DRAIN", without=["DOWN"], reason="out for repair")
    cluster.sharedio("service", "end", "n002")
    await_one_reboot(cluster, at_work=["n002"])
    assert cluster.await_node("n001", "DRAIN").reason == "bad dimm"


def test_service_and_a_waiting_reboot_both_hold(cluster):
    job = cluster.occupy("n001")
    cluster.scontrol("reboot", "n002")
    await_waiting(cluster, job)
    cluster.sharedio("service", "start", "n002", "--reason=fan", "--no-wait")
    job.finish()
    cluster.await_boot("n002")
    eventually(
        lambda: cluster.node("n002").reason.startswith("sharedio: repair: n002 out for repair"),
        "service",
    )
    assert drained(cluster, "n001", "n002")
    cluster.await_node("n002", without=["DOWN"])
    cluster.sharedio("service", "end", "n002")
    await_one_reboot(cluster)


def test_a_crash_of_the_controller_does_not_bring_a_service_back(make_cluster):
    cluster = make_cluster(unpaired=["n003"])
    cluster.sharedio("service", "start", "ALL", "--reason=fan")
    cluster.note_state()
    time.sleep(1)  # A reason's time is known to the second.
    cluster.sharedio("service", "end", "ALL")
    cluster.crash_to_noted_state()
    await_rest(cluster)
    cluster.await_at_work(*cluster.machines)


def test_a_service_ends_though_a_resume_has_just_erased_its_drains(cluster):
    cluster.sharedio("service", "start", "n002", "--reason=fan")
    for machine in cluster.machines.values():
        machine.stop_daemon()
    cluster.update("n[001-002]", "resume")
    cluster.sharedio("service", "end", "n002")
    for machine in cluster.machines.values():
        machine.start_daemon()
    assert cluster.submit("n001,n002", seconds=1).await_end() == "COMPLETED"
    await_rest(cluster)


def test_a_hardware_drain_takes_out_the_partner(make_cluster):
    cluster = make_cluster({"n002": ["n001"], "n004": ["n003"]}, conf={"ServiceOnReason": "^nhc:"})
    cluster.update("n003", "drain", "a user's test")
    cluster.update("n001", "drain", "NHC: check_hw_mem")
    cluster.await_node("n002", "DRAIN", reason="sharedio: tray fault: n001")
    cluster.update("n001", "resume")
    cluster.await_at_work("n001", "n002", "n004")
    assert "drain n004" not in cluster["n004"].log()


def test_force_needs_a_reason_and_lists_the_jobs(cluster):
    job = cluster.occupy("n001")
    command = ["guard", "n002", "--force"]
    assert cluster.sharedio(*command, "--", "true", check=False).returncode == 2
    plan = cluster.sharedio(*command, "--reason=leak", "--dry-run", "--", "false").stdout
    assert f"Would kill job {job.id} of root" in plan
    assert job.state() == "RUNNING" and cluster.node("n002").at_work
    output = cluster.sharedio("service", "start", "n002", "--force", "--reason=leak").stdout
    assert f"Killing job {job.id} of root on n001" in output
    assert job.state() == "CANCELLED"


def test_guard_runs_the_command_once_it_is_safe(make_cluster):
    cluster = make_cluster(slurm={"ReturnToService": 0})
    job = cluster.occupy("n001")
    guard = start(cluster, "guard", "n002", "--", "sh", "-c", "hardware reboot n002; exit 7")
    queued = cluster.submit("n001", seconds=6)
    assert not cluster.hardware_log
    job.finish()
    assert guard.wait() == 7
    assert queued.await_end() == "COMPLETED"
    await_one_reboot(cluster)


def test_a_service_neither_ends_a_running_guard_nor_calls_its_tray_safe(make_cluster):
    cluster = make_cluster(conf={"ResetWaitTime": 0})
    began, go = cluster.root / "jobs/began", cluster.root / "go"
    flash = f"touch {began}; until [ -e {go} ]; do sleep 0.2; done"
    guard = cluster.spawn("sharedio", "guard", "n002", "--", "sh", "-c", flash)
    eventually(began.exists, "the flash")
    result = cluster.sharedio("service", "end", "n002", check=False)
    assert result.returncode == 1 and "still runs on n002" in result.stderr
    result = cluster.sharedio(
        "service", "start", "n002", "--reason=fan", "--timeout=1", check=False
    )
    assert result.returncode == 1 and "Do not pull" in result.stdout
    assert "safe to pull" not in cluster.sharedio("status", "n002").stdout
    go.touch()
    assert guard.wait() == 0
    assert "safe to pull" in cluster.sharedio("status", "n002").stdout


def test_a_killed_guards_command_keeps_the_seal_until_it_ends(cluster):
    began, go = cluster.root / "jobs/began", cluster.root / "go"
    flash = f"touch {began}; until [ -e {go} ]; do sleep 0.2; done"
    guard = cluster.spawn("sharedio", "guard", "n002", "--", "sh", "-c", flash)
    eventually(began.exists, "the flash")
    send(guard, signal.SIGKILL)
    guard.wait()
    result = cluster.sharedio("service", "end", "n002", check=False)
    assert result.returncode == 1 and "still runs on n002, as process" in result.stderr
    assert drained(cluster, "n001", "n002")
    go.touch()
    cluster.sharedio("service", "end", "n002")
    cluster.await_at_work("n001", "n002")


def test_a_waiting_reboot_whose_daemon_is_dead_needs_a_person(make_cluster):
    cluster = make_cluster(watch=False)
    job = cluster.occupy("n001")
    cluster.run("scontrol", "reboot", "n002")
    await_waiting(cluster, job)
    assert "Wait" in cluster.sharedio("status", "--problems").stdout
    cluster["n002"].stop_daemon()
    result = cluster.sharedio("status", "--problems", check=False)
    assert result.returncode == 1 and "Next: systemctl start sharediod, on n002" in result.stdout
    cluster["n002"].start_daemon()
    job.finish()
    await_one_reboot(cluster)


def test_guard_passes_its_words_on_as_they_are(make_cluster):
    cluster = make_cluster(conf={"ResetWaitTime": 0})
    words = ["$(id)", "[a,b]", "--force", "", "a b"]
    output = cluster["n001"].run("sharedio", "guard", "n002", "--", "printf", "<%s>", *words).stdout
    assert "".join(f"<{word}>" for word in words) in output
    assert (
        cluster.sharedio("guard", "n002", "--", "/no/such/command", check=False).returncode == 127
    )
    cluster.await_at_work("n001", "n002")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "killed"])
def test_a_guard_that_is_stopped_early_leaves_nothing_behind(cluster, number):
    job = cluster.occupy("n001")
    cluster.update("n002", "drain", "bad dimm")
    guard = start(cluster, "guard", "n002", "--", "hardware", "reboot", "n002")
    assert cluster.sharedio("guard", "n001", "--", "true", check=False).returncode == 1
    send(guard, number)
    assert guard.wait() != 0
    await_rest(cluster)
    cluster.await_at_work("n001")
    assert cluster.await_node("n002", "DRAIN").reason == "bad dimm"
    job.finish()
    assert not cluster.hardware_log


def test_a_guarded_command_that_hangs_leaves_the_tray_drained(cluster):
    result = cluster.sharedio(
        "guard", "n002", "--command-timeout=1", "--", "sleep", "999", check=False
    )
    assert result.returncode == 1 and "did not finish in time" in result.stderr
    assert drained(cluster, "n001", "n002")
    cluster.sharedio("service", "end", "n002")
    cluster.await_at_work("n001", "n002")


def test_power_goes_off_clients_first_and_on_hosts_first(make_cluster):
    cluster = make_cluster(slurm={"ReturnToService": 0})
    job = cluster.occupy("n001")
    off = start(cluster, "power", "off", "n002")
    assert not cluster.hardware_log
    job.finish()
    assert off.wait() == 0
    cluster.sharedio("power", "on", "n001")
    assert actions(cluster) == ["off n001", "off n002", "on n002", "on n001"]
    cluster.await_at_work("n001", "n002")

    cluster.hardware_log.clear()
    job = cluster.occupy("n002")
    cluster.sharedio("power", "cycle", "n001")
    assert actions(cluster) == ["off n001", "on n001"]
    cluster.await_at_work("n001", "n002")
    job.finish()


@pytest.mark.parametrize(("how", "words"), [("fail", "exited with 3"), ("hang", "did not finish")])
def test_a_bmc_that_fails_leaves_the_tray_drained(make_cluster, how, words):
    cluster = make_cluster(conf={"CommandTimeout": 2})
    cluster.break_hardware("off", how)
    result = cluster.sharedio("power", "cycle", "n002", check=False)
    assert result.returncode == 1 and f"PowerOffCommand for n001 {words}" in result.stderr
    assert drained(cluster, "n001", "n002") and not cluster.hardware_log


def test_nothing_reopens_a_tray_that_is_being_switched_off(make_cluster):
    cluster = make_cluster(slurm={"ReturnToService": 0})
    cluster.break_hardware("off", "hang")
    off = cluster.spawn("sharedio", "power", "off", "n002", stdout=subprocess.PIPE)
    assert off.stdout.readline() == "Powering off n001\n"
    for command in ("service end n002", "power on n002"):
        result = cluster.sharedio(*command.split(), check=False)
        assert result.returncode == 1 and "power-off still runs on n002" in result.stderr
    assert drained(cluster, "n001", "n002")
    send(off, signal.SIGKILL)
    # Its BMC command still hangs, and may yet cut the power.
    refusal = cluster.sharedio("service", "end", "n002", check=False).stderr
    cluster.run("sh", "-c", "kill -9 -" + re.search(r"as process (\d+)", refusal)[1])
    cluster.sharedio("service", "end", "n002")
    cluster.await_at_work("n001", "n002")


@pytest.mark.parametrize(
    "command", ["scontrol reboot n002", "sharedio guard n002 -- hardware reboot n002"]
)
def test_a_client_whose_adapter_stays_away_is_rebooted_once(make_cluster, command):
    cluster = make_cluster(tray_options="ClientPolicy=reboot", conf={"AdapterWaitTime": 3})
    cluster["n001"].link_returns = False
    cluster["n001"].boot_repairs = True
    cluster.run(*command.split())
    cluster.await_boot("n001")
    await_one_reboot(cluster)
    assert actions(cluster) == ["reboot n002", "reboot n001"]


def test_a_client_that_an_admin_has_drained_is_not_rebooted_for_its_adapter(make_cluster):
    cluster = make_cluster(
        {"n003": ["n001", "n002"]},
        tray_options="ClientPolicy=reboot",
        conf={"AdapterWaitTime": 3, "HostBootTime": 5},
    )
    for name in ("n001", "n002"):
        cluster[name].link_returns = False
        cluster[name].boot_repairs = True
    cluster.update("n001", "drain", "dimm")
    cluster.sharedio("guard", "n003", "--", "hardware", "reboot", "n003", check=False)
    cluster.await_boot("n002")
    cluster.await_at_work("n002", "n003")
    eventually(lambda: cluster.node("n001").reason == "dimm", "the admin's reason")
    assert "reboot n001" not in actions(cluster)
    cluster.update("n001", "resume")
    cluster.await_boot("n001")
    cluster.await_at_work("n001")


@pytest.mark.parametrize("admins_drain", [False, True])
def test_a_client_is_powered_off_around_the_reset(make_cluster, admins_drain):
    cluster = make_cluster(tray_options="ClientPolicy=power-off", slurm={"ReturnToService": 0})
    job = cluster.occupy("n001")
    if admins_drain:
        cluster.update("n001", "drain", "bad dimm")
    cluster.scontrol("reboot", "n002")
    await_waiting(cluster, job)
    job.finish()
    cluster.await_boot("n001")
    await_one_reboot(cluster, at_work=["n002"] if admins_drain else ["n001", "n002"])
    assert actions(cluster) == ["off n001", "reboot n002", "on n001"]
    if admins_drain:
        assert cluster.await_node("n001", "DRAIN", without=["DOWN"]).reason == "bad dimm"


def test_a_client_that_is_off_by_hand_in_an_unsealed_repair_gets_no_power(make_cluster):
    cluster = make_cluster(tray_options="ClientPolicy=power-off", slurm={"SlurmdTimeout": 90})
    cluster.sharedio("service", "start", "n001", "--reason=leak", "--no-wait")
    cluster["n001"].power_off()
    cluster.scontrol("reboot", "n002")
    eventually(lambda: cluster["n002"].reboot_commands, "Slurm to miss n001, and the reboot", 200)
    cluster.await_boot("n002")
    cluster.await_node("n002", "DRAIN", without=["DOWN"], reason="out for repair")
    assert actions(cluster) == ["reboot n002"]


def test_a_client_that_is_down_and_off_by_hand_gets_no_power(make_cluster):
    cluster = make_cluster(tray_options="ClientPolicy=power-off", slurm={"SlurmdTimeout": 90})
    cluster.update("n001", "down", "water leak")
    cluster["n001"].power_off()
    cluster.scontrol("reboot", "nextstate=RESUME", "n002")
    eventually(lambda: cluster["n002"].reboot_commands, "Slurm to miss n001, and the reboot", 200)
    cluster.await_at_work("n002")
    assert actions(cluster) == ["reboot n002"]
    assert cluster.await_node("n001", "DOWN", "NOT_RESPONDING").reason == "water leak"


def test_a_client_that_cannot_be_powered_off_stops_the_reset(make_cluster):
    cluster = make_cluster(tray_options="ClientPolicy=power-off")
    cluster.break_hardware("off")
    cluster.scontrol("reboot", "n002")
    cluster.await_node("n002", "DRAIN", without=["DOWN"], reason="PowerOffCommand for n001")
    assert drained(cluster, "n001") and not cluster.hardware_log
    cluster.sharedio("cancel", "n002")
    cluster.await_at_work("n001", "n002")


def test_purge_removes_all_of_ours_and_nothing_else(make_cluster):
    cluster = make_cluster({"n002": ["n001"], "n004": ["n003"]})
    job = cluster.occupy("n001")
    cluster.update("n002", "drain", "bad dimm")
    cluster.scontrol("reboot", "n002")
    await_waiting(cluster, job)
    cluster.sharedio("service", "start", "n003", "--reason=fan")
    for name in ("sharedio_n004_roll", "theirs"):
        cluster.scontrol(
            "create",
            "reservation",
            f"reservation={name}",
            "starttime=tomorrow",
            "duration=5",
            "users=root",
            "flags=overlap",
            "nodes=n004",
        )
    for machine in cluster.machines.values():
        machine.stop_daemon()
    (cluster.root / "etc/sharedio.conf").unlink()
    cluster.sharedio("purge", "--dry-run")
    assert drained(cluster, *cluster.machines)
    assert "The reboot of n002 is dropped." in cluster.sharedio("purge").stdout
    cluster.await_at_work("n001", "n003", "n004")
    assert cluster.await_node("n002", "DRAIN").reason == "bad dimm"
    reservations = cluster.scontrol("show", "reservations").stdout
    assert "theirs" in reservations and "sharedio" not in reservations
    job.finish()


def test_a_repair_that_outlasts_a_reboots_timeout_leaves_no_host_down(make_cluster):
    cluster = make_cluster(slurm={"ResumeTimeout": 15, "ReturnToService": 0})
    host = cluster["n002"]
    job = cluster.occupy("n001")
    cluster.scontrol("reboot", "n002")
    await_waiting(cluster, job)
    host.boots = False
    service = start(cluster, "service", "start", "n002", "--reason=fan")
    job.finish()
    assert "n002 also has a reboot" in service.communicate()[0]
    cluster.await_node("n002", "DOWN", without=["REBOOT_ISSUED"], reason="timed out")
    host.boots = True
    host.power_on()
    cluster.await_node("n002", reason="out for repair")
    cluster.sharedio("service", "end", "n002")
    await_one_reboot(cluster)


def test_a_failed_guard_shows_through_its_repair(cluster):
    cluster.sharedio("service", "start", "n002", "--reason=fan")
    again = cluster.sharedio("service", "start", "n002", "--reason=firmware")
    assert "This replaces: out for repair, by root: fan" in again.stdout
    guard = ["guard", "n002", "--keep-on-failure", "--", "false"]
    assert cluster.sharedio(*guard, check=False).returncode == 1
    for name in cluster.machines:
        cluster.await_node(name, "DRAIN", reason=f"sharedio: failed: {name} was guarded for false")
    assert "sharedio service end" in cluster.sharedio("cancel", "n002").stdout
    problems = cluster.sharedio("status", "--problems", check=False).stdout
    assert "then sharedio service end --keep-repair n002" in problems
    cluster.sharedio("service", "end", "--keep-repair", "n002")
    for name in cluster.machines:
        cluster.await_node(name, "DRAIN", reason=f"{name} out for repair, by root: firmware")
    cluster.sharedio("guard", "n002", "--", "hardware", "reboot", "n002")
    assert ",sealed," in cluster.node("n002").comment
    cluster.sharedio("service", "end", "n002")
    cluster.await_at_work("n001", "n002")


@pytest.mark.parametrize("policy", ["power-off", "drain"])
def test_a_host_does_not_flood_slurm_while_it_waits_for_its_seal(make_cluster, policy):
    """It waits 7 s if it switches its client off, or if the client's daemon is dead."""
    cluster = make_cluster(tray_options=f"ClientPolicy={policy}")
    if policy == "drain":
        cluster["n001"].stop_daemon()
    before = sum(cluster.requests_by_type().values())
    cluster.scontrol("reboot", "n002")
    eventually(lambda: cluster["n002"].reboot_commands, "the reset")
    assert sum(cluster.requests_by_type().values()) - before < 500
