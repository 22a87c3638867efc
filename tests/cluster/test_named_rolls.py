"""Rolls that are stored, their limits, and several at a time."""

import json
import signal
import time

from rig import eventually
from rig.rolls import (
    FOUR,
    THREE,
    TWO,
    Roll,
    await_clean,
    await_roll,
    lines_of,
    reboots,
    reservations,
    script,
    shown,
    steps_file,
)


def test_pause_resume_and_cancel_touch_no_other_roll(make_cluster):
    cluster = make_cluster(THREE, slurm={"PrivateData": "jobs"})
    jobs = [cluster.occupy("n001", "-t20"), cluster.occupy("n003"), cluster.occupy("n005")]
    cluster.sharedio("reboot", "n[001-004]", "--name=a", "--detach")
    cluster.sharedio("reboot", "n[005-006]", "--name=b", "--detach", "--reason=BIOS")
    for name in ("n004", "n006"):
        cluster.await_node(name, "DRAIN", reason="roll due")
    listed = json.loads(cluster["n001"].run("sharedio", "roll", "list", "--json").stdout)["rolls"]
    assert [(roll["name"], roll["state"]) for roll in listed] == [
        ("a", "running"),
        ("b", "running"),
    ]
    assert f"job {jobs[1].id}" in cluster.sharedio("roll", "show", "a").stdout
    assert "job" not in json.dumps(shown(cluster, "a", user="nobody")["trays"])
    assert cluster.sharedio("roll", "pause", "a", user="nobody", check=False).returncode == 1
    result = cluster.sharedio("reboot", "n[001-004]", "--name=a", check=False)
    assert result.returncode == 1 and "under way already" in result.stderr

    cluster.sharedio("roll", "pause", "a")
    assert shown(cluster, "a")["state"] == "paused"
    cluster.await_at_work("n003", "n004")
    eventually(lambda: all("list" in name for name in reservations(cluster)), "no reservation")
    jobs[0].finish()
    cluster.sharedio("roll", "resume", "a")
    cluster.await_boot("n002")
    cluster.await_node("n004", "DRAIN", reason="roll due")
    cluster.sharedio("roll", "cancel", "a")
    eventually(lambda: not shown(cluster, "a")["driven"], "its driver to end")
    trays = await_roll(cluster, "a", "cancelled")
    assert [tray["state"] for tray in trays.values()] in (
        ["done", "cancelled"],
        ["cancelled", "cancelled"],
    )
    cluster.await_node("n006", "DRAIN", reason="BIOS")
    for job in jobs[1:]:
        job.finish()
    await_roll(cluster, "b", "finished")
    await_clean(cluster, 1, 1, 0, 0, 1, 1)


def test_a_skipped_tray_is_remembered_and_a_retry_does_just_that(make_cluster):
    cluster = make_cluster(TWO)
    cluster.update("n004", "down", "bad dimm")
    assert Roll(cluster, "ALL", "--name=k").finish(1)["nodes"]["skipped"] == "n[003-004]"
    assert "n[003-004] was skipped" in cluster["n001"].run("sharedio", "status", "ALL").stdout
    assert cluster.sharedio("reboot", "ALL", "--name=k", check=False).returncode == 2
    cluster.update("n004", "resume")
    cluster.await_at_work("n004")
    cluster.sharedio("roll", "retry", "k")
    await_clean(cluster, 1, 1, 1, 1)
    assert "skipped" not in cluster.sharedio("status").stdout

    cluster.sharedio("reboot", "n001", "--name=k")
    await_clean(cluster, 2, 2, 1, 1)


def test_a_roll_for_another_reason_inherits_nothing_and_a_dead_one_shows(make_cluster):
    cluster = make_cluster(TWO)
    job = cluster.occupy("n003", "-t20")
    first = Roll(cluster, "ALL", "--reason=kernel 'A'", "--lease=10")
    first.await_state("n002", "done")
    assert "Its command runs" in cluster.sharedio("status").stdout
    assert cluster.sharedio("reboot", "ALL", "--reason=B", check=False).returncode == 1
    first.signal(signal.SIGKILL)
    eventually(lambda: "Nothing drives it" in cluster.sharedio("status").stdout, "the lease")
    assert "kernel 'A'" in cluster.sharedio("status").stdout
    job.finish()
    Roll(cluster, "ALL", "--reason=B").finish()
    Roll(cluster, "ALL", "--reason=kernel 'A'").finish()
    await_clean(cluster, 2, 2, 1, 1)


def test_a_limit_for_each_switch_holds_for_two_rolls(make_cluster):
    def prepare(cluster):
        script(cluster, "work", 'echo "in $1" >>$root/ran; sleep 4; echo "out $1" >>$root/ran')
        lines = ["SwitchName=s1 Nodes=n[001-006]", "SwitchName=s2 Nodes=n[007-008]"]
        text = "\n".join([*lines, "SwitchName=top Switches=s[1-2]\n"])
        (cluster.root / "etc/topology.conf").write_text(text)

    cluster = make_cluster(
        FOUR, slurm={"TopologyPlugin": "topology/tree"}, conf={"ResetWaitTime": 0}, prepare=prepare
    )
    steps = steps_file(cluster, "Run={bin}/work {host}")
    limited = Roll(cluster, "n[001-004]", steps, "--max-per=switch=1")
    eventually(lambda: lines_of(cluster, "ran"), "the first tray")
    Roll(cluster, "n[005-008]", steps).finish()
    limited.finish()
    ran = lines_of(cluster, "ran")
    on_first = [line.split()[0] for line in ran if "n008" not in line]
    assert on_first == ["in", "out"] * 3 and len(ran) == 8


def test_a_canary_that_fails_stops_the_roll_and_notifies(make_cluster):
    cluster = make_cluster(THREE, prepare=lambda c: script(c, "bad", "echo no boot loader; false"))
    steps = steps_file(cluster, "Check={bin}/bad")
    cluster.sharedio("reboot", "ALL", "--name=fw", steps, "--canary=1", "--detach")
    trays = await_roll(cluster, "fw", "stopped")
    assert [tray["state"] for tray in trays.values()] == ["failed", "queued", "queued"]
    notice = eventually(lambda: [n for n in cluster.notices() if "roll" in n], "the notice")[0]
    assert notice["code"] == "roll-stopped" and "a canary has failed" in notice["seen"]
    assert "the roll fw" in cluster.sharedio("status", "--problems", check=False).stdout
    cluster.sharedio("roll", "cancel", "fw")
    assert not reservations(cluster)
    cluster.await_node("n002", "DRAIN", reason="no boot loader")
    cluster.sharedio("cancel", "n002")
    await_clean(cluster, *[0] * 6)


def test_the_window_and_the_deadline(make_cluster):
    cluster = make_cluster(TWO)
    job = cluster.occupy("n003", "-t600")
    opening = (int(time.time()) + 3 * 3600) // 60 * 60
    clock = [time.strftime("%a %H:%M", time.localtime(opening + s)) for s in (0, 1800)]
    window = f"--window={clock[0]}-{clock[1][4:]}"
    words = ["reboot", "ALL", "--dry-run", "--deadline=5h", "--nextstate=down", window]
    plan = json.loads(cluster.sharedio(*words, "--json").stdout)
    assert plan["trays"][0]["reboot_at"] == opening
    assert [late["id"] for late in plan["jobs_past_deadline"]] == [int(job.id)]
    text = cluster.sharedio(*words).stdout
    assert f"deadline: job {job.id}" in text and "every node DOWN" in text

    roll = Roll(cluster, "n002", window)
    eventually(lambda: reservations(cluster).get("sharedio_n002_roll") == opening, "the opening")
    roll.signal(signal.SIGINT)
    cluster.sharedio("cancel", "ALL")
    end = Roll(cluster, "ALL", "--deadline=20s").finish(1)
    assert end["why"] == "the deadline has passed"
    assert end["nodes"] == {"done": "n[001-002]", "queued": "n[003-004]"}
    assert reboots(cluster) == [1, 1, 0, 0] and job.state() == "RUNNING"


def test_a_limit_can_be_changed_while_the_roll_runs(cluster):
    job = cluster.occupy("n001", "-t5")
    shut = time.strftime("--window=%a", time.localtime(time.time() + 3 * 86400))
    cluster.sharedio("reboot", "ALL", "--name=k", "--detach", "--max-failed=3", shut)
    eventually(lambda: shown(cluster, "k")["trays"][0]["detail"] == "the window", "the wait")
    job.finish()
    assert cluster.sharedio("roll", "set", "k", "--canary=5", check=False).returncode == 2
    assert reboots(cluster) == [0, 0]
    assert "nothing to change" in cluster.sharedio("roll", "set", "k", check=False).stderr
    cluster.sharedio("roll", "set", "k", "--window=Mon-Sun")
    await_roll(cluster, "k", "finished")
    assert shown(cluster, "k")["options"]["max_failed"] == 3
    await_clean(cluster, 1, 1)


def test_a_tray_that_the_file_lacks_is_refused(make_cluster):
    def forget_second_tray(cluster):
        path = cluster.root / "etc/sharedio.conf"
        path.write_text(path.read_text().replace("HostNode=n004 ClientNodes=n003", ""))

    cluster = make_cluster(TWO, prepare=forget_second_tray)
    result = cluster.sharedio("reboot", "n002,n004", check=False)
    assert result.returncode == 1 and "n004 skipped: its pairing is wrong" in result.stdout
    assert reboots(cluster) == [1, 1, 0, 0]
    cluster.sharedio("reboot", "n004", "--no-preflight")
    assert reboots(cluster) == [1, 1, 0, 1]


def test_a_host_that_runs_only_for_its_client_is_rebooted_too(make_cluster):
    programs = {
        f"{w}Program": f"{{root}}/prefix/sbin/sharedio-{w.lower()}" for w in ("Suspend", "Resume")
    }
    timing = {
        "SuspendTime": 3600,
        "SuspendTimeout": 5,
        "SlurmctldParameters": "power_save_interval=1",
    }
    commands = {
        "SuspendCommand": '"{root}/bin/hardware off"',
        "ResumeCommand": '"{root}/bin/hardware resume"',
    }
    cluster = make_cluster(slurm=programs | timing, conf=commands)
    cluster.update("n002", "power_down")
    cluster.await_node("n002", "POWERED_DOWN", without=["POWERING_DOWN"])
    Roll(cluster, "ALL").finish()
    await_clean(cluster, 1, 1)


def test_trays_share_reservations_once_those_run_short_and_a_cancel_spares_the_others(make_cluster):
    cluster = make_cluster(FOUR, unpaired=["u1"])
    line = "scontrol create res reservation=sharedio_u{}_x start=now+{}days duration=9 users=root"
    others = [line.format(i, i + 1) + " nodes=u1" for i in range(196)]
    cluster.run("sh", "-e", input="\n".join(others))
    for host in FOUR:
        cluster.occupy(host, "-t600")
    roll = Roll(cluster, "n[001-008]")

    def reserved():
        rows = cluster.scontrol("-o", "show", "res").stdout.splitlines()
        return sorted(int(row.split("NodeCnt=")[1].split()[0]) for row in rows if "_roll " in row)

    eventually(lambda: reserved() == [4, 4], "every tray to be reserved")
    cluster.sharedio("cancel", "n004")
    eventually(lambda: reserved() == [2, 4], "one tray to leave")
    roll.signal(signal.SIGINT)
    assert reserved() == []
