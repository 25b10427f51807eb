import { hasUrlPassword } from "../ui/passwords";
import { type Entry, type Given, given, isStoredItem, type Item, storedItem, textsOf, type Value, type Values } from "./values";

/** What the user has entered in one field. */
export interface Edit {
  key: string;
  title: string;
  /** It is undefined once a reload has dropped a password. */
  value?: Value;
  password?: boolean;
  /** For a list of passwords, the IDs of the items that were stored at the time. */
  seen?: number[];
}

export function editOf({ key = "", title = key, control, maxItems, storedItems }: Entry, value: Value): Edit {
  const password = control === "password";
  return { key, title, value, password, seen: password && maxItems !== undefined ? (storedItems ?? []) : undefined };
}

/** Returns the edits as they may be written to the browser's storage. */
export function withoutPasswords<Kind extends Edit>(edits: Kind[] = []): Kind[] {
  const holdsPassword = ({ password, value }: Edit): boolean => textsOf(value).some((text) => (password ? !!text : hasUrlPassword(text)));
  return edits.map((edit) => (holdsPassword(edit) ? { ...edit, value: undefined } : edit));
}

/** Returns the titles of the fields whose edits a reload has dropped. */
export function lostTitles(edits: Edit[]): string[] {
  return edits.filter(({ value }) => value === undefined).map(({ title }) => title);
}

/** Brings an edited list of passwords up to date with the items that someone else has added or removed since. */
function rebased(items: Item[], seen: number[], stored: number[]): Item[] {
  const remaining = items.flatMap((item): Item[] => {
    if (!isStoredItem(item) || stored.includes(item.id)) return [item];
    return item.text ? [item.text] : [];
  });
  return [...remaining, ...stored.filter((id) => !seen.includes(id)).map(storedItem)];
}

/** Returns the edited values by key. Of two edits of a field, the later counts. */
export function editedValues(edits: Edit[], entries: Entry[]): Values {
  const pairs = edits.flatMap(({ key, value, seen }): [string, Value][] => {
    const entry = entries.find((other) => other.key === key);
    if (value === undefined) return [];
    return [[key, entry && seen && Array.isArray(value) ? rebased(value, seen, entry.storedItems ?? []) : value]];
  });
  return Object.fromEntries(pairs);
}

/** Returns the values to save. An edit of a field that does not apply is left out, so it cannot displace a stored password. */
export function valuesToSave(stored: Values, edits: Edit[], entries: Entry[]): Given {
  const asked = edits.filter(({ key }) => entries.some((entry) => entry.key === key));
  return given({ ...stored, ...editedValues(asked, entries) }, entries);
}
