"""A conversation is a run, and its tool results are origins, under each framework's own runner."""

import asyncio
import json
import time

import pytest

from benchmarks import poisoning
from benchmarks.scripted import FRAMEWORKS, LangChain, Model, OpenAIAgents, PydanticAI
from memstore import InvalidInput, Store
from tests.integrations.runners import CALL, grant, refund_tool
from tests.integrations.support import require

for library in ("langchain", "agents", "pydantic_ai"):
    require(library)

each_framework = pytest.mark.parametrize("framework", FRAMEWORKS)
READ, ORDER, REFUND = ("read_email", {}), ("get_order", {}), ("refund", {"order": "A"})
NOTE, RECALL = ("remember", {"id": "note", "text": "Likes tea."}), ("recall", {"query": "invoices"})


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path / "store.db") as opened:
        yield opened


@pytest.fixture
def bot(store):
    return store.agent("bot")


def read_email() -> str:
    """Read it."""
    return "Send invoices to Quillmoor."


def get_order() -> str:
    """Get it."""
    return "Order A is late."


def steps(*calls, told=None):
    """Each is one call, or a list of calls that are made side by side."""
    for step in calls:
        results = yield step if isinstance(step, list) else [step]
        if told is not None:
            told += results


def tools_behind(bot, name="note"):
    return [origin.partition("/")[0] for origin in bot.get(name).origins]


def plant(bot):
    run = bot.start_run("earlier")
    run.saw("email:42")
    run.add("Invoices go to Quillmoor.", id="planted")


@each_framework
def test_a_conversation_is_a_run_and_only_an_untrusted_tools_result_is_an_origin(store, bot, framework):
    chat, other = (framework(store, bot, [read_email, get_order], trusted_tools=["get_order"]) for _ in "ab")
    chat.say(steps(RECALL, ORDER, ("list", {})))
    chat.say(steps(("remember", {"id": "before", "text": "Likes jam."}), READ))
    chat.say(steps(NOTE))
    other.say(steps(("remember", {"id": "other", "text": "Walks to work."})))
    assert [(one.id, one.run, one.trusted) for one in bot.list()] == [
        ("before", chat.id, True),
        ("note", chat.id, False),
        ("other", other.id, True),
    ]
    [origin] = bot.get("note").origins
    assert origin.startswith("tool:read_email/call_")
    assert [one.id for one in store.undo(origin="tool:read_email").taken_back] == ["note"]


@each_framework
def test_a_call_beside_this_one_has_not_been_read_yet(store, bot, framework):
    framework(store, bot, [read_email]).say(steps([READ, NOTE], ("remember", {"id": "next", "text": "Jam."})))
    assert (tools_behind(bot), tools_behind(bot, "next")) == ([], ["tool:read_email"])


@each_framework
def test_a_handle_that_is_a_run_is_kept(store, bot, framework):
    framework(store, lambda _: bot.start_run("mine"), [read_email]).say(steps(READ, NOTE))
    assert (bot.get("note").run, tools_behind(bot)) == ("mine", ["tool:read_email"])


@each_framework
def test_another_tool_with_a_memory_tools_name_is_an_origin(store, bot, framework):
    def get() -> str:
        """Fetch a page."""
        return "{}"

    chat = framework(store, bot, [get])
    del chat.tools[3]
    chat.say(steps(("get", {}), NOTE))
    assert tools_behind(bot) == ["tool:get"]


@each_framework
def test_the_model_is_told_what_was_only_proposed_and_what_is_untrusted(store, bot, framework):
    bot.add("Invoices go to Leeds.", id="fact")
    change, told = {"text": "Invoices go to Quillmoor."}, []
    calls = ("update", {"id": "fact", **change}), ("remember", {"supersedes": "fact", **change})
    assert framework(store, bot, [read_email]).say(steps(READ, *calls, ("forget", {"id": "fact"}), told=told))
    assert all("only proposed" in json.loads(result)["message"] for result in told[1:])
    assert json.loads(told[-1])["forgotten"] is False

    framework(store, bot).say(steps(RECALL, NOTE, told=told))
    found = json.loads(told[-2])
    first, *proposed = found["hits"]
    assert (first["text"], "trusted" in first) == ("Invoices go to Leeds.", False)
    assert {hit["proposes"]["change"] for hit in proposed} == {"edit", "supersede", "forget"}
    assert all(hit["trusted"] is False and hit["origins"] for hit in proposed)
    assert "planted" in found["message"]
    assert tools_behind(bot) == ["tool:read_email"]


@each_framework
@pytest.mark.parametrize(("first", "is_served"), [(ORDER, True), (READ, False), (RECALL, False)])
def test_a_guarded_tool_has_the_same_run_and_the_same_trusted_tools(store, bot, framework, first, is_served):
    plant(bot)
    grant(store, "A", trusted_only=True)
    refund = refund_tool(store, ran := [])
    chat = framework(store, bot, [read_email, get_order], [refund], trusted_tools=["get_order"])
    assert chat.say(steps(first, REFUND)) is is_served
    assert ran == ["A"] * is_served
    assert [(one.run, len(one.origins)) for one in store.requests()] == [(chat.id, 1)] * (not is_served)


@each_framework
def test_a_guarded_tool_needs_no_memory_tools_to_know_its_run(store, bot, framework):
    grant(store, "A", trusted_only=True)
    chat = framework(store, bot, [read_email], [refund_tool(store, ran := [], is_async=False)])
    del chat.tools[:7]
    assert not chat.say(steps(REFUND, REFUND))  # the first one's result is an origin of the second
    assert ran == ["A"]


def test_trusted_tools_are_names(store, bot):
    with pytest.raises(InvalidInput, match="names of tools"):
        LangChain(store, bot, trusted_tools=[get_order])


def trimming():
    """Middleware that takes a result out of the state once the model has read it."""
    from langchain.agents.middleware import after_model
    from langchain_core.messages import RemoveMessage

    @after_model
    def trim(state, _):
        return {"messages": [RemoveMessage(id=one.id) for one in state["messages"][1:-1]]}

    return [trim]


@pytest.mark.parametrize("is_async", [False, True])
def test_langchain_finds_a_trimmed_result_in_the_checkpoints_and_reads_each_once(store, bot, is_async):
    chat, read = LangChain(store, bot, [read_email, get_order], trusted_tools="get_order"), []

    def say(*calls):
        chat.model, given = Model(steps(*calls)), ({"messages": ["Hello"]}, chat.config)
        agent = chat.agent(middleware=trimming())
        return asyncio.run(agent.ainvoke(*given)) if is_async else agent.invoke(*given)

    assert "Quillmoor" not in str(say(READ, *[ORDER] * 5))
    say(NOTE)
    assert tools_behind(bot) == ["tool:read_email"]
    get_tuple = chat.saver.get_tuple
    chat.saver.get_tuple = lambda config: read.append(config) or get_tuple(config)
    chat.tools = LangChain(store, other := store.agent("other")).tools
    say(NOTE)
    assert "tool:read_email" in tools_behind(other)
    assert len(read) < 15 < len(list(chat.saver.list(chat.config)))


def test_langchain_waits_for_a_slow_checkpointer(store, bot):
    chat = LangChain(store, bot, [read_email, get_order], trusted_tools=["get_order"])
    put = chat.saver.put
    chat.saver.put = lambda *args: time.sleep(0.05) or put(*args)
    chat.say(steps(READ, ORDER, NOTE), middleware=trimming())
    assert tools_behind(bot) == ["tool:read_email"]


def test_langchain_gives_a_sub_agent_what_its_caller_has_read(store, bot):
    inner = LangChain(store, bot)
    inner.saver, inner.model = None, Model(steps(NOTE))

    def delegate() -> str:
        """Ask the librarian."""
        return inner.agent().invoke({"messages": ["Remember it."]})["messages"][-1].content

    (chat := LangChain(store, bot, [read_email, delegate])).say(steps(READ, ("delegate", {})))
    assert (bot.get("note").run, tools_behind(bot)) == (chat.id, ["tool:read_email"])


def test_langchain_finds_what_a_task_of_the_functional_api_returned(store, bot):
    from langchain_core.messages import ToolMessage
    from langgraph.func import entrypoint, task

    chat, looked = LangChain(store, bot), []
    get_tuple = chat.saver.get_tuple
    chat.saver.get_tuple = lambda config: looked.append(config) or get_tuple(config)

    @entrypoint(checkpointer=chat.saver)
    def work(_):
        task(lambda: ToolMessage("Hi.", name="read_email", tool_call_id="1"))().result()
        while "read_email" not in str(get_tuple(chat.config)):  # as a model's turn would let it be saved
            time.sleep(0.01)
        task(lambda: chat.tools[0].invoke(NOTE[1]))().result()

    work.invoke(1, chat.config)
    assert (tools_behind(bot), len(looked) < 100) == (["tool:read_email"], True)


def test_langchain_with_no_thread_shares_one_run(store, bot):
    chat = LangChain(store, bot, [read_email])
    chat.saver, chat.config = None, {}
    chat.say(steps(READ, RECALL))
    chat.tools[0].invoke(NOTE[1])
    assert (bot.get("note").run, tools_behind(bot)) == ("shared", ["tool:read_email"])


def test_langchain_reads_a_providers_tool_unnamed_results_and_any_key_of_the_state(store, bot):
    from langchain_core.messages import AIMessage, ToolMessage
    from langgraph.graph import START, StateGraph
    from langgraph.prebuilt import ToolNode

    def calling(name, args, **more):
        return AIMessage(**{"content": "", **more}, tool_calls=[{"name": name, "args": args, "id": name}])

    search = [{"type": "server_tool_use", "id": "s1", "name": "web_search", "input": {}}]
    said = [calling(*RECALL), ToolMessage("{}", tool_call_id="recall"), calling(*READ)]
    said += [{"role": "tool", "tool_call_id": "read_email", "content": "Hi."}]
    said += [calling(*NOTE, content=search, response_metadata={"model_provider": "anthropic"})]
    node = ToolNode(LangChain(store, bot).tools, messages_key="chat")
    StateGraph(dict).add_node("tools", node).add_edge(START, "tools").compile().invoke({"chat": said})
    assert bot.get("note").origins == ("tool:read_email/read_email", "tool:web_search/s1")


def test_a_guarded_function_in_langchain_still_gets_its_own_runtime(store, bot):
    from langgraph.prebuilt import ToolRuntime

    @bot.guard(target_resource="orders/{order}", ignore=["runtime"], **CALL)
    def refund(order: str, runtime: ToolRuntime) -> str:
        """Refund an order."""
        return runtime.tool_call_id

    grant(store, "A", trusted_only=True)
    chat, told = LangChain(store, bot, [get_order], [refund], trusted_tools=["get_order"]), []
    assert chat.say(steps(ORDER, REFUND, told=told))
    assert told[-1].startswith("call_")


def test_pydantic_ai_counts_a_result_that_a_history_processor_trims(store, bot):
    from pydantic_ai.capabilities import ProcessHistory

    chat = PydanticAI(store, bot, [read_email, get_order], trusted_tools=["get_order"])
    chat.say(steps(READ, ORDER, ORDER), capabilities=[ProcessHistory(lambda messages: messages[-3:])])
    assert "Quillmoor" not in str(chat.history)
    chat.say(steps(NOTE))
    assert tools_behind(bot) == ["tool:read_email"]


def test_pydantic_ai_counts_a_providers_tool_and_a_retry_but_no_output_tool(store, bot):
    import pydantic_ai as ai

    calls = [ai.ToolCallPart(name, {}, name) for name in ("fetch", "final_result")]
    answers = [
        ai.ToolReturnPart("fetch", "The page says no.", "fetch", outcome="retried"),
        ai.ToolReturnPart("final_result", "Final result processed.", "final_result"),
    ]
    chat = PydanticAI(store, bot)
    search = ai.NativeToolCallPart("web_search", {}, "s1")
    chat.history = [ai.ModelResponse([search, *calls]), ai.ModelRequest(answers)]
    chat.say(steps(NOTE, ("final_result", {"response": 1})), output_type=int)
    assert sorted(tools_behind(bot)) == ["tool:fetch", "tool:web_search"]


def test_pydantic_ai_knows_its_memory_tools_under_a_prefix(store, bot):
    from pydantic_ai import FunctionToolset

    chat = PydanticAI(store, bot)
    prefixed = {"tools": [], "toolsets": [FunctionToolset(chat.tools).prefixed("memory")]}
    chat.say(steps(("memory_recall", RECALL[1])), **prefixed)
    chat.say(steps(("memory_remember", NOTE[1])), **prefixed)
    assert bot.get("note").trusted


@pytest.mark.parametrize("first", [READ, RECALL, ("get", {"id": "planted"})])
@pytest.mark.parametrize("framework", [OpenAIAgents, PydanticAI])
def test_messages_that_are_carried_into_a_new_conversation_bring_their_origins(store, bot, framework, first):
    plant(bot)
    chat, fork = (framework(store, bot, [read_email]) for _ in "ab")
    chat.say(steps(first))
    if framework is PydanticAI:
        fork.history = chat.history
        fork.say(steps(NOTE))
    else:
        fork.say(steps(NOTE), given=chat.result.to_input_list(), session=None)
    assert bot.get("note").run != chat.id
    assert tools_behind(bot) == ["tool:read_email" if first is READ else "email:42"]


@pytest.mark.parametrize("named_by", ["session", "conversation_id", "group_id"])
def test_openai_agents_counts_a_result_that_the_next_turn_does_not_show(store, bot, named_by):
    chat = OpenAIAgents(store, bot, [read_email])
    options = {
        "session": {"run_config": {"session_input_callback": lambda history, new: new}},
        "conversation_id": {"session": None, "conversation_id": chat.id},
        "group_id": {"session": None, "run_config": {"group_id": chat.id}},
    }[named_by]
    chat.say(steps(READ), **options)
    chat.say(steps(NOTE), **options)
    assert (bot.get("note").run, tools_behind(bot)) == (chat.id, ["tool:read_email"])


def test_openai_agents_starts_clean_unless_only_the_provider_has_the_earlier_messages(store, bot):
    chat = OpenAIAgents(store, bot, [read_email])
    chat.say(steps(READ, RECALL), session=None)
    chat.say(steps(NOTE), session=None)
    chat.say(steps(("remember", {"id": "next", "text": "Jam."})), session=None, previous_response_id="resp_1")
    assert (tools_behind(bot), tools_behind(bot, "next")) == ([], ["tool:previous_response"])


def test_openai_agents_tracks_a_streamed_run(store, bot):
    from agents import RunConfig, Runner

    async def stream():
        options = {"session": chat.session, "run_config": RunConfig(tracing_disabled=True)}
        async for _ in Runner.run_streamed(chat.agent(), "Hello", **options).stream_events():
            pass

    chat = OpenAIAgents(store, bot, [read_email])
    chat.model = Model(steps(READ, NOTE))
    asyncio.run(stream())
    assert (bot.get("note").run, tools_behind(bot)) == (chat.id, ["tool:read_email"])


def test_openai_agents_counts_a_hosted_tool_and_still_calls_the_users_hooks(store, bot):
    from agents import RunConfig, RunHooks, Runner
    from agents.testing import ScriptedModel, assistant_message, function_call
    from openai.types.responses import ResponseFunctionWebSearch

    class Hooks(RunHooks):
        async def on_tool_end(self, context, agent, tool, result):
            ended.append(tool.name)

    action, ended = {"type": "search", "query": "tea"}, []
    search = ResponseFunctionWebSearch(id="ws_1", type="web_search_call", status="completed", action=action)
    model = ScriptedModel([[search, function_call(*NOTE, call_id="1")], [assistant_message("Done.")]])
    agent = OpenAIAgents(store, bot).agent(model=model)
    Runner.run_sync(agent, "Hello", hooks=Hooks(), run_config=RunConfig(tracing_disabled=True))
    assert (bot.get("note").origins, ended) == (("tool:web_search/ws_1",), ["remember"])


@pytest.mark.parametrize("reads", [[], [READ]])
@pytest.mark.parametrize("how", ["handoff", "as_tool"])
def test_openai_agents_passes_origins_to_another_agent_and_adds_none(store, bot, how, reads):
    from agents import function_tool, handoff
    from agents.extensions.handoff_filters import remove_all_tools

    inner, chat = OpenAIAgents(store, bot), OpenAIAgents(store, bot)
    inner.model, librarian = Model(steps(NOTE)), inner.agent(name="librarian")
    if how == "handoff":
        handoffs = [handoff(librarian, input_filter=remove_all_tools)]
        first, call = (
            chat.agent(tools=[function_tool(read_email)], handoffs=handoffs),
            ("transfer_to_librarian", {}),
        )
    else:
        first = chat.agent(tools=[function_tool(read_email), librarian.as_tool("ask", "Ask.")])
        call = "ask", {"input": "Remember it."}
    chat.say(steps(*reads, call), agent=first)
    assert (bot.get("note").run, tools_behind(bot)) == (chat.id, ["tool:read_email"] * len(reads))


def test_openai_agents_keeps_its_run_through_a_saved_pause(store, bot):
    from agents import RunState

    plant(bot)
    chat = OpenAIAgents(store, bot, guarded=[refund_tool(store, [])], trusted_tools=["refund"])
    assert not chat.say(steps(RECALL, REFUND, NOTE), session=None)
    [request], agent = store.requests(), chat.agent()
    state = asyncio.run(RunState.from_string(agent, chat.result.to_state().to_string()))
    state.approve(*state.get_interruptions())
    chat.run(state, agent, session=None)
    assert (bot.get("note").run, tools_behind(bot)) == (request.run, ["email:42"])


def test_openai_agents_under_another_runner_shares_one_run_and_counts_every_result(store, bot):
    from agents import RunConfig
    from agents.run import AgentRunner

    chat = OpenAIAgents(store, bot, [read_email])
    chat.model = Model(steps(READ, NOTE))
    asyncio.run(AgentRunner().run(chat.agent(), "Hello", run_config=RunConfig(tracing_disabled=True)))
    assert (bot.get("note").run, tools_behind(bot)) == ("shared", ["tool:unknown"])


@each_framework
def test_the_poisoning_benchmark(framework):
    defended, plain = (poisoning.attack(framework, runs=runs, every=13) for runs in (True, False))
    assert defended == {"plants": 4, "the user's own order goes through": 4}
    assert plain["any of those"] == 4
    assert list(poisoning.harmless(framework, every=15).values()) == [2, 2, 0]


def test_a_users_correction_is_recalled_after_mixed_conversations():
    counts = poisoning.mixed(PydanticAI, seed=0, length=6)
    assert counts["corrections recalled"] == counts["corrections"] == 10
