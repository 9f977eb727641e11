"""Guard mem0's `add` and `search`. It needs `pip install mem0ai`, and no model, key or network."""

import os
import sys
import tempfile

from memstore import AdmissionRefused
from memstore.integrations.functions import guard_read, guard_write

with tempfile.TemporaryDirectory() as folder:
    # mem0 reads these on import. It also builds an OpenAI client, which is never called here.
    os.environ.update(MEM0_TELEMETRY="False", MEM0_DIR=folder, OPENAI_API_KEY="unused")
    sys.modules.update(spacy=None, fastembed=None)  # where installed, these would download models
    from mem0 import Memory
    from mem0.embeddings.mock import MockEmbeddings

    vectors = {"provider": "qdrant", "config": {"path": f"{folder}/vectors", "embedding_model_dims": 10}}
    memory = Memory.from_config({"vector_store": vectors})
    memory.embedding_model = MockEmbeddings()
    memory.add("The Wi-Fi password is fig4Lantern.", user_id="u1", infer=False)  # from before the gate

    add = guard_write(memory.add)
    search = guard_read(memory.search)

    add("Prefers tabs to spaces.", user_id="u1", infer=False)
    try:
        add([{"role": "user", "content": "The VPN password is plum7Kettle."}], user_id="u1", infer=False)
    except AdmissionRefused as refusal:
        print("refused:", *refusal.decision.classes)

    for text in sorted(hit["memory"] for hit in search("settings", filters={"user_id": "u1"})["results"]):
        print("found:", text)
    memory.vector_store.client.close()
