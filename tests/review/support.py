import pytest

from memstore import ApprovalRequired

EMAIL = "maria.lopez@mailhaven.net"
CONTACT = f"Her personal e-mail is {EMAIL}"


def refund_tool(agent, ran=None):
    @agent.guard(action_type="refund", target_resource="orders/{order}", recipient="{to}", scope="once")
    def refund(order, to="customer", **more):
        if ran is not None:
            ran.append(order)

    return refund


def ask(agent, order="A-10442", **arguments):
    """The id of the request that the call leaves."""
    with pytest.raises(ApprovalRequired) as waiting:
        refund_tool(agent)(order, **arguments)
    return waiting.value.request_id


def whole_log(store):
    return str([entry.to_dict() for entry in store.log(limit=10_000)])
