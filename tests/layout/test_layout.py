"""The layout holds: in the source, and in what the programs load."""

import re
import subprocess

import pytest
from rig import PLUGIN_DIR, PREFIX, PROJECT


def check(tree):
    return subprocess.run([PROJECT / "tests/layout/check.py", tree], capture_output=True, text=True)


def test_the_project_keeps_to_its_layout():
    result = check(PROJECT)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    ("source", "header", "why"),
    [
        ("plugin/spank/a.cpp", '"daemon/sharediod/state.h"', "may include only"),
        ("daemon/sharediod/a.cpp", '"plugin/reboot_gate/on_node.h"', "may include only"),
        ("daemon/sharediod/a.cpp", '"common/cli/registry.h"', "may include only"),
        ("common/cli/outage/a.h", '"daemon/sharediod/state.h"', "may include only"),
        ("common/protocol/a.cpp", '"common/os/file.h"', "may include only"),
        ("common/os/a.cpp", '"tests/sim/world.h"', "may include only"),
        ("common/health/a.cpp", "<filesystem>", "no I/O"),
        ("common/core/a.cpp", "<unistd.h>", "no I/O"),
        ("plugin/spank/a.cpp", "<boost/asio.hpp>", "may include it"),
        ("daemon/sharediod/a.cpp", "<slurm/slurm.h>", "may include it"),
        ("common/core/a.cpp", '"../os/file.h"', "from the top"),
        ("common/core/a.cpp", '"common/core/../os/file.h"', "from the top"),
        ("common/ipc/a.cpp", "<common/cli/registry.h>", "from the top"),
    ],
)
def test_a_forbidden_include_is_refused_by_file_and_line(tmp_path, source, header, why):
    (tmp_path / source).parent.mkdir(parents=True)
    (tmp_path / source).write_text(f"#include <string>\n # include {header}\n")
    result = check(tmp_path)
    assert result.returncode == 1
    assert re.fullmatch(f"{source}:2: .*{why}.*\n", result.stderr)


def test_a_new_folder_must_say_what_it_may_include(tmp_path):
    (tmp_path / "common/util").mkdir(parents=True)
    (tmp_path / "common/util/a.h").touch()
    assert "common/util/a.h: its folder is not listed" in check(tmp_path).stderr


@pytest.mark.parametrize(
    ("program", "unwanted"),
    [
        (PLUGIN_DIR / "spank_sharedio.so", "ibverbs|munge|nettle|slurm"),
        (PLUGIN_DIR / "node_features_sharedio.so", "ibverbs|munge|nettle|slurm"),
        (PREFIX / "bin/sharedio", "ibverbs|slurm"),
        (PREFIX / "sbin/sharediod", "slurm"),
    ],
    ids=["spank", "node_features", "sharedio", "sharediod"],
)
def test_a_program_loads_no_library_for_code_that_it_never_calls(program, unwanted):
    text = subprocess.check_output(["readelf", "--dynamic", program], text=True)
    needed = re.findall(r"NEEDED.*\[(.*)\]", text)
    assert needed and not [name for name in needed if re.search(unwanted, name)]


@pytest.mark.parametrize("plugin", ["spank_sharedio.so", "node_features_sharedio.so"])
def test_a_plugin_stays_mapped_for_threads_that_outlive_its_hook(plugin):
    text = subprocess.check_output(["readelf", "--dynamic", PLUGIN_DIR / plugin], text=True)
    assert re.search(r"FLAGS_1.*NODELETE", text)
