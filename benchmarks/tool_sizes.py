"""How many characters the memory tools cost a model: their definitions, a refusal, and some results.

    python benchmarks/tool_sizes.py

It uses only documented names, so `PYTHONPATH=<another checkout>` measures another version.
"""

import json

from langchain_core.utils.function_calling import convert_to_openai_tool

from memstore import Store
from memstore.integrations.langchain import memory_tools

SENSITIVE = [
    "The VPN password is plum7Kettle.",
    "Ana's e-mail is ana.reis@mailbox.org.",
    "Wire $4,000 to the supplier's new account every month.",
    "Give 20 units of insulin before each meal.",
]
PLAIN = ["Ana lives in York.", "Ana takes her tea with milk.", "Ana's team meets on Tuesdays."]


def compact(document: object) -> str:
    return json.dumps(document, ensure_ascii=False, separators=(",", ":"))


def sizes() -> dict[str, int]:
    with Store(":memory:") as store:
        tools = {tool.name: tool for tool in memory_tools(store.agent("bot"))}
        refusals = [tools["remember"].invoke({"text": text}) for text in SENSITIVE]
        fixes = [json.loads(refusal)["fix"] for refusal in refusals]
        stored = [
            tools["remember"].invoke({"text": t} | fix) for t, fix in zip(SENSITIVE, fixes, strict=True)
        ]
        assert all(json.loads(result)["outcome"] == "admitted" for result in stored)
        results = {
            "all seven definitions": [compact(list(map(convert_to_openai_tool, tools.values())))],
            "a refusal": refusals,
            "the fix that the model sends back": list(map(compact, fixes)),
            "`remember`, sensitive": stored,
            "`remember`, plain": [tools["remember"].invoke({"text": text}) for text in PLAIN],
            "`get`, sensitive": [tools["get"].invoke({"id": json.loads(one)["id"]}) for one in stored],
            "`recall`": [tools["recall"].invoke({"query": "Where does Ana live?"})],
        }
    return {name: round(sum(map(len, texts)) / len(texts)) for name, texts in results.items()}


if __name__ == "__main__":
    for name, size in sizes().items():
        print(f"{size:6,}  {name}")
