"""Jinja's templates, in which users' text stays text."""

from functools import cache
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(**values)


@cache
def _environment() -> Environment:
    loader = ChoiceLoader([PackageLoader("mslight", folder) for folder in ("report", "serve")])
    return Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
