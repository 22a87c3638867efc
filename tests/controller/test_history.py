"""What a link has done outlives the boots of a node with no disk."""

import json
import signal

from controller.tools import QUICK, await_entry, events, flap, stored
from health.adapter import Adapter, codes
from rig import eventually


def doctor(cluster, *arguments):
    return json.loads(cluster.sharedio("doctor", "--json", *arguments, check=False).stdout)


def reboot(cluster, node, *options):
    count = cluster[node].boot_count + 1
    cluster.scontrol("reboot", *options, node)
    cluster.await_boot(node, count)
    cluster.await_node(node, without=["REBOOT_ISSUED", "REBOOT_REQUESTED"])


def test_three_drops_over_three_boots_give_one_cause(make_cluster):
    cluster = make_cluster({}, ["u1"], conf={"HealthSampleTime": 1})
    for boot in range(1, 4):
        cluster["u1"].set_link("DOWN")
        Adapter(cluster["u1"].sysfs).set("counters/symbol_error", 5 * boot)
        eventually(lambda: not cluster["u1"].status()["link"]["up"], "the drop")
        cluster["u1"].set_link("ACTIVE")
        eventually(lambda n=boot: len(stored(cluster, "u1", "up")) >= n, "the return")
        cluster.await_at_work("u1")
        reboot(cluster, "u1")
    report = doctor(cluster, "u1")
    [finding] = report["findings"]
    assert "dropped 3 times" in finding["seen"] and finding["cause"].startswith("a bad signal")
    drops = events(cluster, "u1", "--drops")
    assert len(drops) == 3 and report["seen_since"]["u1"] <= drops[0]["time"]
    assert "Drops are known since" in cluster.sharedio("doctor", "u1", check=False).stdout
    cluster["u1"].power_off()
    assert events(cluster, "u1", "--drops") == drops


def test_an_unfit_link_stays_unfit_until_it_is_cleared(make_cluster):
    cluster = make_cluster(unpaired=["u1"], conf={"FlapLimit": 2, "FlapTime": 15})
    for _ in range(2):
        flap(cluster, "n001", "n002")
    for node in ("n001", "n002"):
        cluster.await_node(node, "DRAIN", reason="link flaps")
    await_entry(cluster, "bad link", "drained")
    cluster.write_conf({"FlapLimit": 50})  # So only the verdict can keep it out.
    reboot(cluster, "n002", "nextstate=resume")
    cluster.await_node("n002", "DRAIN", reason="link flaps")
    assert "sharedio clear" in cluster.sharedio("stress", "ALL", check=False).stderr
    assert (
        "permission denied" in cluster.sharedio("clear", "n002", user="nobody", check=False).stderr
    )
    cluster.sharedio("clear", "n002", "--dry-run")
    assert cluster["n002"].status()["health"]["fault"]
    assert "Cleared n[001-002]" in cluster.sharedio("clear", "n002", "--reason", "new cable").stdout
    cluster.await_at_work("n001", "n002")
    assert cluster.sharedio("stress", "ALL", "--dry-run").returncode == 0
    assert "drops" not in codes(doctor(cluster, "ALL"))
    await_entry(cluster, "clear", reason="new cable")
    reboot(cluster, "n002")
    cluster.await_at_work("n001", "n002")
    assert not cluster["n002"].status()["health"]["fault"]


def test_flaps_add_up_across_a_boot_and_a_node_that_is_off_can_be_cleared(make_cluster):
    cluster = make_cluster({}, ["u1"], conf={"FlapLimit": 2}, slurm={"ReturnToService": 2})
    flap(cluster, "u1")
    cluster.await_at_work("u1")
    reboot(cluster, "u1")
    cluster.await_at_work("u1")
    flap(cluster, "u1")
    cluster.await_node("u1", "DRAIN", reason="dropped 2 times")
    await_entry(cluster, "bad link", "drained")
    cluster["u1"].power_off()
    assert "u1 hears of it from sharedioctld" in cluster.sharedio("clear", "u1").stdout
    cluster["u1"].power_on()
    eventually(lambda: any("repaired" in e["text"] for e in stored(cluster, "u1", "fit")), "it")
    assert not cluster["u1"].status()["health"]["fault"]
    cluster.await_node("u1", without=["DRAIN"])


def test_a_port_is_expected_after_a_crash(make_cluster):
    def prepare(cluster):
        cluster["u1"].set_link("ACTIVE", device="mlx5_1")

    cluster = make_cluster(
        {}, ["u1"], prepare=prepare, slurm={"ReturnToService": 2, "ResumeTimeout": 10}
    )
    flap(cluster, "u1")
    eventually(lambda: stored(cluster, "u1", "up"), "its report")
    cluster.await_at_work("u1")
    cluster["u1"].power_off()
    cluster["u1"].set_link("DOWN", device="mlx5_1")
    cluster["u1"].power_on()
    cluster.await_node("u1", "DRAIN", reason="mlx5_1/1 is DOWN")
    cluster.sharedio("cancel", "u1")
    eventually(lambda: cluster["u1"].status()["ready"], "the port to be forgotten")


def test_no_event_is_lost_or_doubled_by_a_restart_of_either_side(make_cluster):
    cluster = make_cluster({}, ["u1"], conf={"FlapLimit": 0}, watch=QUICK)
    node = cluster["u1"]
    flap(cluster, "u1")
    eventually(lambda: stored(cluster, "u1", "up"), "the first")
    cluster.stop_sharedioctld(signal.SIGKILL)
    for _ in range(2):
        flap(cluster, "u1")
        cluster.await_at_work("u1")
        node.stop_daemon()
        node.start_daemon()
    eventually(lambda: node.status()["report_error"], "its complaint")
    cluster.start_sharedioctld()
    eventually(lambda: len(stored(cluster, "u1", "up")) == 3, "the rest")
    node.stop_daemon()
    node.start_daemon()
    flap(cluster, "u1")
    eventually(lambda: len(stored(cluster, "u1", "up")) == 4, "the last")
    drops = stored(cluster, "u1")
    assert len(drops) == 4 and all(drop["down_for"] is not None for drop in drops)
    assert len(events(cluster, "u1", "--drops")) == 4


def test_a_node_takes_no_other_nodes_history_from_shared_storage(make_cluster):
    cluster = make_cluster({}, ["u1", "u2"], watch=False, conf={"HistoryFile": "{root}/%n.json"})
    flap(cluster, "u1")
    eventually(lambda: '"up"' in (cluster.root / "u1.json").read_text(), "u1's file")
    cluster.await_at_work("u1")
    cluster.write_conf({"HistoryFile": "{root}/u1.json"})
    reboot(cluster, "u2")
    assert events(cluster, "u2", "--drops") == []
    assert "has the history of u1" in cluster["u2"].log()
    reboot(cluster, "u1")
    assert len(events(cluster, "u1", "--drops")) == 1
