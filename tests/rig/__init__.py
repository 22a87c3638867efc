"""A real Slurm cluster in namespaces. Only the hardware is simulated."""

from .cluster import Cluster
from .project import DATA, PLUGIN_DIR, PREFIX, PROJECT, eventually

__all__ = ["DATA", "PLUGIN_DIR", "PREFIX", "PROJECT", "Cluster", "eventually"]
