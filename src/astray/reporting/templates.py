"""The HTML templates, which escape all that they are given."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from astray.reporting.names import slug


@cache
def template(path: str) -> Template:
    loader = PackageLoader(__package__, ".")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    environment.filters["slug"] = slug
    return environment.get_template(path)
