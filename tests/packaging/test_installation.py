"""What `cmake --install` puts in place: units, man pages and completion."""

import os
import re
import subprocess

import pytest
from rig import PREFIX, PROJECT

PROGRAMS = [
    "sharedio",
    "sharediod",
    "sharedioctld",
    "sharedio-reboot",
    "sharedio-prolog",
    "sharedio-suspend",
    "sharedio-resume",
]


def output(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout + result.stderr


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    if not (PREFIX / "cmake_install.cmake").exists():
        pytest.skip(f"{PREFIX} is not a build tree")
    stage = tmp_path_factory.mktemp("stage")
    # DESTDIR also catches a plugin directory outside the prefix. The build tree is locked because
    # an installation writes there, and other workers may install at the same time.
    command = ["flock", PREFIX, "cmake", "--install", PREFIX, "--prefix", "/opt/sharedio"]
    output(*command, env=os.environ | {"DESTDIR": str(stage)})
    return stage / "opt/sharedio"


def commands(prefix, *words):
    text = output(prefix / "bin/sharedio", *words, "--help").lower()
    return re.findall(r"^  ([a-z-]+)", text.partition("\nsubcommands:")[2], re.M)


def test_only_plugins_may_lie_outside_the_prefix(prefix):
    files = [path for path in prefix.parents[1].rglob("*") if path.is_file()]
    assert prefix / "libexec/sharedio/sharedio-slurm" in files
    assert all(path.is_relative_to(prefix) or path.suffix == ".so" for path in files)


@pytest.fixture
def units(prefix, tmp_path):
    """The installed units, with the staging directory before each program's path."""
    for unit in (prefix / "lib/systemd/system").iterdir():
        (tmp_path / unit.name).write_text(unit.read_text().replace("/opt/sharedio", str(prefix)))
    return sorted(tmp_path.iterdir())


def test_systemd_finds_no_fault_in_the_units(units):
    assert [unit.name for unit in units] == [
        "sharedio-wait.service",
        "sharedioctld.service",
        "sharediod.service",
    ]
    assert "sharedio" not in output("systemd-analyze", "verify", "--man=no", *units)


def test_the_units_are_hardened(units):
    # An unconfined service scores 96.
    output("systemd-analyze", "security", "--offline=true", "--threshold=50", *units)


@pytest.mark.parametrize("name", [*PROGRAMS, "sharedio.conf"])
def test_a_man_page_is_valid(prefix, name):
    [page] = prefix.glob(f"share/man/man?/{name}.?")
    assert output("mandoc", "-Tlint", "-Wwarning", page) == ""


def page_text(prefix, name):
    [page] = prefix.glob(f"share/man/man?/{name}.?")
    return re.sub(".\b", "", output("mandoc", "-Tascii", "-Owidth=500", page))


def test_the_man_page_has_every_command_and_option(prefix):
    sections = dict(
        re.findall(r"^   sharedio (.*)\n((?:\n| {4}.*\n)*)", page_text(prefix, "sharedio"), re.M)
    )
    assert {"status", "service start"} <= sections.keys()
    for command in commands(prefix):
        text = output(prefix / "bin/sharedio", command, "--help")
        for option in re.findall(r"^ {2,10}(--[a-z-]+)", text, re.M):
            assert option in sections[command]


def test_the_man_page_has_every_key_that_the_code_reads(prefix):
    source = "".join(path.read_text() for path in (PROJECT / "common/config").glob("*.cpp"))
    keys = re.findall(r'(?:is\(|find\(line, )"(\w+)"\)', source)
    assert len(keys) > 10
    text = page_text(prefix, "sharedio.conf").lower()
    assert [key for key in keys if f"{key.lower()}=" not in text] == []


def complete(prefix, tmp_path, line):
    sinfo = tmp_path / "sinfo"
    sinfo.write_text("#!/bin/sh\necho 'n001 main'; echo 'n002 main'; echo '$(false) main'\n")
    sinfo.chmod(0o755)
    script = """. "$1"; shift; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        _sharedio sharedio; echo "${COMPREPLY[@]}" """
    completion = prefix / "share/bash-completion/completions/sharedio"
    path = {"PATH": f"{tmp_path}:{prefix}/bin:/usr/bin:/bin"}
    return output("bash", "-c", script, "-", completion, *line.split(" "), env=path).split()


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("sharedio stat", "status"),
        ("sharedio --config x tra", "trays"),
        ("sharedio service ", "end start"),
        ("sharedio service start n", "n001 n002"),
        ("sharedio status $", "$(false)"),
        ("sharedio wait --t", "--timeout"),
        ("sharedio power ", "cycle off on"),
        ("sharedio power off m", "main"),
        ("sharedio topology --format b", "block"),
        ("sharedio topology --from ", ""),
        ("sharedio guard n002 -- n", ""),
    ],
)
def test_completion(prefix, tmp_path, line, words):
    assert complete(prefix, tmp_path, line) == words.split()


def test_the_packages_have_the_programs_version(prefix):
    version = output(prefix / "bin/sharedio", "--version").strip()
    spec = (PROJECT / "packaging/rpm/slurm-sharedio.spec").read_text()
    assert re.search(r"^Version: +(\S+)", spec, re.M)[1] == version
    changelog = (PROJECT / "packaging/debian/changelog").read_text()
    assert changelog.startswith(f"slurm-sharedio ({version})")
