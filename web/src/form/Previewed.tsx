import { Button, Stack } from "@mantine/core";
import type { ReactNode } from "react";

import { Loaded } from "../ui/Loaded";
import { Notice } from "../ui/State";
import { explain } from "../ui/text";
import type { Preview } from "./usePreview";
import type { Entry } from "./values";

/** Shows what depends on a preview. After a failure the form stays, under the reason. */
export function Previewed({ preview, children }: { preview: Preview; children: (entries: Entry[]) => ReactNode }): ReactNode {
  const { entries, error, refetch } = preview;
  return (
    <Loaded query={{ data: entries, error: entries ? null : error, refetch }}>
      {(shown) => (
        <Stack>
          {error && (
            <Notice tone="bad" title="The preview failed">
              <div>{explain(error)} Your latest edits are kept, but have not been checked.</div>
              <Button size="xs" mt="xs" onClick={() => void refetch()}>
                Try again
              </Button>
            </Notice>
          )}
          {children(shown)}
        </Stack>
      )}
    </Loaded>
  );
}
