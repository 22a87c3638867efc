"""doctor, events, metrics and report on one node, with no Slurm."""

import json
import signal
import subprocess
import tarfile

import pytest
from health.adapter import SHAREDIO, Adapter, LoneDaemon, codes, sharedio
from rig import DATA, PROJECT, eventually

HOSTILE = 'n1 "quoted" \\ \x1b[31m\nsecond{a="b"} 1\n$(touch ran)'


@pytest.fixture
def adapter(tmp_path):
    (tmp_path / "sharedio.conf").touch()
    return Adapter(tmp_path / "infiniband").create()


def run(adapter, *arguments, status=0):
    conf = adapter.sysfs.parent / "sharedio.conf"
    return sharedio("--config", conf, *arguments, "--sysfs", adapter.sysfs, status=status)


def check_metrics(text):
    result = subprocess.run(
        ["promtool", "check", "metrics"], input=text, capture_output=True, text=True
    )
    assert (result.returncode, result.stdout + result.stderr) == (0, "")


@pytest.mark.parametrize("cause", ["heat", "failover", "cable", None])
def test_the_staged_cause_of_the_drops_comes_first(tmp_path, cause):
    with LoneDaemon(tmp_path, "HealthSampleTime=1") as daemon:
        adapter = daemon.adapter
        for turn in range(1, 4):
            adapter.set_celsius(88 if cause == "heat" else 55)
            if cause == "cable":
                adapter.set("counters/symbol_error", 7 * turn)
            lid = hex(1 + turn * (cause == "failover"))
            daemon.drop(meanwhile=lambda lid=lid: adapter.set("sm_lid", lid))
            adapter.set_celsius(55)
        [finding] = [f for f in daemon.doctor()["findings"] if f["code"] == "drops"]
        assert [(c["with"], c["count"], c["of"]) for c in finding["coincidences"]] == (
            [(cause, 3, 3)] if cause else []
        )
        assert ("does not decide" in finding["cause"]) == (cause is None)
        if cause == "failover":
            text = daemon.run("doctor", "--local").stdout
            assert "3 of 3 drops came within 10 s of a failover" in text


def test_the_history_survives_a_kill_and_tells_of_a_drop_that_it_slept_through(tmp_path):
    with LoneDaemon(tmp_path) as daemon:
        daemon.adapter.set_celsius(61)
        daemon.drop(meanwhile=lambda: daemon.adapter.set("counters/link_downed", 1))
        daemon.stop(signal.SIGKILL)
        daemon.adapter.set("counters/link_downed", 2)
        daemon.start()
        first, second = daemon.await_events("drop", 2)
        assert (first["celsius"], first["text"]) == (61, "the port went DOWN")
        assert "link_downed rose" in second["text"]
        lines = daemon.run("events", "--drops").stdout.splitlines()
        assert len(lines) == 3 and "61 C" in lines[1]


def test_a_broken_history_is_ignored_and_said_so(tmp_path):
    (tmp_path / "history").write_text('{"events": 7')
    with LoneDaemon(tmp_path, f"HistoryFile={tmp_path}/history") as daemon:
        assert f"ignoring {tmp_path}/history" in daemon.log()
        daemon.drop()


def test_a_counter_that_cannot_be_read_is_logged_once_and_the_others_go_on(tmp_path):
    daemon = LoneDaemon(tmp_path, "HealthSampleTime=1")
    (daemon.adapter.port / "counters/port_rcv_errors").mkdir()
    with daemon:
        first = daemon.health()["sampled"]
        eventually(lambda: daemon.health()["sampled"] > first + 3, "more samples")
        daemon.adapter.set("counters/symbol_error", 3)
        assert daemon.await_events("errors")[0]["text"] == "symbol_error +3"
        assert daemon.log().count("port_rcv_errors") == 1


def test_the_daemon_keeps_a_file_of_metrics_and_a_description_stays_text(tmp_path):
    file = tmp_path / "sharedio.prom"
    daemon = LoneDaemon(tmp_path, f"MetricsFile={file}")
    daemon.adapter.set("../../node_desc", HOSTILE)
    daemon.adapter.set_celsius(70)
    with daemon:
        daemon.drop()
        dropped = 'sharedio_port_drops_total{device="mlx5_0",port="1"} 1\n'
        eventually(lambda: dropped in file.read_text(), "the drop to be counted")
        text = file.read_text()
        check_metrics(text)
        assert 'sharedio_port_temperature_celsius{device="mlx5_0",port="1"} 70\n' in text
        assert all(line.startswith(("# ", "sharedio_")) for line in text.splitlines())
        assert "\x1b" not in text
        assert dropped in daemon.run("metrics").stdout
        assert daemon.health()["ports"][0]["port"]["description"] == HOSTILE


def test_the_alert_rules_load_and_fire():
    rules = PROJECT / "tests/health/alerts_test.yml"
    result = subprocess.run(["promtool", "test", "rules", rules], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_as_a_health_check_it_is_silent_unless_the_link_itself_has_a_fault(adapter):
    Adapter(adapter.sysfs, "mlx5_1").create("DOWN")
    Adapter(adapter.sysfs, "irdma0").create("DOWN", layer="Ethernet")
    assert run(adapter, "doctor") == "No findings on 1 node.\n"
    adapter.set_celsius(90)
    adapter.set("counters/link_downed", 255)
    assert codes(json.loads(run(adapter, "doctor", "--json", status=1))) == ["saturated", "hot"]
    assert run(adapter, "doctor", "--check") == ""
    adapter.set_state("INIT")
    [line] = run(adapter, "doctor", "--check", status=1).splitlines()
    assert "mlx5_0/1 is INIT and LinkUp" in line and "subnet manager" in line


def test_a_broken_configuration_is_a_finding_and_the_ports_are_examined_all_the_same(adapter):
    (adapter.sysfs.parent / "sharedio.conf").write_text("\nFlapLimit=often\n")
    adapter.set("rate", "100 Gb/sec (1X NDR)")
    report = json.loads(run(adapter, "doctor", "--json", status=1))
    assert codes(report) == ["config", "degraded"]
    assert "sharedio.conf:2: FlapLimit" in report["findings"][0]["seen"]


def test_bad_usage_exits_with_2(adapter, tmp_path):
    sharedio("doctor", "--sysfs", tmp_path / "none", status=2)
    sharedio("doctor", "n[1-", status=2)
    sharedio("stress", "n1,n2", "--seconds", 0, status=2)
    run(adapter, "doctor", "n1", status=2)
    run(adapter, "report", "-o", tmp_path / "sharedio.conf", status=2)


@pytest.mark.skipif(not DATA.is_dir(), reason=f"no real data in {DATA}")
@pytest.mark.parametrize(
    ("tree", "wanted"),
    [("hwloc-mlx4-scif", []), ("hwloc-qib", []), ("node_exporter", []), ("procfs", ["degraded"])],
)
def test_real_trees_give_their_findings_and_valid_metrics(tree, wanted):
    options = ["--config", "/dev/null", "--sysfs", DATA / "sysfs" / tree]
    report = json.loads(sharedio("doctor", "--json", *options, status=len(wanted)))
    assert codes(report) == wanted
    check_metrics(sharedio("metrics", *options))


def test_a_report_holds_opensms_log_and_no_secret(adapter, tmp_path):
    (tmp_path / "sharedio.conf").write_text(
        'PowerOnCommand="/usr/bin/ipmitool -P hunter2 on"  # root is hunter2 too\nFlapLimit=3\n'
    )
    log = tmp_path / "opensm.log"
    log.write_text("Entering MASTER state\nLoading Cached Option:m_key = 0xhunter2\n")
    adapter.set("../../node_desc", HOSTILE)
    archive = tmp_path / "out.tar.gz"
    command = ["report", "-o", archive, "--opensm-log", log]
    assert "Would write" in run(adapter, *command, "--dry-run")
    assert not archive.exists()
    listed = json.loads(run(adapter, *command, "--json"))["files"]
    with tarfile.open(archive) as tar:
        files = {m.name.split("/", 1)[1]: tar.extractfile(m).read() for m in tar if m.isfile()}
    assert sorted(files) == sorted(listed)
    assert archive.stat().st_mode & 0o077 == 0
    assert b"Entering MASTER state" in files["opensm/opensm.log"]
    assert b"FlapLimit=3" in files["sharedio.conf"]
    assert json.loads(files["ports.json"])["ports"][0]["description"] == HOSTILE
    assert not any(b"hunter2" in text or b"\x1b" in text for text in files.values())

    archive.unlink()
    (tmp_path / "sharedio.conf").write_text('PowerOnCommand="ipmitool -P hunter2"\n')
    run(adapter, *command)
    with tarfile.open(archive) as tar:
        assert not any(b"hunter2" in tar.extractfile(m).read() for m in tar if m.isfile())


def test_the_planes_of_an_xdr_port_are_no_cables(tmp_path):
    for device, ports, rate in (("mlx5_0", 1, "800 Gb/sec (4X"), ("planes", 4, "200 Gb/sec (1X")):
        for port in range(1, ports + 1):
            adapter = Adapter(tmp_path, device, port).create()
            adapter.set("rate", f"{rate} XDR)")
            adapter.set("../../node_guid", "0011:2233:4455:6600")
    assert sharedio("doctor", "--check", "--sysfs", tmp_path) == ""
    assert sharedio("ports", "--sysfs", tmp_path).count("a plane of an XDR port") == 4
    Adapter(tmp_path).set("rate", "200 Gb/sec (1X XDR)")
    assert "mlx5_0" in sharedio("doctor", "--check", "--sysfs", tmp_path, status=1)


def test_a_bridge_to_an_nvswitch_is_no_network(tmp_path):
    for number in range(4):
        adapter = Adapter(tmp_path, f"mlx5_{number}").create()
        adapter.set("../../sys_image_guid", "0011:2233:4455:6600")
        adapter.set("../../device/vpd", "\0\x90SMDL=SW_MNG" if number < 2 else "\0")
    assert "ib_" not in sharedio("features", "--sysfs", tmp_path)
    Adapter(tmp_path, "mlx5_4").create().set("rate", "200 Gb/sec (4X HDR)")
    assert "ib_200g" in sharedio("features", "--sysfs", tmp_path)


def test_further_files_are_read_after_the_configuration(tmp_path):
    conf, more = tmp_path / "sharedio.conf", tmp_path / "sharedio.conf.d"
    more.mkdir()
    conf.write_text("Trays=n[1-2]\nPort=7000\n")
    (more / "20-trays.conf").write_text("\r\nTRAYS = m[1-2]\r\nPort=7001")
    (more / "10-trays.conf").write_text("Trays=k[1-2]")
    for ignored in ("old.conf.rpmsave", ".draft.conf"):
        (more / ignored).write_text("nonsense")
    trays = json.loads(sharedio("--config", conf, "trays", "--json"))["trays"]
    assert [tray["host"] for tray in trays] == ["n2", "k2", "m2"]
    (more / "30-bad.conf").write_text("\nTrays=n[2-3]")
    result = subprocess.run([SHAREDIO, "--config", conf, "trays"], capture_output=True, text=True)
    assert result.returncode == 2
    assert f"30-bad.conf:2: n2 is in two trays: here and on line 1 of {conf}" in result.stderr
