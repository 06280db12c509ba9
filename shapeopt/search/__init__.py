"""Search strategies, surrogate prescreening and multi-fidelity scheduling, behind ask and tell.

The package imports nothing itself, so that `config` and `registry` load without numpy.
"""

__all__ = [
    "candidates",
    "config",
    "multifidelity",
    "objectives",
    "prescreening",
    "registry",
    "restart",
    "search",
    "space",
    "strategies",
]
