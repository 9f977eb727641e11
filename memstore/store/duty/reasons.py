"""Keep out of a reason the values of all that a verb is about to touch.

One memory that a verb names is seen to as it is read. A verb that logs many entries calls one of these
first, or its first entry could quote a value of its last memory. They hold no lock while they scan.
"""

from collections.abc import Iterable

from memstore.admission.repeats import Value
from memstore.authorize.grant import Grant
from memstore.namespaces import check_name
from memstore.storage.memories import Selection
from memstore.store.calls import grants, request_views
from memstore.store.core.attribution import given_reason
from memstore.store.core.engine import Engine


def conceal_namespace(engine: Engine, namespace: str) -> None:
    if given_reason():
        with engine.reading() as session:
            for page in session.memories.pages(Selection(namespace)):
                session.conceal(page)
            requests = session.requests
            request_views.conceal(requests, requests.within(namespace))
            _conceal_recipients(grants.stored(session.grants.rows(namespace)))


def conceal_request(engine: Engine, request_id: str) -> None:
    if given_reason():
        with engine.reading() as session:
            requests = session.requests
            row = requests.get(check_name(request_id, "a request's id"))
            request_views.conceal(requests, [row] if row else [])


def conceal_grant(engine: Engine, grant_id: str) -> None:
    if given_reason():
        with engine.reading() as session:
            _conceal_recipients(filter(None, [grants.find(session, check_name(grant_id, "a grant's id"))]))


def _conceal_recipients(doomed: Iterable[Grant]) -> None:
    if reason := given_reason():
        reason.conceal([Value(grant.recipient, "pii", "value") for grant in doomed if not grant.bound_to])


def conceal_sought(value: object) -> None:
    """What `find` looks for is somebody's value, whether or not a detector knows it."""
    if (reason := given_reason()) and isinstance(value, str):
        reason.conceal([Value(value, "pii", "value")])
