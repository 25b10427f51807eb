import { Button, Text } from "@mantine/core";
import { type ReactNode, useState } from "react";

import type { Draft } from "./draft";

/** The buttons of an editor, which stay in view. Discarding asks nothing, since it can be taken back. */
export function SaveBar<Value>({
  draft,
  onDiscard,
  children,
}: {
  draft: Draft<Value>;
  onDiscard?: () => void;
  children: ReactNode;
}): ReactNode {
  const [discarded, setDiscarded] = useState<Value>();
  const edited = draft.value !== undefined;

  function discard(): void {
    setDiscarded(draft.value);
    draft.discard();
    onDiscard?.();
  }

  return (
    <div className="actions">
      {children}
      <Text c="dimmed" ml="auto" role="status">
        {edited && (draft.restored ? "Your unsaved changes are back." : "Unsaved changes are kept in this tab.")}
      </Text>
      {(edited || discarded !== undefined) && (
        <Button onClick={edited ? discard : () => draft.set(discarded!)}>{edited ? "Discard changes" : "Bring them back"}</Button>
      )}
    </div>
  );
}
