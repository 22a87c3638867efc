"""`sharedio reboot`: whole trays in waves."""

import json
import os
import pty
import signal
import subprocess
import time

import pytest
from rig import eventually
from rig.checks import await_rest
from rig.rolls import FOUR, THREE, TWO, Roll, await_clean, limit_of, reboots, reservations


def add_check(cluster):
    """It fails while the file `bad` exists, and notes each node's state when it ran."""
    check = cluster.root / "check"
    check.write_text(f"""#!/bin/sh
        sinfo -hN -n "$1" -o '%N %T' >>{cluster.root}/checked
        [ ! -e {cluster.root}/bad ] || {{ echo wrong kernel >&2; exit 1; }}""")
    check.chmod(0o755)
    (cluster.root / "bad").touch()


def test_trays_reboot_one_at_a_time_and_a_second_command_is_a_new_roll(make_cluster):
    cluster = make_cluster(TWO, ["u1"])
    text = cluster.sharedio("reboot", "main", "--max-trays=1").stdout
    await_clean(cluster, 1, 1, 1, 1, 1)
    assert "\033" not in text
    words = [line.split()[1:3] for line in text.splitlines()]
    turns = [w for w in words if w[-1].strip(",") in ("draining", "done")]
    assert [w[0] for w in turns] == ["n[001-002]"] * 2 + ["n[003-004]"] * 2 + ["u1"] * 2
    client, host = (cluster[name].reboot_commands[0] for name in ("n001", "n002"))
    assert host < cluster["n003"].reboot_commands[0] > client

    cluster.sharedio("reboot", "n001")
    await_clean(cluster, 2, 2, 1, 1, 1)


def test_a_terminal_gets_a_board_that_is_redrawn(cluster):
    ours, theirs = pty.openpty()
    process = cluster.spawn("sharedio", "reboot", "ALL", stdout=theirs)
    text = b""
    while b"The roll is" not in text:
        text += os.read(ours, 4096)
    assert process.wait() == 0
    assert b"] 1 rebooting\r\nn[001-002] rebooting\r\n\033[2F\033[J" in text
    assert b"n[001-002] done" in text


def test_a_y_cable_node_reboots_by_itself(make_cluster):
    cluster = make_cluster(tray_options="Adapter=split")
    job = cluster.occupy("n001")
    roll = Roll(cluster, "ALL")
    roll.await_state("n002", "done")
    job.finish()
    roll.finish()
    await_clean(cluster, 1, 1)


def test_short_jobs_fill_the_wait_and_the_reservation_follows_the_jobs(make_cluster):
    scheduler = "nohold_on_prolog_fail,batch_sched_delay=0,bf_interval=2"
    cluster = make_cluster(cpus=1, slurm={"SchedulerParameters": scheduler})
    first = cluster.occupy("n001", "-t20")
    roll = Roll(cluster, "n002")

    def await_reservation(job):
        start = limit_of(cluster, job)
        eventually(lambda: reservations(cluster).get("sharedio_n002_roll") == start, "its start")

    await_reservation(first)
    long = cluster.submit("n002", "-t60", seconds=1)
    short = cluster.occupy("n002", "-t5")
    assert "short jobs" in cluster.sharedio("status", "n002").stdout
    cluster.scontrol("update", f"job={first.id}", "TimeLimit=40")
    await_reservation(first)
    first.finish()
    await_reservation(short)
    assert all(node.at_work for node in cluster.nodes().values())
    short.finish()
    roll.finish()
    assert long.await_end() == "COMPLETED"
    assert long.events("start")[0][1] > cluster["n002"].reboot_commands[0]
    await_clean(cluster, 1, 1)


def test_no_limit_or_anothers_reservation_means_a_drain(make_cluster):
    cluster = make_cluster(TWO)
    words = "ReservationName=theirs Nodes=n004 Users=daemon StartTime=now Duration=60"
    cluster.scontrol("create", "reservation", *words.split())
    endless, limited = cluster.occupy("n001"), cluster.occupy("n003", "-t20")
    roll = Roll(cluster, "ALL", "--reason", "kernel $(x); reboot issued")
    for name, job in (("n002", endless), ("n004", limited)):
        node = cluster.await_node(name, "DRAIN", reason=f"job {job.id}")
        assert node.reason.startswith("sharedio: ") and "kernel $(x)" in node.reason
    assert not [name for name in reservations(cluster) if name.endswith("_roll")]

    cluster.scontrol("update", f"job={endless.id}", "TimeLimit=30")
    roll.await_state("n002", "reserved")
    cluster.await_at_work("n001", "n002")
    endless.finish()
    limited.finish()
    roll.finish()
    cluster.scontrol("delete", "reservation=theirs")
    await_clean(cluster, 1, 1, 1, 1)


def test_the_plan_changes_nothing(make_cluster):
    cluster = make_cluster(THREE)
    limited, endless = cluster.occupy("n001", "-t120"), cluster.occupy("n004")
    plan = json.loads(cluster.sharedio("reboot", "ALL", "--dry-run", "--json").stdout)
    first, second, third = plan["trays"]
    assert (first["action"], first["reboot_at"]) == ("backfill", limit_of(cluster, limited))
    assert first["idle_node_hours"] == pytest.approx(2, abs=0.05)
    assert (second["action"], second["reboot_at"]) == ("drain", None)
    assert [job["id"] for job in second["jobs"]] == [int(endless.id)]
    assert third["idle_node_hours"] == 0

    text = cluster.sharedio("reboot", "ALL", "--dry-run", "--force", "--reason=x").stdout
    assert f"Would kill job {limited.id} of root on n001" in text
    assert not [kind for kind in cluster.requests_by_type() if "UPDATE" in kind or "CREATE" in kind]


def test_bad_requests_change_nothing(make_cluster):
    cluster = make_cluster(slurm={"MessageTimeout": 3})
    for words, cause in (
        (["n[001-003]"], "no node, NodeSet or partition n003"),
        (["n[1"], "n[1"),
        (["ALL", "--max-trays=0"], "--max-trays"),
        (["ALL", "--force"], "needs --reason"),
        (["ALL", "--nextstate=idle"], "--nextstate"),
    ):
        result = cluster.sharedio("reboot", *words, check=False)
        assert (result.returncode, result.stdout) == (2, "") and cause in result.stderr
    result = cluster.sharedio("reboot", "ALL", user="nobody", check=False)
    assert result.returncode == 1 and "only root or SlurmUser" in result.stderr
    assert not [kind for kind in cluster.requests_by_type() if "UPDATE" in kind or "CREATE" in kind]
    cluster.stop_controller()
    result = cluster.sharedio("reboot", "ALL", check=False)
    assert result.returncode == 1 and "Slurm" in result.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=["int", "kill"])
def test_an_interrupted_roll_carries_on_and_blocks_nothing(make_cluster, number):
    cluster = make_cluster(TWO)
    job = cluster.occupy("n003")
    words = ["ALL", "--max-trays=1", "--lease=10"]
    roll = Roll(cluster, *words)
    roll.await_state("n004", "draining")
    assert roll.signal(number) != 0
    cluster.await_at_work(*cluster.machines)
    assert "with n[003-004] still to reboot" in cluster.sharedio("status").stdout

    job.finish()
    roll = Roll(cluster, *words)
    roll.await_state("n004", "rebooting")
    roll.signal(number)
    assert Roll(cluster, *words).finish()["nodes"] == {"done": "n[001-004]"}
    await_clean(cluster, 1, 1, 1, 1)


def test_a_roll_outlasts_a_restart_of_the_controller(cluster):
    job = cluster.occupy("n001")
    roll = Roll(cluster, "ALL")
    roll.await_state("n002", "draining")
    cluster.stop_controller()
    eventually(lambda: "Slurm" in roll.log.read_text(), "the roll to miss the controller")
    cluster.start_controller()
    job.finish()
    roll.finish()
    await_clean(cluster, 1, 1)


def test_cancel_withdraws_the_rest(make_cluster):
    cluster = make_cluster(THREE)
    jobs = [cluster.occupy("n001", "-t20"), cluster.occupy("n003"), cluster.occupy("n005")]
    roll = Roll(cluster, "ALL", "--max-trays=2")
    roll.await_state("n004", "draining")
    cluster.sharedio("cancel", "n003")
    roll.await_state("n004", "cancelled")
    roll.await_state("n006", "draining")
    cluster.sharedio("cancel", "ALL")
    assert roll.finish(1)["outcome"] == "cancelled"
    await_clean(cluster, *[0] * 6)

    roll = Roll(cluster, "ALL")
    roll.await_state("n006", "draining")
    roll.signal(signal.SIGKILL)
    cluster.sharedio("cancel", "ALL")
    for job in jobs:
        job.finish()
    await_clean(cluster, *[0] * 6)


@pytest.mark.parametrize("fault", ["down", "off"])
def test_a_host_that_is_out_of_order_is_named_and_the_rest_reboot(make_cluster, fault):
    cluster = make_cluster(FOUR)
    cluster.update("n004", "down", "bad dimm") if fault == "down" else cluster["n004"].halt()
    result = cluster.sharedio("reboot", "ALL", check=False)
    assert result.returncode == 1
    cause = "n004 is DOWN (bad dimm)" if fault == "down" else "the daemon of n004 does not answer"
    assert cause in result.stdout
    assert reboots(cluster) == [1, 1, 0, 0, 1, 1, 1, 1]
    assert [name for name, node in cluster.nodes().items() if "DRAIN" in node.flags] == []
    assert not reservations(cluster)


def test_a_client_that_is_down_stays_so_while_its_host_reboots(cluster):
    cluster.update("n001", "down", "bad dimm")
    assert Roll(cluster, "ALL").finish(1)["left_out"] == ["n001 is DOWN (bad dimm)"]
    assert reboots(cluster) == [0, 1]
    cluster.await_at_work("n002")
    await_rest(cluster)
    assert cluster.await_node("n001", "DOWN", without=["DRAIN"]).reason == "bad dimm"


def test_a_bad_kernel_stops_the_roll_until_its_tray_passes(make_cluster):
    cluster = make_cluster(THREE, conf={"CheckCommand": "{root}/check"}, prepare=add_check)
    for _ in range(2):
        end = Roll(cluster, "ALL", "--max-trays=2").finish(1)
        assert end["outcome"] == "stopped"
        assert end["nodes"] == {"failed": "n[001-004]", "queued": "n[005-006]"}
        assert reboots(cluster) == [1, 1, 1, 1, 0, 0]
    cluster.await_node("n001", "DRAIN", reason="wrong kernel")
    (cluster.root / "bad").unlink()
    Roll(cluster, "ALL", "--max-trays=2").finish()
    await_clean(cluster, *[1] * 6)
    assert all("drained" in line for line in (cluster.root / "checked").read_text().splitlines())


def test_a_crash_of_the_controller_neither_cancels_a_roll_nor_reopens_it(cluster):
    job = cluster.occupy("n001")
    cluster.note_state()
    roll = Roll(cluster, "ALL")
    roll.await_state("n002", "draining")
    cluster.crash_to_noted_state()
    cluster.await_node("n001", "DRAIN", reason="roll due")
    cluster.note_state()
    job.finish()
    eventually(lambda: not reservations(cluster), "the roll's list to go")
    cluster.crash_to_noted_state(lost=["resv_state"])
    assert roll.finish()["outcome"] == "finished"
    await_clean(cluster, 1, 1)


def test_a_reboot_that_a_crash_of_the_controller_brings_back_is_not_repeated(cluster):
    machines = cluster.machines.values()
    for machine in machines:
        machine.boots = False
    roll = Roll(cluster, "ALL")
    eventually(lambda: not any(m.running for m in machines), "the tray to go down")
    # Slurm counts the delivery of a reboot as the node's answer, seconds later. It would then issue
    # the next reboot at once. Only a restart is sure to end that.
    cluster.stop_controller()
    cluster.start_controller()
    # What Slurm had saved just before it sent the reboots.
    for name in cluster.machines:
        cluster.update(name, "resume")
        cluster.await_node(name, "DRAIN", reason="rolling")
        cluster.scontrol("reboot", name)
    eventually(lambda: cluster.scontrol("show", "nodes").stdout.count("had_reboot") == 2, "notes")
    cluster.note_state()
    time.sleep(2)  # A boot's time is known to the second.
    for name in ("n002", "n001"):
        cluster[name].boots = True
        cluster[name].power_on()
    assert roll.finish()["outcome"] == "finished"
    await_clean(cluster, 1, 1)


def test_a_busy_node_is_busy_before_it_has_reported_to_a_new_controller(cluster):
    cluster.occupy("n001", "-c2")
    cluster["n001"].run("sh", "-c", "kill -STOP $(cat /run/slurmd.pid)")
    cluster.note_state()
    assert cluster.run("sinfo", "-hn", "n001", "-o%T").stdout.startswith("unknown")
    node = json.loads(cluster.sharedio("status", "n001", "--json", check=False).stdout)["nodes"][0]
    assert node["slurm_state"].startswith("allocated")


def test_a_second_reboot_inside_the_check_lets_no_job_in(make_cluster):
    def add_slow_check(cluster):
        check = cluster.root / "check"
        check.write_text(f"#!/bin/sh\nuntil [ -e {cluster.root}/go ]; do sleep 0.2; done; exit 1\n")
        check.chmod(0o755)

    cluster = make_cluster(
        unpaired=["n003"], conf={"CheckCommand": "{root}/check"}, prepare=add_slow_check
    )
    roll = Roll(cluster, "ALL")
    for host in ("n002", "n003"):
        roll.await_state(host, "checking", "CheckCommand")
    jobs = [cluster.submit(name) for name in cluster.machines]
    cluster.scontrol("reboot", "nextstate=resume", "reason=updated", "n[001-003]")
    for name in cluster.machines:
        cluster.await_boot(name, 3)
    for name in cluster.machines:
        cluster.await_node(name, "DRAIN", without=["DOWN"], reason="[sio1 roll")
    (cluster.root / "go").touch()
    assert roll.finish(1)["nodes"] == {"failed": "n[001-003]"}
    assert not any(job.events("start") for job in jobs)


def test_a_link_that_returns_slower_fails_its_tray(make_cluster):
    cluster = make_cluster(TWO)
    roll = Roll(cluster, "ALL", "--max-trays=1")
    roll.await_state("n002", "rebooting")
    (cluster["n001"].sysfs / "mlx5_0/ports/1/rate").write_text("200 Gb/sec (2X NDR)\n")
    assert roll.finish(1)["outcome"] == "stopped"
    cluster.await_node("n002", "DRAIN", reason="n001 run at 200 Gb/s, and ran at 400")
    cluster.sharedio("cancel", "ALL")
    await_clean(cluster, 1, 1, 0, 0)


def test_a_host_that_does_not_return_fails_its_tray_and_others_go_on(make_cluster):
    cluster = make_cluster(THREE, slurm={"ResumeTimeout": 40})
    cluster["n002"].boots = False
    booted = max(node.fields["SlurmdStartTime"] for node in cluster.nodes().values())
    end = Roll(cluster, "ALL", "--max-trays=2").finish(1)
    assert end["nodes"] == {"failed": "n[001-002]", "done": "n[003-006]"}
    cluster.await_node("n001", "DRAIN", reason="n002 is not back from its reboot")
    cluster["n002"].boots = True
    cluster["n002"].power_on()
    for name in ("n001", "n002"):
        eventually(lambda n=name: cluster.node(n).fields["BootTime"] > booted, f"{name} to report")
    Roll(cluster, "ALL", "--max-trays=2").finish()
    await_clean(cluster, *[1] * 6)


def test_a_reboot_command_that_fails_fails_its_tray(cluster):
    cluster.break_hardware("reboot")
    roll = Roll(cluster, "ALL")
    roll.finish(1)
    assert "the BMC does not answer" in roll.states()["n002"]["detail"]
    cluster.sharedio("cancel", "ALL")
    await_clean(cluster, 0, 0)


@pytest.mark.parametrize("state", [None, "DOWN", "RESUME"])
def test_the_next_state_and_an_admins_drain(cluster, state):
    cluster.update("n002", "drain", "bad dimm")
    cluster.sharedio("reboot", "ALL", "--reason=fw", *([f"--nextstate={state}"] if state else []))
    await_rest(cluster)
    assert reboots(cluster) == [1, 1]
    client, host = (cluster.await_node(n, without=["NOT_RESPONDING"]) for n in cluster.machines)
    if state == "DOWN":
        assert (client.flags, client.reason) == ({"DOWN"}, "fw")
        assert (host.flags, host.reason) == ({"DOWN", "DRAIN"}, "fw; bad dimm")
    else:
        assert client.at_work
        drained = (host.flags, host.reason) == ({"IDLE", "DRAIN"}, "bad dimm")
        assert host.at_work if state else drained


def test_a_reboot_that_was_pending_already_is_not_repeated(cluster):
    job = cluster.occupy("n001")
    cluster.scontrol("reboot", "n002")
    cluster.await_node("n002", "DRAIN", reason=f"job {job.id}")
    roll = Roll(cluster, "ALL")
    roll.await_state("n002", "queued", "the pending reboot of n002")
    job.finish()
    roll.finish()
    await_clean(cluster, 1, 1)


def test_force_lists_the_jobs_that_it_kills(make_cluster):
    cluster = make_cluster(TWO)
    victim, other = cluster.occupy("n001", "-t20"), cluster.occupy("n003")
    process = cluster.spawn(
        "sharedio", "reboot", "n002", "--force", "--reason=CVE", stdout=subprocess.PIPE
    )
    assert f"Killing job {victim.id} of root on n001" in process.communicate(timeout=200)[0]
    assert victim.state() == "CANCELLED"
    other.finish()
    await_clean(cluster, 1, 1, 0, 0)


def test_a_roll_goes_through_the_gate_on_the_controller(make_cluster):
    cluster = make_cluster(
        slurm={"SlurmctldParameters": "reboot_from_controller"},
        conf={"ControllerRebootCommand": '"{root}/bin/hardware reboot"'},
    )
    Roll(cluster, "ALL").finish()
    await_clean(cluster, 1, 1)


def test_a_client_that_is_powered_off_for_the_reset_boots_once(make_cluster):
    cluster = make_cluster(tray_options="ClientPolicy=power-off")
    # As on real hardware, its own reboot takes longer than the host needs to switch it off.
    cluster["n001"].shutdown_time, cluster["n001"].stops_when_cut = 40, True
    Roll(cluster, "ALL").finish()
    await_rest(cluster)
    cluster.await_at_work("n001", "n002")
    assert [machine.boot_count for machine in cluster.machines.values()] == [2, 2]
