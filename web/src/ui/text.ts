import type { Api } from "../api/client";

export function count(n: number, noun: string): string {
  return `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
}

/** Makes a sentence of one of the server's messages, and drops its pointers to commands that only list things. */
export function sentence(message: string): string {
  const text = message.replace(/; see slipway (get|describe) .*/, "");
  return (
    text.replace(/^[a-z]+(?= [a-z"])/, (word) => word.charAt(0).toUpperCase() + word.slice(1)) + (/[.?!]$|slipway /.test(text) ? "" : ".")
  );
}

export function explain(error: Error): string {
  return error instanceof TypeError && /fetch|load/i.test(error.message) ? "The server cannot be reached." : sentence(error.message);
}

/** Writes WaitingForApproval as "Waiting for approval". */
export function words(name: string): string {
  return name.replace(/(?<=[a-z])[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`);
}

/** The first line of a commit's message. */
export function subjectOf(commit: Api["Commit"] | undefined): string {
  return commit?.message?.trim().split(/\r?\n/, 1)[0] ?? "";
}

export function versionName({ name, version }: Api["DocumentTemplateRef"]): string {
  return `${name} v${version}`;
}

/** Names a cluster's own template as CLUSTER, and one of its add-ons as CLUSTER/ADDON. */
export function unitName(cluster: string, addon: string | undefined): string {
  return addon ? `${cluster}/${addon}` : cluster;
}

export function objectName({ kind, namespace, name }: Api["RevisionID"]): string {
  return `${kind} ${namespace ? `${namespace}/` : ""}${name}`.trim();
}

/** Writes a value of a form for reading. */
export function valueText(value: unknown): string {
  if (Array.isArray(value)) return value.map(valueText).join(", ");
  return typeof value === "string" ? value : value == null ? "" : typeof value === "object" ? "••••••••" : JSON.stringify(value);
}
