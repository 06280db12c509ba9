"""Running a study: its configuration, plan, loop, journal and results.

The package imports nothing itself, so that `config` can be loaded without numpy.
"""

__all__ = [
    "config",
    "dry_run",
    "execution",
    "export",
    "journal",
    "outcome",
    "plan",
    "records",
    "refinement",
    "run_directory",
    "session",
    "warm_start",
]
