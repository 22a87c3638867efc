"""The manual's mixed cluster, for real: jobs respect its features, weights and islands."""

import json
import shlex

import pytest
from rig import PROJECT, Cluster, eventually
from rig.cluster import slurm_release
from topology.fat_tree import Fabric
from topology.tools import expand

MANUAL = (PROJECT / "docs/features.md").read_text().replace("\\|", "|")
GENOA, CASCADE_LAKE, NAPLES = {"n001", "n002"}, {"i1", "i2"}, {"a1", "a2", "a3"}
CPUS = {
    "n": ("AuthenticAMD", 25, 17, 1, "AMD EPYC 9654 96-Core Processor", "avx avx2 avx512f"),
    "i": ("GenuineIntel", 6, 85, 7, "Intel(R) Xeon(R) Platinum 8260 CPU", "avx avx2 avx512f"),
    "a": ("AuthenticAMD", 23, 1, 2, "AMD EPYC 7281 16-Core Processor", "avx avx2"),
}
PARTITIONS = """PartitionName=all Nodes=ALL Default=YES
PartitionName=new Nodes=n[001-002]
PartitionName=old Nodes=a[1-3],i[1-2]
"""


def give_cpus(cluster):
    """Each node mounts its own /proc/cpuinfo as it boots."""
    keys = ["vendor_id", "cpu family", "model", "stepping", "model name", "flags"]
    for name, machine in cluster.machines.items():
        lines = [f"{key}\t: {value}\n" for key, value in zip(keys, CPUS[name[0]], strict=True)]
        (machine.home / "cpuinfo").write_text("processor\t: 0\n" + "".join(lines))
    cluster.at_boot('mount --bind "$home/cpuinfo" /proc/cpuinfo')


def plain_files(cluster):
    """No features, no weights, and all nodes on one switch."""
    nodes = ",".join(cluster.machines)
    return {"features": f"NodeName={nodes}\n", "topology": f"SwitchName=flat Nodes={nodes}\n"}


def write_files(cluster, files):
    for name, text in files.items():
        (cluster.root / f"etc/{name}.conf").write_text(text)


def install(cluster, **files):
    write_files(cluster, files)
    cluster.scontrol("reconfigure")
    cluster.await_at_work(*cluster.machines)


@pytest.fixture(scope="module")
def running_cluster():
    cluster = Cluster(
        unpaired=sorted(CASCADE_LAKE | NAPLES),
        slurm={"TopologyPlugin": "topology/tree"},
        slurm_lines=f"NodeName=DEFAULT CPUs=2\nInclude features.conf\n{PARTITIONS}",
    )
    give_cpus(cluster)
    write_files(cluster, plain_files(cluster))
    with cluster:
        yield cluster


@pytest.fixture
def mixed(running_cluster):
    """The one cluster, which each test leaves idle and with its plain files."""
    cluster = running_cluster
    yield cluster
    print(cluster.logs(15))
    cluster.run("scancel", "--user=root")
    eventually(lambda: not cluster.run("squeue", "-h").stdout, "an empty queue")
    install(cluster, **plain_files(cluster))


def nodes_of(cluster, *options):
    """Where a job with these options of sbatch ran."""
    job = cluster.submit(None, *options, seconds=0)
    assert job.await_end() == "COMPLETED"
    return set(expand(cluster.run("squeue", "-h", "-tall", "-j", job.id, "-o%N").stdout.strip()))


def example(cluster, options):
    assert f"`{' '.join(['sbatch', *options.split(), 'job.sh'])}`" in MANUAL
    return nodes_of(cluster, *shlex.split(options))


def published(cluster, field):
    return {name: set(node.fields[field].split(",")) for name, node in cluster.nodes().items()}


def test_the_daemons_give_the_lines_in_the_manual(mixed):
    output = mixed.run("sharedio", "features", "--all").stdout
    assert f"$ sharedio features --all\n{output}```" in MANUAL
    assert mixed.run("sharedio", "features", "a[1-3],i[1-2],n[001-002]").stdout == output
    assert mixed["n002"].run("sharedio", "features").stdout == output.splitlines(True)[1]


def test_a_silent_daemon_is_named(mixed):
    mixed["a2"].stop_daemon()
    result = mixed.run("sharedio", "features", "a[1-3]", check=False)
    mixed["a2"].start_daemon()
    assert result.returncode == 1
    assert result.stdout.startswith("NodeName=a[1,3] ")
    assert "a2 left out" in result.stderr


def test_the_plugin_publishes_the_same_features_and_they_survive_a_reconfigure(mixed):
    groups = json.loads(mixed.run("sharedio", "features", "--all", "--json").stdout)["groups"]
    want = {node: set(group["features"]) for group in groups for node in group["nodes"]}
    for _ in range(2):
        for field in ["AvailableFeatures", "ActiveFeatures"]:
            eventually(lambda field=field: published(mixed, field) == want, field)
        assert nodes_of(mixed, "-C", "8260") <= CASCADE_LAKE
        install(mixed)


def test_weights_fill_the_newest_nodes_first_or_the_oldest(mixed):
    for options, first in [([], GENOA), (["--oldest-first"], NAPLES)]:
        install(mixed, features=mixed.run("sharedio", "features", "--all", *options).stdout)
        assert example(mixed, "") <= first
        assert nodes_of(mixed, f"-N{len(first) + 2}") == first | CASCADE_LAKE


def test_the_manuals_constraints_and_partitions(mixed):
    assert PARTITIONS in MANUAL
    install(mixed, features=mixed.run("sharedio", "features", "--all").stdout)
    assert example(mixed, "-C 7281") <= NAPLES
    assert example(mixed, "-N7 -C has_avx2") == GENOA | CASCADE_LAKE | NAPLES
    assert example(mixed, "-N2 -p new,old") in [GENOA, CASCADE_LAKE]

    # The nodes of the lowest weights that are now free are of three kinds.
    for node in ["n001", "i1"]:
        mixed.occupy(node, "--exclusive")
    # Without slurmdbd, only the backfill scheduler of 24.05 starts jobs. See the manual.
    if slurm_release() != (24, 5):
        assert nodes_of(mixed, "-N3", "-C", "[has_avx2|has_avx512]") > {"n002", "i2"}
    assert example(mixed, '-N3 -C "[avx2|avx512]"') == NAPLES
    assert example(mixed, '-N2 -C "[zen|zen4|cascadelake]"') <= NAPLES
    assert example(mixed, "-N2 -p new,old") <= CASCADE_LAKE | NAPLES


def install_topology(cluster, *options):
    """The client n001 does not show, the two fabrics are apart, and a3 has only Ethernet."""
    fabric = Fabric()
    spine = fabric.switch("spine")
    fabric.leaf("leaf1", ["n002", "a1"], [spine])
    fabric.leaf("leaf2", ["a2"], [spine])
    fabric.leaf("lab", ["i1", "i2"])
    command = ["sharedio", "topology", "--from=-", "--slurm-nodes", "--ethernet=a3", *options]
    install(cluster, topology=cluster.run(*command, input=fabric.dump()).stdout)


def can_span(cluster, nodes):
    command = ["sbatch", "--test-only", f"--nodelist={nodes}", "--wrap=true"]
    result = cluster.run(*command, check=False)
    assert result.returncode == 0 or "not available" in result.stderr
    return result.returncode == 0


def test_jobs_stay_inside_an_island(mixed):
    install_topology(mixed)
    assert nodes_of(mixed, "-N4") == {"n001", "n002", "a1", "a2"}
    assert nodes_of(mixed, "-N3") == {"n001", "n002", "a1"}, "one leaf before two"
    assert nodes_of(mixed, "--nodelist=a3") == {"a3"}
    assert can_span(mixed, "i1,i2")
    assert not can_span(mixed, "a1,i1")
    assert not can_span(mixed, "a1,a3")


def test_a_split_by_feature_parts_nodes_and_a_join_unites_them(mixed):
    install_topology(mixed, "--split-by-feature=zen4", "--join=lab,a3")
    assert can_span(mixed, "a1,a2")
    assert not can_span(mixed, "a1,n002")
    assert nodes_of(mixed, "-N3") == {"i1", "i2", "a3"}
