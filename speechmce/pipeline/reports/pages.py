"""Filling a page that holds its own pictures and sounds."""

import base64
from typing import Any


def data_url(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def render_page(template: str, **values: Any) -> str:
    import jinja2

    loader = jinja2.PackageLoader("speechmce.pipeline.reports")
    pages = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    return pages.get_template(template).render(**values)
