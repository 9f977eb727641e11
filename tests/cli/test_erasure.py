from memstore import Store
from tests.authorize.examples import issue
from tests.samples import RESTRICTED
from tests.store.test_whole_erasure import ADDRESS, NOTE, ask


def test_an_erasure_request_from_start_to_end(run):
    with Store("memstore.db") as store:
        store.add(NOTE, id="a", namespace="acme", **RESTRICTED)
        request, grant = ask(store, "agents/mailer", to=ADDRESS), issue(store, recipient=ADDRESS).id
    listed = run("find", ADDRESS)
    assert request in listed and grant in listed and ADDRESS not in listed
    assert f"grant {grant} in / is left" in run("forget", "--all", "--namespace", "acme", code=2)
    assert "requests: 1" in run("forget", "--request", request)
    assert run("forget", "--grant", grant, "--format", "json")["grants"] == 1
    assert run("find", ADDRESS, "--format", "json") == {"memories": [], "elsewhere": []}
    assert "give one of" in run("forget", "a", "--grant", grant, code=2)


def test_retention(run):
    with Store("memstore.db") as store:
        store.import_many([{"text": "Old.", "namespace": "acme", "updated_at": "2020-01-01T00:00:00Z"}])
    assert "past retention: 1" in run("retention", "acme", "30d")
    assert "retention: acme 30d" in run("configure")
    assert "30d or 12h" in run("retention", "acme", "6m", code=2)
    assert "PERIOD" in run("retention", "acme", code=2)
    assert run("forget", "--expired") == "erased 1\n"
    assert run("retention", "acme", "none", "--format", "json") == {"retention": {}}
