import { Button, Text } from "@mantine/core";
import type { ReactNode } from "react";

import type { Draft } from "./draft";

/** The buttons of an editor, which stay in view. */
export function SaveBar<Value>({ draft, children }: { draft: Draft<Value>; children: ReactNode }): ReactNode {
  return (
    <div className="actions">
      {children}
      {draft.value !== undefined && (
        <>
          <Text c="dimmed" ml="auto" role="status">
            {draft.restored ? "Your unsaved changes are back." : "Unsaved changes are kept in this tab."}
          </Text>
          <Button onClick={draft.discard}>Discard changes</Button>
        </>
      )}
    </div>
  );
}
