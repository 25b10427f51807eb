// The default of a password field is a password too, so a stored draft has a placeholder in its place.

import { isNode, parseDocument, visit } from "yaml";

/** Stands for a default that the stored document has too. */
const asStored = "(stored)";

/** Stands for a default that is lost. The server refuses to save it. */
const hidden = "(hidden)";

interface PasswordDefault {
  key: string;
  /** As it is written, and where. */
  yaml: string;
  start: number;
}

function passwordDefaults(text: string): PasswordDefault[] {
  const found: PasswordDefault[] = [];
  if (!text.includes("password") || !text.includes("default")) return found;
  visit(parseDocument(text, { schema: "failsafe" }), {
    Map(_, field) {
      const node = field.get("default", true);
      if (field.get("format") !== "password" || !isNode(node) || !node.range) return;
      const [start, end] = node.range;
      const yaml = text.slice(start, end).trimEnd();
      if (yaml) found.push({ key: String(field.get("key")), yaml, start });
      return visit.SKIP;
    },
  });
  return found;
}

function replaced(text: string, replacement: (found: PasswordDefault) => string): string {
  return passwordDefaults(text).reduceRight(
    (result, found) => result.slice(0, found.start) + replacement(found) + result.slice(found.start + found.yaml.length),
    text,
  );
}

function defaultsByKey(text: string): Map<string, string> {
  return new Map(passwordDefaults(text).map(({ key, yaml }) => [key, yaml]));
}

export function withoutDefaults(text: string, stored: string): string {
  const defaults = defaultsByKey(stored);
  return replaced(text, ({ key, yaml }) => (defaults.get(key) === yaml ? asStored : hidden));
}

export function withStoredDefaults(text: string, stored: string): string {
  if (!text.includes(asStored)) return text;
  const defaults = defaultsByKey(stored);
  return replaced(text, ({ key, yaml }) => (yaml === asStored ? (defaults.get(key) ?? hidden) : yaml));
}

/** Returns the keys of the fields whose default must be typed again. */
export function lostDefaults(text: string): string[] {
  if (!text.includes(hidden)) return [];
  return passwordDefaults(text)
    .filter(({ yaml }) => yaml === hidden)
    .map(({ key }) => key);
}
