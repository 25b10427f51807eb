import { Group, Stack, Text } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { Link } from "@tanstack/react-router";
import type { ReactNode } from "react";

import { api, type Api, read } from "../api/client";
import { Action } from "../ui/Action";
import { Loaded } from "../ui/Loaded";
import { Table } from "../ui/Table";

function Plans({ ids }: { ids: string[] }): ReactNode {
  return (
    <Group gap="xs">
      {ids.map((id) => (
        <Link key={id} to="/plans/$id" params={{ id }}>
          {id}
        </Link>
      ))}
    </Group>
  );
}

function Retry({ row: { reference, state, behind } }: { row: Api["VaultReference"] }): ReactNode {
  if (state !== "Stopped" && !(state === "Failed" && behind > 0)) return null;
  return (
    <Action
      size="compact-xs"
      label="Retry"
      right="steer"
      question={`Plan ${reference} again?`}
      run={() => read(api.POST("/v1/vault/retry", { body: { reference } }))}
    >
      <Text>A halted rollout of this value is aborted. The next poll raises a new plan for the clusters that lack it.</Text>
    </Action>
  );
}

/** The passwords of the workspace that come from Vault. */
export function Vault(): ReactNode {
  const status = useQuery({ queryKey: ["vault"], queryFn: () => read(api.GET("/v1/vault")) });
  return (
    <Loaded query={status}>
      {({ configured, allowedPaths, items }) => (
        <Stack>
          {!configured && <Text>The server has no Vault. Start it with --vault-address.</Text>}
          <Text>Allowed paths: {allowedPaths?.join(", ") || "none"}. A global admin sets them under Workspaces.</Text>
          <Table
            label="References to Vault"
            rows={items ?? []}
            keyOf={({ reference }) => reference}
            columns={[
              { title: "Reference", cell: ({ reference }) => reference },
              { title: "State", width: 110, cell: ({ state }) => state },
              { title: "Up to date", width: 110, cell: ({ units, behind }) => `${units - behind} of ${units}` },
              { title: "Plans", cell: ({ plans }) => <Plans ids={plans ?? []} /> },
              { title: "Error", cell: ({ error }) => <span title={error}>{error}</span> },
              { title: "Actions", head: null, width: 90, cell: (row) => <Retry row={row} /> },
            ]}
          />
        </Stack>
      )}
    </Loaded>
  );
}
