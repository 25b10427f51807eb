import { Group, Stack, Text, Title } from "@mantine/core";
import { IconBox } from "@tabler/icons-react";
import type { ReactNode } from "react";

import type { Api } from "../api/client";
import { Empty } from "../ui/Loaded";
import { State, StateOf } from "../ui/State";
import { Table } from "../ui/Table";
import { count } from "../ui/text";
import { Unadopted } from "./Unadopted";

type Item = Api["ObjectStatus"];

const fine = ({ result, health }: Item): boolean => result === "Applied" && (health ?? "Healthy") === "Healthy";

function titleOf({ addon, group = "No longer declared" }: Item): string {
  return addon ? `Add-on ${addon}: ${group}` : group;
}

export function Objects({ status }: { status: Api["ClusterStatus"] }): ReactNode {
  const groups = [...Map.groupBy(status.objects ?? [], titleOf)];
  if (groups.length === 0) {
    return (
      <Empty icon={IconBox} title="No objects to show">
        {status.sync === "Synced" ? "The release has none." : `The agent has not reported on release ${status.release}.`}
      </Empty>
    );
  }
  return (
    <Stack>
      <Unadopted objects={status.objects ?? []} />
      {groups.map(([group, objects]) => {
        const troubled = objects.filter((object) => !fine(object));
        return (
          <Stack key={group} gap="xs">
            <Group>
              <Title order={2}>{group}</Title>
              <Text c="dimmed">{count(objects.length, "object")}</Text>
              {troubled.length > 0 && <State tone="warn">{troubled.length} not ready</State>}
            </Group>
            <Table
              label={`Objects of ${group}`}
              rows={[...troubled, ...objects.filter(fine)]}
              height={420}
              keyOf={({ apiGroup, kind, namespace, name }) => `${apiGroup} ${kind} ${namespace} ${name}`}
              columns={[
                { title: "Kind", width: "18%", cell: ({ kind }) => kind },
                {
                  title: "Name",
                  width: "26%",
                  cell: ({ namespace, name }) => (
                    <>
                      {namespace && <span className="dim">{namespace}/</span>}
                      {name}
                    </>
                  ),
                },
                { title: "Sync", width: 170, cell: ({ result }) => <StateOf state={result === "Differs" ? "Drifted" : result} /> },
                { title: "Health", width: 130, cell: ({ health }) => health && <StateOf state={health} /> },
                {
                  title: "Why",
                  cell: ({ message, attempts }) => (
                    <>
                      {message} {attempts && <span className="dim">({count(attempts, "attempt")})</span>}
                    </>
                  ),
                },
              ]}
            />
          </Stack>
        );
      })}
    </Stack>
  );
}
