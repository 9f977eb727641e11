"""A store's URL, split into what connects and what may be printed."""

import re
from dataclasses import dataclass, field
from urllib.parse import unquote

import psycopg
from psycopg.conninfo import conninfo_to_dict

from memstore.errors import InvalidInput

DEFAULT_SCHEMA = "memstore"


@dataclass(frozen=True, slots=True)
class Address:
    # Built from the parts that are known to be harmless, so no spelling of a password gets in.
    name: str
    schema: str
    names_schema: bool
    options: dict[str, str] = field(repr=False)


def parse_url(url: str) -> Address:
    """A libpq URL, with one parameter of our own: `schema`."""
    # libpq would take the rest of such a password for the host or the database, and print it.
    if not re.fullmatch(r"[a-z]+://(?:[^@/?]*@)?[^@]*", url):
        raise InvalidInput("in a URL's user, password or parameters, write @ as %40, / as %2F and ? as %3F")
    base, _, query = url.partition("?")
    parameters = [pair for pair in query.split("&") if pair]
    schemas = [unquote(pair.removeprefix("schema=")) for pair in parameters if pair.startswith("schema=")]
    others = "&".join(pair for pair in parameters if not pair.startswith("schema="))
    options = _libpq_options(f"{base}?{others}")
    if options is None or not re.fullmatch(r"[0-9]{0,5}(,[0-9]{0,5})*", options.get("port", "")):
        raise InvalidInput(
            "the URL is malformed or has an unknown parameter; "
            "the form is postgresql://USER:PASSWORD@HOST:PORT/DATABASE?schema=NAME"
        )
    if len(schemas) > 1 or not all(re.fullmatch(r"(?!pg_)[a-z_][a-z0-9_]{0,62}", name) for name in schemas):
        raise InvalidInput(
            "a URL names one `schema`: up to 63 of a-z, 0-9 and `_`, not starting with a digit or `pg_`"
        )
    user = f"{options['user']}@" if "user" in options else ""
    port = f":{options['port']}" if "port" in options else ""
    name = f"postgresql://{user}{options.get('host', '')}{port}/{options.get('dbname', '')}"
    if schemas:
        return Address(f"{name}?schema={schemas[0]}", schemas[0], True, options)
    return Address(name, DEFAULT_SCHEMA, False, options)


def _libpq_options(url: str) -> dict[str, str] | None:
    try:
        return {key: str(value) for key, value in conninfo_to_dict(url).items()}
    except (psycopg.Error, UnicodeError):
        return None  # its message quotes the URL
