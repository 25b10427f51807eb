import { Button, Text } from "@mantine/core";
import { type ReactNode, useState } from "react";

import type { Draft } from "./draft";

interface SaveBarProps<Value> {
  draft: Draft<Value>;
  /** Names the passwords that a reload has dropped from the draft. */
  lost?: string[];
  onDiscard?: () => void;
  children: ReactNode;
}

function lossOf({ arrival }: Pick<Draft<unknown>, "arrival">, lost: string[]): string | undefined {
  if (arrival === "dropped") return "The reload dropped your unsaved changes: they may hold passwords, or were too large to store.";
  if (lost.length > 0) return `Passwords are not kept through a reload. Type these again: ${[...new Set(lost)].join(", ")}.`;
  return undefined;
}

/** The buttons of an editor, which stay in view. Discarding asks nothing, since it can be taken back. */
export function SaveBar<Value>({ draft, lost = [], onDiscard, children }: SaveBarProps<Value>): ReactNode {
  const [discarded, setDiscarded] = useState<Value>();
  const edited = draft.value !== undefined;
  const loss = lossOf(draft, lost);
  const kept = draft.arrival === "restored" ? "Your unsaved changes are back." : "Unsaved changes are kept in this tab.";

  function discard(): void {
    setDiscarded(draft.value);
    draft.discard();
    onDiscard?.();
  }

  return (
    <div className="actions">
      {children}
      <Text c={loss ? undefined : "dimmed"} fw={loss ? 600 : undefined} ml="auto" role="status">
        {loss ?? (edited && kept)}
      </Text>
      {(edited || discarded !== undefined) && (
        <Button onClick={edited ? discard : () => draft.set(discarded!)}>{edited ? "Discard changes" : "Bring them back"}</Button>
      )}
    </div>
  );
}
