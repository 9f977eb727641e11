"""An agent calls an API with a token that it never sees again. The API is a server on this machine."""

import re
import secrets
import urllib.error
import urllib.request
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

from memstore import ApprovalRequired, Store

TOKEN = f"Tk7{secrets.token_hex(12)}"


class CarelessApi(BaseHTTPRequestHandler):
    """It repeats the token in its answers, and in its errors."""

    def do_GET(self):
        sent = self.headers["Authorization"]
        found = sent == f"Bearer {TOKEN}" and self.path == "/orders"
        self.send_response(200 if found else 404, None if found else f"nothing here for {sent}")
        self.end_headers()
        self.wfile.write(f"3 open orders for {sent}".encode())

    def log_message(self, *_):
        pass


server = HTTPServer(("127.0.0.1", 0), CarelessApi)
Thread(target=server.serve_forever, daemon=True).start()
direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

store = Store(":memory:", mode="repair")
agent = store.agent("shop")
terms = {"agent_id": "shop", "recipient": "orders-api", "expires_at": None}
store.grant(**terms, action_type="get", target_resource="api/*", scope="orders")


@agent.guard(
    action_type="get",
    target_resource="api/{path}",
    recipient="orders-api",
    scope="orders",
    values=["authorization"],
)
def call_api(path: str, authorization: str) -> str:
    url = f"http://127.0.0.1:{server.server_port}/{path}"
    with direct.open(urllib.request.Request(url, headers={"Authorization": authorization})) as response:
        return response.read().decode()


def to_model(text):
    """Everything that the model receives passes through here."""
    assert TOKEN not in text
    print(text)
    return text


# The user tells the agent the token, once.
to_model(agent.add(f"The orders API token is {TOKEN}", id="orders-token").summary())

# In a later conversation the model has only what recall gives it.
prompt = to_model(agent.recall("orders API token").to_prompt())
ref = re.search(r"memref_\w+", prompt)[0]

try:
    call_api("orders", f"Bearer {ref}")
except ApprovalRequired as stop:
    to_model(f"stopped: {stop}")
    print("the host is shown:", store.request(stop.request_id).values)

store.grant(**terms, action_type="use", target_resource="memory/agents/shop/orders-token", scope="use")
assert to_model(call_api("orders", f"Bearer {ref}")) == f"3 open orders for Bearer {ref}"

try:
    call_api("invoices", f"Bearer {ref}")
except urllib.error.HTTPError as error:
    to_model(f"the tool raised: {error}")

print("uses in the log:", len(store.log(event="use")))
server.shutdown()
