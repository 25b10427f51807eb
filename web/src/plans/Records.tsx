import { Text } from "@mantine/core";
import type { ReactNode } from "react";

import type { Api } from "../api/client";
import { Table } from "../ui/Table";

/** The records that a plan adds, as the server has read them. */
export function Records({ changes: { catalog, added, samples } }: { changes: Api["PlanRecordChanges"] }): ReactNode {
  if (!samples || !added) return null;
  const keys = [...new Set(samples.flatMap((values) => Object.keys(values)))];
  return (
    <>
      <Table
        label={`New records of ${catalog}`}
        rows={samples.map((values, index) => ({ name: added[index]!, values }))}
        height={300}
        keyOf={({ name }) => name}
        columns={[
          { title: "Record", cell: ({ name }) => <b>{name}</b> },
          ...keys.map((key) => ({ title: key, cell: ({ values }: { values: Record<string, string> }) => values[key] })),
        ]}
      />
      {added.length > samples.length && (
        <Text c="dimmed">
          These are the first {samples.length} of {added.length.toLocaleString("en")}.
        </Text>
      )}
    </>
  );
}
