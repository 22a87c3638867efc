"""Rolls with steps: tasks on the nodes, commands, reboots and power under one claim."""

import json
import signal
from pathlib import Path

import pytest
from rig import PROJECT, eventually
from rig.checks import await_rest
from rig.rolls import (
    TWO,
    Roll,
    await_clean,
    await_roll,
    lines_of,
    reboots,
    script,
    shown,
    steps_file,
)

QUICK = {"ResetWaitTime": 1, "HostBootTime": 30}
TASK = 'Task=update Command="{root}/bin/update"\n'
# It notes its start, and waits for the file `go`.
SLOW = """echo "$(hostname)" >>$root/ran; echo begun
    until [ -e $root/go ]; do sleep 0.2; done; echo ended"""


@pytest.fixture
def site(make_cluster):
    def make(update, *arguments, conf=None, **options):
        prepare = lambda cluster: script(cluster, "update", update)  # noqa: E731
        conf = QUICK | (conf or {})
        return make_cluster(*arguments, conf=conf, conf_lines=TASK, prepare=prepare, **options)

    return make


def await_start(cluster, count=1):
    eventually(lambda: len(lines_of(cluster, "ran")) == count, "the step to begin")


def go(cluster):
    (cluster.root / "go").touch()


def test_lenovos_procedure_on_a_busy_cluster_with_the_terminal_closed(make_cluster):
    def prepare(cluster):
        note = 'echo "$(basename $0) ${1-$(hostname)}" >>$root/ran'
        for name in ("update-adapter", "reseat-tray"):
            script(cluster, name, note)
        script(cluster, "adapter-is-current", '[ "$1" = "n[005-006]" ]')
        script(cluster, "check-adapter", note)

    cluster = make_cluster(
        TWO | {"n006": ["n005"]},
        conf=QUICK,
        conf_lines='Task=update-adapter Command="{root}/bin/update-adapter"\n',
        prepare=prepare,
        cpus=1,
    )
    shipped = (PROJECT / "conf/lenovo-firmware.steps").read_text()
    steps = steps_file(cluster, shipped.replace("/usr/local/sbin", "{bin}"))
    jobs = [cluster.submit(None, "-t1", seconds=10) for _ in range(60)]
    jobs[0].await_start()
    words = ["reboot", "ALL", "--name=fw", steps, "--detach", "--canary=1", "--reason=$(x) 28.41"]
    assert "sharedio roll show fw" in cluster.sharedio(*words).stdout
    await_start(cluster)
    cluster.stop_sharedioctld(signal.SIGKILL)
    cluster.start_sharedioctld()

    trays = await_roll(cluster, "fw", "finished", 400)
    assert [tray["state"] for tray in trays.values()] == ["done"] * 3
    ran = lines_of(cluster, "ran")
    for host, client, tray in (("n002", "n001", "n[001-002]"), ("n004", "n003", "n[003-004]")):
        own = [line for line in ran if line.split()[1] in (host, client, tray)]
        assert own == [
            f"update-adapter {host}",
            f"update-adapter {client}",
            f"reseat-tray {host}",
            f"check-adapter {tray}",
        ]
        switched = [f"{a} {n}" for a, n, _ in cluster.hardware_log if n in (host, client)]
        assert switched == [f"off {client}", f"off {host}", f"on {host}", f"on {client}"]
    assert len(ran) == 8 and len({line.split()[1][-1] for line in ran[:2]}) == 2
    await_clean(cluster, *[0] * 6)
    assert [machine.boot_count for machine in cluster.machines.values()] == [2, 2, 2, 2, 1, 1]

    entries = cluster.entries("--roll=fw")
    of_steps = [entry for entry in entries if entry["action"].startswith("step")]
    assert len(of_steps) == 12 and {entry["result"] for entry in of_steps} == {"done"}
    assert {entry["roll"] for entry in entries} == {"fw"}
    notice = eventually(lambda: [n for n in cluster.notices() if "roll" in n], "the notice")
    assert [n["code"] for n in notice] == ["roll-finished"] and notice[0]["roll"] == "fw"


@pytest.mark.parametrize("from_controller", [False, True], ids=["node", "controller"])
def test_a_script_that_asks_for_a_reboot_finishes_first_and_lets_no_job_in(site, from_controller):
    update = f"scontrol reboot nextstate=resume reason=updated $(hostname)\n{SLOW}"
    cluster = site(
        update,
        unpaired=["u1"],
        conf={"ControllerRebootCommand": '"{root}/bin/hardware reboot"'},
        slurm={"SlurmctldParameters": "reboot_from_controller"} if from_controller else {},
    )
    script(cluster, "check", "date +%s.%N >>$root/checked")
    roll = Roll(cluster, "ALL", steps_file(cluster, "Task=update\nCheck={bin}/check"))
    await_start(cluster, 3)
    jobs = [cluster.submit(name, seconds=1) for name in cluster.machines]
    for name in cluster.machines:
        cluster.await_node(name, "DRAIN", without=["DOWN"], reason="step of a roll")
    assert reboots(cluster) == [0, 0, 0]
    go(cluster)
    roll.finish()
    assert [job.await_end() for job in jobs] == ["COMPLETED"] * 3
    await_clean(cluster, 1, 1, 1)
    checked = min(map(float, lines_of(cluster, "checked")))
    assert all(job.events("start")[0][1] > checked for job in jobs)
    assert len(lines_of(cluster, "ran")) == 3


def test_a_task_outlives_its_daemon_and_its_roll_and_keeps_all_its_output(site):
    cluster = site(f"{SLOW}; head -c 300000 /dev/urandom | tee $root/wrote")
    words = ["ALL", "--name=fw", steps_file(cluster, "Task=update On=host"), "--lease=10"]
    roll = Roll(cluster, *words)
    await_start(cluster)
    roll.signal(signal.SIGKILL)
    cluster["n002"].stop_daemon()
    cluster["n002"].start_daemon()
    eventually(lambda: "Nothing drives it" in cluster.sharedio("status").stdout, "the lease")
    assert shown(cluster, "fw")["state"] == "stopped"

    refusal = cluster.sharedio("cancel", "ALL", check=False)
    assert (refusal.returncode, refusal.stdout) == (1, "")
    assert "in the steps of a roll" in refusal.stderr
    repair = ["service", "start", "n002", "--reason=fan", "--timeout=3"]
    assert "a step of a roll still runs" in cluster.sharedio(*repair, check=False).stdout
    cluster.sharedio("service", "end", "n002")
    cluster.update("n001", "resume")
    job = cluster.submit("n001", seconds=1)
    cluster.await_node("n001", "DRAIN", reason="step 1 of 1")
    assert not job.events("start")

    go(cluster)
    cluster.sharedio("roll", "resume", "fw")
    output = Path(shown(cluster, "fw")["trays"][0]["output"]).read_bytes()
    assert output == b"begun\nended\n" + (cluster.root / "wrote").read_bytes()
    assert lines_of(cluster, "ran") == ["n002"]
    await_clean(cluster, 0, 0)


@pytest.mark.parametrize("step", ["Task=update On=clients", "Run={bin}/update"])
def test_a_step_that_was_cut_off_runs_again_only_on_a_retry(site, step):
    cluster = site(SLOW)
    cluster.sharedio("reboot", "ALL", "--name=fw", steps_file(cluster, step), "--detach")
    await_start(cluster)
    if step.startswith("Task"):
        cluster["n001"].crash()
    else:
        driver = cluster.run("pgrep", "-f", "roll drive fw$").stdout.strip()
        cluster.run("kill", "-KILL", driver)
    tray = await_roll(cluster, "fw", "finished")["n002"]
    assert tray["state"] == "failed" and "was cut off" in tray["detail"]
    cluster.await_node("n002", "DRAIN", reason="was cut off")
    cluster.sharedio("roll", "resume", "fw")
    assert await_roll(cluster, "fw", "finished")["n002"]["state"] == "failed"
    assert len(lines_of(cluster, "ran")) == 1
    assert "roll retry fw" in cluster.sharedio("status").stdout
    if step.startswith("Run"):
        for command in (["roll", "retry", "fw"], ["service", "end", "n002"]):
            refusal = cluster.sharedio(*command, check=False)
            assert refusal.returncode == 1 and ", as process" in refusal.stderr

    go(cluster)
    eventually(lambda: not cluster.sharedio("roll", "retry", "fw", check=False).returncode, "retry")
    assert await_roll(cluster, "fw", "finished")["n002"]["state"] == "done"
    assert len(lines_of(cluster, "ran")) == 2
    await_clean(cluster, 0, 0)


def test_a_failure_shows_its_last_lines_and_a_timeout_keeps_the_tray_busy(site):
    update = """[ $(hostname) = n004 ] && sleep 600
        seq 1000; echo -e "\\033[2Jwrong PSID"; echo giving up >&2; exit 3"""
    cluster = site(update, TWO, watch=False, conf={"StateDirectory": "{root}/ctl/sharedio"})
    steps = steps_file(cluster, "Task=update On=host Timeout=3\nReboot=all")
    result = cluster.sharedio("reboot", "ALL", steps, check=False)
    assert result.returncode == 1 and "\033" not in result.stdout
    assert "step 1 of 2 (Task=update On=host) on n002 exited with 3" in result.stdout
    cluster.await_node("n001", "DRAIN", reason="wrong PSID | giving up")
    cluster.await_node("n003", "DRAIN", reason="on n004 did not finish in time")
    name = json.loads(cluster.sharedio("roll", "list", "--json").stdout)["rolls"][0]["name"]
    text = cluster.sharedio("roll", "show", name).stdout
    assert "    giving up" in text and "cut off on n[003-004], and may still run" in text
    assert "To give up on it: sharedio cancel n[001-002]" in text

    refusal = cluster.sharedio("cancel", "ALL", check=False)
    assert refusal.returncode == 1 and "sharedio service end --keep-repair n004" in refusal.stderr
    cluster.await_at_work("n001", "n002")
    cluster.sharedio("service", "end", "--keep-repair", "n004")
    await_clean(cluster, 0, 0, 0, 0)
    assert shown(cluster, name)["needs"] == []


def test_a_task_that_force_has_left_running_keeps_the_next_from_starting(site):
    cluster = site(SLOW)
    steps = steps_file(cluster, "Task=update On=host")
    roll = Roll(cluster, "ALL", steps)
    await_start(cluster)
    assert "does not stop the step" in cluster.sharedio("cancel", "ALL", "--force").stdout
    roll.process.wait(100)
    second = cluster.sharedio("reboot", "ALL", steps, "--name=again", check=False)
    assert second.returncode == 1 and "an earlier task still runs" in second.stdout
    assert lines_of(cluster, "ran") == ["n002"]
    go(cluster)
    cluster.sharedio("roll", "set", "again", "--deadline=none")
    eventually(
        lambda: cluster.sharedio("roll", "retry", "again", check=False).returncode == 0, "it"
    )
    await_clean(cluster, 0, 0)


def test_a_roll_that_is_killed_and_then_paused_or_cancelled_says_what_is_left(site):
    cluster = site(SLOW)
    words = ["ALL", "--name=fw", steps_file(cluster, "Task=update On=clients")]
    roll = Roll(cluster, *words)
    await_start(cluster)
    roll.signal(signal.SIGKILL)
    roll.process.wait(100)
    assert "Nothing drives it" in cluster.sharedio("roll", "pause", "fw").stdout
    assert shown(cluster, "fw")["needs"] == [
        "Nothing drives it. To carry on: sharedio roll resume fw"
    ]
    cluster.sharedio("roll", "cancel", "fw")
    assert "cancelled, but still has" in cluster.sharedio("reboot", *words, check=False).stderr
    refusal = cluster.sharedio("service", "end", "n002", check=False)
    assert refusal.returncode == 1 and "still runs on n001" in refusal.stderr
    go(cluster)
    eventually(lambda: not cluster.sharedio("service", "end", "n002", check=False).returncode, "it")
    await_clean(cluster, 0, 0)


def test_a_reboot_waits_for_a_check_and_keeps_its_next_state(site):
    cluster = site(SLOW)
    roll = Roll(cluster, "ALL", steps_file(cluster, "Check={bin}/update"))
    await_start(cluster)
    cluster.scontrol("reboot", "nextstate=DOWN", "reason=bios", "n002")
    cluster.await_node("n002", "DRAIN", reason="waits, since n002 is in a step of a roll")
    go(cluster)
    roll.finish()
    cluster.await_node("n002", "DOWN", without=["DRAIN"], reason="bios")
    assert reboots(cluster) == [0, 1]


def test_a_tray_that_fails_while_it_is_off_can_be_given_up_or_its_step_mended(site):
    cluster = site("true", TWO)
    text = "Power=off\nRun=/bin/{} {{Host}}\nPower=on"
    steps = steps_file(cluster, text.format("false"))
    cluster.sharedio("reboot", "ALL", "--name=fw", steps, check=False)
    assert "power on n[001-002]" in cluster.sharedio("cancel", "n002").stdout
    cluster.await_node("n001", "DRAIN")
    cluster.sharedio("power", "on", "n[001-002]")
    cluster.await_at_work("n001", "n002")

    other = steps_file(cluster, "Reboot=all")
    assert cluster.sharedio("roll", "set", "fw", other, check=False).returncode == 2
    cluster.sharedio("roll", "set", "fw", steps_file(cluster, text.format("echo")))
    cluster.sharedio("roll", "retry", "fw", check=False)
    trays = await_roll(cluster, "fw", "finished")
    assert [tray["state"] for tray in trays.values()] == ["cancelled", "done"]
    assert lines_of(cluster, "ctl/sharedio/rolls/fw/output/n004.02-2.run.log") == ["n004"]
    await_clean(cluster, 0, 0, 0, 0)


def test_an_interrupt_waits_for_the_step_and_the_same_command_carries_on(site):
    cluster = site(SLOW)
    words = ["ALL", steps_file(cluster, "Run={bin}/update\nReboot=host\nReboot=all")]
    roll = Roll(cluster, *words)
    await_start(cluster)
    cluster.run("sh", "-c", f"kill -HUP $(cat {roll.pid_file})")
    eventually(lambda: "Waiting for the steps" in roll.log.read_text(), "the roll to wait")
    go(cluster)
    assert roll.finish(1)["outcome"] == "interrupted"
    assert reboots(cluster) == [0, 0]
    Roll(cluster, *words).finish()
    await_clean(cluster, 1, 2)
    assert len(lines_of(cluster, "ran")) == 1


def test_power_saving_cuts_no_task_short(site):
    cluster = site(
        SLOW,
        slurm={
            "SuspendProgram": "{root}/prefix/sbin/sharedio-suspend",
            "ResumeProgram": "{root}/prefix/sbin/sharedio-resume",
            "SuspendTime": 3600,
            "SuspendTimeout": 5,
            "SlurmctldParameters": "power_save_interval=1",
        },
        conf={
            "SuspendCommand": '"{root}/bin/hardware off"',
            "ResumeCommand": '"{root}/bin/hardware resume"',
        },
    )
    cluster.update("n[001-002]", "power_down")
    eventually(lambda: not any(m.running for m in cluster.machines.values()), "both to be off")
    roll = Roll(cluster, "ALL", steps_file(cluster, "Task=update\nReboot=all"))
    await_start(cluster, 2)
    cluster.update("n[001-002]", "power_down")
    cluster.await_node("n001", "POWERED_DOWN", without=["POWERING_DOWN"])
    go(cluster)
    roll.finish()
    await_clean(cluster, 1, 1)
    assert [machine.boot_count for machine in cluster.machines.values()] == [3, 3]


def test_bad_input_changes_nothing(site):
    cluster = site("true", conf={"PowerOnCommand": "/no/bmc"})
    (cluster.root / "etc/sharedio.conf.d/t.conf").write_text("Task=gone Command=/no/flash\n")
    for text, cause in (
        ("Reboot=all\nFlash=x", "steps:2: unknown step 'Flash'"),
        ("\nTask=other", "steps:2: unknown task 'other'"),
        ("Task=gone On=host", "steps:1: the task gone cannot run on n002: /no/flash: No such file"),
        ("Reboot=all\nRun=/no/reseat {host}", "steps:2: cannot run /no/reseat: No such file"),
        ("Power=off\nPower=on", "steps:2: cannot run /no/bmc"),
        ("Run=/bin/echo {client}", "steps:1: {client} is none of"),
        ("#" * 70_000, "larger than the limit"),
    ):
        result = cluster.sharedio("reboot", "ALL", steps_file(cluster, text), check=False)
        assert (result.returncode, result.stdout) == (2, "") and cause in result.stderr
    for words, cause in (
        (["--window=Mon 25:00-26:00"], "'25:00' is no time of day"),
        (["--max-per=partition=10%"], "lets no tray of partition main out"),
        (["--max-per=switch=1"], "under no switch"),
        (["--canary=2"], "only 1 trays"),
        (["--deadline=2020-01-01"], "--deadline has passed"),
        (["--name=../x"], "no name for a roll"),
        (["--name=a;b", "--detach"], "no name for a roll"),
    ):
        result = cluster.sharedio("reboot", "ALL", *words, check=False)
        assert (result.returncode, result.stdout) == (2, "") and cause in result.stderr
    result = cluster.sharedio("reboot", "ALL", "--detach", user="nobody", check=False)
    assert result.returncode == 1 and "only root" in result.stderr
    cluster.stop_sharedioctld()
    result = cluster.sharedio("reboot", "ALL", "--detach", check=False)
    assert result.returncode == 1 and "needs sharedioctld" in result.stderr
    assert not [kind for kind in cluster.requests_by_type() if "UPDATE" in kind or "CREATE" in kind]
    assert not (cluster.root / "ctl/sharedio/rolls").exists()


def test_guard_and_service_end_apply_the_check(make_cluster):
    check = '[ ! -e $root/bad ] || { echo "too little memory"; exit 1; }'
    cluster = make_cluster(
        conf=QUICK | {"CheckCommand": "{root}/bin/check"},
        prepare=lambda cluster: script(cluster, "check", check),
    )
    result = cluster.sharedio(
        "guard", "n002", "--check", "--", "touch", cluster.root / "bad", check=False
    )
    assert result.returncode == 1 and "too little memory" in result.stderr
    cluster.await_node("n001", "DRAIN", reason="too little memory")
    assert cluster.sharedio("service", "end", "n002", "--check", check=False).returncode == 1
    (cluster.root / "bad").unlink()
    cluster.sharedio("service", "end", "n002", "--check")
    await_rest(cluster)

    cluster.sharedio("service", "start", "n002", "--reason=cable")
    client = cluster["n001"]
    client.set_link("DOWN")
    eventually(lambda: not client.status()["link"]["up"], "the cable to be pulled")
    (client.sysfs / "mlx5_0/ports/1/rate").write_text("200 Gb/sec (2X NDR)\n")
    client.set_link("ACTIVE")
    result = cluster.sharedio("service", "end", "n002", "--check", check=False)
    assert result.returncode == 1 and "run at 200 Gb/s, and ran at 400" in result.stderr
    cluster.await_node("n002", "DRAIN", reason="out for repair")
    cluster.sharedio("service", "end", "n002")

    port = client.sysfs / "mlx5_0/ports/1"
    slow = f"""cd {port}; echo 1: DOWN >state; sleep 3
        echo '100 Gb/sec (1X NDR)' >rate; echo 4: ACTIVE >state"""
    for words in (
        ["guard", "--check", "n002", "--", "sh", "-c", slow],
        ["service", "end", "--check", "n002"],
    ):
        result = cluster.sharedio(*words, check=False)
        assert result.returncode == 1 and "run at 100 Gb/s, and ran at 200" in result.stderr
