import type { Api } from "../api/client";
import { readObject, writeObject } from "./objects";

export type Entry = Api["FormEntry"];

/** A password that the server reads from Vault. */
export interface FromVault {
  fromVault: string;
}

/** What an input holds. Only that of a password can hold a reference. */
export type Typed = string | FromVault;

/** The mark of a stored password, or of a stored list of them, with the reference of each that comes from Vault. */
interface Kept {
  keep: true;
  references?: (FromVault | undefined)[];
}

/** One password of a stored list, and what has been typed to replace it. */
export interface StoredItem {
  keep: true;
  id: number;
  text?: Typed;
}

export type Item = Typed | StoredItem;

/** What was typed, which the server reads by its field's type; the mark of a stored password; or an object's YAML. */
export type Value = Typed | Item[] | Kept | { yaml: string };
export type Values = Record<string, Value>;

/** Values as the server gets them. */
export type Given = Record<string, unknown>;

/** Reads a stored document's values. */
export function valuesOf(stored: unknown): Values {
  const asValue = (value: unknown): Value => {
    const references = [value].flat().map((item: unknown) => (isFromVault(item) ? item : undefined));
    if (references.some(Boolean)) return { keep: true, references };
    if (Array.isArray(value)) return value.map(String);
    if (typeof value !== "object") return `${value as string}`;
    return JSON.stringify(value) === '{"keep":true}' ? { keep: true } : { yaml: writeObject(value) };
  };
  return Object.fromEntries(Object.entries(stored ?? {}).map(([key, value]) => [key, asValue(value)]));
}

export function isFromVault(value: unknown): value is FromVault {
  return typeof value === "object" && value !== null && Object.keys(value).join() === "fromVault";
}

export function isStoredItem(item: Item): item is StoredItem {
  return typeof item === "object" && "id" in item;
}

export function isKept(value: Value | undefined): value is Kept {
  return typeof value === "object" && "keep" in value;
}

function isObject(value: Value | undefined): value is { yaml: string } {
  return typeof value === "object" && "yaml" in value;
}

export function typedOf(item: Item): Typed {
  return isStoredItem(item) ? (item.text ?? "") : item;
}

/** Returns the text that was typed. A reference has none. */
export function textOf(item: Item): string {
  const typed = typedOf(item);
  return isFromVault(typed) ? "" : typed;
}

/** Returns what the input of a single value shows. */
export function inputOf(value: Value | undefined): Typed {
  if (isKept(value)) return value.references?.[0] ?? "";
  return isFromVault(value) ? value : (textsOf(value)[0] ?? "");
}

function givenTyped(typed: Typed): Typed {
  if (!isFromVault(typed)) return typed;
  const fromVault = typed.fromVault.trim();
  return fromVault && { fromVault };
}

export function textsOf(value: Value | undefined): string[] {
  if (isObject(value)) return [value.yaml];
  return Array.isArray(value) ? value.map(textOf) : typeof value === "string" && value ? [value] : [];
}

export function storedItem(id: number): StoredItem {
  return { keep: true, id };
}

function givenItems(items: Item[]): Item[] {
  const written = items.map((item) => givenTyped(typedOf(item)) || (isStoredItem(item) ? storedItem(item.id) : ""));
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
  if (isKept(value)) return { keep: true };
  if (isFromVault(value)) return { fromVault: value.fromVault.trim() }; // The server refuses an empty one, so no stored password is lost.
  if (!isObject(value)) return value;
  const { error, object } = readObject(value.yaml);
  return error ? value.yaml : (object ?? "");
}
