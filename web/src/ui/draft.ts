import { useWindowEvent } from "@mantine/hooks";
import { useState } from "react";

import { workspace } from "../api/client";

// A draft lives whole in memory, which outlasts a navigation, and without its passwords in the tab's storage, which outlasts a reload.
const memory = new Map<string, unknown>();
const prefix = "draft ";

export interface Draft<Value> {
  /** It is undefined until something is edited. */
  value: Value | undefined;
  restored: boolean;
  set: (value: Value) => void;
  discard: () => void;
}

/** Keeps unsaved work under a name. A component that changes the name must get a new key. Storable takes the passwords out. */
export function useDraft<Value>(name: string, storable = (value: Value): Value | null => value): Draft<Value> {
  const key = `${prefix}${workspace} ${name}`;
  const [value, setValue] = useState(
    () => (memory.get(key) ?? JSON.parse(sessionStorage.getItem(key) ?? "null") ?? undefined) as Value | undefined,
  );
  const [restored, setRestored] = useState(value !== undefined);
  useWindowEvent("beforeunload", (event) => {
    if (memory.has(key)) event.preventDefault();
  });
  return {
    value,
    restored,
    set(next) {
      setValue(next);
      memory.set(key, next);
      try {
        sessionStorage.setItem(key, JSON.stringify(storable(next)));
      } catch {
        sessionStorage.removeItem(key); // It is too large. An older state must not come back in its place.
      }
    },
    discard() {
      setValue(undefined);
      setRestored(false);
      memory.delete(key);
      sessionStorage.removeItem(key);
    },
  };
}

export function forgetDrafts(): void {
  memory.clear();
  for (const key of Object.keys(sessionStorage)) if (key.startsWith(prefix)) sessionStorage.removeItem(key);
}
