"""`sharedio fabric` on ibsim, with OpenSM."""

import json
import re
import subprocess

import pytest
from rig import eventually
from topology.fat_tree import ibsim
from topology.faults import fat_tree, places, sweep, try_seed
from topology.tools import SHAREDIO


@pytest.fixture
def fabric():
    return fat_tree(3)


@pytest.fixture
def simulator(fabric, tmp_path):
    with ibsim(fabric, tmp_path) as running:
        running.route()
        yield running


def set_counter(simulator, fabric, name, port, counter):
    simulator.console(
        f'PerformanceSet "{fabric.id(fabric.named(name))}"[{port}] PortCounters.{counter}'
    )


def lid_of(simulator, name):
    return re.search(rf'"{name}".* lid (\d+)', simulator.run("ibswitches").stdout)[1]


@pytest.mark.parametrize("seed", range(12))
def test_every_fault_is_named_and_nothing_else(seed, tmp_path):
    due, found = try_seed(seed, tmp_path)
    assert found == due


def test_a_cable_is_one_finding_with_both_ends_and_its_counters_stay(simulator, fabric):
    assert sweep(simulator)["findings"] == []
    set_counter(simulator, fabric, "leaf1", 5, "SymbolErrorCounter=60000")
    set_counter(simulator, fabric, "spine0-0", 4, "LinkDownedCounter=200")
    for _ in range(2):
        [finding] = sweep(simulator)["findings"]
        assert finding["codes"] == ["errors", "drops"]
        assert [(end["name"], end["port"]) for end in finding["ends"]] == [
            ("leaf1", 5),
            ("spine0-0", 4),
        ]
        assert finding["nodes"] == ["n005", "n006", "n007", "n008"]
    doctor = simulator.run(SHAREDIO, "doctor")
    assert doctor.returncode == 1 and "n[005-008]: leaf1 port 5 - spine0-0 port 4" in doctor.stdout
    assert "fabric.txt" in simulator.run(SHAREDIO, "report", "--dry-run").stdout


def test_watch_tells_errors_that_grow_from_old_ones(simulator, fabric):
    set_counter(simulator, fabric, "leaf1", 5, "SymbolErrorCounter=500")
    assert [finding["old"] for finding in sweep(simulator, "--watch", 1)["findings"]] == [True]
    command = simulator.command(SHAREDIO, "fabric", "--json", "--watch", "3")
    with subprocess.Popen(command, stdout=subprocess.PIPE) as watch:
        for count in range(1, 100):
            set_counter(simulator, fabric, "leaf2", 6, f"PortRcvErrors={count}")
            try:
                output = watch.communicate(timeout=0.5)[0]
                break
            except subprocess.TimeoutExpired:
                continue
    found = [(f["ends"][0]["name"], f["old"]) for f in json.loads(output)["findings"]]
    assert found == [("leaf2", False), ("leaf1", True)]


def test_the_advice_clears_the_counter(simulator, fabric):
    set_counter(simulator, fabric, "spine1-1", 4, "SymbolErrorCounter=65535")
    [finding] = sweep(simulator, "--watch", 1)["findings"]
    simulator.run(*finding["next"].split(": ")[-1].split())
    assert not finding["old"] and sweep(simulator)["findings"] == []


def test_a_port_that_is_stuck_and_one_that_is_disabled(simulator, fabric):
    # An empty one, since ibsim would leave the other end of a cable up.
    simulator.run("ibportstate", lid_of(simulator, "leaf3"), "20", "disable")
    leaf = fabric.id(fabric.named("leaf2"))
    simulator.console(f'Unlink "{leaf}"[2]')
    simulator.console(f'ReLink "{leaf}"[2]')
    assert places(sweep(simulator)) == {("stuck", "n010 HCA-1", 1), ("disabled", "leaf3", 20)}


def test_a_fabric_with_no_manager_is_one_finding(fabric, tmp_path):
    with ibsim(fabric, tmp_path) as simulator:
        assert [f["code"] for f in sweep(simulator)["findings"]] == ["no-manager"]


@pytest.mark.parametrize("name", ["leaf5", "spine1-2", "core3"])
@pytest.mark.parametrize("death", ['Unlink "{}"', 'Error "{}" 100'], ids=["off", "hung"])
def test_a_dead_switch_is_one_finding(simulator, fabric, tmp_path, name, death):
    sweep(simulator, "--save", tmp_path / "cabling")
    simulator.console(death.format(fabric.id(fabric.named(name))))
    if death.startswith("Unlink"):
        simulator.route()
    report = sweep(simulator, "--against", tmp_path / "cabling")
    code = "silent" if death.startswith("Error") else "switch-missing"
    assert places(report) == {(code, name, None)} and len(report["findings"]) == 1
    assert bool(report["partial"]) == death.startswith("Error")
    codes = [finding["code"] for finding in sweep(simulator)["findings"]]
    if death.startswith("Error"):
        assert codes == ["silent"]
        assert simulator.run(SHAREDIO, "fabric", "--save", "other").returncode == 1
        assert not (tmp_path / "other").exists()
    else:
        assert codes == ([] if name == "leaf5" else ["switch-missing"])


def test_jobs_stress_and_the_controller_go_by_the_routes(make_cluster):
    fabric = fat_tree(1, leaves=3, spines=2, hosts=2)
    names = [f"n{number:03}" for number in range(1, 7)]
    cluster = make_cluster({}, names, watch={"SweepTime": 2})
    enter = ["nsenter", f"-t{cluster.init}", "--net", "--uts", "--mount", "--pid", "--root"]
    with ibsim(fabric, cluster.root / "jobs", enter) as simulator:
        simulator.route()

        def crosses(a, b):
            lids = dict(
                re.findall(r'"(n\d+) HCA-1" lid (\d+)', simulator.run("ibnetdiscover").stdout)
            )
            there, back = (
                simulator.run("ibtracert", lids[x], lids[y]).stdout for x, y in ((a, b), (b, a))
            )
            return '"spine0-0"' in (there + back) and '"leaf0"' in there

        jobs = {}
        for pair in [
            ("n001", "n002"),
            ("n003", "n005"),
            *[(a, b) for a in names[:2] for b in names[2:4]],
        ]:
            granted = cluster.run(
                "salloc", "--no-shell", "-I20", "-O", "-s", "-N2", "-w", ",".join(pair), check=False
            )
            if granted.returncode == 0:
                jobs[int(re.search(r"allocation (\d+)", granted.stderr)[1])] = crosses(*pair)
        assert set(jobs.values()) == {True, False}
        set_counter(simulator, fabric, "leaf0", 3, "SymbolErrorCounter=60000")
        [finding] = sweep(simulator)["findings"]
        assert sorted(finding["jobs"]) == [job for job, does in jobs.items() if does]

        plan = simulator.run(SHAREDIO, "stress", "ALL", "--cable=leaf0:3", "--dry-run", "--json")
        [only] = json.loads(plan.stdout)["rounds"]
        assert only["pairs"] and all(crosses(*pair) for pair in only["pairs"])

        cluster.stop_sharedioctld()
        preload = simulator.command()[len(enter) :]
        cluster.start_sharedioctld(*preload)
        entry = eventually(
            lambda: [e for e in cluster.entries("n001") if e["action"] == "fabric"], "the log"
        )
        assert entry[0]["reason"] == "leaf0 port 3 - spine0-0 port 1"
        for _ in range(2):
            for state in ("DOWN", "ACTIVE"):
                for name in names[2:4]:
                    cluster[name].set_link(state)
                eventually(
                    lambda s=state: all(
                        cluster[n].status()["link"]["up"] == (s == "ACTIVE") for n in names[2:4]
                    ),
                    "the links",
                )
        eventually(
            lambda: "the switch leaf1" in cluster.sharedio("doctor", "ALL", check=False).stdout,
            "the trace",
        )
        assert len([e for e in cluster.entries("n001") if e["action"] == "fabric"]) == 1
