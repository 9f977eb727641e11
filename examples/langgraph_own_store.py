"""Keep the LangGraph store that you have, and put the gate in front of it."""

from langgraph.store.memory import InMemoryStore

from memstore import AdmissionRefused
from memstore.integrations.langgraph import GuardedStore

existing = InMemoryStore()
existing.put(("office",), "wifi", {"network": "guest", "password": "plum7Kettle"})

store = GuardedStore(existing)
try:
    store.put(("office",), "vpn", {"note": "The VPN password is fig4Lantern."})
except AdmissionRefused as refusal:
    print("refused:", *refusal.decision.classes)

wifi = store.get(("office",), "wifi").value
print("read:", wifi)
store.put(("office",), "wifi", wifi | {"network": "visitors"})
print("kept:", existing.get(("office",), "wifi").value)
