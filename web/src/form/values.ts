import type { Api } from "../api/client";
import { readObject, writeObject } from "./objects";

export type Entry = Api["FormEntry"];

/** One password of a stored list, and what has been typed to replace it. */
export interface StoredItem {
  keep: true;
  id: number;
  text?: string;
}

export type Item = string | StoredItem;

/** What was typed, which the server reads by its field's type; the mark of a stored password; or an object's YAML. */
export type Value = string | Item[] | { keep: true } | { yaml: string };
export type Values = Record<string, Value>;

/** Values as the server gets them. */
export type Given = Record<string, unknown>;

/** Reads a stored document's values. */
export function valuesOf(stored: unknown): Values {
  const asValue = (value: unknown): Value => {
    if (Array.isArray(value)) return value.map(String);
    if (typeof value !== "object") return `${value as string}`;
    return JSON.stringify(value) === '{"keep":true}' ? { keep: true } : { yaml: writeObject(value) };
  };
  return Object.fromEntries(Object.entries(stored ?? {}).map(([key, value]) => [key, asValue(value)]));
}

export function isKept(value: Value | undefined): value is { keep: true } {
  return typeof value === "object" && "keep" in value;
}

function isObject(value: Value | undefined): value is { yaml: string } {
  return typeof value === "object" && "yaml" in value;
}

export function textOf(item: Item): string {
  return typeof item === "string" ? item : (item.text ?? "");
}

export function textsOf(value: Value | undefined): string[] {
  if (isObject(value)) return [value.yaml];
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
export function given(values: Values, entries?: Entry[]): Given {
  const asked = (key: string): boolean => !entries || entries.some((entry) => entry.key === key);
  const kept = Object.entries(values).filter(([key, value]) => asked(key) || isKept(value));
  return Object.fromEntries(kept.map(([key, value]) => [key, givenValue(value)] as const).filter(([, value]) => value !== ""));
}

/** An object whose YAML has an error goes as text, which the server refuses at its field. */
function givenValue(value: Value): unknown {
  if (Array.isArray(value)) return givenItems(value);
  if (!isObject(value)) return value;
  const { error, object } = readObject(value.yaml);
  return error ? value.yaml : (object ?? "");
}
