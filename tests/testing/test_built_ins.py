"""The contract suites, run on the built-in implementations."""

import sys
from functools import cache
from pathlib import Path

import pytest

from shapeopt import testing
from shapeopt.dataset.families import build_member, sample_parameters
from shapeopt.encodings.dct import DctEncoding
from shapeopt.encodings.fields import Field
from shapeopt.encodings.latent import LatentEncoding
from shapeopt.encodings.parametric import ParametricEncoding
from shapeopt.encodings.pca import PcaEncoding
from shapeopt.evaluators.multipoint import MultipointEvaluator
from shapeopt.evaluators.registry import make_evaluator
from shapeopt.geometry.frame import Frame
from shapeopt.planning.families import list_families, make_family
from shapeopt.problems.registry import get_shipped_encoder
from shapeopt.search.registry import BUILT_IN_PREDICTORS
from shapeopt_generators.classic import sandia_rotor

EXAMPLES = Path(__file__).parents[2] / "examples"


class TestSectionEvaluators(testing.EvaluatorContract):
    @pytest.fixture(params=["section", "command", "multipoint"])
    def evaluator(self, request):
        if request.param == "multipoint":
            points = (make_evaluator("section", {"units": units}) for units in ("m", "mm"))
            return MultipointEvaluator(tuple(points))
        if request.param == "section":
            return make_evaluator("section")
        command = [sys.executable, "-S", "solver.py", "{shape}"]
        options = {"command": command, "template": "deck", "shape_format": "wkt"}
        return make_evaluator("command", options, EXAMPLES / "command")


class TestRotorEvaluators(testing.EvaluatorContract):
    @pytest.fixture(params=["flow", pytest.param("openfoam", marks=pytest.mark.openfoam)])
    def evaluator(self, request):
        short_run = {"degrees_per_step": 4, "revolutions": 1, "refinement": 0.6}
        return make_evaluator(request.param, short_run if request.param == "openfoam" else {})

    @pytest.fixture
    def shape(self):
        return sandia_rotor()


class TestFamilies(testing.FamilyContract):
    sample_count = 4

    @pytest.fixture(params=sorted(list_families()))
    def family(self, request):
        return make_family(request.param)


@cache
def build_training_shapes():
    family = make_family("i-beam")
    shapes = [build_member(family, row) for row in sample_parameters(family, 8, 0)]
    return shapes, Field(Frame.around(family.bounds, 128, family.units))


ENCODING_FACTORIES = {
    "parametric": lambda: ParametricEncoding(make_family("i-beam"), "i-beam"),
    "dct": lambda: DctEncoding(*build_training_shapes()),
    "pca": lambda: PcaEncoding(*build_training_shapes()),
    "shipped": lambda: LatentEncoding.load(get_shipped_encoder()),
}


class TestEncodings(testing.EncodingContract):
    @pytest.fixture(params=ENCODING_FACTORIES)
    def create_encoding(self, request):
        return ENCODING_FACTORIES[request.param]


class TestPredictors(testing.PredictorContract):
    @pytest.fixture(params=BUILT_IN_PREDICTORS)
    def predictor(self, request):
        return request.param


class TestAdaptiveStrategies(testing.StrategyContract):
    @pytest.fixture(params=["ga", "nsga2", "cma"])
    def strategy(self, request):
        return request.param


class TestRandomSearch(testing.StrategyContract):
    is_adaptive = False

    @pytest.fixture
    def strategy(self):
        return "random"


STUDIES = {
    "custom": {
        "shapes": {"family": "i-beam"},
        "evaluator": {"name": "section"},
        "objectives": {"maximize": ["ixx_per_area"]},
    },
    "rotor": {"shapes": {"family": "semicircular"}, "search": {"fidelities": ["draft"]}},
}


class TestProblems(testing.ProblemContract):
    @pytest.fixture(params=STUDIES)
    def study(self, request):
        return {"problem": request.param, **STUDIES[request.param]}
