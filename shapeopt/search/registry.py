"""Strategies and predictors by name: the built-in ones, and those of installed plug-ins."""

import copy
import pkgutil
from collections.abc import Callable, Mapping
from importlib.metadata import entry_points
from typing import TYPE_CHECKING, Any, cast

from shapeopt.errors import InputError, make_unknown_name_error
from shapeopt.search.config import DEFAULT_PREDICTOR, PredictorLike, StrategyLike

if TYPE_CHECKING:
    from shapeopt.protocols import Predictor
    from shapeopt.search.strategies import Strategy

STRATEGY_GROUP = "shapeopt.strategies"
PREDICTOR_GROUP = "shapeopt.predictors"
BUILT_IN_STRATEGIES = {
    "ga": "shapeopt.search.strategies.genetic:GeneticAlgorithm",
    "nsga2": "shapeopt.search.strategies.genetic:Nsga2",
    "memetic": "shapeopt.search.strategies.genetic:MemeticAlgorithm",
    "cma": "shapeopt.search.strategies.cma:CmaEs",
    "random": "shapeopt.search.strategies.random_search:RandomSearch",
}
BUILT_IN_PREDICTORS = {DEFAULT_PREDICTOR: "shapeopt_surrogates.gaussian_process:GaussianProcess"}


def resolve_strategy(strategy: StrategyLike) -> type[Strategy]:
    """Return the class of a strategy.

    Args:
        strategy: A registered name, or a subclass of `Strategy`.

    Raises:
        InputError: If the name is unknown, or the object is not such a subclass.
    """
    from shapeopt.search.strategies import Strategy

    resolved: object = strategy
    if isinstance(strategy, str):
        reference = _get_reference("strategy", strategy, STRATEGY_GROUP, BUILT_IN_STRATEGIES)
        resolved = pkgutil.resolve_name(reference)
    if not (isinstance(resolved, type) and issubclass(resolved, Strategy)):
        raise InputError(
            f"`strategy` must be a name or a subclass of shapeopt.Strategy, not {resolved!r}"
        )
    return resolved


def resolve_predictor(predictor: PredictorLike) -> Callable[[], Predictor]:
    """Return a factory of unfitted predictors.

    Args:
        predictor: A registered name, which is imported at the first call; an object with `fit`
            and `predict`, which is copied; or a class or other factory.

    Raises:
        InputError: If the name is unknown, or the object is neither a predictor nor callable.
    """
    if isinstance(predictor, str):
        reference = _get_reference("predictor", predictor, PREDICTOR_GROUP, BUILT_IN_PREDICTORS)
        return lambda: cast("Predictor", pkgutil.resolve_name(reference)())
    if not isinstance(predictor, type) and hasattr(predictor, "fit"):
        return lambda: cast("Predictor", copy.deepcopy(predictor))
    if not callable(predictor):
        raise InputError(
            f"`predictor` must be a name or have the methods fit and predict, not {predictor!r}"
        )
    return predictor


def get_component_name(component: Any) -> str:
    """Return the name under which a strategy or predictor is stored in a run's identity.

    That is the string itself, or else the object's `name` attribute, or else its class name.
    """
    if isinstance(component, str):
        return component
    qualified_name = getattr(component, "__qualname__", type(component).__qualname__)
    return str(getattr(component, "name", qualified_name))


def _collect_references(group: str, built_in: Mapping[str, str]) -> dict[str, str]:
    plug_ins = {entry.name.lower(): entry.value for entry in entry_points(group=group)}
    return {**built_in, **plug_ins, **built_in}


def _get_reference(kind: str, name: str, group: str, built_in: Mapping[str, str]) -> str:
    references = built_in if name in built_in else _collect_references(group, built_in)
    if name not in references:
        raise make_unknown_name_error(kind, name, references)
    return references[name]
