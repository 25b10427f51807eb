import { Group, Select, Stack, Text } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { type ReactNode, useState } from "react";

import { api, type Api, named, read } from "../api/client";
import { AddonRights } from "../shell/AddonRights";
import { Action } from "../ui/Action";
import { Loaded } from "../ui/Loaded";
import { Card } from "../ui/Page";
import { Notice, StateOf } from "../ui/State";
import { Time } from "../ui/Time";

const isOpen = (run: Api["ChartTestRun"]): boolean => run.state === "Pending" || run.state === "Running";

/** Runs the tests of a cluster's charts, and shows the last runs. */
export function ChartTests({ cluster }: { cluster: Api["Cluster"] }): ReactNode {
  const { name } = cluster.metadata;
  const query = useQuery({
    queryKey: ["tests", name],
    queryFn: () => read(api.GET("/v1/clusters/{name}/tests", named(name))),
    refetchInterval: ({ state }) => (state.data?.items?.some(isOpen) ? 1000 : false),
  });
  return (
    <Stack>
      <Group justify="space-between">
        <Text>The agent runs the test hooks of the released charts, as helm test does.</Text>
        <RunTests cluster={cluster} busy={!!query.data?.items?.some(isOpen)} onStarted={() => void query.refetch()} />
      </Group>
      <Loaded query={query}>
        {({ items }) =>
          items?.length ? items.map((run) => <Run key={run.id} run={run} />) : <Text c="dimmed">No tests have run yet.</Text>
        }
      </Loaded>
    </Stack>
  );
}

function RunTests({ cluster, busy, onStarted }: { cluster: Api["Cluster"]; busy: boolean; onStarted: () => void }): ReactNode {
  const { name } = cluster.metadata;
  const addons = cluster.status.addons?.map((addon) => addon.name) ?? [];
  const [addon, setAddon] = useState<string | null>(null);
  return (
    <Group gap="xs">
      {addons.length > 0 && (
        <Select aria-label="Add-on" placeholder="All charts" clearable data={addons} value={addon} onChange={setAddon} />
      )}
      <AddonRights addon={addon ?? undefined}>
        <Action
          label="Run tests"
          right="change"
          variant="filled"
          disabled={busy}
          question={addon ? `Run the tests of ${addon} in ${name}?` : `Run the tests of ${name}?`}
          run={() => read(api.POST("/v1/clusters/{name}/tests", { ...named(name), body: { addon: addon ?? undefined } }))}
          onDone={onStarted}
        >
          <Text>They make pods in the cluster. Each may take up to five minutes.</Text>
        </Action>
      </AddonRights>
    </Group>
  );
}

function Run({ run }: { run: Api["ChartTestRun"] }): ReactNode {
  return (
    <Card
      title={
        <>
          <StateOf state={run.state} /> Started by {run.author} <Time at={run.createdAt} />
        </>
      }
    >
      <Stack gap="xs">
        {run.message && <Notice tone="bad">{run.message}</Notice>}
        {run.notes?.map((note) => (
          <Notice key={note} tone="warn">
            {note}
          </Notice>
        ))}
        {run.tests?.map((test, index) => (
          <Test key={index} test={test} />
        ))}
      </Stack>
    </Card>
  );
}

function Test({ test }: { test: Api["ChartTestResult"] }): ReactNode {
  const object = `${test.kind} ${test.namespace ? `${test.namespace}/` : ""}${test.name}`;
  return (
    <div>
      <Group gap="xs">
        <StateOf state={test.state} />
        <b className="mono">{object}</b>
        <Text c="dimmed">{test.addon ? `${test.addon}/${test.group}` : test.group}</Text>
        <Text>{test.message}</Text>
      </Group>
      {test.log && (
        <details open={test.state === "Failed"}>
          <summary>The end of its log</summary>
          <pre className="code" tabIndex={0} role="group" aria-label={`Log of ${object}`}>
            {test.log}
          </pre>
        </details>
      )}
    </div>
  );
}
