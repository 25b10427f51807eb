import { diffArrays } from "diff";

import { Source } from "../builder/source";

/** Replaces the lines of the base from start up to end. */
interface Hunk {
  start: number;
  end: number;
  lines: string[];
}

function hunksOf(base: string[], other: string[]): Hunk[] {
  const changes = diffArrays(base, other, { timeout: 500 });
  if (!changes) return [{ start: 0, end: base.length, lines: other }];
  const hunks: Hunk[] = [];
  let position = 0;
  for (const { added, removed, value } of changes) {
    const start = position;
    if (!added) position += value.length;
    if (!added && !removed) continue;
    if (hunks.at(-1)?.end !== start) hunks.push({ start, end: start, lines: [] });
    const hunk = hunks.at(-1)!;
    hunk.end = position;
    if (added) hunk.lines = hunk.lines.concat(value);
  }
  return hunks;
}

function applied(base: string[], hunks: Hunk[]): string {
  const lastFirst = hunks.toSorted((a, b) => a.start - b.start || a.end - b.end).reverse();
  return lastFirst.reduce((lines, { start, end, lines: added }) => lines.slice(0, start).concat(added, lines.slice(end)), base).join("\n");
}

const same = (a: Hunk, b: Hunk): boolean => a.start === b.start && a.end === b.end && a.lines.join("\n") === b.lines.join("\n");
const overlap = (a: Hunk, b: Hunk): boolean => a.start < b.end && b.start < a.end;

export interface Merge {
  /** My text, laid out as the others are. */
  mine: string;
  /** My text with their changes, apart from those in conflict with mine. */
  text: string;
  /** The base with the same changes, so that a later merge meets only the conflicts. */
  base: string;
  /** My text with all their changes. */
  preferringTheirs: string;
}

/** Lines that both have inserted at one place are all kept, theirs first. */
function mergeLines(base: string, mine: string, theirs: string): Merge {
  const lines = base.split("\n");
  const theirHunks = hunksOf(lines, theirs.split("\n"));
  const myHunks = hunksOf(lines, mine.split("\n")).filter((hunk) => !theirHunks.some((other) => same(hunk, other)));
  const clearOf = (hunks: Hunk[], others: Hunk[]): Hunk[] => hunks.filter((hunk) => !others.some((other) => overlap(hunk, other)));
  const taken = clearOf(theirHunks, myHunks);
  return {
    mine,
    text: applied(lines, [...taken, ...myHunks]),
    base: applied(lines, taken),
    preferringTheirs: applied(lines, [...theirHunks, ...clearOf(myHunks, theirHunks)]),
  };
}

function formatted(text: string): string | undefined {
  const documents = text.split(/^(?=---)/m).map((part) => new Source(part));
  return documents.every(({ readable }) => readable) ? documents.map((source) => source.formatted).join("") : undefined;
}

/** Merges two edits of some YAML by lines, once all are indented alike. It returns undefined if mine cannot be read. */
export function merge(base: string, mine: string, theirs: string): Merge | undefined {
  const myText = formatted(mine);
  if (myText === undefined) return undefined;
  const merged = mergeLines(formatted(base) ?? base, myText, formatted(theirs) ?? theirs);
  return formatted(merged.text) === undefined ? { ...merged, text: myText } : merged;
}
