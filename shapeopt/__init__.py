"""CAD shape optimisation in a learned latent space. `docs/api.md` documents these names."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from shapeopt.api.compare_searches import compare_searches as compare_searches
    from shapeopt.api.evaluate import evaluate as evaluate
    from shapeopt.api.evolve import check as check
    from shapeopt.api.evolve import evolve as evolve
    from shapeopt.api.generate_dataset import generate_dataset as generate_dataset
    from shapeopt.api.load_dataset import load_dataset as load_dataset
    from shapeopt.api.load_encoder import load_encoder as load_encoder
    from shapeopt.api.open_study import open_study as open_study
    from shapeopt.api.reconstruct_files import reconstruct_files as reconstruct_files
    from shapeopt.api.report_run import report_run as report_run
    from shapeopt.cad import fit_lines_and_arcs as fit_lines_and_arcs
    from shapeopt.cad import read_shape as read_shape
    from shapeopt.cad import write_shape as write_shape
    from shapeopt.compare.compression import compare_compression as compare_compression
    from shapeopt.dataset.format import Dataset as Dataset
    from shapeopt.errors import InputError as InputError
    from shapeopt.errors import RunError as RunError
    from shapeopt.geometry.shape import Mark as Mark
    from shapeopt.geometry.shape import Shape as Shape
    from shapeopt.networks.rrae import RRAE as RRAE
    from shapeopt.networks.training import train_encoder as train_encoder
    from shapeopt.problems.base import ProblemDefinition as ProblemDefinition
    from shapeopt.protocols import Metric as Metric
    from shapeopt.protocols import Parameter as Parameter
    from shapeopt.protocols import Result as Result
    from shapeopt.protocols import ResultWarning as ResultWarning
    from shapeopt.search.strategies import Strategy as Strategy
    from shapeopt.study.dry_run import DryRunResult as DryRunResult
    from shapeopt.study.outcome import Outcome as Outcome
    from shapeopt.study.session import DesignCandidate as DesignCandidate
    from shapeopt.study.session import StudySession as StudySession
    from shapeopt.workers.job import TryLater as TryLater

# Imported on first use, so that `shapeopt --help` and the workers start quickly.
_MODULES = {
    "Dataset": "dataset.format",
    "DesignCandidate": "study.session",
    "DryRunResult": "study.dry_run",
    "InputError": "errors",
    "Mark": "geometry.shape",
    "Metric": "protocols",
    "Outcome": "study.outcome",
    "Parameter": "protocols",
    "ProblemDefinition": "problems.base",
    "RRAE": "networks.rrae",
    "Result": "protocols",
    "ResultWarning": "protocols",
    "RunError": "errors",
    "Shape": "geometry.shape",
    "Strategy": "search.strategies",
    "StudySession": "study.session",
    "TryLater": "workers.job",
    "check": "api.evolve",
    "compare_compression": "compare.compression",
    "compare_searches": "api.compare_searches",
    "evaluate": "api.evaluate",
    "evolve": "api.evolve",
    "fit_lines_and_arcs": "cad",
    "generate_dataset": "api.generate_dataset",
    "load_dataset": "api.load_dataset",
    "load_encoder": "api.load_encoder",
    "open_study": "api.open_study",
    "read_shape": "cad",
    "reconstruct_files": "api.reconstruct_files",
    "report_run": "api.report_run",
    "train_encoder": "networks.training",
    "write_shape": "cad",
}

if not TYPE_CHECKING:
    __all__ = list(_MODULES)

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'shapeopt' has no attribute {name!r}")
        return getattr(import_module(f"shapeopt.{_MODULES[name]}"), name)
