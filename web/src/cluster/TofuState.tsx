import { FileInput, Group, Text } from "@mantine/core";
import { type ReactNode, useState } from "react";

import { api, named, read } from "../api/client";
import { useMay } from "../shell/identity";
import { Action } from "../ui/Action";
import { download } from "../ui/download";
import { Card } from "../ui/Page";

/** Takes OpenTofu's state of a cluster out, or a rescued one in. */
export function TofuState({ name }: { name: string }): ReactNode {
  const [file, setFile] = useState<File | null>(null);
  const [stored, setStored] = useState<number>();
  if (!useMay("reveal")) return null;
  return (
    <Card title="OpenTofu's state">
      <Text c="dimmed">It holds secrets, so each download is logged.</Text>
      <Group>
        <Action
          size="xs"
          label="Download the state"
          right="reveal"
          run={() => read(api.POST("/v1/clusters/{name}/state", named(name)))}
          onDone={({ state }) => download(`${name}.tfstate`, state)}
        />
        <Action
          size="xs"
          label="Push a state"
          confirm="Replace the state"
          right="approve"
          question="Replace this cluster's state?"
          danger
          ready={file !== null}
          onOpen={() => setFile(null)}
          run={async () => read(api.PUT("/v1/clusters/{name}/state", { ...named(name), body: { state: await file!.text() } }))}
          onDone={({ serial }) => setStored(serial)}
        >
          <FileInput
            label="State file"
            description="Such as errored.tfstate. It must have the stored state's lineage, and a higher serial."
            value={file}
            onChange={setFile}
          />
        </Action>
        {stored !== undefined && <Text role="status">Serial {stored} is stored. If a task has stopped, retry it.</Text>}
      </Group>
    </Card>
  );
}
