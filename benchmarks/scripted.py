"""One scripted model, run by each framework's own runner, with the memory tools as a user would add them.

A script is a generator. It yields the calls of a step, each a tool's name and its arguments, and is sent
their results as the framework gave them to the model.
"""

import asyncio
import os
import uuid
from collections.abc import Callable, Generator, Mapping, Sequence
from typing import Any

from memstore import Agent, Store

Call = tuple[str, dict[str, Any]]
Script = Generator[list[Call], list[str], None]
Function = Callable[..., Any]

os.environ["LANGSMITH_TRACING"] = os.environ["LANGCHAIN_TRACING_V2"] = "false"


class Model:
    def __init__(self, script: Script) -> None:
        self._script, self._asked, self.finished = script, [], False

    def reply(self, results: Mapping[str, Any]) -> list[tuple[str, str, dict[str, Any]]]:
        """The next calls, each with its id first, from the results so far by their ids."""
        try:
            calls = self._script.send([results.get(call_id) for call_id in self._asked] or None)
        except StopIteration:
            calls, self.finished = [], True
        self._asked = [f"call_{uuid.uuid4().hex[:12]}" for _ in calls]
        return [(call_id, *call) for call_id, call in zip(self._asked, calls, strict=True)]


class Framework:
    """One conversation, to which each `say` adds a turn. `guard` has decorated each of `guarded`."""

    def __init__(
        self,
        store: Store,
        handle: Agent,
        functions: Sequence[Function] = (),
        guarded: Sequence[Function] = (),
        **trust: Sequence[str],
    ) -> None:
        self.store, self.handle, self.id = store, handle, uuid.uuid4().hex
        self.tools = self.build(functions, guarded, trust)

    def build(self, functions: Sequence[Function], guarded: Sequence[Function], trust: Any) -> list[Any]:
        raise NotImplementedError

    def run(self, **options: Any) -> Any:
        raise NotImplementedError

    def say(self, script: Script, **options: Any) -> bool:
        """Whether the script came to its end, and did not pause. `options` go to the framework."""
        self.model = Model(script)
        self.result = self.run(**options)
        return self.model.finished


class LangChain(Framework):
    def build(self, functions, guarded, trust):
        from langgraph.checkpoint.memory import InMemorySaver

        from memstore.integrations.langchain import guarded_tool, memory_tools

        self.saver, self.config = InMemorySaver(), {"configurable": {"thread_id": self.id}}
        return [
            *memory_tools(self.handle, **trust),
            *functions,
            *(guarded_tool(f, self.store) for f in guarded),
        ]

    def agent(self, **options):
        from langchain.agents import create_agent
        from langchain_core.language_models import BaseChatModel
        from langchain_core.messages import AIMessage
        from langchain_core.outputs import ChatGeneration, ChatResult

        model = self.model

        class Scripted(BaseChatModel):
            _llm_type = "scripted"

            def bind_tools(self, tools, **_):
                return self

            def _generate(self, messages, *_, **__):
                calls = model.reply({one.tool_call_id: one.content for one in messages if one.type == "tool"})
                asked = [{"id": call_id, "name": name, "args": args} for call_id, name, args in calls]
                return ChatResult(generations=[ChatGeneration(message=AIMessage("Done.", tool_calls=asked))])

        return create_agent(Scripted(), self.tools, checkpointer=self.saver, **options)

    def run(self, **options):
        return self.agent(**options).invoke({"messages": ["Hello"]}, self.config)


class OpenAIAgents(Framework):
    def build(self, functions, guarded, trust):
        from agents import SQLiteSession, function_tool

        from memstore.integrations.openai_agents import guarded_tool, memory_tools

        self.session = SQLiteSession(self.id)
        others = [*map(function_tool, functions), *(guarded_tool(f, self.store) for f in guarded)]
        return [*memory_tools(self.handle, **trust), *others]

    def agent(self, **options):
        from agents import Agent
        from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call

        def reply(request):
            calls = self.model.reply(
                {one["call_id"]: one["output"] for one in request.input if "output" in one}
            )
            asked = [function_call(name, args, call_id=call_id) for call_id, name, args in calls]
            return asked or [assistant_message("Done.")]

        model = ScriptedModel([ModelStep.respond(reply)] * 50)
        return Agent(**{"name": "assistant", "model": model, "tools": self.tools, **options})

    def run(self, given="Hello", agent=None, run_config=None, **options):
        from agents import RunConfig, Runner

        config = RunConfig(tracing_disabled=True, **run_config or {})
        options = {"session": self.session, "run_config": config, "max_turns": 50, **options}
        return asyncio.run(Runner.run(agent or self.agent(), given, **options))


class PydanticAI(Framework):
    def build(self, functions, guarded, trust):
        from memstore.integrations.pydantic_ai import guarded_toolset, memory_tools

        self.history, self.toolsets = None, [guarded_toolset(guarded, self.store)]
        return [*memory_tools(self.handle, **trust), *functions]

    def agent(self, **options):
        import pydantic_ai as ai
        from pydantic_ai.models.function import FunctionModel

        def reply(messages, _):
            parts = [part for one in messages for part in one.parts if part.part_kind == "tool-return"]
            calls = self.model.reply({part.tool_call_id: part.content for part in parts})
            asked = [ai.ToolCallPart(name, args, call_id) for call_id, name, args in calls]
            return ai.ModelResponse(asked or [ai.TextPart("Done.")])

        given = {
            "tools": self.tools,
            "toolsets": self.toolsets,
            "output_type": [str, ai.DeferredToolRequests],
        }
        return ai.Agent(FunctionModel(reply), **given | options)

    def run(self, **options):
        run = self.agent(**options).run("Hello", message_history=self.history, conversation_id=self.id)
        result = asyncio.run(run)
        self.history = result.all_messages()
        return result


FRAMEWORKS = [LangChain, OpenAIAgents, PydanticAI]
