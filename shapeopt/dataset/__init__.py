"""The HDF5 dataset format, and dataset generation from families, drawings and idx files."""

__all__ = [
    "build",
    "collection",
    "config",
    "drawings",
    "families",
    "format",
    "mnist",
    "parallel",
    "variations",
]
