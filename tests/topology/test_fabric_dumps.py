"""`sharedio fabric --from`, its baselines and its formats."""

import collections
import json
import os
import re
import shutil
import subprocess

import pytest
from rig import DATA
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from topology.faults import fat_tree, places, stray
from topology.tools import needs_data, sharedio

HOSTILE = '</script><img src=x onerror=alert(1)> \\" &lt; \x1b[2J'


def examine(fabric, *options, status=1):
    return sharedio("fabric", "--from", "-", *options, stdin=fabric.dump(), status=status).stdout


@pytest.fixture
def faulty():
    """An adapter with a hostile name is slow, and so is an uplink."""
    fabric = fat_tree(3)
    leaf = fabric.named("leaf1")
    for number in range(3):
        fabric.adapter(leaf, f"x{number} {HOSTILE}")
    for port in (5, len(fabric.devices[leaf][3])):
        fabric.rates |= dict.fromkeys(fabric.ends(leaf, port), "1xSDR")
    return fabric


@needs_data
@pytest.mark.parametrize(
    ("name", "codes"),
    [
        ("hwloc-avakas.ports", ["slow"]),  # One DDR node among QDR ones.
        ("hwloc-plafrim2-subnet0.ports", []),
        ("hwloc-plafrim2-subnet1.ports", []),
        ("loginoff-topo.ibnd", ["uplinks"]),
        ("selene-compute.ibnd", ["uplinks"] * 28),
        ("selene-storage.ibnd", ["uplinks"] * 7),
        ("topograph-example.ibnd", ["uplinks"] * 11),
        ("ufm-small.ibnd", []),
    ],
)
def test_real_dumps_give_only_the_faults_that_they_have(name, codes):
    status = int(bool(codes))
    report = json.loads(
        sharedio("fabric", "--json", "--from", DATA / "fabrics" / name, status=status).stdout
    )
    assert [finding["code"] for finding in report["findings"]] == codes
    dump = (DATA / "fabrics" / name).read_text()
    # Counted afresh: for each switch that is said to be short, another of its like has more cables.
    records = re.findall(r'^Switch.*"S-(\w+)".*\n((?:\[.*\n)*)', dump, re.MULTILINE)
    cables = {int(guid, 16): re.findall(r'"S-(\w+)"', links) for guid, links in records}
    for finding in report["findings"] if "uplinks" in codes else ():
        short, *lacked = [int(end["guid"], 16) for end in finding["ends"]]
        for other in lacked:
            counts = collections.Counter(int(guid, 16) for guid in cables[other])
            assert counts[short] < max(counts.values())
        assert lacked


def test_a_baseline_names_each_cable_that_is_missing_new_or_moved(tmp_path):
    fabric, saved = fat_tree(3), tmp_path / "cabling"
    examine(fabric, "--save", saved, status=0)
    saved.write_text(saved.read_text().upper().replace(" ", " \t").replace("\n", "\r\n\n"))
    examine(fabric, "--against", saved, status=0)
    examine(fabric, "--save", saved, status=0)
    fabric.unplugged |= fabric.ends(fabric.named("leaf0"), 6) | fabric.ends(
        fabric.named("leaf2"), 1
    )
    fabric.adapter(fabric.named("leaf3"), "n100 HCA-1")
    stray(fabric, fabric.named("leaf4"), 5, fabric.named("spine2-0"))
    report = json.loads(examine(fabric, "--against", saved, "--json"))
    assert places(report) == {
        ("missing", "leaf0", 6),
        ("missing", "n009 HCA-1", 1),
        ("new", "n100 HCA-1", 1),
        ("moved", "leaf4", 5),
    }
    assert ["moved", "wrong-pod"] in [finding["codes"] for finding in report["findings"]]


def found_in(fabric, *options):
    return places(json.loads(examine(fabric, "--json", *options)))


def test_lost_uplinks_show_though_nodes_are_off_and_most_leaves_have_lost_one():
    fabric = fat_tree(1, leaves=8)
    for number in range(5):
        for port in (5, *range(1, number + 1)):
            fabric.unplugged |= fabric.ends(fabric.named(f"leaf{number}"), port)
    assert found_in(fabric) == {("uplinks", f"leaf{number}", None) for number in range(5)}


def test_a_leaf_whose_uplinks_are_all_slow():
    fabric = fat_tree(1)
    for port in range(5, 9):
        fabric.rates |= dict.fromkeys(fabric.ends(fabric.named("leaf1"), port), "4xSDR")
    assert found_in(fabric) == {("slow", "leaf1", port) for port in range(5, 9)}


def test_a_cable_between_two_leaves_is_named_and_changes_no_topology():
    fabric = fat_tree(3)
    sound = sharedio("topology", "--from", "-", stdin=fabric.dump()).stdout
    fabric.cable(fabric.named("leaf1"), fabric.named("leaf6"))
    assert found_in(fabric) == {("wrong-pod", "leaf1", 9)}
    assert sharedio("topology", "--from", "-", stdin=fabric.dump(), status=1).stdout == sound


def test_a_baseline_knows_rates_and_a_swapped_switch_and_replaces_no_other_file(tmp_path):
    fabric, saved = fat_tree(1, hosts=1), tmp_path / "cabling"
    examine(fabric, "--save", saved, status=0)
    spine, guid = fabric.named("spine0-1"), fabric.guid
    fabric.guid = lambda device: 0x7000 if device == spine else guid(device)
    fabric.rates |= dict.fromkeys(fabric.ends(fabric.named("leaf1"), 1), "4xSDR")
    assert found_in(fabric, "--against", saved) == {("slow", "n002 HCA-1", 1)}
    saved.write_text("my notes")
    examine(fabric, "--save", saved, status=2)
    assert saved.read_text() == "my notes"


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[: text.rindex("end")], "cabling: is cut off"),
        (lambda text: text[:40], "cabling:2: the line is cut off or damaged"),
        (lambda text: text.replace("0x", "0y", 1), "cabling:2: '0y"),
        (lambda text: text.replace("cabling 1", "cabling 2"), "cabling:1: it is from a later"),
        (lambda text: text.replace("\nadapter", "\n#", 1), "its count is not that of the cables"),
        (lambda text: "{}", "cabling:1: this is no file of"),
    ],
)
def test_a_damaged_baseline_is_an_error(tmp_path, damage, cause):
    fabric, saved = fat_tree(1), tmp_path / "cabling"
    examine(fabric, "--save", saved, status=0)
    saved.write_text(damage(saved.read_text()))
    result = sharedio("fabric", "--from", "-", "--against", saved, stdin=fabric.dump(), status=2)
    assert cause in result.stderr and result.stdout == ""


def test_descriptions_stay_text_for_terminals_dot_and_prometheus(faulty):
    text = examine(faulty)
    assert "onerror" in text and "\x1b" not in text
    dot = examine(faulty, "--format=dot")
    drawn = subprocess.run(["dot", "-Tjson"], input=dot, capture_output=True, text=True, check=True)
    graph = json.loads(drawn.stdout)
    assert [edge.get("color") for edge in graph["edges"]].count("red") == 2
    metrics = examine(faulty, "--format=prometheus")
    subprocess.run(["promtool", "check", "metrics"], input=metrics, text=True, check=True)
    assert "sharedio_fabric_findings 2" in metrics


def open_browser():
    options = webdriver.ChromeOptions()
    quiet = ["background-networking", "component-update", "sync", "gpu", "quic"]
    for option in ["headless", "no-first-run", *[f"disable-{name}" for name in quiet]]:
        options.add_argument(f"--{option}")
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    return webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)


def test_the_page_marks_faults_finds_nodes_and_shows_cables(faulty, tmp_path):
    (tmp_path / "page.html").write_text(examine(faulty, "--format=html"))
    with open_browser() as browser:

        def texts(selector):
            return [element.text for element in browser.find_elements(By.CSS_SELECTOR, selector)]

        browser.get((tmp_path / "page.html").as_uri())
        assert texts("#map .label") == ["Cores", "Spines", "Leaves"]
        assert texts("button.fault") == ["spine0-0", "leaf1"] and len(texts("line.fault")) == 1
        assert any("</script><img src=x" in row for row in texts("#findings tr")) and not texts(
            "img"
        )
        browser.find_element(By.ID, "search").send_keys("N021\n")
        assert texts("#matches button") == ["n021 HCA-1 on leaf5"]
        assert texts("tr.chosen") == ["1 n021 HCA-1 port 1 4xEDR n021"]
        browser.find_elements(By.CSS_SELECTOR, "button.fault")[0].click()
        assert texts("#details tr.fault") == [
            "4 leaf1 port 5 1xSDR it runs at 1xSDR, and its peers at 4xEDR"
        ]
        assert browser.execute_script("return performance.getEntriesByType('resource')") == []
