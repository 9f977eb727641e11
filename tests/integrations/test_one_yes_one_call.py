"""Invariant 9, through each framework's own runner: a yes is for one call."""

import asyncio
import copy
import random
import threading
import time
from collections import Counter

import pytest
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command, RetryPolicy, interrupt

from memstore import ApprovalRequired, Store
from memstore.integrations.langchain import guarded_tool, memory_tools
from tests.integrations.runners import (
    CALL,
    RUNNERS,
    OpenAIAgents,
    PydanticAI,
    ToolNodeGraph,
    grant,
    refund_tool,
)
from tests.integrations.support import require

each_runner = pytest.mark.parametrize("runner", RUNNERS)
sync_and_async = pytest.mark.parametrize("is_async", [False, True], ids=["sync", "async"])
THREAD = {"configurable": {"thread_id": "1"}}


@pytest.fixture
def store(tmp_path):
    """Most cases turn on the framework alone. Those that take `open_store` run on each back end."""
    with Store(tmp_path / "store.db") as opened:
        yield opened


@pytest.fixture
def ran():
    return []


@pytest.fixture
def hours_pass(monkeypatch):
    def advance(hours):
        earlier = time.time
        monkeypatch.setattr(time, "time", lambda: earlier() + hours * 3600)

    return advance


def shown(conversation):
    return sorted(conversation.shown.values())


def one_node(node, **options):
    graph = StateGraph(MessagesState).add_node("tools", node, **options)
    return graph.add_edge(START, "tools").compile(InMemorySaver())


def asking(*calls):
    listed = [{"name": name, "args": args, "id": str(n)} for n, (name, args) in enumerate(calls)]
    return {"messages": [AIMessage("", tool_calls=listed)]}


@sync_and_async
@pytest.mark.parametrize("durability", ["async", "exit"])
def test_calls_in_one_tool_node_pause_one_at_a_time(store, ran, is_async, durability):
    chat = ToolNodeGraph("ABC", ran=ran, is_async=is_async)
    chat.options = {"durability": durability}
    assert shown(chat.step(store)) == ["A"]
    assert (shown(chat.answer(store, True)), ran) == (["B"], ["A"])
    assert (shown(chat.answer(store, False)), ran) == (["C"], ["A"])
    assert (shown(chat.answer(store, True)), ran) == ([], ["A", "C"])
    assert chat.told == ["refunded A", "Not run. block: the host rejected the call", "refunded C"]
    assert store.requests() == []


@each_runner
@sync_and_async
def test_a_granted_call_runs_once_beside_one_that_waits(store, ran, runner, is_async):
    grant(store, "A")
    chat = runner("BA", ran=ran, is_async=is_async).step(store)
    # When B pauses, a sync `ToolNode` cancels A if its thread has not begun. A then runs on resuming.
    may_be_put_off = runner is ToolNodeGraph and not is_async
    assert shown(chat) == ["B"]
    assert ran == ["A"] or (may_be_put_off and ran == [])
    assert (chat.answer(store, True).told, sorted(ran)) == (["refunded B", "refunded A"], ["A", "B"])


@each_runner
def test_a_yes_after_the_request_has_expired_runs_nothing(store, ran, runner, hours_pass):
    chat = runner("A", ran=ran).step(store)
    hours_pass(25)
    chat.answer(store, True)
    assert ran == []
    if runner is OpenAIAgents:  # it cannot pause a call that has been approved
        assert "the request expired" in chat.told[0]
        assert store.requests() == []
    else:
        assert (chat.answer(store, True).told, ran) == (["refunded A"], ["A"])


@each_runner
@pytest.mark.parametrize("hours", [2, 1000])
def test_a_no_stands_for_its_call_and_asking_afresh_is_a_new_request(store, ran, runner, hours_pass, hours):
    chat = runner("A", "A", ran=ran).step(store)
    store.reject_request(store.requests()[0].id)
    hours_pass(hours)
    chat.answer(store, True)
    assert (chat.told, shown(chat), ran) == (["Not run. block: the host rejected the call"], ["A"], [])
    assert (chat.answer(store, True).told, ran) == (["refunded A"], ["A"])


@each_runner
def test_a_no_outweighs_a_yes_that_has_not_been_used(store, ran, runner):
    chat = runner("A", ran=ran).step(store)
    store.approve_request(store.requests()[0].id)
    again = copy.copy(chat)
    chat.answer(store, False)
    again.answer(store, True)
    assert (ran, bool(store.verify())) == ([], True)


@each_runner
@pytest.mark.parametrize("second_order", "AB")
def test_two_runs_with_one_call_id_are_answered_apart(store, ran, runner, second_order):
    first, second = runner("A", ran=ran).step(store), runner(second_order, ran=ran).step(store)
    first.answer(store, False)
    assert len(store.requests()) == 1
    assert (second.answer(store, True).told, ran) == ([f"refunded {second_order}"], [second_order])


def test_two_runs_of_one_tool_in_one_process_are_answered_apart(store, ran):
    require("agents")
    from memstore.integrations.openai_agents import guarded_tool

    first, second = OpenAIAgents("A", ran=ran), OpenAIAgents("B", ran=ran)
    first.tool = second.tool = guarded_tool(refund_tool(store, ran), store)
    first.step(store)
    second.step(store)
    first.answer(store, False)
    second.answer(store, True)
    assert (ran, store.requests()) == (["B"], [])


@each_runner
def test_a_run_that_starts_after_the_same_call_was_rejected_can_be_approved(store, ran, runner):
    runner("A", ran=ran).step(store).answer(store, False)
    runner("A", ran=ran).step(store).answer(store, True)
    assert ran == ["A"]


@pytest.mark.parametrize("answer", [True, False])
def test_a_call_inside_an_agent_that_is_a_tool_gets_its_answer(store, ran, answer):
    require("agents")
    from agents import Agent, RunConfig, Runner, RunState
    from agents.testing import ScriptedModel, assistant_message, function_call

    from memstore.integrations.openai_agents import guarded_tool

    def agent(outer, inner):
        tools = [guarded_tool(refund_tool(store, ran), store)]
        clerk = Agent(name="clerk", model=ScriptedModel([[inner]]), tools=tools)
        return Agent(name="bot", model=ScriptedModel([[outer]]), tools=[clerk.as_tool("clerk", "Refunds.")])

    async def run():
        quiet = RunConfig(tracing_disabled=True)
        calls = [
            function_call("clerk", {"input": "A"}, call_id="1"),
            function_call("refund", {"order": "A"}, call_id="2"),
        ]
        saved = (await Runner.run(agent(*calls), "Hello", run_config=quiet)).to_state().to_string()
        state = await RunState.from_string(later := agent(*[assistant_message("Done.")] * 2), saved)
        (state.approve if answer else state.reject)(*state.get_interruptions())
        await Runner.run(later, state, run_config=quiet)

    asyncio.run(run())
    assert (ran, store.requests()) == (["A"] * answer, [])


@pytest.mark.parametrize("answer", [True, False])
def test_a_tool_in_a_namespace_gets_its_answer(store, ran, answer):
    chat = OpenAIAgents("A", ran=ran)
    chat.namespace = "billing"
    chat.step(store).answer(store, answer)
    assert (ran, store.requests()) == (["A"] * answer, [])


@each_runner
def test_a_rejection_closes_the_request_in_any_process(open_store, ran, runner):
    chat = runner("A", ran=ran).step(open_store())
    chat.answer(store := open_store(), False)
    assert (ran, store.requests(), len(store.log(event="request", outcome="rejected"))) == ([], [], 1)


@pytest.mark.parametrize("runner", [OpenAIAgents, PydanticAI])
@pytest.mark.parametrize("first", [True, False])
def test_a_saved_state_that_is_resumed_twice_has_one_answer(store, ran, runner, first):
    chat = runner("A", ran=ran).step(store)
    again = copy.copy(chat)
    chat.answer(store, first)
    assert again.answer(store, True).told[0].startswith("Not run")
    assert (ran, store.requests()) == (["A"] * first, [])


@each_runner
def test_an_approval_is_not_taken_by_the_same_call_from_elsewhere(store, ran, runner):
    chat = runner("A", ran=ran).step(store)
    store.approve_request(store.requests()[0].id)
    assert shown(runner("A", ran=ran).step(store)) == ["A"]
    with pytest.raises(ApprovalRequired):
        refund_tool(store, ran)("A")
    assert (chat.answer(store, True).told, ran) == (["refunded A"], ["A"])


@each_runner
def test_a_call_for_which_a_grant_has_no_room_left_pauses(store, ran, runner):
    grant(store, "*", max_uses=2)
    chat = runner("ABC", ran=ran).step(store)
    assert (len(ran), sorted(ran + shown(chat))) == (2, [*"ABC"])
    assert chat.answer(store, True).told == ["refunded A", "refunded B", "refunded C"]


def test_always_approve_answers_only_the_call_that_was_shown(store, ran):
    chat = OpenAIAgents("A", "B", ran=ran)
    chat.always = True
    assert (shown(chat.step(store).answer(store, True)), ran) == (["B"], ["A"])


def test_a_yes_with_other_arguments_runs_those_alone(store, ran):
    require("pydantic_ai")
    from pydantic_ai import ToolApproved

    PydanticAI("A", ran=ran).step(store).answer(store, ToolApproved(override_args={"order": "B"}))
    assert (ran, store.requests()) == (["B"], [])


def test_a_history_that_was_changed_after_the_pause_pauses_afresh(store, ran):
    chat = PydanticAI("A", ran=ran).step(store)
    chat.saved = chat.saved.replace(b'"order":"A"', b'"order":"B"')
    assert (shown(chat.answer(store, True)), ran, len(store.requests())) == (["B"], [], 1)


@pytest.mark.parametrize("answer", [True, False])
def test_a_history_that_went_through_a_web_client_is_answered(store, ran, answer):
    require("pydantic_ai")
    from pydantic_ai import ModelMessagesTypeAdapter as Messages
    from pydantic_ai.ui.vercel_ai import VercelAIAdapter as Web

    chat = PydanticAI("A", ran=ran)
    chat.conversation_id = "chat-1"
    history = Messages.validate_json(chat.step(store).saved)
    chat.saved = Messages.dump_json(Web.load_messages(Web.dump_messages(history)))
    chat.answer(store, answer)
    assert (ran, store.requests()) == (["A"] * answer, [])


@sync_and_async
@pytest.mark.parametrize("durability", ["async", "exit"])
def test_an_answer_that_langgraph_gives_again_is_not_the_next_calls(store, ran, is_async, durability):
    chat = ToolNodeGraph("ABC", ran=ran, is_async=is_async)
    chat.options = {"durability": durability}
    [first] = chat.step(store).shown
    chat.answer(store, True)
    for given in (None, Command(resume={first: True})):
        assert (shown(chat.send(store, given)), ran) == (["B"], ["A"])


def test_editing_a_waiting_call_in_the_state_repeats_no_other(store, ran):
    grant(store, "A")
    app = one_node(ToolNode([guarded_tool(refund_tool(store, ran), store)]))
    [message] = app.invoke(asking(("refund", {"order": "A"}), ("refund", {"order": "B"})), THREAD)["messages"]
    message.tool_calls[1]["args"] = {"order": "C"}
    app.update_state(THREAD, {"messages": [message]}, as_node=START)
    [pause] = app.invoke(Command(resume=True), THREAD)["__interrupt__"]
    assert (store.request(pause.value["request_id"]).arguments, ran) == ({"order": "C"}, ["A"])
    app.invoke(Command(resume=True), THREAD)
    assert ran == ["A", "C"]


@pytest.mark.parametrize("durability", ["async", "exit"])
def test_a_yes_from_before_an_edit_of_the_state_is_not_kept_for_the_edited_call(store, ran, durability):
    app = one_node(ToolNode([guarded_tool(refund_tool(store, ran), store)]))
    [message] = app.invoke(asking(("refund", {"order": "A"})), THREAD, durability=durability)["messages"]
    message.tool_calls[0]["args"] = {"order": "B"}
    app.update_state(THREAD, {"messages": [message]}, as_node=START)
    for given in (Command(resume=True), None):
        assert ("__interrupt__" in app.invoke(given, THREAD, durability=durability), ran) == (True, [])


def test_without_a_store_only_the_host_can_approve(store, ran):
    grant(store, "A")
    app = one_node(ToolNode([guarded_tool(refund_tool(store, ran), None)]))
    app.invoke(asking(("refund", {"order": "A"}), ("refund", {"order": "B"})), THREAD)
    [pause] = app.invoke(Command(resume=True), THREAD)["__interrupt__"]
    assert ran == ["A"]
    store.approve_request(pause.value["request_id"])
    app.invoke(Command(resume=True), THREAD)
    assert ran == ["A", "B"]


def test_results_outlast_the_process_in_a_checkpointer_on_disk(store, ran, tmp_path):
    require("langgraph.checkpoint.sqlite")
    from langgraph.checkpoint.sqlite import SqliteSaver

    chat = ToolNodeGraph("AB", ran=ran)
    for answers in (None, {"": True}, {"": True}):
        with SqliteSaver.from_conn_string(str(tmp_path / "checkpoints.db")) as chat.saver:
            chat.step(store, answers)
    assert (chat.told, ran) == (["refunded A", "refunded B"], ["A", "B"])


def test_calls_in_a_subgraph_pause_one_at_a_time(store, ran):
    class Nested(ToolNodeGraph):
        def build(self, tool):
            inner = super().build(tool).builder.compile()
            return StateGraph(MessagesState).add_node("in", inner).add_edge(START, "in").compile(self.saver)

    chat = Nested("AB", "C", ran=ran).step(store)
    assert (shown(chat.answer(store, True).send(store, None)), ran) == (["B"], ["A"])
    assert (shown(chat.answer(store, True)), chat.told) == (["C"], ["refunded A", "refunded B"])


def test_a_yes_to_another_tools_question_approves_no_call(store, ran):
    @tool
    def confirm() -> str:
        """Ask the user."""
        time.sleep(0.05)  # so that the guarded call is the first to look for an answer
        return str(interrupt("Are you there?"))

    app = one_node(ToolNode([confirm, guarded_tool(refund_tool(store, ran), store)]))
    app.invoke(asking(("confirm", {}), ("refund", {"order": "A"})), THREAD)
    [pause] = app.invoke(Command(resume=True), THREAD)["__interrupt__"]
    assert (pause.value["tool"], ran) == ("refund", [])
    results = app.invoke(Command(resume=True), THREAD)["messages"][-2:]
    assert [result.content for result in results] == ["True", "refunded A"]


def test_a_granted_function_can_ask_a_question_of_its_own(store):
    @store.agent("bot").guard(target_resource="orders/{order}", **CALL)
    def refund(order: str) -> str:
        """Refund an order."""
        return f"refunded {order} to {interrupt('Which card?')}"

    grant(store, "A")
    app = one_node(ToolNode([guarded_tool(refund, store)]))
    app.invoke(asking(("refund", {"order": "A"})), THREAD)
    assert app.invoke(Command(resume="Visa"), THREAD)["messages"][-1].content == "refunded A to Visa"


def test_a_retried_node_repeats_no_call_not_even_one_that_failed(store, ran):
    @store.agent("bot").guard(target_resource="orders/{order}", **CALL)
    def refund(order: str) -> str:
        """Refund an order."""
        ran.append(order)
        if order == "B":
            raise ConnectionError
        return f"refunded {order}"

    grant(store, "*")
    retries = RetryPolicy(initial_interval=0, jitter=False)
    app = one_node(ToolNode([guarded_tool(refund, store)]), retry_policy=retries)
    calls = asking(("refund", {"order": "A"}), ("refund", {"order": "B"}))
    results = app.invoke(calls, THREAD, durability="sync")["messages"][-2:]
    assert [result.content[:13] for result in results] == ["refunded A", "Not run again"]
    assert sorted(ran) == ["A", "B"]


def test_code_in_a_node_can_make_the_same_call_twice(store, ran):
    refund = guarded_tool(refund_tool(store, ran), store)
    grant(store, "A")
    app = one_node(lambda _: {"messages": [refund.invoke({"order": order}) for order in "AAB"]})
    for given in (asking(), Command(resume=True)):
        app.invoke(given, THREAD)
    assert ran == ["A", "A", "B"]


def test_a_memory_tool_is_not_run_again_when_its_neighbour_resumes(store, ran):
    (agent := store.agent("bot")).add("Likes tea.", id="tea")
    app = one_node(ToolNode([*memory_tools(agent), guarded_tool(refund_tool(store, ran), store)]))
    app.invoke(asking(("forget", {"id": "tea"}), ("refund", {"order": "A"})), THREAD)
    assert "forgotten" in app.invoke(Command(resume=True), THREAD)["messages"][-2].content


@each_runner
def test_a_guarded_method_that_calls_another_guarded_function(store, ran, runner):
    class Shop:
        @store.agent("bot").guard(target_resource="orders/{order}", **CALL)
        def refund(self, order: str) -> str:
            """Refund an order."""
            return refund_tool(store, ran)("fee") + refund_tool(store, ran)("fee")

    grant(store, "fee")
    chat = runner("A", ran=ran)
    chat.function = lambda _: Shop().refund
    chat.step(store).answer(store, True)
    assert ran == ["fee", "fee"]


def test_an_async_call_that_is_cancelled_while_it_waits_for_the_store_spends_nothing(store, ran):
    grant(store, "A", max_uses=1)
    refund, locked, release = refund_tool(store, ran, is_async=True), threading.Event(), threading.Event()

    def other_writer():
        with store._engine.writing():
            locked.set()
            release.wait()

    async def give_up():
        threading.Thread(target=other_writer).start()
        locked.wait()
        try:
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(refund("A"), 0.05)
        finally:
            release.set()

    asyncio.run(give_up())
    assert (asyncio.run(refund("A")), ran) == ("refunded A", ["A"])


class Host:
    """Answers at random, and counts from its own grants and answers how often each order must be refunded."""

    def __init__(self, random, open_store, hours_pass):
        self.random, self.open_store, self.hours_pass = random, open_store, hours_pass
        self.store = open_store()
        self.due = Counter()
        # By order: "yes" or "no" if given in the store, or "expired" if the request that was shown has.
        self.state = {}

    def disturb(self, chats):
        """What may happen between a pause and its answer."""
        waiting = {order for chat in chats for order in chat.shown.values()}
        if self.random.random() < 0.3:
            self.store.close()
            self.store = self.open_store()
        if self.random.random() < 0.15:
            self.hours_pass(25)
            self.state |= {order: "expired" for order in waiting if self.state.get(order) != "no"}
        for request in self.store.requests():
            if (order := request.arguments["order"]) in waiting and self.random.random() < 0.15:
                self.state[order] = self.random.choice(["yes", "no"])
                (self.store.approve_request if self.state[order] == "yes" else self.store.reject_request)(
                    request.id
                )

    def resume(self, chat):
        answers = {}
        for ticket, order in chat.shown.items():
            state = self.state.pop(order, None)
            answers[ticket] = self.random.random() < 0.65
            self.due[order] += answers[ticket] and state in (None, "yes")
        chat.step(self.store, answers)


@each_runner
@pytest.mark.parametrize("seed", range(4))
def test_each_function_runs_as_often_as_it_was_granted_or_approved(open_store, ran, runner, hours_pass, seed):
    dice = random.Random(seed)
    host, chats = Host(dice, open_store, hours_pass), []
    grant(host.store, "free/*")
    grant(host.store, "banned/*", decision="block")

    def some_order():
        kind, order = dice.choice(["free", "banned", "once", "ask", "ask", "ask"]), dice.getrandbits(32)
        order = f"{kind}/{order % 2 if kind == 'free' else order}"  # so some calls are the same
        if kind == "once":
            grant(host.store, order, max_uses=1)
        host.due[order] += kind in ("free", "once")
        return order

    for _ in range(3):
        turns = [[some_order() for _ in range(dice.randint(1, 4))] for _ in range(dice.randint(1, 2))]
        chats.append(runner(*turns, ran=ran, is_async=dice.random() < 0.5).step(host.store))
    while paused := [chat for chat in chats if chat.shown]:
        host.disturb(paused)
        host.resume(chat := dice.choice(paused))
        asked = Counter(order for order in ran if order.startswith("ask"))
        assert asked == +Counter({order: n for order, n in host.due.items() if order.startswith("ask")})
    assert Counter(ran) == +host.due
    for chat in chats:
        assert [
            told == f"refunded {order}" for order, told in zip(chat.turns[-1], chat.told, strict=True)
        ] == [order in ran for order in chat.turns[-1]]
    assert (host.store.requests(), bool(host.store.verify())) == ([], True)
