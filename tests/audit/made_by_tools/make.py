"""Write these stores with the tools themselves: `python make.py adk langchain pydantic_ai crewai`.

Made with google-adk 2.17.1, langchain-community 0.4.2, pydantic-ai-slim 2.82.0 and crewai 1.15.44; and by
`crewai_before_1` with crewai 0.203.1. No model is called. A database is kept as its SQL. Tests put a token
in the place of PLACEHOLDER, which is as long as one.
"""

import asyncio
import os
import sqlite3
import sys
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

os.environ |= {"CREWAI_DISABLE_TELEMETRY": "true", "OTEL_SDK_DISABLED": "true", "LANGSMITH_TRACING": "false"}

HERE = Path(__file__).parent
PLACEHOLDER = "PLACEHOLDER".ljust(40, "_")
SAID, ANSWER, RESULT = "Ines likes green tea.", "Der Bäcker öffnet um sieben.", f"Deploy with {PLACEHOLDER}"


@contextmanager
def database(name):
    with tempfile.TemporaryDirectory() as folder:
        yield (path := f"{folder}/store.db")
        with closing(sqlite3.connect(path)) as connection:
            (HERE / f"{name}.sql").write_text("\n".join(connection.iterdump()) + "\n", "utf-8")


def adk():
    from google.adk.events import Event
    from google.adk.memory._sqlite_memory_service import SqliteMemoryService
    from google.adk.sessions import DatabaseSessionService
    from google.adk.sessions.sqlite_session_service import SqliteSessionService
    from google.genai.types import Content, Part

    async def talk(service, parts):
        session = await service.create_session(app_name="shop", user_id="ines", session_id="chat")
        for role, part in zip(("user", "model", "user"), parts, strict=True):
            event = Event(author=role, invocation_id="turn", content=Content(role=role, parts=[part]))
            await service.append_event(session, event)
        await service.close()
        return session

    texts = [Part(text=text) for text in (SAID, ANSWER, RESULT)]
    with_tool = [*texts[:2], Part.from_function_response(name="notes", response={"result": RESULT})]
    with database("adk-sessions") as path:
        asyncio.run(talk(DatabaseSessionService(f"sqlite+aiosqlite:///{path}"), with_tool))
    with database("adk-local") as path:
        session = asyncio.run(talk(SqliteSessionService(path), texts))

    async def remember(service):
        await service.add_session_to_memory(session)
        await service.close()

    with database("adk-memory") as path:
        asyncio.run(remember(SqliteMemoryService(path)))


def langchain():
    from langchain_community.chat_message_histories import FileChatMessageHistory, SQLChatMessageHistory
    from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

    call = {"name": "notes", "args": {}, "id": "call-1"}
    messages = [
        HumanMessage(SAID),
        AIMessage([{"type": "text", "text": ANSWER}]),
        AIMessage("", tool_calls=[call]),
        ToolMessage(RESULT, tool_call_id="call-1"),
    ]
    (HERE / "langchain-file.json").unlink(missing_ok=True)
    FileChatMessageHistory(str(HERE / "langchain-file.json")).add_messages(messages)
    with database("langchain-table") as path:
        SQLChatMessageHistory("chat", connection=f"sqlite:///{path}").add_messages(messages)


def pydantic_ai():
    from pydantic_ai import Agent
    from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel

    def model(messages, _):
        return ModelResponse([ToolCallPart("notes", {}) if len(messages) == 1 else TextPart(ANSWER)])

    def notes():
        return RESULT

    messages = Agent(FunctionModel(model), tools=[notes]).run_sync(SAID).all_messages_json()
    (HERE / "pydantic-ai-file.json").write_bytes(messages)
    # As the chat application in its documentation keeps them.
    with database("pydantic-ai-table") as path, closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("CREATE TABLE messages (id INT PRIMARY KEY, message_list TEXT)")
        connection.execute("INSERT INTO messages (message_list) VALUES (?)", (messages,))


def crewai():
    from crewai import Task
    from crewai.memory.storage.kickoff_task_outputs_storage import KickoffTaskOutputsSQLiteStorage

    with database("crewai-outputs") as path:
        storage = KickoffTaskOutputsSQLiteStorage(path)
        for number, text in enumerate((SAID, ANSWER, RESULT)):
            task = Task(description="Take notes", expected_output="A note")
            storage.add(task, {"description": task.description, "raw": text, "agent": "Clerk"}, number)


def crewai_before_1():
    from crewai.memory.storage.ltm_sqlite_storage import LTMSQLiteStorage

    with database("crewai-long-term") as path:
        storage = LTMSQLiteStorage(path)
        for text in (SAID, ANSWER, RESULT):
            storage.save(text, {"suggestions": ["Be brief."], "quality": 8}, "1740823200.5", 8)


if __name__ == "__main__":
    for tool in sys.argv[1:]:
        globals()[tool]()
