import { Checkbox, Group, Stack, TagsInput, Text, TextInput } from "@mantine/core";
import { type ReactNode, useState } from "react";

import { api, type Api, home, items, named, read } from "../api/client";
import { useWorkspaces } from "../api/queries";
import { Action } from "../ui/Action";
import { Loaded } from "../ui/Loaded";
import { Table } from "../ui/Table";

/** Lays the edits over what is stored by now, so that a setting that someone else has just changed stays. */
async function save(name: string, edits: Partial<Api["Workspace"]>, creates: boolean): Promise<Api["Workspace"]> {
  const stored = (await items(api.GET("/v1/workspaces"))).find((other) => other.name === name);
  if (creates && stored) throw new Error(`there is a workspace ${name} already; choose another name`);
  return read(api.PUT("/v1/workspaces/{name}", { ...named(name), body: { ...stored, ...edits, name } }));
}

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
      run={() => save(body.name, edits, !stored)}
      onOpen={() => setEdits({})}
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
      <TagsInput
        label="Allowed paths in Vault"
        description="Passwords may come from these and all below them, such as secret/data/shop."
        value={body.vaultPaths ?? []}
        onChange={(vaultPaths) => setEdits({ ...edits, vaultPaths })}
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
