// node client.js GENERATION (URL | COMMAND...): uses a server, and prints what it saw.
const [generation, command, ...args] = process.argv.slice(2);
const isOld = generation === "1";
const from = (old, current) =>
  import(isOld ? `@modelcontextprotocol/sdk/client/${old}.js` : `@modelcontextprotocol/${current}`);
const { Client } = await from("index", "client");
const { StdioClientTransport } = await from("stdio", "client/stdio");
const { StreamableHTTPClientTransport } = await from("streamableHttp", "client");
const { ElicitRequestSchema } = await import("@modelcontextprotocol/sdk/types.js");

const client = new Client(
  { name: "test", version: "1" },
  { capabilities: { elicitation: { form: {} } }, versionNegotiation: { mode: "auto" } },
);
const seen = { questions: 0, progress: [] };
client.setRequestHandler(isOld ? ElicitRequestSchema : "elicitation/create", async () => {
  seen.questions++;
  return { action: "accept", content: {} };
});
await client.connect(
  command.startsWith("http")
    ? new StreamableHTTPClientTransport(new URL(command))
    : new StdioClientTransport({ command, args }),
);
const call = (name, given, options) =>
  client.callTool({ name, arguments: given }, ...(isOld ? [undefined, options] : [options]));

seen.version = client.getNegotiatedProtocolVersion?.();
seen.tools = (await client.listTools()).tools.map((tool) => tool.name);
seen.box = (await call("measure", { width: 2 })).structuredContent;
seen.image = (await call("draw", {})).content[1].mimeType;
seen.failed = (await call("fail", {})).isError;
seen.saved = (await call("save", { name: "from-node" })).content[0].text;
await call("count", {}, { onprogress: (report) => seen.progress.push(report.progress) });
await client.close();
console.log(JSON.stringify(seen));
