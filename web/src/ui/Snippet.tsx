import { Button, CopyButton, Group } from "@mantine/core";
import type { ReactNode } from "react";

/** Text to copy, such as a command. */
export function Snippet({ text, shown = text, label }: { text: string; shown?: string; label: string }): ReactNode {
  return (
    <Group gap="xs" align="flex-start" wrap="nowrap">
      <pre className="code" style={{ flex: 1 }} tabIndex={0} role="group" aria-label={label}>
        {shown}
      </pre>
      <CopyButton value={text}>
        {({ copied, copy }) => (
          <Button size="xs" mt={7} onClick={copy}>
            {copied ? "Copied" : "Copy"}
          </Button>
        )}
      </CopyButton>
    </Group>
  );
}
