import { Checkbox, Group, Stack, Text, TextInput } from "@mantine/core";
import { type ReactNode, useState } from "react";

import { api, type Api, home, named, read } from "../api/client";
import { useWorkspaces } from "../api/queries";
import { Action } from "../ui/Action";
import { Loaded } from "../ui/Loaded";
import { Table } from "../ui/Table";

function Save({ stored, taken }: { stored?: Api["Workspace"]; taken?: string[] }): ReactNode {
  const [edits, setEdits] = useState<Partial<Api["Workspace"]>>({});
  const body = { name: "", ...stored, ...edits };
  const exists = taken?.includes(body.name);
  return (
    <Action
      {...(stored ? { size: "compact-xs", label: "Edit" } : { mr: "auto", variant: "filled", label: "New workspace" })}
      right="govern"
      confirm="Save"
      question={stored ? `Workspace ${stored.name}` : "New workspace"}
      ready={!!body.name && !exists}
      run={() => read(api.PUT("/v1/workspaces/{name}", { ...named(body.name), body }))}
      onDone={() => setEdits({})}
    >
      {!stored && (
        <TextInput
          label="Name"
          data-autofocus
          value={body.name}
          error={exists && "There is one with this name."}
          onChange={(event) => setEdits({ ...edits, name: event.target.value })}
        />
      )}
      <TextInput label="Title" value={body.title ?? ""} onChange={(event) => setEdits({ ...edits, title: event.target.value })} />
      <Checkbox
        label="Nobody may approve their own plan"
        checked={!!body.separateApprover}
        onChange={(event) => setEdits({ ...edits, separateApprover: event.target.checked })}
      />
    </Action>
  );
}

export function Workspaces(): ReactNode {
  return (
    <Loaded query={useWorkspaces()}>
      {(rows) => (
        <Stack>
          <Save taken={rows.map(({ name }) => name)} />
          <Table
            label="Workspaces"
            rows={rows}
            keyOf={({ name }) => name}
            columns={[
              { title: "Name", cell: ({ name }) => <a href={`${home}${name}/`}>{name}</a> },
              { title: "Title", cell: ({ title }) => title },
              { title: "The approver", cell: ({ separateApprover }) => (separateApprover ? "must be someone else" : "may be the author") },
              {
                title: "Actions",
                head: null,
                width: 150,
                cell: (row) => (
                  <Group gap="xs">
                    <Save stored={row} />
                    {row.name !== "default" && (
                      <Action
                        size="compact-xs"
                        label="Delete"
                        right="govern"
                        question={`Delete ${row.name}?`}
                        danger
                        run={() => read(api.DELETE("/v1/workspaces/{name}", named(row.name)))}
                      >
                        <Text>Its members and tokens go with it, and its name cannot be used again. It must have no clusters.</Text>
                      </Action>
                    )}
                  </Group>
                ),
              },
            ]}
          />
        </Stack>
      )}
    </Loaded>
  );
}
