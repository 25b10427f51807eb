import type { Api } from "../api/client";

export type Entry = Api["FormEntry"];

/** One password of a stored list, and what has been typed to replace it. */
export interface StoredItem {
  keep: true;
  id: number;
  text?: string;
}

export type Item = string | StoredItem;

/** What was typed, which the server reads by its field's type; or the mark of a stored password. */
export type Value = string | Item[] | { keep: true };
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

export function textOf(item: Item): string {
  return typeof item === "string" ? item : (item.text ?? "");
}

export function textsOf(value: Value | undefined): string[] {
  return Array.isArray(value) ? value.map(textOf) : typeof value === "string" && value ? [value] : [];
}

export function storedItem(id: number): StoredItem {
  return { keep: true, id };
}

function givenItems(items: Item[]): Item[] {
  const written = items.map((item) => textOf(item) || (typeof item === "string" ? "" : storedItem(item.id)));
  return written.slice(0, written.findLastIndex(Boolean) + 1);
}

/** Leaves out what is empty, and the empty rows at the end of a list; and, given the form, what it does not ask for. A stored password outlasts its field's when. */
export function given(values: Values, entries?: Entry[]): Values {
  const asked = (key: string): boolean => !entries || entries.some((entry) => entry.key === key);
  const kept = Object.entries(values).filter(([key, value]) => value !== "" && (asked(key) || isKept(value)));
  return Object.fromEntries(kept.map(([key, value]) => [key, Array.isArray(value) ? givenItems(value) : value]));
}
