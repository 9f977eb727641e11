"""Other stores and indexes, each behind one function."""

import os
import re
import sqlite3
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from itertools import count
from pathlib import Path

from memstore.recall.embedding import DEFAULT_MODEL, shared_embedder
from memstore.recall.languages import english

Write = Callable[[str], object]
# From a question to the positions of its ten best texts.
Search = Callable[[str], list[int]]

K = 10
_FTS5 = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    CREATE TABLE notes (id INTEGER PRIMARY KEY, text TEXT);
    CREATE VIRTUAL TABLE search
        USING fts5(text, content=notes, content_rowid=id, tokenize='porter unicode61');
"""


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.lower())


def _keywords(question: str) -> list[str]:
    stop_words = english("stop_words")
    return [word for word in dict.fromkeys(_words(question)) if word not in stop_words] or ["nothing"]


def _fts5(folder: Path, stack: ExitStack) -> sqlite3.Connection:
    connection = stack.enter_context(closing(sqlite3.connect(folder / "fts5.db")))
    connection.executescript(_FTS5)
    return connection


def fts5_writer(folder: Path, stack: ExitStack) -> Write:
    connection = _fts5(folder, stack)

    def write(text: str) -> None:
        with connection:
            row = connection.execute("INSERT INTO notes (text) VALUES (?)", (text,)).lastrowid
            connection.execute("INSERT INTO search (rowid, text) VALUES (?, ?)", (row, text))

    return write


def langgraph_writer(folder: Path, stack: ExitStack) -> Write:
    os.environ.update(LANGSMITH_TRACING="false", LANGCHAIN_TRACING_V2="false")
    from langgraph.store.sqlite import SqliteStore

    store = stack.enter_context(SqliteStore.from_conn_string(str(folder / "langgraph.db")))
    store.setup()
    keys = map(str, count())
    return lambda text: store.put(("notes",), next(keys), {"text": text})


def mem0_writer(folder: Path, stack: ExitStack) -> Write:
    os.environ.update(MEM0_TELEMETRY="False", MEM0_DIR=str(folder / "mem0"))
    # Where these two are installed, mem0 downloads models for them.
    sys.modules.update(spacy=None, fastembed=None)
    from mem0 import Memory
    from mem0.embeddings.mock import MockEmbeddings

    never_called = {"provider": "openai", "config": {"api_key": "unused"}}
    vectors = {"path": str(folder / "qdrant"), "embedding_model_dims": 10, "on_disk": True}
    memory = Memory.from_config(
        {
            "llm": never_called,
            "embedder": never_called,
            "vector_store": {"provider": "qdrant", "config": vectors},
            "history_db_path": str(folder / "mem0.db"),
        }
    )
    memory.embedding_model, memory.llm = MockEmbeddings(), None
    stack.callback(memory.vector_store.client.close)
    return lambda text: memory.add(text, user_id="benchmark", infer=False)


def rank_bm25_search(texts: Sequence[str]) -> Search:
    from rank_bm25 import BM25Okapi

    index, positions = BM25Okapi([_words(text) for text in texts]), range(len(texts))
    return lambda question: index.get_top_n(_keywords(question), positions, K)


def cosine_search(texts: Sequence[str]) -> Search:
    embed = shared_embedder(DEFAULT_MODEL).embed
    vectors = embed(texts)
    return lambda question: (-vectors @ embed([question])[0]).argsort()[:K].tolist()


def fts5_search(texts: Sequence[str], folder: Path, stack: ExitStack) -> Search:
    connection = _fts5(folder, stack)
    with connection:
        connection.executemany("INSERT INTO notes VALUES (?, ?)", enumerate(texts))
        connection.execute("INSERT INTO search (search) VALUES ('rebuild')")
        connection.execute("INSERT INTO search (search) VALUES ('optimize')")

    def search(question: str) -> list[int]:
        any_word = " OR ".join(f'"{word}"' for word in _keywords(question))
        sql = "SELECT rowid, text FROM search WHERE search MATCH ? ORDER BY rank LIMIT ?"
        return [row for row, _ in connection.execute(sql, (any_word, K))]

    return search


def tantivy_search(texts: Sequence[str]) -> Search:
    import tantivy

    schema = tantivy.SchemaBuilder()
    schema.add_text_field("text", stored=True, tokenizer_name="en_stem")
    schema.add_integer_field("position", stored=True)
    index = tantivy.Index(schema.build())
    writer = index.writer(num_threads=1)
    for position, text in enumerate(texts):
        writer.add_document(tantivy.Document(text=text, position=position))
    writer.commit()
    writer.wait_merging_threads()
    index.reload()
    searcher = index.searcher()

    def search(question: str) -> list[int]:
        query = index.parse_query(" ".join(_keywords(question)), ["text"])
        hits = searcher.search(query, K, count=False).hits
        return [searcher.doc(address)["position"][0] for _, address in hits]

    return search
