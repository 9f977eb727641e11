"""An undo does what its preview showed, in the tenant that the reviewer came from."""

import pytest


def plant(store, namespace, name="cake"):
    run = store.agent("aide", namespace=namespace).start_run("monday")
    run.saw("email:42")
    run.add(f"Our {name} comes from Crumb Holdings.", id=name)


def archived(store):
    return [(memory.namespace, memory.id) for memory in store.list(namespace="/", status="archived")]


@pytest.mark.parametrize("link", ["email:42", "monday"])
def test_an_undo_from_a_memory_leaves_another_tenant_with_the_same_names_alone(store, desk, link):
    plant(store, "kiln")
    plant(store, "loom")
    desk.open("/memory?namespace=kiln&id=cake")
    desk.follow(link)
    assert "That is in 1 namespace: kiln." in desk.text
    desk.press("Undo")
    assert archived(store) == [("kiln", "cake")]


def test_an_undo_takes_back_nothing_that_its_preview_did_not_show(store, desk):
    plant(store, "kiln")
    desk.open("/origin?origin=email:42")
    plant(store, "loom", "bread")
    desk.type("Reason, for the log", "A forged e-mail.")
    desk.press("Undo")
    assert archived(store) == [] and "That is in 2 namespaces: kiln, loom." in desk.text
    assert desk.field("Reason, for the log").input_value() == "A forged e-mail."
    desk.press("Undo")
    assert archived(store) == [("kiln", "cake"), ("loom", "bread")]
