"""For `verify`: the grants, spending and role profiles that the log does not vouch for."""

from collections.abc import Iterator
from contextlib import suppress

from memstore.authorize.grant import Grant
from memstore.errors import StoreCorrupt
from memstore.storage.grants import Grants, Roles, digest_of
from memstore.storage.log import parse_entry
from memstore.store.granting import filing_of, parse
from memstore.store.session import Session

_EVENT_COLUMN = 2


def problems(session: Session) -> Iterator[str]:
    grants, spending, roles = _last_digests(session)
    table = Grants(session.tx)
    for seq, salt, document, columns in table.raw_rows():
        logged = grants.pop(columns[0], None)
        if logged is None:
            yield f"grant number {seq} was inserted around the API"
        elif (
            logged != digest_of(salt, document)
            or filing_of(grant := parse(Grant, document)).columns() != columns
        ):
            yield f"grant {columns[0]} was changed around the API"
        elif grant.limited and digest_of(salt, *table.spent(grant.id)) != spending.get(
            grant.id, digest_of(salt, 0, 0)
        ):
            yield f"what grant {grant.id} has spent was changed around the API"
    for grant_id in grants:
        yield f"grant {grant_id} was removed around the API"
    for agent_id, salt, document in Roles(session.tx).raw_rows():
        if roles.pop(agent_id, None) != digest_of(salt, document):
            yield f"the role profile of {agent_id!r} was changed or inserted around the API"
    for agent_id, digest in roles.items():
        if digest:
            yield f"the role profile of {agent_id!r} was removed around the API"


def _last_digests(session: Session) -> tuple[dict[str, str], dict[str, str], dict[str, str | None]]:
    grants: dict[str, str] = {}
    spending: dict[str, str] = {}
    roles: dict[str, str | None] = {}
    for row in session.log.raw_rows():
        event = row[_EVENT_COLUMN]
        # An entry that was edited is reported by the check of the chain.
        with suppress(StoreCorrupt, LookupError, TypeError, ValueError):
            if event in ("grant", "revoke"):
                detail = parse_entry(row).detail
                grants[detail["grant_id"]] = detail["digest"]
            elif event == "authorize":
                spending.update(parse_entry(row).detail.get("spent", {}))
            elif event == "role":
                detail = parse_entry(row).detail
                roles[detail["agent_id"]] = detail["digest"]
    return grants, spending, roles
