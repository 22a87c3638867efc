"""The options, formats and exit codes of `sharedio topology`."""

import json
import subprocess

import pytest
import yaml
from topology.fat_tree import Fabric
from topology.faults import fat_tree, stray
from topology.tools import SHAREDIO, expand, islands, leaves, nodes_below, sharedio


def two_leaves(first=("n1", "n2", "n3"), second=("n4", "n5", "n6")):
    fabric = Fabric()
    spine = fabric.switch("spine")
    fabric.leaf("leaf1", first, [spine])
    fabric.leaf("leaf2", second, [spine])
    return fabric


def topology(*options, fabric=None, status=0):
    dump = (fabric or two_leaves()).dump()
    return sharedio("topology", "--from", "-", *options, stdin=dump, status=status)


def test_a_node_off_the_fabric_is_an_island_and_a_fault_unless_it_is_declared():
    down = topology("--nodes", "n[1-8]", status=1)
    assert islands(down.stdout) == {frozenset(expand(n)) for n in ["n[1-6]", "n7", "n8"]}
    assert down.stderr.endswith(": n[7-8]\n")
    declared = topology("--nodes", "n[1-8]", "--ethernet", "n7", "--ethernet", "n8")
    assert (declared.stdout, declared.stderr) == (down.stdout, "")


def test_the_configuration_gives_the_trays_and_the_ethernet_nodes(tmp_path):
    config = tmp_path / "sharedio.conf"
    config.write_text("Trays=n[1-4]\nNodes=e1 Ports=none\n")
    result = topology("--config", config, fabric=two_leaves(["n2"], ["n4"]))
    want = {"leaf1": {"n1", "n2"}, "leaf2": {"n3", "n4"}, "alone-e1": {"e1"}}
    assert leaves(result.stdout) == want
    assert "cannot read" in topology("--config", tmp_path / "typo", status=2).stderr


def test_several_dumps_in_either_order_are_islands_until_they_are_joined(tmp_path):
    other = Fabric()
    other.guid = lambda device: 0x7000 + 4 * device
    other.leaf("lab", ["x1", "x2"])
    a, b = tmp_path / "a", tmp_path / "b"
    a.write_text(two_leaves().dump())
    b.write_text(other.dump())
    apart = sharedio("topology", "--from", a, "--from", b).stdout
    assert len(islands(apart)) == 2
    assert sharedio("topology", "--from", b, "--from", a, "--from", b).stdout == apart
    joined = sharedio("topology", "--from", a, "--from", b, "--join", "top=all").stdout
    assert joined == apart + "SwitchName=top Switches=lab,spine\n"

    b.write_text(two_leaves(second=["n7"]).dump())
    assert f"{b} contradicts" in sharedio("topology", "--from", a, "--from", b, status=2).stderr


def test_a_name_map_and_a_suffix_name_the_nodes(tmp_path):
    fabric = two_leaves(["n1-ib"], ["MT4123"])
    names = tmp_path / "map"
    names.write_text(f'{fabric.guid(3):#x} "rack2"\n{fabric.guid(4):#x} "n2-ib HCA-1"\n')
    result = topology("--node-name-map", names, "--strip-suffix=-ib", fabric=fabric)
    assert leaves(result.stdout) == {"leaf1": {"n1"}, "rack2": {"n2"}}


def test_yaml_keeps_every_name_as_text():
    fabric = Fabric()
    spine = fabric.switch("no")
    fabric.leaf("10", ["007"], [spine])
    fabric.leaf("null", ["1", "2"], [spine])
    [document] = yaml.safe_load(topology("--format", "YAML", fabric=fabric).stdout)
    assert document["cluster_default"] is True
    assert document["tree"]["switches"] == [
        {"switch": "10", "nodes": "007"},
        {"switch": "null", "nodes": "[1-2]"},
        {"switch": "no", "children": "10,null"},
    ]


def test_graphviz_draws_the_picture():
    picture = topology("--format", "dot", "--ethernet", "e1").stdout
    drawn = subprocess.run(
        ["dot", "-Tsvg"], input=picture, capture_output=True, text=True, check=True
    )
    assert drawn.stderr == ""
    assert (drawn.stdout.count('class="node"'), drawn.stdout.count('class="edge"')) == (4, 2)


def test_blocks_warn_of_what_they_cannot_do():
    result = topology("--format", "block", "--ethernet", "e1", "--block-sizes", "3,6")
    assert result.stdout.endswith("BlockName=alone-e1 Nodes=e1\nBlockSizes=3,6\n")
    assert "cannot keep islands apart" in result.stderr
    assert "24.11 does not start" in result.stderr


def test_check_names_what_moved_or_is_missing(tmp_path):
    site = tmp_path / "topology.conf"
    site.write_text(topology().stdout)
    assert topology("--check", site).stdout == f"{site} matches the fabric.\n"

    recabled = two_leaves(["n1", "n2", "n7"], ["n3", "n4", "n5"])
    assert topology("--check", site, fabric=recabled, status=1).stdout.splitlines() == [
        "n3 has moved: the file has it under leaf1, the fabric on leaf2",
        "n7 is missing from the file, so it runs no jobs: it is on leaf1",
        "n6 is missing from the fabric: the file has it under leaf2",
    ]
    report = json.loads(topology("--check", site, "--json", fabric=recabled, status=1).stdout)
    assert [(found["kind"], found["name"]) for found in report["differences"]] == [
        ("moved", "n3"),
        ("missing_from_file", "n7"),
        ("missing_from_fabric", "n6"),
    ]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--nodes", "n[3-1]"], "runs backwards"),
        (["--nodes", ""], "names no node"),
        (["--port", "mlx5_0"], "not both"),
        (["--check", "-"], "only once"),
        (["--from", "/nonexistent"], "/nonexistent: cannot read"),
        (["--adapter", "mlx5_*"], "the fabric has HCA-1"),
        (["--split", "a b=n1"], "cannot be a switch's name"),
        (["--split", "m1"], "holds none of the nodes"),
        (["--join", "leaf[1-3]"], "cannot join 'leaf3'"),
        (["--block-sizes", "2"], "needs --format block"),
        (["--format", "dot", "--json"], "neither --json nor --check"),
    ],
)
def test_bad_usage_prints_its_cause_and_no_file(options, cause):
    result = topology(*options, status=2)
    assert cause in result.stderr
    assert result.stdout == ""


def test_a_dump_past_the_limit_is_refused(tmp_path):
    with open(tmp_path / "huge", "wb") as huge:
        huge.truncate((256 << 20) + 1)
    assert "larger than the limit" in sharedio("topology", "--from", huge.name, status=2).stderr


def test_a_full_disk_is_a_failure():
    with open("/dev/full", "w") as full:
        result = subprocess.run(
            [SHAREDIO, "topology", "--from", "-"],
            input=two_leaves().dump(),
            stdout=full,
            stderr=subprocess.PIPE,
            text=True,
            check=False,
        )
    assert result.returncode == 1
    assert "No space left" in result.stderr


def test_a_check_follows_include(tmp_path):
    (tmp_path / "racks").mkdir()
    main = tmp_path / "topology.conf"
    main.write_text("INCLUDE  racks/all.conf # ours\r\nSwitchName=top Switches=a,b\r\n")
    (tmp_path / "racks/all.conf").write_text(f"include racks/a.conf\nInclude {tmp_path}/b.conf\n")
    (tmp_path / "racks/a.conf").write_text("SwitchName=a Nodes=n[1-3]\n")
    (tmp_path / "b.conf").write_text("SwitchName=b Nodes=n[4-6]\n")
    topology("--check", main)

    def refusal(text):
        (tmp_path / "b.conf").write_text(text)
        return topology("--check", main, status=2).stderr

    assert "b.conf:2: unknown key Colour" in refusal("\nSwitchName=b Colour=red")
    assert "topology.conf includes itself" in refusal("Include racks/../topology.conf")
    assert "none.conf: cannot read" in refusal("Include none.conf")
    assert "without * or %" in refusal("Include racks/*.conf")
    for depth in range(20):
        (tmp_path / f"{depth}.conf").write_text(f"Include {depth + 1}.conf\n" * 9)
    assert "deeper than the limit of 16" in refusal("Include 0.conf")
    (tmp_path / "9.conf").write_text("")
    assert "limit of 10000 files" in refusal("Include 0.conf")


def below_spines(text):
    return sorted(len(nodes) for name, nodes in nodes_below(text).items() if "spine" in name)


def test_one_uplink_in_the_wrong_pod_is_named_and_merges_no_pods():
    fabric = fat_tree(3)
    sound = topology(fabric=fabric).stdout
    stray(fabric, fabric.named("leaf1"), 5, fabric.named("spine2-0"))
    result = topology(fabric=fabric, status=1)
    assert result.stdout == sound and below_spines(sound) == [16, 16, 16]
    assert "leaf1 has an uplink to spine2-0, in another pod" in result.stderr


def test_a_tray_on_two_leaves_and_a_name_on_two_adapters_are_named(tmp_path):
    (tmp_path / "conf").write_text("Trays=n[3-4]\n")
    result = topology("--config", tmp_path / "conf", status=1)
    assert "n3 is on leaf1, and n4 on leaf2" in result.stderr and result.stdout == topology().stdout
    result = topology(fabric=two_leaves(second=["n4", "n1"]), status=1)
    assert "n1 has its adapter HCA-1 on both leaf1 and leaf2" in result.stderr


def test_check_compares_the_upper_switches(tmp_path):
    fabric, file = fat_tree(3), tmp_path / "topology.conf"
    sound = topology(fabric=fabric).stdout
    file.write_text(sound.replace("leaf[0-3]", "leaf[0-4]").replace("leaf[4-7]", "leaf[5-7]"))
    assert topology("--check", file, fabric=fabric, status=1).stdout.startswith("leaf4 is under")

    apart = Fabric()
    apart.leaf("left", ["n1", "n2"])
    apart.leaf("right", ["n3", "n4"])
    file.write_text(topology("--join", "top=all", fabric=apart).stdout)
    said = topology("--check", file, fabric=apart, status=1).stdout
    assert said == "top joins switches that have no cable between them: left,right\n"
    topology("--check", file, "--join", "top=all", fabric=apart)


def test_keep_leaves_nodes_that_are_off_where_they_were(tmp_path):
    fabric, old = fat_tree(3), tmp_path / "old"
    old.write_text(topology(fabric=fabric).stdout)
    for name in ("n002", "n005", "n006", "n007", "n008"):
        fabric.unplugged |= fabric.ends(fabric.named(f"{name} HCA-1"), 1)
    result = topology("--keep", old, fabric=fabric)
    assert (
        result.stdout == old.read_text() and "kept where they were: n[002,005-008]" in result.stderr
    )
