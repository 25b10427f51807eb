import type { Api } from "../api/client";

export type Entry = Api["FormEntry"];

/** What was typed, which the server reads by its field's type; or the mark of a stored password. */
export type Value = string | string[] | { keep: true };
export type Values = Record<string, Value>;

/** Reads a stored document's values. */
export function valuesOf(stored: unknown): Values {
  const asValue = (value: unknown): Value =>
    Array.isArray(value) ? value.map(String) : typeof value === "object" ? { keep: true } : `${value as string}`;
  return Object.fromEntries(Object.entries(stored ?? {}).map(([key, value]) => [key, asValue(value)]));
}

export function isKept(value: Value | undefined): value is { keep: true } {
  return typeof value === "object" && !Array.isArray(value);
}

export function textsOf(value: Value | undefined): string[] {
  return Array.isArray(value) ? value : typeof value === "string" && value ? [value] : [];
}

/** Leaves out what is empty, and the empty rows at the end of a list; and, given the form, what it does not ask for. A stored password outlasts its field's when. */
export function given(values: Values, entries?: Entry[]): Values {
  const asked = (key: string): boolean => !entries || entries.some((entry) => entry.key === key);
  const kept = Object.entries(values).filter(([key, value]) => value !== "" && (asked(key) || isKept(value)));
  return Object.fromEntries(
    kept.map(([key, value]) => [key, Array.isArray(value) ? value.slice(0, value.findLastIndex(Boolean) + 1) : value]),
  );
}

/** What has been typed into a form. */
export interface Typed {
  values?: Values;
  /** The keys that were typed as passwords. */
  passwords?: string[];
}

export function withValue({ values, passwords = [] }: Typed, { key = "", control }: Entry, value: Value): Typed {
  return { values: { ...values, [key]: value }, passwords: control === "password" ? [...new Set([...passwords, key])] : passwords };
}

export function withoutPasswords<Edits extends Typed>(edits: Edits): Edits {
  return { ...edits, values: Object.fromEntries(Object.entries(edits.values ?? {}).filter(([key]) => !edits.passwords?.includes(key))) };
}
