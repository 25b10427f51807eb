import type { Middleware } from "openapi-fetch";

import { type Api, parseExactly } from "./client";

const streamType = "application/x-ndjson";

async function* lines(body: ReadableStream<BufferSource>): AsyncGenerator<string> {
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    const [first = "", ...others] = read.value.split("\n");
    const parts = [rest + first, ...others];
    rest = parts.pop() ?? "";
    yield* parts;
  }
}

/** The options of a request for a plan that tells how far it has come. Its caller gets an ordinary reply. */
export function withProgress(report: (progress: Api["Progress"]) => void): { headers: Record<string, string>; middleware: Middleware[] } {
  const onResponse: Middleware["onResponse"] = async ({ response }) => {
    if (!response.body || response.headers.get("Content-Type") !== streamType) return response;
    for await (const line of lines(response.body)) {
      const { progress, plan, error } = parseExactly(line) as Api["PlanUpdate"];
      if (plan) return Response.json(plan);
      if (error) return Response.json(error, { status: error.status });
      if (progress) report(progress);
    }
    throw new Error("the server's reply ended before the plan");
  };
  return { headers: { Accept: `application/json, ${streamType}` }, middleware: [{ onResponse }] };
}
