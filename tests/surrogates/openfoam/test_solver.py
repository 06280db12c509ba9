"""Short runs of the real programs: `make test-openfoam`."""

import shutil
import subprocess

import pytest
import shapely

from shapeopt.geometry.shape import Shape
from shapeopt_generators.classic import sandia_rotor
from shapeopt_surrogates.openfoam import OpenFoamEvaluator, read_case

pytestmark = pytest.mark.openfoam
SHORT_RUN = {"degrees_per_step": 4, "revolutions": 2, "refinement": 0.6}


def test_allrun_repeats_the_result_despite_user_settings_and_restarts(tmp_path, monkeypatch):
    evaluator = OpenFoamEvaluator(**SHORT_RUN, cases=tmp_path / "user's cases")
    evaluator.check_available()
    result = evaluator.evaluate(sandia_rotor(), "draft")
    assert result.ok, result.message
    assert 0.15 < result.metrics["cp"] < 0.4  # Measured: 0.24. Early revolutions overpredict.
    assert [warning.code for warning in result.warnings] == ["not_converged"]
    (case,) = (tmp_path / "user's cases").iterdir()
    assert len(list(case.glob("*/vorticity"))) == 2

    (home := tmp_path / "home").mkdir()
    (home / ".gmsh-options").write_text("Mesh.MeshSizeFactor = 2;\n")
    monkeypatch.setenv("HOME", str(home))
    assert evaluator.evaluate(sandia_rotor(), "draft").metrics == result.metrics
    evaluator.write_case(sandia_rotor(), "draft", tmp_path / "written")
    moved = (tmp_path / "written").rename(tmp_path / "moved case")
    subprocess.run([moved / "Allrun"], check=True)
    assert read_case(moved).metrics == pytest.approx(result.metrics)

    shutil.rmtree(max(path.parent for path in moved.glob("*/vorticity")))
    subprocess.run([moved / "Allrun"], check=True)
    assert len(list(moved.glob("postProcessing/forces/*"))) == 2
    assert read_case(moved).metrics["cp"] == pytest.approx(result.metrics["cp"], abs=0.005)


def test_mirrored_rotor_absorbs_power():
    result = OpenFoamEvaluator(**SHORT_RUN).evaluate(sandia_rotor().mirrored(), "draft")
    assert result.ok, result.message
    assert result.metrics["cp"] < -0.2


class EvaluatorWithoutSimplec(OpenFoamEvaluator):
    """Ignores compressed layers, so that the first run diverges in a narrow slot."""

    def _build_files(self, shape, fidelity):
        files = super()._build_files(shape, fidelity)
        parameters = files["system/parameters"].replace("compressedLayers 1", "compressedLayers 0")
        return files | {"system/parameters": parameters}


@pytest.mark.parametrize("use_allrun", [False, True])
def test_diverged_run_is_repeated_with_robust_numerics(tmp_path, use_allrun):
    def make_arc(inner_radius, outer_radius):
        make_disc = shapely.Point(0, 0).buffer
        ring = make_disc(outer_radius, 64) - make_disc(inner_radius, 64)
        return ring & shapely.box(0.4, -1, 1, 1)

    slotted = Shape.of(make_arc(0.49, 0.5) | make_arc(0.478, 0.488))
    evaluator = EvaluatorWithoutSimplec(**{**SHORT_RUN, "revolutions": 1}, cases=tmp_path)
    if use_allrun:
        evaluator.write_case(slotted, "draft", tmp_path / "case")
        subprocess.run([tmp_path / "case/Allrun"], check=True)
    result = read_case(tmp_path / "case") if use_allrun else evaluator.evaluate(slotted, "draft")
    assert result.ok, result.message
    assert result.metrics["cp"] < 0.05  # It has no bucket.
    assert list(tmp_path.glob("*/system/robustNumerics"))
