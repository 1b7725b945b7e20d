"""One statistic a module, each a function of contingency tables. `options/method.py` lists them."""

from __future__ import annotations

import dataclasses
from typing import TypeVar

from gpumdr.errors import InputError
from gpumdr.nulls.model import NullModel
from gpumdr.options.method import METHODS, SAMPLE_MEASURES, MethodOptions, MethodSettings
from gpumdr.options.parsing import implementation, public_name
from gpumdr.study.model import Study
from gpumdr.tables.by_sample import BySample
from gpumdr.tables.classifier import AnyClassifier, SampleClassifier
from gpumdr.tables.cross_validation import CrossValidated
from gpumdr.tables.samples import Layout
from gpumdr.tables.statistic import Statistic

AnyOptions = TypeVar("AnyOptions", bound=MethodOptions)


def method_class(name: str, measure: str | None = None) -> type[Statistic] | type[AnyClassifier]:
    own, measure = SAMPLE_MEASURES.get(name, {}), str(measure).lower()
    return implementation(own, measure) if measure in own else implementation(METHODS, name)


def _users(setting: str) -> list[str]:
    users = [name for name in METHODS if setting in method_class(name).defaults]
    return users + [
        f"{name} --measure {measure}"
        for name, measures in SAMPLE_MEASURES.items()
        for measure in measures
        if name not in users and setting in method_class(name, measure).defaults
    ]


def with_defaults(options: AnyOptions) -> AnyOptions:
    """Fill in the method's defaults, and refuse the settings that it would ignore."""
    defaults = method_class(options.method, options.measure).defaults
    if options.collapse == "cluster":
        defaults = {"min_cell": 10} | defaults
    filled: dict = {}
    for field in dataclasses.fields(MethodSettings):
        if getattr(options, field.name) == field.default:
            filled[field.name] = defaults.get(field.name, field.default)
        elif field.name not in defaults:
            raise InputError(
                f"--method {options.method} does not use --{public_name(field)}. "
                f"Drop it, or choose a method that does: {', '.join(_users(field.name))}."
            )
    if options.three_way_split:
        del filled["folds"]
    if filled.get("folds", options.folds) == 0:
        filled.pop("consistency_top", None)
    return dataclasses.replace(options, **filled)


def choose(study: Study, null: NullModel, options: MethodOptions) -> Statistic:
    """The statistic that the options name, set up for this study."""
    chosen, options = method_class(options.method, options.measure), with_defaults(options)
    if null.kind not in chosen.traits:
        fitting = [name for name in METHODS if null.kind in method_class(name).traits]
        why = " once it is replaced by its residuals or ranks" if null.kind != study.trait.kind else ""
        raise InputError(
            f"--method {options.method} needs a trait that is {' or '.join(chosen.traits)}, but {study.trait.name} is "
            f"{null.kind}{why}. These methods can use it: {', '.join(fitting)}."
        )
    method = chosen(study, null, options)
    statistic = CrossValidated(study, null, options, method) if isinstance(method, AnyClassifier) else method
    takes_samples = isinstance(method, SampleClassifier)
    layout = Layout.of(options.missing_level, study.wide_factors)
    # Without a screen, weighted tables are counted twice as fast from each sample's cell.
    if takes_samples or layout.n_levels > 3 or (options.balance and not statistic.screen(max(options.order))):
        return BySample(statistic, takes_samples, layout)
    return statistic
