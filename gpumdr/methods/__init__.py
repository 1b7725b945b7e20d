"""One statistic a module, each a function of contingency tables. `options/method.py` lists them."""

from __future__ import annotations

import dataclasses
from typing import TypeVar

from gpumdr.errors import InputError
from gpumdr.nulls.model import NullModel
from gpumdr.options.method import METHODS, MethodOptions, MethodSettings
from gpumdr.options.parsing import implementation, public_name
from gpumdr.study.model import Study
from gpumdr.tables.classifier import Classifier
from gpumdr.tables.cross_validation import CrossValidated
from gpumdr.tables.statistic import Statistic

AnyOptions = TypeVar("AnyOptions", bound=MethodOptions)


def method_class(name: str) -> type[Statistic] | type[Classifier]:
    return implementation(METHODS, name)


def with_defaults(options: AnyOptions) -> AnyOptions:
    """Fill in the method's defaults, and refuse the settings that it would ignore."""
    defaults = method_class(options.method).defaults
    filled: dict = {}
    for field in dataclasses.fields(MethodSettings):
        if getattr(options, field.name) is field.default:
            filled[field.name] = defaults.get(field.name, field.default)
        elif field.name not in defaults:
            users = [name for name in METHODS if field.name in method_class(name).defaults]
            raise InputError(
                f"--method {options.method} does not use --{public_name(field)}. "
                f"Drop it, or choose a method that does: {', '.join(users)}."
            )
    if options.three_way_split:
        del filled["folds"]
    if options.folds == 0:
        del filled["consistency_top"]
    return dataclasses.replace(options, **filled)


def choose(study: Study, null: NullModel, options: MethodOptions) -> Statistic:
    """The statistic that the options name, set up for this study."""
    chosen, options = method_class(options.method), with_defaults(options)
    if null.kind not in chosen.traits:
        fitting = [name for name in METHODS if null.kind in method_class(name).traits]
        why = " once it is replaced by its residuals or ranks" if null.kind != study.trait.kind else ""
        raise InputError(
            f"--method {options.method} needs a trait that is {' or '.join(chosen.traits)}, but {study.trait.name} is "
            f"{null.kind}{why}. These methods can use it: {', '.join(fitting)}."
        )
    method = chosen(study, null, options)
    return CrossValidated(study, null, options, method) if isinstance(method, Classifier) else method
