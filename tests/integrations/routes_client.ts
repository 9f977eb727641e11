// Uses a running server through the types that openapi-typescript makes from its /openapi.json.
import createClient from "openapi-fetch";
import type { paths } from "./memstore.js";

export async function main(baseUrl: string, token: string, text: string) {
  const memory = createClient<paths>({ baseUrl, headers: { Authorization: `Bearer ${token}` } });
  const note = { text, metadata: { tags: ["work"] } };

  const plain = await memory.POST("/v1/remember", { body: { text: "The VPN client updates on Mondays." } });
  const refused = await memory.POST("/v1/remember", { body: note });
  const fixed = { body: { ...note, ...refused.error?.fix }, params: { header: { "Idempotency-Key": "one" } } };
  const stored = await memory.POST("/v1/remember", fixed);
  const retried = await memory.POST("/v1/remember", fixed);

  const found = await memory.POST("/v1/recall", { body: { query: "vpn", where: { tags: "work" } } });
  const [{ id, text: shown }] = found.data!.hits;
  await memory.POST("/v1/update", { body: { id, text: `${shown} New in May.`, expected_version: 1 } });
  const edited = await memory.POST("/v1/reveal", { body: { id } });
  await memory.POST("/v1/forget", { body: { id } });
  const gone = await memory.POST("/v1/get", { body: { id } });

  const call = { action_type: "pay", target_resource: "invoices/7", recipient: "kiln", scope: "purchasing" };
  const asked = await memory.POST("/v1/authorize", { body: { ...call, amount: 120, arguments: { invoice: 7 } } });

  // @ts-expect-error: the types are exact enough to catch a wrong argument.
  const wrong = await memory.POST("/v1/recall", { body: { query: 7 } });
  return {
    outcomes: [plain.data?.outcome, refused.error?.decision?.outcome, stored.data?.outcome],
    retried: retried.data?.duplicate && retried.data.id === stored.data?.id,
    texts: [shown, edited.data?.text],
    statuses: [refused.error?.status, gone.error?.status, wrong.error?.status],
    call: asked.data?.decision,
  };
}
