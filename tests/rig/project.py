"""Where the programs under test are, and how tests wait."""

import os
import time
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[2]
# The build tree has the layout of an installation, so either can be tested.
PREFIX = Path(os.environ.get("SHAREDIO_PREFIX", PROJECT / "build")).resolve()
PLUGIN_DIR = Path(os.environ.get("SHAREDIO_PLUGIN_DIR", PREFIX / "lib/slurm")).resolve()
# A Slurm that a site has built. By default, the system's own.
SLURM = Path(os.environ.get("SHAREDIO_SLURM", "/usr")).resolve()
# Where it looks for slurm.conf. The cluster mounts its own files there.
HAS_OWN_ETC = SLURM != Path("/usr") and (SLURM / "etc").is_dir()
SLURM_ETC = SLURM / "etc" if HAS_OWN_ETC else Path("/etc/slurm")
# Real captures, which are not part of the project.
DATA = PROJECT.parent / "shared/data"


def eventually(condition, what, timeout=90, interval=0.2):
    """Returns the first true value of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still waiting after {timeout} s: {what}"
        time.sleep(interval)
    return value
