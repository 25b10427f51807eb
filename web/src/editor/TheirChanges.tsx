import { Button } from "@mantine/core";
import { structuredPatch } from "diff";
import { type ReactNode, useMemo } from "react";

import { archives, standIn } from "../ui/archives";
import { Lines } from "../ui/Lines";
import { Notice } from "../ui/State";
import { merge } from "./merge";

interface TheirChangesProps {
  /** Names what is stored now, as in "edge v3". */
  what: string;
  base: string;
  mine: string;
  theirs: string;
  /** Without it, the changes are only shown. */
  onMerge?: (text: string, base: string) => void;
}

function difference(from: string, to: string): string[] {
  const patch = structuredPatch("", "", from, to, "", "", { context: 2, timeout: 500 });
  const lines = patch?.hunks.flatMap((hunk, index) => (index > 0 ? ["@ …", ...hunk.lines] : hunk.lines));
  return lines?.map((line) => line.replace(archives, (archive) => `(${standIn(archive)})`)) ?? ["@ There are too many changes to show."];
}

/** Shows what saving a draft would take back of the changes that were stored after it began, and offers to merge those. */
export function TheirChanges({ what, base, mine, theirs, onMerge }: TheirChangesProps): ReactNode {
  const merged = useMemo(() => (base === theirs ? undefined : merge(base, mine, theirs)), [base, mine, theirs]);
  const lines = useMemo(() => (merged ? difference(merged.preferringTheirs, merged.mine) : []), [merged]);
  if (base === theirs) return null;
  if (!merged) return <Notice tone="warn">This draft may take back changes that {what} has now. Fix its YAML to see them.</Notice>;
  if (lines.length === 0) return null;
  const mergeable = merged.text !== merged.mine;
  return (
    <Notice tone="warn" title={`This draft would take back changes that ${what} has now`}>
      <div>
        {mergeable
          ? "They were made after the text that the draft started from. Lines with - would be lost."
          : "The draft changes the same lines, so they cannot be merged. Lines with - would be lost; copy those that you want."}
      </div>
      <Lines lines={lines} />
      {onMerge && mergeable && (
        <Button size="xs" mt="xs" onClick={() => onMerge(merged.text, merged.base)}>
          Merge into my draft
        </Button>
      )}
    </Notice>
  );
}
