"""The hosted embedder of the docs, against a fake service on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from memstore import EmbeddingFailed
from tests.recall.embedders import WordEmbedder
from tests.samples import PASSWORD, RESTRICTED, VPN_NOTE
from tests.test_docs import BLOCK, ROOT, read


class Service(BaseHTTPRequestHandler):
    def do_POST(self):
        texts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
        rows = [{"index": at, "embedding": vector} for at, vector in enumerate(self.server.embedder(texts))]
        self.send_response(200 if self.headers["Authorization"] == "Bearer right" else 401)
        self.end_headers()
        self.wfile.write(json.dumps({"data": rows[::-1]}).encode())


@pytest.fixture
def service(monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Service) as server:
        server.embedder = WordEmbedder()
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("EMBEDDINGS_URL", f"http://127.0.0.1:{server.server_port}/v1/embeddings")
        monkeypatch.setenv("EMBEDDINGS_KEY", "right")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server
        server.shutdown()


def test_it_recalls_by_meaning_and_is_sent_what_the_docs_say(service, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    [code] = [code for _, code in BLOCK.findall(read(ROOT / "docs" / "semantic.md")) if "def hosted" in code]
    exec(code, names := {"__name__": "example"})
    with names["store"] as store:
        store.add_many([{"text": "Red car."}, {"text": "Grey cat."}])
        store.add(f"{VPN_NOTE} Ask ana.reis@mailbox.org.", **RESTRICTED)
        assert [hit.text for hit in store.recall("automobile").hits] == ["Red car."]
        sent = " ".join(service.embedder.sent)
        assert ("automobile" in sent, "ana.reis@mailbox.org" in sent, PASSWORD in sent) == (True, True, False)

        monkeypatch.setenv("EMBEDDINGS_KEY", "wrong")
        with pytest.raises(EmbeddingFailed, match="HTTPError"):
            store.add("Blue van.")
        assert len(store.list()) == 3
