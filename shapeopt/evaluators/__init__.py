"""Evaluator adapters that contain no physics, their registry and their fingerprint."""

# Submodules only: a worker process loads just the adapter that it runs.
__all__ = [
    "command",
    "fingerprint",
    "function",
    "multipoint",
    "options",
    "registry",
    "result_parser",
]
