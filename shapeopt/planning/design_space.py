"""Builds the encoding that a study's `[shapes]` and `[encoding]` tables describe."""

import hashlib
import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from shapeopt.cad import READERS
from shapeopt.dataset.drawings import align_to_datum
from shapeopt.dataset.families import build_member, sample_parameters
from shapeopt.dataset.format import Dataset
from shapeopt.encodings.corrected import check_resolution
from shapeopt.errors import InputError
from shapeopt.geometry.frame import Frame
from shapeopt.geometry.shape import Shape
from shapeopt.planning.families import SECTION_FAMILIES, get_family_name, make_family
from shapeopt.planning.shape_source import DEFAULT_DATASET, DEFAULT_ENCODER, find_shape_source
from shapeopt.problems.base import CUSTOM_PROBLEM, ProblemDefinition
from shapeopt.problems.drawings import convert_units, list_dataset_settings
from shapeopt.problems.records import BuildContext, DatasetRecipe, DesignSpace
from shapeopt.problems.registry import DEFAULT_PROBLEM, get_problem_class, get_shipped_encoder
from shapeopt.protocols import Encoding, Family, ProgressCallback
from shapeopt.study.config import Study

LINEAR_SAMPLE_COUNT = 256
LINEAR_IMAGE_SIZE = 128
DIGEST_LENGTH = 10
ENCODING_MEMBERS = ("dimension", "identity", "examples", "decode")

log = logging.getLogger(__name__)


def build_design_space(problem: ProblemDefinition[Any], context: BuildContext) -> DesignSpace:
    """Build the problem's design space. A dataset or encoder is built once for each run.

    Raises:
        InputError: If the keys contradict each other, or the shapes are not the problem's kind.
    """

    def build_default(study: Study) -> DesignSpace:
        return _SpaceBuilder(problem, study, context).build_space()

    return problem.build_design_space(context, build_default)


@dataclass(frozen=True)
class _SpaceBuilder:
    """`study` is the problem's own, or a variant of it that the problem has asked for."""

    problem: ProblemDefinition[Any]
    study: Study
    context: BuildContext

    def build_space(self) -> DesignSpace:
        shapes, table = self.study.shapes, self.study.encoding
        sources = [key for key in ("family", "drawings", "dataset") if getattr(shapes, key)]
        if len(sources) > 1:
            raise InputError(f"[shapes] has more than one source: keep {' or '.join(sources)}")
        recipe = None if shapes.dataset or shapes.family else self.problem.get_dataset_recipe()
        has_shapes = bool(sources or recipe)
        if recipe is None:
            self._check_kind_of_shapes()
        if table.encoder is not None and not isinstance(table.encoder, Path):
            return self._describe_object(table.encoder)
        kind = table.kind or self._select_kind(has_shapes)
        if kind == "vsvae":
            return self._build_segment_space(recipe, has_shapes)
        if kind == "rrae":
            return self._build_latent_space(recipe, has_shapes)
        if table.encoder:
            raise InputError(f"`encoding={kind}` takes no `encoder`")
        if kind != "parametric":
            return self._build_linear_space(kind, recipe)
        if has_shapes and not shapes.family:
            raise InputError("`encoding=parametric` requires a `family`")
        from shapeopt.encodings.parametric import ParametricEncoding

        name, family = self._get_family(kind)
        return DesignSpace(
            encoding=ParametricEncoding(family, name),
            description=f"the parameters of the family {name}",
            attributes={"family": name},
        )

    def _check_kind_of_shapes(self) -> None:
        """Refuse shapes of another kind that no key explicitly pairs with this evaluator."""
        problem, study = self.problem, self.study
        source = find_shape_source(study.shapes, study.encoding, problem.directory)
        is_explicit = study.problem == CUSTOM_PROBLEM
        if is_explicit or problem.owns_family(source.family) or not problem.owns_evaluator():
            return
        is_all_default = study.problem is None and study.evaluator.name is None
        if source.implicit_file and (source.family or is_all_default):
            kind = f"the family {source.family}" if source.family else "drawings"
            raise InputError(
                f"{source.implicit_file.name} in {problem.directory} was made from {kind}, which "
                f"the {problem.name} evaluator {problem.get_evaluator_name()} may not suit: choose "
                f"an `evaluator`, move the file, or confirm it with `problem={problem.name}` and "
                f"`encoder={source.implicit_file.name}`"
            )
        if is_all_default and source.family in SECTION_FAMILIES:
            raise InputError(
                f"the family {source.family} does not suit the default {problem.name} evaluator: "
                "choose one, such as `evaluator=section`"
            )

    def _select_kind(self, has_shapes: bool) -> str:
        if self.study.encoding.encoder:
            return "rrae"
        has_encoder = (self.problem.directory / DEFAULT_ENCODER).exists() or self._find_shipped()
        return (
            "parametric" if self.study.shapes.family or not (has_shapes or has_encoder) else "rrae"
        )

    def _find_shipped(self) -> Path | None:
        is_custom = self.problem.name == CUSTOM_PROBLEM
        return get_shipped_encoder() if is_custom else self.problem.get_default_encoder()

    def _get_family(self, encoding_kind: str) -> tuple[str, Family]:
        is_custom = self.problem.name == CUSTOM_PROBLEM
        owner = get_problem_class(DEFAULT_PROBLEM) if is_custom else type(self.problem)
        names = self.study.shapes.family or owner.get_default_family(encoding_kind)
        if not names:
            raise InputError("the study names no shapes: set a family, drawings or a dataset")
        return get_family_name(names), make_family(names)

    def _describe_object(self, encoding: Encoding) -> DesignSpace:
        if missing := [name for name in ENCODING_MEMBERS if not hasattr(encoding, name)]:
            raise InputError(
                f"invalid `encoder`: a {type(encoding).__name__} has no {', '.join(missing)}; "
                "give a path, the result of load_encoder, or an Encoding"
            )
        path = getattr(encoding, "path", None)
        name = f"the encoder {path.name}" if path else f"a {type(encoding).__name__}"
        return self._describe_encoder(encoding, name)

    def _describe_encoder(self, encoding: Any, description: str) -> DesignSpace:
        symmetry = self.problem.get_symmetry_order()
        if symmetry > 1 and hasattr(encoding, "restrict_to_symmetry"):
            encoding = encoding.restrict_to_symmetry(symmetry)
        return DesignSpace(
            encoding=encoding,
            description=description,
            attributes=getattr(encoding, "attributes", {}),
            pixel_size=encoding.frame.pixel if hasattr(encoding, "frame") else 0.0,
        )

    def _build_latent_space(self, recipe: DatasetRecipe | None, has_shapes: bool) -> DesignSpace:
        from shapeopt.encodings.latent import LatentEncoding

        path = self.study.encoding.encoder
        is_trained = has_shapes and not isinstance(path, Path)
        if not isinstance(path, Path):
            default = self.problem.directory / DEFAULT_ENCODER
            path = self._train_encoder(recipe) if has_shapes else default
        description = f"the encoder {path.name}"
        if not (self.study.encoding.encoder or path.exists()):
            if not (shipped := self._find_shipped()):
                raise InputError("`encoding=rrae` requires an `encoder`, or shapes to train one on")
            path = shipped
            description = (
                f"the {path.stem} model shipped with shapeopt (there is no {DEFAULT_ENCODER} here)"
            )
        encoding = LatentEncoding.load(path, self._get_network())
        return replace(self._describe_encoder(encoding, description), is_trained=is_trained)

    def _build_segment_space(self, recipe: DatasetRecipe | None, has_shapes: bool) -> DesignSpace:
        """Use a given vsvae, or train one on the study's shapes or the default dataset."""
        from shapeopt.networks.config import SEGMENT_MODELS
        from shapeopt.networks.serialization import describe_model

        table, directory = self.study.encoding, self.problem.directory
        path = table.encoder if isinstance(table.encoder, Path) else directory / DEFAULT_ENCODER
        if table.encoder or (path.exists() and not has_shapes):
            if describe_model(path)["model"] in SEGMENT_MODELS:
                return self._build_latent_space(None, has_shapes=False)
            if table.encoder:
                raise InputError(
                    f"{path} is no vsvae: train one with `train-encoder --model vsvae`"
                )
        if table.model not in (None, *SEGMENT_MODELS):
            raise InputError(f"`encoding=vsvae` cannot use `model={table.model}`")
        shapes = self.study.shapes
        if not has_shapes:
            if not (directory / DEFAULT_DATASET).exists():
                raise InputError(
                    "`encoding=vsvae` requires shapes to train on: give a `family`, or make "
                    f"{DEFAULT_DATASET} with generate-dataset"
                )
            shapes = shapes.model_copy(update={"dataset": directory / DEFAULT_DATASET})
        table = table.model_copy(update={"model": table.model or "vsvae"})
        study = self.study.model_copy(update={"encoding": table, "shapes": shapes})
        return replace(self, study=study)._build_latent_space(recipe, has_shapes=True)

    def _build_linear_space(self, kind: str, recipe: DatasetRecipe | None) -> DesignSpace:
        from shapeopt.encodings.dct import DctEncoding
        from shapeopt.encodings.fields import Field
        from shapeopt.encodings.pca import PcaEncoding
        from shapeopt.geometry.contour import trace_image

        default = self.problem.directory / DEFAULT_DATASET
        has_dataset = self.study.shapes.dataset or recipe
        if has_dataset or (default.exists() and not self.study.shapes.family):
            dataset = Dataset(self._build_dataset(recipe) if has_dataset else default)
            permutation = np.random.default_rng(0).permutation(dataset.train)
            indices = np.sort(permutation[:LINEAR_SAMPLE_COUNT])
            shapes = [
                trace_image(dataset.read_images([index])[0], dataset.frame) for index in indices
            ]
            frame, attributes, source = dataset.frame, dataset.attributes, dataset.path.name
        else:
            name, family = self._get_family(kind)
            rows = sample_parameters(family, LINEAR_SAMPLE_COUNT, seed=0)
            shapes = [build_member(family, row) for row in rows]
            frame = Frame.around(family.bounds, LINEAR_IMAGE_SIZE, family.units)
            attributes, source = {"family": name}, f"the family {name}"
        table = self.study.encoding
        field = Field(frame.resized(LINEAR_IMAGE_SIZE), table.field)
        return DesignSpace(
            encoding=(DctEncoding if kind == "dct" else PcaEncoding)(shapes, field, table.length),
            description=f"{kind.upper()} coefficients of shapes from {source}",
            attributes=attributes,
            pixel_size=field.frame.pixel / 2,
        )

    def _build_dataset(self, recipe: DatasetRecipe | None) -> Path:
        if self.study.shapes.dataset:
            return self.study.shapes.dataset
        recipe, run_directory = recipe or self._build_family_recipe(), self.context.run_directory
        for source in recipe.sources:
            if isinstance(source, Path) and run_directory.resolve().is_relative_to(
                source.resolve()
            ):
                raise InputError(f"`output` lies among the drawings in {source}: choose another")
        path = run_directory / f"dataset-{_compute_digest(recipe.settings, recipe.sources)}.h5"
        if not path.exists():
            self.context.before_building()
            recipe.write(path, self.context.report_progress)
        return path

    def _build_family_recipe(self) -> DatasetRecipe:
        from shapeopt.dataset.build import write_family_dataset

        (name, family), count = self._get_family("rrae"), self.study.shapes.count

        def write_dataset(path: Path, report_progress: ProgressCallback) -> None:
            write_family_dataset(path, family, name, count=count, progress=report_progress)

        is_aligned = self.study.problem not in (None, CUSTOM_PROBLEM)
        symmetry = self.problem.get_symmetry_order() if is_aligned else self.study.geometry.symmetry
        settings = list_dataset_settings(self.problem, symmetry or 1, is_aligned=is_aligned)
        return DatasetRecipe(settings=settings, write=write_dataset)

    def _train_encoder(self, recipe: DatasetRecipe | None) -> Path:
        from shapeopt.networks.training import train_encoder

        dataset, table = self._build_dataset(recipe), self.study.encoding
        settings: dict[str, Any] = {
            "model": self._get_network() or table.model,
            "latent": table.length,
            "minutes": table.minutes,
            "epochs": table.epochs,
        }
        defaults = self.problem.get_training_options()
        settings |= {key: value for key, value in defaults.items() if settings.get(key) is None}
        model_name = getattr(table.model, "__qualname__", table.model) or defaults.get("model")
        digest = _compute_digest({**settings, "model": model_name}, [dataset])
        path = self.context.run_directory / f"encoder-{digest}.safetensors"
        if not path.exists():
            self.context.before_building()
            self._check_baseline_resolution(Dataset(dataset))
            settings |= {key: "auto" for key in ("model", "latent") if settings[key] is None}
            trained = train_encoder(
                dataset, path, progress=self.context.report_progress, **settings
            )
            log.info("Trained an encoder for %.0f s: see %s.", trained.seconds, trained.picture)
        return path

    def _check_baseline_resolution(self, dataset: Dataset) -> None:
        """Refuse, before any training, a baseline that the dataset's images cannot show."""
        problem, shapes, units = self.problem, self.study.shapes, dataset.frame.units
        has_source = shapes.drawings or shapes.family or problem.study.shapes.dataset
        if not (has_source and shapes.baseline and (baseline := problem.reference_drawing)):
            return
        is_custom = problem.get_name() == CUSTOM_PROBLEM
        poses = [] if is_custom else problem.list_canonical_poses("The baseline", baseline)
        datum = dataset.attributes.get("datum", "origin")
        pose = poses[0] if poses else align_to_datum(convert_units(baseline, units), datum, units)
        check_resolution(pose, dataset.frame)

    def _get_network(self) -> Any:
        """Return the custom network that `encoding.model` gives, or None for a built-in one."""
        model = self.study.encoding.model
        if not isinstance(model, str):
            return model
        return str(self.problem.directory / model) if ".py:" in model.lower() else None


def _compute_digest(settings: object, sources: Sequence[Path | Shape]) -> str:
    """Hash all inputs of a built file into its name, so that a stale file is never reused."""
    digest = hashlib.sha256(json.dumps(settings).encode())
    for source in sources:
        if isinstance(source, Shape):
            digest.update(source.digest.encode())
            continue
        for path in sorted(source.rglob("*")) if source.is_dir() else [source]:
            if path.is_file() and path.suffix.lower() in (*READERS, ".h5"):
                with path.open("rb") as file:
                    digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:DIGEST_LENGTH]
