#!/usr/bin/python3
"""Shows that the simulation can fail: removes each safeguard in turn from a copy of its source,
and looks for a seed that breaks a guarantee, or else for a scenario that goes otherwise. Exits 1 if
one goes unnoticed. With --states, it asks the search over a tray's states instead."""

import argparse
import json
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[2]
SIMULATION = "tests/sim/sharedio_sim"
SCENARIOS = "tests/scenarios/sharedio_scenarios"
STATES = "tests/model/sharedio_states"
SEARCHES = [
    "1 0 guard,service",
    "1 0 reboot-down,reboot-down",
    "1 0 reboot,reboot-asap",
    "1 1 reboot,reboot",
]

# What it does, the file under common/, the code, and what stands there without it.
SAFEGUARDS = [
    ("Drain the clients before looking", "protocol/request.cpp",
     "if (auto step = drain_clients(facts, memory)) return step;", ""),
    ("Wait for the clients' jobs", "protocol/request.cpp",
     "return found.empty ? on_empty", "return true ? on_empty"),
    ("Tell the clients of the reset", "protocol/request.cpp",
     "if (request.phase == Phase::committing) return commit(facts, memory);",
     "if (request.phase != Phase::waiting) { request.phase = Phase::resetting; return Reset{}; }"),
    ("Keep a host closed while it shuts down", "protocol/request.cpp",
     "return keep_record(facts, memory, Stage::resetting);", "return std::nullopt;"),
    ("Give an admin's drain back", "core/drain.cpp",
     "const bool keeps_drain = earlier.drain || earlier.fail;", "const bool keeps_drain = false;"),
    ("Keep the next state", "protocol/request_record.cpp",
     "if ((ends_down || (self.has_reboot() && self.next == NextState::down))"
     " && !command_in(record))",
     "record.next = NextState::none; if (false)"),
    ("Another's reason is a drain", "core/hold.cpp",
     "if (is_new_reboot && (hold.shown || node.asap_drain)) return record;", "return record;"),
    ("The reason of a reboot is none", "core/hold.cpp",
     "if (is_new_reboot && (hold.shown || node.asap_drain)) return record;", ""),
    ("Our own resume is no cancel", "core/drain.cpp",
     "format_hold(resumed, record, false)", "format_hold(resumed, record)"),
    ("Count suspended jobs", "core/occupancy.cpp",
     "if (node != job.nodes.end() &&",
     "if (node != job.nodes.end() && job.state != JobState::suspended &&"),
    ("A failed read means busy", "protocol/request.cpp",
     "return found.empty ? on_empty", "return found.empty || facts.jobs_failed ? on_empty"),
    ("Hand a busy tray's reboot back", "protocol/request_record.cpp",
     "(node.reboot_issued || has_timed_out(node)) && !node.invalid;", "false;"),
    ("Release with UNDRAIN, not RESUME", "core/drain.cpp",
     "node.drain ? Kind::undrain", "node.drain ? Kind::resume"),
    ("Refuse launches while the tray is sealed", "protocol/seal.cpp",
     "if (vouches(word)) return may_launch(word->claims.value(), tray, node);", "return {};"),
    ("Refuse launches without a link", "protocol/agent_events.cpp",
     "return by_claims.ready ? may_open(now) : by_claims;",
     "return by_claims.ready && memory_.link.up ? may_open(now) : by_claims;"),
    ("Trust only a daemon that has heard every launch", "protocol/agent_jobs.cpp",
     "if (!hearing_.from_boot ||", "if (!hearing_.has_read ||"),
    ("An admin's resume cancels", "protocol/follow_slurm.cpp",
     "if (!stored && is_taken_off(facts, memory)) return Phase::none;", ""),
    ("A lost state save is no cancel", "protocol/follow_slurm.cpp",
     "facts.settings.controller_started < request.stored &&", ""),
    ("Notice an admin's drain at the gate", "protocol/request_record.cpp",
     "} else if (self.drained()) {", "} else if (false) {"),
    ("Look again once Slurm has saved", "protocol/agent_polling.cpp",
     "due_ = std::min(due_, recheck_);", ""),
    ("A boot serves the stored request", "protocol/follow_slurm.cpp",
     "return request.boot == boot;", "return true;"),
    ("Clear our own Prolog error", "protocol/refusal.cpp",
     "if (!self.drain || memory.refused == WallTime{}) return false;", "return false;"),
    ("A claim keeps its nodes drained", "protocol/drain_cause.cpp",
     "if (auto record = claimed_record(facts.self, memory.claims)) return record;", ""),
]  # fmt: skip


def without(name, path, code, replacement):
    pattern = r"\s+".join(re.escape(word) for word in code.split())
    text, count = re.subn(pattern, lambda _: replacement, path.read_text())
    if count != 1:
        sys.exit(f"{path} has the code for '{name}' {count} times")
    return text


def failure(program, first, count):
    """The first failing seed and the line that names it, or None."""
    command = [program, f"--first={first}", f"--schedules={count}"]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode == 0:
        return None
    last = result.stdout.rstrip().rpartition("\n")[2]
    found = re.match(r"seed (\d+): ", last)
    if not found:
        sys.exit(f"the simulation ended with status {result.returncode}: {result.stderr}")
    return int(found[1]), last


def new_failure(changed, shipped, schedules):
    """A seed that fails with the safeguard in place proves nothing about it."""
    first = 0
    while first < schedules and (found := failure(changed, first, schedules - first)):
        seed, line = found
        if "guarantee" in line and not failure(shipped, seed, 1):
            return line
        first = seed + 1
    return None


def changed_story(program):
    """A scenario that breaks a guarantee, or else goes otherwise than its script says. Or None."""
    scripts = sorted(path.relative_to(PROJECT) for path in PROJECT.glob("tests/scenarios/*/*.txt"))
    result = subprocess.run([program, *scripts], cwd=PROJECT, capture_output=True, text=True)
    found = re.findall(r"^tests/scenarios/\S+ [^.\n]*", result.stdout, re.M)
    return min(found, key=lambda line: "guarantee" not in line, default=None)


def broken_state(program):
    """The first of the searches that gives a trace, and what that ends in. Or None."""
    for search in SEARCHES:
        # Without a safeguard, the states may have no end.
        command = ["prlimit", "--cpu=40", "--core=0", program, *search.split()]
        result = subprocess.run(command, capture_output=True, text=True)
        last = result.stdout.rstrip().rpartition("\n")[2]
        if last.startswith("guarantee"):
            return f"{search}: {last}"
    return None


def catch(safeguard, build, options):
    """The line that names a failing seed, or else a scenario. Or None."""
    name, file, *edit = safeguard
    source = PROJECT / "common" / file
    commands = json.loads((build / "compile_commands.json").read_text())
    command = next((entry["command"] for entry in commands if entry["file"] == str(source)), None)
    if command is None:
        sys.exit(f"{build} must be built file by file, with -DCMAKE_UNITY_BUILD=OFF")
    compiler = [*shlex.split(command.partition(" -o ")[0]), "-w", "-Wno-invalid-pch", "-O0"]
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch) / source.name
        copy.write_text(without(name, source, *edit))
        subprocess.run([*compiler, "-c", copy, "-o", copy.with_suffix(".o")], check=True)

        def link(target):
            rule = subprocess.check_output(["ninja", "-C", build, "-t", "commands", "-s", target])
            inputs = [build / word for word in rule.decode().split() if word.endswith((".o", ".a"))]
            program = Path(scratch) / Path(target).name
            # The copy defines all that the library's object does, so the linker leaves that out.
            subprocess.run(
                [compiler[0], copy.with_suffix(".o"), *inputs, "-lfmt", "-o", program], check=True
            )
            return program

        if options.states:
            return broken_state(link(STATES))
        seed = new_failure(link(SIMULATION), build / SIMULATION, options.schedules)
        return seed or changed_story(link(SCENARIOS))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=PROJECT / "build", help="has sharedio_sim")
    parser.add_argument("--schedules", type=int, default=200_000, help="at most, for each")
    parser.add_argument("--jobs", type=int, default=2, help="how many at a time")
    parser.add_argument("--only", default="", help="a part of a safeguard's name")
    parser.add_argument("--states", action="store_true", help="use sharedio_states")
    options = parser.parse_args()
    build = options.build.resolve()
    # A changed file is linked with the build's others, which must be of the same source.
    targets = [STATES] if options.states else [SIMULATION, SCENARIOS]
    subprocess.run(["ninja", "--quiet", "-C", build, *targets], check=True)
    chosen = [safeguard for safeguard in SAFEGUARDS if options.only in safeguard[0]]
    if options.states and (found := broken_state(build / STATES)):
        sys.exit(f"with every safeguard in place: {found}")
    missed = 0
    with ThreadPoolExecutor(options.jobs) as pool:
        results = pool.map(lambda one: catch(one, build, options), chosen)
        for (name, *_), result in zip(chosen, results, strict=True):
            print(f"{name}: {result or 'NOT CAUGHT'}", flush=True)
            missed += result is None
    print(f"{len(chosen) - missed} of {len(chosen)} caught")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
