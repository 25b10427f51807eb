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

/** Leaves out what is empty; and, given the form, what it does not ask for. A stored password outlasts its field's when. */
export function given(values: Values, entries?: Entry[]): Values {
  const asked = (key: string): boolean => !entries || entries.some((entry) => entry.key === key);
  return Object.fromEntries(Object.entries(values).filter(([key, value]) => value !== "" && (asked(key) || isKept(value))));
}

/** Keeps only what is known not to be a password. */
export function withoutPasswords(values: Values, entries: Entry[]): Values {
  return Object.fromEntries(
    Object.entries(values).filter(([key]) => entries.some((entry) => entry.key === key && entry.control !== "password")),
  );
}
