// A chat route as the AI SDK's own functions serve it. The model is scripted, by way of script.py.
import { execFileSync } from "node:child_process";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { convertToModelMessages, simulateReadableStream, streamText } from "ai";

const [port, python] = process.argv.slice(2);
const turns = new Map();

function model(message, earlier) {
  const script = execFileSync(python, ["-S", "script.py", `${earlier}`], { input: message });
  const [thought, reply] = JSON.parse(script);
  const part = (kind, pieces) => [
    { type: `${kind}-start`, id: kind },
    ...pieces.map((delta) => ({ type: `${kind}-delta`, id: kind, delta })),
    { type: `${kind}-end`, id: kind },
  ];
  const usage = { inputTokens: { total: message.length }, outputTokens: { total: reply.length } };
  const finish = { type: "finish", finishReason: { unified: "stop" }, usage };
  const chunks = [...part("reasoning", thought), ...part("text", reply), finish];
  const stream = simulateReadableStream({ chunks, initialDelayInMs: null, chunkDelayInMs: null });
  return { specificationVersion: "v3", provider: "script", modelId: "fern-1", doStream: async () => ({ stream }) };
}

createServer(async (request, response) => {
  if (request.method !== "POST") return response.end();
  if (!request.headers.cookie?.includes("sid=s3cret-of-the-fern-desk")) return response.writeHead(401).end();
  const { id, messages } = await json(request);
  const earlier = (turns.get(id) ?? 0) + messages.length - 1;
  turns.set(id, earlier + 1);
  const scripted = model(messages.at(-1).parts[0].text, earlier);
  streamText({ model: scripted, messages: await convertToModelMessages(messages) }).pipeUIMessageStreamToResponse(response, {
    messageMetadata: ({ part }) => (part.type === "finish" ? { model: scripted.modelId, usage: part.totalUsage } : undefined),
  });
}).listen(Number(port), "127.0.0.1");
