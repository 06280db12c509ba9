"""Contract test suites for plug-ins, one for each protocol. They need pytest.

Subclass a suite under a name that pytest collects, and define the fixtures that it lists:

    class TestDuct(EvaluatorContract):
        @pytest.fixture
        def evaluator(self):
            return Duct(blockage=0.1)

Override a test in the subclass to skip or adapt it.
"""

import pytest

# Failed assertions in these modules then show their operands, as those in test modules do.
_MODULES = ("autoencoder", "encoding", "evaluator", "family", "predictor", "problem", "strategy")
pytest.register_assert_rewrite(*(f"{__name__}.{module}" for module in _MODULES))

from shapeopt.testing.autoencoder import AutoencoderContract  # noqa: E402
from shapeopt.testing.encoding import EncodingContract  # noqa: E402
from shapeopt.testing.evaluator import EvaluatorContract  # noqa: E402
from shapeopt.testing.family import FamilyContract  # noqa: E402
from shapeopt.testing.predictor import PredictorContract  # noqa: E402
from shapeopt.testing.problem import ProblemContract  # noqa: E402
from shapeopt.testing.strategy import StrategyContract  # noqa: E402

__all__ = [
    "AutoencoderContract",
    "EncodingContract",
    "EvaluatorContract",
    "FamilyContract",
    "PredictorContract",
    "ProblemContract",
    "StrategyContract",
]
