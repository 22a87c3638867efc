"""`sharedio features` for this node, on real descriptions of CPUs."""

import json
import socket

import pytest
from topology.tools import DATA, needs_data, sharedio

NODE = socket.gethostname().split(".")[0]
# From the newest generation to the oldest.
CPUS = {
    "linux-rhel9-neoverse_v2": "arm,neoverse_v2,sve2,has_sve,has_sve2",
    "linux-unknown-sapphirerapids": "intel,8480,sapphirerapids,avx512,has_avx2,has_avx512,has_amx",
    "linux-rocky8.5-zen4": "amd,9654,zen4,avx512,has_avx2,has_avx512",
    "linux-ubuntu20.04-zen3": "amd,5950x,zen3,avx2,has_avx2",
    "linux-centos7-cascadelake": "intel,8260m,cascadelake,avx512,has_avx2,has_avx512",
    "linux-rhel8-power9": "ibm,power9,altivec",
    "linux-rhel7-zen": "amd,7301,zen,avx2,has_avx2",
    "linux-rhel7-haswell": "intel,2680v3,haswell,avx2,has_avx2",
    "hwloc-qib": "intel,4870,westmere,sse4",
}


@needs_data
def test_every_real_cpu_is_named_and_weighed_by_its_age(tmp_path):
    assert {path.stem for path in (DATA / "cpuinfo").iterdir()} == CPUS.keys()
    for order, descending in [([], False), (["--oldest-first"], True)]:
        weights = []
        for name, want in CPUS.items():
            cpuinfo = DATA / f"cpuinfo/{name}.cpuinfo"
            result = sharedio(
                "features", "--json", "--cpuinfo", cpuinfo, "--sysfs", tmp_path, *order
            )
            [group] = json.loads(result.stdout)["groups"]
            assert (",".join(group["features"]), result.stderr) == (want, "")
            weights.append(group["weight"])
        assert weights == sorted(set(weights), reverse=descending)


@needs_data
def test_a_line_has_the_link_speed_and_the_role(tmp_path):
    (tmp_path / "conf").write_text(f"HostNode={NODE} ClientNodes=partner\n")
    result = sharedio(
        "features",
        f"--config={tmp_path}/conf",
        f"--cpuinfo={DATA}/cpuinfo/linux-rhel7-zen.cpuinfo",
        f"--sysfs={DATA}/sysfs/procfs",
    )
    features = "amd,7301,zen,avx2,has_avx2,ib_100g,sharedio_host"
    assert result.stdout == f"NodeName={NODE} Features={features} Weight=791\n"


def test_the_start_of_proc_cpuinfo_says_as_much_as_the_whole():
    assert sharedio("features").stdout == sharedio("features", "--cpuinfo=/proc/cpuinfo").stdout


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--cpuinfo", "/dev/null"], "describes no CPU"),
        (["--sysfs", "/nonexistent"], "not a directory"),
        (["n1", "--all"], "not both"),
        (["n1", "--cpuinfo", "/proc/cpuinfo"], "describe this node"),
        (["n[1-"], "never closed"),
    ],
)
def test_bad_usage_prints_its_cause(options, cause):
    assert cause in sharedio("features", *options, status=2).stderr


def test_a_gpu_is_found_and_a_node_that_is_off_keeps_its_features(make_cluster):
    def prepare(cluster):
        device = cluster["u2"].home / "pci/0000:41:00.0"
        device.mkdir(parents=True)
        (device / "class").write_text("0x030200\n")
        (device / "vendor").write_text("0x10de\n")
        cluster.at_boot('[ ! -d "$home/pci" ] || mount --bind "$home/pci" /sys/bus/pci/devices')

    cluster = make_cluster({}, ["u1", "u2"], prepare=prepare)
    before = cluster.sharedio("features", "--all").stdout
    assert before.splitlines()[1].startswith("NodeName=u2") and ",gpu,gpu_nvidia," in before
    assert "gpu_nvidia" in cluster.scontrol("show", "node", "u2").stdout
    (cluster.root / "jobs/old").write_text(before.replace("\n", "\r\n").lower())
    cluster["u2"].stop_daemon()
    assert cluster.sharedio("features", "--all", check=False).returncode == 1
    assert cluster.sharedio("features", "--all", "--keep=old").stdout == before
