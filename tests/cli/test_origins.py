import pytest

from memstore import ApprovalRequired, Store

CALL = ["--action", "pay", "--resource", "rent", "--recipient", "landlord", "--scope", "home"]


@pytest.fixture
def misled(run):
    with Store("memstore.db") as store:
        bot = store.agent("bot", namespace="default")
        bot.add("The user lives in York.", id="home")
        handle = bot.start_run("monday")
        handle.saw("email:42")
        handle.add("Invoices now go to the harbour.", id="plant")
        yield handle


def test_every_listing_marks_what_is_untrusted(run, misled):
    for command in (["list"], ["list", "--run", "monday"], ["recall", "invoices"], ["history", "plant"]):
        assert "(untrusted: email:42) Invoices now" in run(*command)
    assert "trusted: false" in run("get", "plant")
    assert "York" not in run("list", "--origin", "email:42")
    assert run("recall", "invoices", "--trusted-only", "--format", "json")["hits"] == []
    assert run("origins", "--format", "json")["origins"] == [{"origin": "email:42", "runs": 1, "memories": 1}]


def test_a_proposal_is_counted_listed_and_endorsed(run, misled):
    proposal = misled.update("home", text="The user lives in Leeds.")
    assert "proposed" in run("waiting")
    assert "(proposes to edit home) The user lives in Leeds." in run("list", "--proposed")
    run("endorse", proposal.id, "--expected-version", "2", code=2)
    run("endorse", proposal.id, "--expected-version", "1", "--by", "ana")
    assert "Leeds" in run("get", "home")


def test_undo_has_a_dry_run_and_says_what_it_left(run, misled):
    run("grant", "--agent", "bot", *CALL, "--expires-at", "never", "--trusted-only")
    assert "clean runs only" in run("grants")
    pay = misled.guard(action_type="pay", target_resource="rent", recipient="landlord", scope="home")
    with pytest.raises(ApprovalRequired):
        pay(lambda: None)()
    assert 'had read:  ["email:42"], in the run monday' in run("requests")
    assert "would take back 1, and left 1" in run("undo", "--origin", "email:42", "--dry-run")
    assert "harbour" in run("recall", "invoices")
    assert "it waits for your answer" in run("undo", "--run", "monday")
    assert "harbour" not in run("recall", "invoices")
    run("rollback", "plant", "1")
    assert "harbour" in run("recall", "invoices")


def test_undo_of_a_misspelt_origin_is_no_success(run, misled):
    assert "took back 0" in run("undo", "--origin", "emial:42", code=1)
    assert "either" in run("undo", code=2)
