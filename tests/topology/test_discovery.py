"""Live discovery with libibnetdisc, on ibsim."""

import pytest
from topology.fat_tree import Fabric, ibsim, three_levels
from topology.tools import SHAREDIO, expand, islands, leaves, nodes_below, sharedio

NODES = "n[000000-000011]"


@pytest.fixture
def fabric():
    return three_levels(12, hosts_per_leaf=3, leaves_per_pod=2, spines_per_pod=2)


@pytest.fixture
def simulator(fabric, tmp_path):
    with ibsim(fabric, tmp_path) as running:
        yield running


def discover(simulator, *options, nodes=NODES, status=0):
    result = simulator.run(SHAREDIO, "topology", "--nodes", nodes, *options)
    assert result.returncode == status, result.stderr
    return result


def device(fabric, description):
    return fabric.id(fabric.named(description))


def test_a_scan_gives_the_same_bytes_as_each_form_of_ibnetdiscovers_output(simulator):
    simulator.route()
    live = discover(simulator).stdout
    assert sorted(map(len, nodes_below(live).values())) == [3, 3, 3, 3, 6, 6, 12]
    assert discover(simulator, "--port", "ibsim0/1", "--port", "ibsim0").stdout == live
    for options in [[], ["-p"], ["-g"], ["-f", "-s", "-m"], ["-p", "-s"]]:
        dump = simulator.run("ibnetdiscover", *options).stdout
        assert sharedio("topology", "--from", "-", stdin=dump).stdout == live, options


def test_an_unplugged_node_is_named_and_check_notices(simulator, fabric, tmp_path):
    (tmp_path / "topology.conf").write_text(discover(simulator).stdout)
    simulator.console(f'Unlink "{device(fabric, "n000007 HCA-1")}"')
    result = discover(simulator, status=1)
    assert frozenset(["n000007"]) in islands(result.stdout)
    assert result.stderr.endswith(": n000007\n")
    checked = discover(simulator, "--check", tmp_path / "topology.conf", status=1)
    assert checked.stdout == "n000007 is missing from the fabric: the file has it under leaf2\n"


def test_a_switch_that_does_not_answer_makes_the_scan_partial(simulator, fabric):
    simulator.console(f'Error "{device(fabric, "core3")}" 100')
    result = discover(simulator, status=1)
    assert "the scan is partial" in result.stderr
    assert islands(result.stdout) == {frozenset(expand(NODES))}


def test_a_port_that_cannot_scan_says_what_to_do(simulator):
    result = discover(simulator, "--port", "mlx5_9", status=1)
    assert "--from" in result.stderr
    assert result.stdout == ""
    assert "not a port like" in discover(simulator, "--port", "mlx5_0/x", status=2).stderr


def test_trays_and_hostile_descriptions(tmp_path):
    fabric = Fabric()
    leaf = fabric.leaf("leaf $(touch ran)", ["n1", "n2", "n6", "`touch ran`"])
    fabric.leaf("inside the adapter", ["n3", "n4"], [leaf], ports=3)
    (tmp_path / "sharedio.conf").write_text("Trays=n[1-6]\n")
    with ibsim(fabric, tmp_path) as simulator:
        result = discover(simulator, "--config", tmp_path / "sharedio.conf", nodes="n[1-6]")
    assert leaves(result.stdout) == {"leaf-touch-ran": set(expand("n[1-6]"))}
    assert not (tmp_path / "ran").exists()
