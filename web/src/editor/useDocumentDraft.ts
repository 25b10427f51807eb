import { useMemo } from "react";

import { type Draft, useDraft } from "../ui/draft";
import { hasUrlPassword } from "../ui/passwords";
import { lostDefaults, withoutDefaults, withStoredDefaults } from "./defaults";

interface Saved {
  text: string;
  /** The lines of the text that the draft started from. A number stands for that line of the draft, so no chart is stored twice. */
  base: (string | number)[];
}

export interface DocumentDraft {
  draft: Draft<Saved>;
  text: string;
  /** The stored text that the draft started from, or was last merged with. */
  base: string;
  /** Names the passwords that a reload has dropped. */
  lost: string[];
  setText: (text: string) => void;
  set: (text: string, base: string) => void;
}

function saved(text: string, base: string): Saved {
  const numbers = new Map(text.split("\n").map((line, number) => [line, number]));
  return { text, base: base.split("\n").map((line) => numbers.get(line) ?? line) };
}

function baseOf({ text, base }: Saved): string {
  const lines = text.split("\n");
  return base.map((line) => (typeof line === "number" ? lines[line] : line)).join("\n");
}

function storable(draft: Saved): Saved | null {
  const base = baseOf(draft);
  const [text, from] = [withoutDefaults(draft.text, base), withoutDefaults(base, base)];
  const hasRecordPasswords = /\brecords"?:/.test(text) && /\bformat"?: *["']?password/.test(text);
  return hasRecordPasswords || hasUrlPassword(text) || hasUrlPassword(from) ? null : saved(text, from);
}

/** Keeps the unsaved text of a document. One that may hold passwords anywhere is kept only in memory. */
export function useDocumentDraft(name: string, stored: string, { memoryOnly = false } = {}): DocumentDraft {
  const draft = useDraft<Saved>(name, memoryOnly ? () => null : storable);
  const { value } = draft;
  const { text, base, lost } = useMemo(() => {
    if (!value) return { text: stored, base: stored, lost: [] };
    const text = withStoredDefaults(value.text, stored);
    return { text, base: withStoredDefaults(baseOf(value), stored), lost: lostDefaults(text).map((key) => `the default of ${key}`) };
  }, [value, stored]);
  const set = (next: string, from: string): void => draft.set(saved(next, from));
  return { draft, text, base, lost, set, setText: (next) => set(next, base) };
}
