import { useState } from "react";

import { workspace } from "../api/client";

// A draft lives whole in memory, which outlasts a navigation, and without its passwords in the tab's storage, which outlasts a reload.
const memory = new Map<string, unknown>();
const prefix = "draft ";

/** It changes with the shape of drafts, so that a newer console does not misread an older one's. */
const format = 2;

/** Stands in the storage for a draft that is only in memory. */
const notStored = "null";

// The draft may be of a page that the user has left.
addEventListener("beforeunload", (event) => {
  if (memory.size > 0) event.preventDefault();
});

export interface Draft<Value> {
  /** It is undefined until something is edited. */
  value: Value | undefined;
  /** Until the next edit: the draft is from an earlier visit, or there was one that a reload has dropped. */
  arrival: "restored" | "dropped" | undefined;
  set: (value: Value) => void;
  discard: () => void;
}

function load<Value>(key: string): Pick<Draft<Value>, "value" | "arrival"> {
  const stored = sessionStorage.getItem(key);
  const value = (memory.get(key) ?? JSON.parse(stored ?? notStored) ?? undefined) as Value | undefined;
  if (value !== undefined) return { value, arrival: "restored" };
  return { value, arrival: stored === notStored ? "dropped" : undefined };
}

function store(key: string, value: unknown): void {
  for (const text of [JSON.stringify(value), notStored]) {
    try {
      sessionStorage.setItem(key, text);
      return;
    } catch {
      sessionStorage.removeItem(key); // It is too large. An older state must not come back in its place.
    }
  }
}

/**
 * Keeps unsaved work under a name. A component that changes the name must get a new key.
 * Storable takes the passwords out, or returns null if it cannot.
 */
export function useDraft<Value>(name: string, storable: (value: Value) => Value | null): Draft<Value> {
  const key = `${prefix}${format} ${workspace} ${name}`;
  const [state, setState] = useState(() => load<Value>(key));
  return {
    ...state,
    set(value) {
      setState({ value, arrival: undefined });
      memory.set(key, value);
      store(key, storable(value));
    },
    discard() {
      setState({ value: undefined, arrival: undefined });
      memory.delete(key);
      sessionStorage.removeItem(key);
    },
  };
}

export function forgetDrafts(): void {
  memory.clear();
  for (const key of Object.keys(sessionStorage)) if (key.startsWith(prefix)) sessionStorage.removeItem(key);
}
