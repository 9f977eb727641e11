"""The review page, where a person answers the queue, and looks into memories, grants and the log.

It uses only the public verbs of `Store`, so it can do nothing that a script could not, and what it does is
logged under the reviewer's name. `app.py` lists the routes. A request passes `protection.py`, finds its
session in `sessions.py`, and reaches a view as a `Visit`. The view calls the store and renders a template.
"""

from memstore.model.errors import MissingExtra

try:
    import jinja2  # noqa: F401
    import python_multipart  # noqa: F401
    import starlette.middleware.body_limit  # noqa: F401
    import uvicorn  # noqa: F401
except ImportError as error:
    raise MissingExtra.named("web") from error

from memstore.web.app import create_app

__all__ = ["create_app"]
