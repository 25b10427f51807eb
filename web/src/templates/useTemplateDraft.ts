import { useMemo } from "react";

import { Source } from "../builder/source";
import { type DocumentDraft, useDocumentDraft } from "../editor/useDocumentDraft";

const versionPath = ["spec", "version"];
const commentPath = ["spec", "comment"];

/** Returns a stored version's text as the start of a new one. The empty comment always follows the number, so that it is no difference. */
export function asVersion(text: string, version: number): string {
  const source = new Source(text).with(versionPath, String(version)).with(commentPath, undefined);
  const [, line] = source.linesOf(versionPath);
  return source.text.split("\n").toSpliced(line, 0, '  comment: ""').join("\n");
}

/** Gives a draft the next free number in place of the one that it was offered, once someone else has taken that. */
function renumbered(text: string, base: string, next: number): { text: string; base: string } {
  const from = new Source(base);
  const offered = from.textAt(versionPath);
  if (offered === String(next)) return { text, base };
  const draft = new Source(text);
  if (!draft.readable || !from.readable) return { text, base };
  return {
    text: draft.textAt(versionPath) === offered ? draft.with(versionPath, String(next)).text : text,
    base: from.with(versionPath, String(next)).text,
  };
}

/** Keeps the draft of a template's next version. A new template has no next number. */
export function useTemplateDraft(name: string, initial: string, next: number | undefined): DocumentDraft {
  const kept = useDocumentDraft(name, initial);
  const { text, base } = useMemo(
    () => (next ? renumbered(kept.text, kept.base, next) : { text: kept.text, base: kept.base }),
    [kept.text, kept.base, next],
  );
  return { ...kept, text, base, setText: (edited) => kept.set(edited, base) };
}
