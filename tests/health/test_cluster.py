"""Health drains, and the commands that ask every node, on the real cluster."""

import json
import struct

from health.adapter import Adapter, codes
from rig import eventually

QUICK = {"HealthSampleTime": 1, "FlapLimit": 2}


def events(cluster, node, kind):
    listed = json.loads(cluster[node].run("sharedio", "events", "--json").stdout)["events"]
    return [event for event in listed if event["kind"] == kind]


def flap(cluster, *nodes):
    for state, kind in (("DOWN", "drop"), ("ACTIVE", "up")):
        before = {node: len(events(cluster, node, kind)) for node in nodes}
        for node in nodes:
            cluster[node].set_link(state)
        for node, count in before.items():
            eventually(lambda n=node, k=kind, c=count: len(events(cluster, n, k)) > c, kind)


def doctor(cluster, *arguments):
    return json.loads(cluster.sharedio("doctor", "--json", *arguments, check=False).stdout)


def await_findings(cluster, *wanted):
    def matches():
        report = doctor(cluster, "ALL")
        print(report)
        return sorted(codes(report)) == sorted(wanted) and report

    return {f["code"]: f for f in eventually(matches, f"the findings {wanted}")["findings"]}


def test_a_flapping_tray_is_one_finding_and_stays_drained_until_it_has_been_quiet(make_cluster):
    cluster = make_cluster(conf=QUICK)
    await_findings(cluster)
    job = cluster.occupy("n001")
    for _ in range(2):
        flap(cluster, "n001", "n002")
    for node in ("n001", "n002"):
        cluster.await_node(node, "DRAIN", reason=f"{node} link flaps: mlx5_0/1 dropped 2 times")
    assert events(cluster, "n001", "drop")[0]["jobs"] == [int(job.id)]
    finding = await_findings(cluster, "drops")["drops"]
    assert (finding["nodes"], finding["severity"]) == (["n001", "n002"], "fault")
    assert cluster["n001"].run("sharedio", "doctor", "--check", check=False).returncode == 1

    undrains = cluster["n001"].log().count("undrain")
    cluster["n001"].stop_daemon()
    cluster["n001"].start_daemon()
    eventually(lambda: cluster["n001"].status()["drain"], "the daemon to read its drain")
    assert cluster["n001"].log().count("undrain") == undrains

    cluster.write_conf(QUICK | {"QuietTime": 2})
    for machine in cluster.machines.values():
        machine.signal_daemon(1)
    cluster.await_at_work("n001", "n002")


def test_planned_reboots_are_no_flaps_and_a_crash_is_put_down_to_the_host(make_cluster):
    def prepare(cluster):
        cluster["n002"].boot_time = 4

    cluster = make_cluster(conf=QUICK, prepare=prepare)
    for boot in (2, 3, 4):
        cluster.scontrol("reboot", "n002")
        cluster.await_boot("n002", boot)
        cluster.await_at_work("n001", "n002")
    assert [event["planned"] for event in events(cluster, "n001", "drop")] == [True] * 3
    await_findings(cluster)

    cluster["n002"].crash()
    eventually(
        lambda: (
            events(cluster, "n001", "drop")[-1]["partner_reboot"]
            and len(events(cluster, "n001", "drop")) == 4
        ),
        "the cause",
    )
    finding = await_findings(cluster, "drops")["drops"]
    assert finding["coincidences"][0]["with"] == "partner"
    assert "link flaps" not in cluster["n001"].log()


def test_errors_on_every_node_drain_only_the_allowed_share(make_cluster):
    nodes = ["u1", "u2", "u3", "u4"]
    cluster = make_cluster({}, nodes, conf=QUICK | {"HealthDrainPercent": 50})
    for node in nodes:
        Adapter(cluster[node].sysfs).set("counters/symbol_error", 500)

    def settled():
        standings = sorted(cluster[node].status()["health"]["standing"] for node in nodes)
        drained = [node for node in cluster.nodes().values() if "DRAIN" in node.flags]
        return standings == ["confirmed"] * 2 + ["withheld"] * 2 and len(drained) == 2 and drained

    assert all("symbol_error +500" in node.reason for node in eventually(settled, "two drains"))
    findings = await_findings(cluster, "errors", "drain-withheld")
    assert findings["errors"]["nodes"] == nodes
    spared = cluster[findings["drain-withheld"]["nodes"][0]]
    assert spared.run("sharedio", "doctor", "--check").stdout == ""


def test_firmware_guids_and_a_silent_partner_are_found_and_trays_are_detected(make_cluster):
    def prepare(cluster):
        Adapter(cluster["n005"].sysfs).set("../../fw_ver", "28.36.1010")
        for node in ("n003", "n004"):
            Adapter(cluster[node].sysfs).set("../../sys_image_guid", cluster["n003"].guid)

    cluster = make_cluster({"n002": ["n001"], "n004": ["n003"]}, ["n005"], prepare=prepare)
    findings = await_findings(cluster, "firmware-differs", "pairing")
    assert findings["firmware-differs"]["nodes"] == ["n005"]
    assert "make n003 the host" in findings["pairing"]["seen"]
    assert cluster.sharedio("trays", "--detect").stdout == (
        "HostNode=n002 ClientNodes=n001\nHostNode=n003 ClientNodes=n004\n"
    )
    assert cluster.sharedio("trays", "--detect", "n[001-002]").stdout == "Trays=n[001-002]\n"

    cluster["n002"].stop_daemon()

    def expect_alone(node, code):
        result = cluster[node].run("sharedio", "doctor", "--json", check=False)
        assert (result.returncode, codes(json.loads(result.stdout))) == (1, [code])

    expect_alone("n001", "partner-unreachable")
    # A daemon that starts looks at its partner. What it finds is no second finding about n002.
    cluster["n001"].stop_daemon()
    cluster["n001"].start_daemon()
    eventually(lambda: "partner-unreachable" in codes(doctor(cluster, "n001")), "n001's own look")
    expect_alone("n002", "daemon-down")
    everywhere = codes(doctor(cluster))
    assert "daemon-unreachable" in everywhere and "partner-unreachable" not in everywhere
    result = cluster.sharedio("events", "ALL", check=False)
    assert result.returncode == 1 and "no answer from sharediod on n002" in result.stderr


def test_weak_slurm_settings_and_a_plugin_of_another_release_are_found(make_cluster):
    weak = {
        "RebootProgram": '"/bin/true --password hunter2"',
        "PrologFlags": None,
        "SchedulerParameters": None,
        "SlurmdParameters": "config_overrides,shutdown_on_reboot",
        "SlurmctldParameters": "reboot_from_controller",
        "ResumeTimeout": 60,
        "ReturnToService": 2,
        "SuspendProgram": "/bin/true",
        "ResumeProgram": "/bin/true",
        "SuspendTime": 36000,
    }
    cluster = make_cluster(slurm=weak)
    plugin = cluster.root / "spank_sharedio.so"
    cluster.run("cp", cluster.root / "plugins/spank_sharedio.so", plugin)
    release = cluster.scontrol("--version").stdout.split()[-1].split(".")
    version = struct.pack("<4B", *map(int, reversed(release)), 0)
    assert b"spank\0" in plugin.read_bytes()
    plugin.write_bytes(plugin.read_bytes().replace(version, struct.pack("<4B", 1, 8, 21, 0)))
    (cluster.root / "etc/more").mkdir()
    (cluster.root / "etc/more/ours.conf").write_text(f"optional {plugin}  # for now\n")
    (cluster.root / "etc/plugstack.conf").write_text("include /etc/slurm/more/*.conf\n")
    findings = await_findings(
        cluster,
        *("reboot-program", "reboot-from-controller", "shutdown-on-reboot", "resume-timeout"),
        *("return-to-service", "suspend-program", "resume-program", "spank-optional"),
        *("prolog-flags", "prolog-hold", "plugin-release"),
    )
    assert "built for Slurm 21.08.1" in findings["plugin-release"]["seen"]
    assert "hunter2" not in json.dumps(findings)


def test_stress_pairs_within_each_island_and_never_within_a_tray(make_cluster):
    def prepare(cluster):
        lines = (
            "SwitchName=a Nodes=n[001-002],u1\nSwitchName=b Nodes=u[2-3]\nSwitchName=c Nodes=u4\n"
        )
        (cluster.root / "etc/topology.conf").write_text(lines)

    cluster = make_cluster(
        unpaired=["u1", "u2", "u3", "u4"],
        slurm={"TopologyPlugin": "topology/tree"},
        prepare=prepare,
    )
    result = cluster.sharedio("stress", "ALL", "--dry-run", "--json")
    rounds = [sorted(*one["pairs"]) for one in json.loads(result.stdout)["rounds"]]
    assert (
        rounds == [["n001", "u1"], ["n002", "u1"], ["u2", "u3"]] and "island: u4" in result.stderr
    )
    assert cluster.sharedio("stress", "n[001-002]", check=False).returncode == 2


def test_stress_names_the_slow_node_and_the_one_that_errs(make_cluster):
    """perftest needs an adapter, so here it is a script. tests/qemu runs the real one."""
    cluster = make_cluster({}, ["u1", "u2", "u3", "u4", "u5"])
    script = cluster.root / "bin/ib_write_bw"
    script.write_text(
        """#!/bin/sh
        cd /sys/class/infiniband/mlx5_0/ports/1
        [ "$(hostname)" != u2 ] || echo 9 >counters/symbol_error
        case "$(hostname) $*" in u4*|*u4) echo ' 95.5' ;; *) echo ' 770.25' ;; esac"""
    )
    script.chmod(0o755)
    assert "u1 with u4" in cluster.sharedio("stress", "ALL", "--dry-run").stdout
    result = cluster.sharedio("stress", "ALL", "--json", check=False)
    report = json.loads(result.stdout)
    assert (result.returncode, report["outliers"]) == (1, ["u2", "u4"])
    by_node = {node["node"]: node for node in report["nodes"]}
    assert (by_node["u2"]["errors_before"], by_node["u2"]["errors_after"]) == (0, 9)
    assert (by_node["u4"]["gbps"], by_node["u1"]["gbps"]) == (95.5, 770.25)
    cluster.update("u5", "drain", "mine")
    assert "drained or down: u5" in cluster.sharedio("stress", "ALL", check=False).stderr
