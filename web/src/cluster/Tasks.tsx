import { Group, NativeSelect, Stack, TagsInput, Text } from "@mantine/core";
import { IconListCheck } from "@tabler/icons-react";
import { useQuery } from "@tanstack/react-query";
import { type ReactNode, useEffect, useRef, useState } from "react";

import { api, type Api, isSignedOut, items, named, read } from "../api/client";
import { queryClient, settled } from "../api/queries";
import { useMay } from "../shell/identity";
import { Action } from "../ui/Action";
import { Empty, Loaded } from "../ui/Loaded";
import { Card } from "../ui/Page";
import { Notice, State, StateOf, toneOf } from "../ui/State";
import { sentence } from "../ui/text";
import { Time } from "../ui/Time";

export function Tasks({
  cluster: {
    metadata: { name },
    status,
  },
}: {
  cluster: Api["Cluster"];
}): ReactNode {
  const tasks = useQuery({
    queryKey: ["tasks", name],
    queryFn: async () => (await items(api.GET("/v1/clusters/{name}/tasks", named(name)))).reverse(),
  });
  const [chosen, setChosen] = useState<number>();
  return (
    <Loaded query={tasks}>
      {(all) => {
        const task = all.find(({ number }) => number === chosen) ?? all[0];
        if (!task)
          return (
            <Empty icon={IconListCheck} title="No tasks">
              Tasks build and change machines. This cluster is attached, so Slipway manages only its objects.
            </Empty>
          );
        const busy = all.some(({ endedAt }) => !endedAt);
        return (
          <Card
            title={
              <>
                Task {task.number}: {task.kind}
              </>
            }
            actions={
              <>
                {busy && (
                  <Action
                    size="xs"
                    label="Cancel"
                    confirm="Cancel the task"
                    right="change"
                    question="Cancel this cluster's tasks?"
                    danger
                    run={() => read(api.POST("/v1/clusters/{name}/cancel", named(name)))}
                  >
                    <Text>A command that has begun on a host runs to its end. A retry goes on from whatever it finds.</Text>
                  </Action>
                )}
                {!busy && all[0]!.state !== "Succeeded" && <Retry name={name} onDone={() => setChosen(undefined)} />}
                {!busy && status.machines && !status.infrastructure.endsWith("Failed") && (
                  <Action
                    size="xs"
                    label="Check the machines"
                    right="change"
                    run={() => read(api.POST("/v1/clusters/{name}/check", named(name)))}
                    onDone={() => setChosen(undefined)}
                  />
                )}
                {!busy && status.machines?.certificatesExpire && (
                  <Action
                    size="xs"
                    label="Renew the certificates"
                    right="change"
                    question="Renew the certificates now?"
                    run={() => read(api.POST("/v1/clusters/{name}/renew-certificates", named(name)))}
                    onDone={() => setChosen(undefined)}
                  >
                    <Text>The API server of one control plane at a time restarts. Slipway does this by itself before they expire.</Text>
                  </Action>
                )}
                <NativeSelect
                  size="xs"
                  aria-label="Task"
                  data={all.map(({ number, kind, state }) => ({
                    value: String(number),
                    label: `${number}: ${kind}, ${state.toLowerCase()}`,
                  }))}
                  value={task.number}
                  onChange={(event) => setChosen(Number(event.target.value))}
                />
              </>
            }
          >
            <Group>
              <StateOf state={task.state} />
              <Text c="dimmed">
                by {task.author}, <Time at={task.createdAt} />
              </Text>
            </Group>
            {task.message && (
              <Notice tone={task.state === "Failed" ? "bad" : "warn"}>
                <span style={{ whiteSpace: "pre-wrap" }}>{sentence(task.message)}</span>
              </Notice>
            )}
            <Log key={task.number} name={name} number={task.number} />
          </Card>
        );
      }}
    </Loaded>
  );
}

function Retry({ name, onDone }: { name: string; onDone: () => void }): ReactNode {
  const [options, setOptions] = useState<Api["TaskOptions"]>({});
  const trusts = useMay("reveal");
  return (
    <Action
      size="xs"
      variant="filled"
      label="Retry"
      right="change"
      question="Run the task again?"
      onOpen={() => setOptions({})}
      onDone={onDone}
      run={() => read(api.POST("/v1/clusters/{name}/retry", { ...named(name), body: options }))}
    >
      <TagsInput
        label="Hosts to skip"
        description="Those that are dead. One that is leaving is not reset."
        value={options.skipHosts ?? []}
        onChange={(skipHosts) => setOptions({ ...options, skipHosts })}
      />
      {trusts && (
        <TagsInput
          label="Hosts whose new SSH key is expected"
          value={options.trustHosts ?? []}
          onChange={(trustHosts) => setOptions({ ...options, trustHosts })}
        />
      )}
    </Action>
  );
}

/** Adds the lines that are new to those that have been read. */
async function follow(key: unknown[], name: string, number: number): Promise<Api["TaskLog"]> {
  let log = queryClient.getQueryData<Api["TaskLog"]>(key);
  for (;;) {
    const next = await read(
      api.GET("/v1/clusters/{name}/tasks/{number}", { params: { path: { name, number }, query: { after: log?.after } } }),
    );
    log = { ...next, lines: [...(log?.lines ?? []), ...(next.lines ?? [])] };
    if (!next.lines?.length) return log;
  }
}

function Log({ name, number }: { name: string; number: number }): ReactNode {
  const key = ["log", name, number];
  const log = useQuery({
    queryKey: key,
    queryFn: () => follow(key, name, number),
    refetchInterval: ({ state }) => !state.data?.endedAt && !isSignedOut(state.error) && 1000,
    gcTime: 0,
    ...settled,
  });
  const [box, atEnd] = [useRef<HTMLPreElement>(null), useRef(true)];
  useEffect(() => {
    if (atEnd.current) box.current?.scrollTo(0, box.current.scrollHeight);
  });
  return (
    <Loaded query={log}>
      {({ steps, lines }) => (
        <>
          <Stack gap={2}>
            {steps?.map((step, index) => (
              <Group key={index} gap="xs">
                <State tone={toneOf(step.state)}>{step.state}</State>
                {step.name}
              </Group>
            ))}
          </Stack>
          <pre
            className="code"
            ref={box}
            role="log"
            aria-label="The task's log"
            tabIndex={0}
            onScroll={({ currentTarget: it }) => (atEnd.current = it.scrollHeight - it.scrollTop - it.clientHeight < 20)}
          >
            {lines
              ?.map(({ at, host, text }) => `${new Date(at).toLocaleTimeString("en-GB")} ${host ? `${host}: ` : ""}${text}`)
              .join("\n") || "Nothing has been logged."}
          </pre>
        </>
      )}
    </Loaded>
  );
}
