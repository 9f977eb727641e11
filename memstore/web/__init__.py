"""The review page: a thin layer over the public verbs of `Store`."""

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
