import { Group, Modal, Text } from "@mantine/core";
import { Link } from "@tanstack/react-router";
import { type ReactNode, useState } from "react";

import { api, type Api, named, read } from "../api/client";
import { writeObject } from "../form/objects";
import { ManagedBy } from "../sources/ManagedBy";
import { Action } from "../ui/Action";
import { download } from "../ui/download";
import { Facts } from "../ui/Facts";
import { Card } from "../ui/Page";
import { Snippet } from "../ui/Snippet";
import { StateOf } from "../ui/State";
import { count, valueText, versionName } from "../ui/text";
import { Time } from "../ui/Time";
import { Certificates } from "./Certificates";

export function Overview({
  cluster: {
    metadata: { name },
    spec,
    status,
  },
}: {
  cluster: Api["Cluster"];
}): ReactNode {
  const { facts, machines } = status;
  const values = Object.entries(status.values ?? {});
  return (
    <div className="split">
      <Card title="Values">
        {values.length === 0 && <Text c="dimmed">Its template asks for none.</Text>}
        <Facts
          facts={values.map(([key, { value, origin }]) => [
            key,
            <Group gap="xs">
              {value === undefined ? <Secret cluster={name} of={key} /> : <ShownValue name={key} value={value} />}
              {origin !== "user" && <span className="tag">{origin}</span>}
            </Group>,
          ])}
        />
      </Card>
      <Card
        title="Details"
        actions={
          machines && (
            <Action
              size="xs"
              label="Download the kubeconfig"
              right="reveal"
              run={() => read(api.POST("/v1/clusters/{name}/kubeconfig", named(name)))}
              onDone={({ kubeconfig }) => download(`${name}.kubeconfig`, kubeconfig)}
            />
          )
        }
      >
        <Facts
          facts={[
            [
              "Template",
              <Link to="/templates/$name" params={{ name: spec.template.name }} search={{ version: String(spec.template.version) }}>
                {versionName(spec.template)}
              </Link>,
            ],
            ["Profile", spec.profile],
            ["Sync", <StateOf state={status.sync} />],
            ["Health", <StateOf state={status.health} />],
            ["Machines", machines && <StateOf state={status.infrastructure} />],
            [
              "Release",
              <>
                {status.release}, revision <code>{status.revision.slice(0, 12)}</code>
              </>,
            ],
            ["Approval", spec.approval === "manual" && "Every change waits"],
            ["Managed by", status.source && <ManagedBy kind="cluster" name={name} />],
            ["Flux", status.flux && `${status.flux.version}, for ${status.flux.range}`],
            ["Kubernetes", facts?.kubernetes ?? machines?.kubernetes],
            [
              "Size",
              facts?.nodes &&
                `${count(facts.nodes, "node")}, ${count(facts.cpuMillis / 1000, "CPU")}, ${(facts.memoryBytes / 2 ** 30).toFixed(1)} GiB`,
            ],
            ["Certificates expire", machines?.certificatesExpire && <Time at={machines.certificatesExpire} />],
            ["Agent", facts?.agent],
            ["Last seen", <Time at={status.lastSeen} />],
          ]}
        />
      </Card>
      <Certificates values={status.generated ?? []} />
    </div>
  );
}

function Secret({ cluster, of: key }: { cluster: string; of: string }): ReactNode {
  const [value, setValue] = useState<string>();
  return (
    <>
      ••••••••
      <Action
        size="compact-xs"
        label="Reveal"
        right="reveal"
        question={`Reveal ${key}?`}
        run={() => read(api.POST("/v1/clusters/{name}/secrets/{key}/reveal", { params: { path: { name: cluster, key } } }))}
        onDone={(secret) => setValue(valueText(secret.value))}
      >
        <Text>The audit log will say that you have seen it.</Text>
      </Action>
      <Modal opened={value !== undefined} onClose={() => setValue(undefined)} title={key} size="lg">
        <Snippet label={key} text={value ?? ""} />
      </Modal>
    </>
  );
}

function ShownValue({ name, value }: { name: string; value: unknown }): ReactNode {
  if (value && typeof value === "object" && !Array.isArray(value))
    return <Snippet label={`The value of ${name}`} text={writeObject(value).trimEnd()} />;
  return valueText(value) || <span className="dim">empty</span>;
}
