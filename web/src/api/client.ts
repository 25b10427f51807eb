import createClient from "openapi-fetch";

import type { components, paths } from "./schema";

/** The API's types, by their names in its description. */
export type Api = components["schemas"];

export const home = "/console/";

/** A page stays in the workspace that its URL names. It is undefined only until the first redirect. */
export const workspace = location.pathname.slice(home.length).split("/")[0] || undefined;

export const api = createClient<paths, "application/json">({ headers: { "Slipway-Workspace": workspace } });

/** A value may be a whole number of 64 bits, which JavaScript would round. It is read as a bigint. */
export function parseExactly(text: string): unknown {
  if (!/\d{16}/.test(text)) return JSON.parse(text);
  return JSON.parse(text, (_: string, value: unknown, read?: { source?: string }): unknown =>
    typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(read?.source ?? "") ? BigInt(read!.source!) : value,
  );
}

// It goes back as a number too, since within an object nothing else tells the server its type.
Object.defineProperty(BigInt.prototype, "toJSON", {
  value(this: bigint): unknown {
    return (JSON as { rawJSON?: (text: string) => unknown }).rawJSON?.(this.toString()) ?? Number(this);
  },
});

api.use({
  async onResponse({ response }) {
    if (!response.headers.get("Content-Type")?.includes("json")) return;
    const text = await response.text();
    const exact = new Response(text || null, response);
    exact.headers.set("Content-Length", String(text.length)); // Only with a length does the client call json.
    return Object.assign(exact, { json: () => Promise.resolve(parseExactly(text)) });
  },
});

/** A request that the server has refused or failed. */
export class Refusal extends Error {
  readonly status: number;
  readonly problems: Api["Problem"][];

  constructor(response: Response, body?: Partial<Api["Error"]>) {
    super(body?.detail ?? `the server answers ${response.status} ${response.statusText}`);
    this.status = response.status;
    this.problems = body?.problems ?? [];
  }
}

export function statusOf(error: unknown): number | undefined {
  return error instanceof Refusal ? error.status : undefined;
}

/** An address that has failed to sign in too often gets 429 in place of 401. */
export function isSignedOut(error: unknown): boolean {
  return statusOf(error) === 401 || statusOf(error) === 429;
}

/** Returns a call's body, or throws its Refusal. */
export async function read<Body>(call: Promise<{ data?: Body; error?: Api["Error"]; response: Response }>): Promise<Body> {
  const { data, error, response } = await call;
  if (!response.ok) throw new Refusal(response, error);
  return data as Body;
}

export async function items<Item>(
  call: Promise<{ data?: { items: Item[] | null }; error?: Api["Error"]; response: Response }>,
): Promise<Item[]> {
  return (await read(call)).items ?? [];
}

/** The parameters of a route that takes a name. */
export function named(name: string): { params: { path: { name: string } } } {
  return { params: { path: { name } } };
}

/** Packs a file for the server, which reads its bytes itself. */
export function pack(file: File): Promise<Api["File"]> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve({ name: file.name, content: (reader.result as string).split("base64,")[1] ?? "" });
    reader.onerror = () => reject(new Error(`${file.name} cannot be read`));
    reader.readAsDataURL(file);
  });
}

/** The name that problems in an editor's text come back under. */
export const draftName = "draft.yaml";

export function packDraft(text: string): Promise<Api["File"]> {
  return pack(new File([text], draftName));
}
