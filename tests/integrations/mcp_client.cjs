// Calls every tool with the official TypeScript client, which holds each result to its output schema.
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");

async function main(text, command, ...args) {
  const client = new Client({ name: "test", version: "1" });
  await client.connect(new StdioClientTransport({ command, args, env: process.env }));
  await client.listTools();
  const seen = {};
  const call = async (name, given) =>
    (seen[name] = (await client.callTool({ name, arguments: given })).structuredContent);

  seen.refused = await call("remember", { id: "vpn", text });
  await call("remember", { id: "vpn", text, ...seen.refused.fix });
  const { hits } = await call("recall", { query: "vpn", since: "2020-01-01" });
  await call("update", { id: "vpn", text: `${hits[0].text} New in May.` });
  await call("list", {});
  for (const name of ["get", "reveal", "forget"]) await call(name, { id: "vpn" });
  await client.close();
  console.log(JSON.stringify(seen));
}

main(...process.argv.slice(2));
