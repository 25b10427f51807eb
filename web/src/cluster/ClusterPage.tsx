import { Radio, Stack, Tabs, Text, TextInput } from "@mantine/core";
import { getRouteApi, Link } from "@tanstack/react-router";
import { type ReactNode, useState } from "react";

import { api, type Api, named, read } from "../api/client";
import { useCluster } from "../api/queries";
import { useMay } from "../shell/identity";
import { Action } from "../ui/Action";
import { Loaded } from "../ui/Loaded";
import { LinkButton, Page } from "../ui/Page";
import { ReadOnly, useLock } from "../ui/ReadOnly";
import { labelTags, Tags } from "../ui/Tags";
import { ChartTests } from "./ChartTests";
import { History } from "./History";
import { Join } from "./Join";
import { Objects } from "./Objects";
import { Overview } from "./Overview";
import { Standing } from "./Standing";
import { Tasks } from "./Tasks";
import { TofuState } from "./TofuState";
import { Units } from "./Units";

const route = getRouteApi("/clusters/$name");

export function ClusterPage(): ReactNode {
  const [{ name }, { tab }, navigate] = [route.useParams(), route.useSearch(), route.useNavigate()];
  const query = useCluster(name);
  const [shown, lock] = [query.data, useLock("cluster", name)];
  return (
    <Page
      title={name}
      under={<Link to="/">Fleet</Link>}
      about={
        shown && (
          <>
            {shown.spec.title} <Tags tags={labelTags(shown.metadata.labels)} />
          </>
        )
      }
      actions={shown && <Actions key={name} cluster={shown} />}
    >
      <Loaded query={query}>
        {(cluster) => {
          const { infrastructure, lastSeen } = cluster.status;
          const attached = infrastructure === "Attached";
          return (
            <>
              <ReadOnly lock={lock} />
              <Standing status={cluster.status} />
              <Tabs
                key={name}
                value={tab ?? "overview"}
                onChange={(next) => void navigate({ search: { tab: next! }, replace: true, resetScroll: false })}
              >
                <Tabs.List mb="md">
                  <Tabs.Tab value="overview">Overview</Tabs.Tab>
                  <Tabs.Tab value="objects">Objects</Tabs.Tab>
                  <Tabs.Tab value="history">History</Tabs.Tab>
                  <Tabs.Tab value="tasks">Tasks</Tabs.Tab>
                  <Tabs.Tab value="tests">Tests</Tabs.Tab>
                  <Tabs.Tab value="agent">Agent</Tabs.Tab>
                </Tabs.List>
                <Tabs.Panel value="overview">
                  <Stack>
                    {attached && !lastSeen && <Join cluster={cluster} />}
                    {!attached && !lastSeen && <Tasks cluster={cluster} />}
                    <Units cluster={cluster} />
                    <Overview cluster={cluster} />
                  </Stack>
                </Tabs.Panel>
                <Tabs.Panel value="objects">
                  <Objects status={cluster.status} />
                </Tabs.Panel>
                <Tabs.Panel value="history">
                  <History cluster={cluster} />
                </Tabs.Panel>
                <Tabs.Panel value="tasks">
                  <Stack>
                    <Tasks cluster={cluster} />
                    {cluster.status.machines?.driver === "opentofu" && <TofuState name={name} />}
                  </Stack>
                </Tabs.Panel>
                <Tabs.Panel value="tests">
                  <ChartTests cluster={cluster} />
                </Tabs.Panel>
                <Tabs.Panel value="agent">
                  <Join cluster={cluster} />
                </Tabs.Panel>
              </Tabs>
            </>
          );
        }}
      </Loaded>
    </Page>
  );
}

function Actions({
  cluster: {
    metadata: { name },
    status,
  },
}: {
  cluster: Api["Cluster"];
}): ReactNode {
  const [how, setHow] = useState<"forget" | "destroy">("forget");
  const [typed, setTyped] = useState("");
  const [edits, navigate] = [useMay("change"), route.useNavigate()];
  return (
    <>
      {!status.resource && (
        <Action
          label="Delete"
          right="change"
          question={`Delete ${name}?`}
          danger
          ready={typed === name}
          onOpen={() => {
            setHow("forget");
            setTyped("");
          }}
          run={() => read(api.DELETE("/v1/clusters/{name}", { params: { path: { name }, query: { how } } }))}
          onDone={() =>
            void (how === "destroy" && status.machines ? navigate({ search: { tab: "tasks" } }) : navigate({ to: "/", search: {} }))
          }
        >
          <Radio.Group aria-label="How" value={how} onChange={(next) => setHow(next)}>
            <Stack gap="sm">
              <Radio
                value="forget"
                label="Forget it"
                description="It keeps running as it is, and holds its records until they are freed."
              />
              <Radio
                value="destroy"
                label="Destroy it"
                description={
                  status.machines
                    ? "Its machines are destroyed or reset. In a cloud, its volumes wait for approval first. Then its records are free."
                    : "Its records are free at once. Slipway has not built it, so nothing in it is deleted."
                }
              />
            </Stack>
          </Radio.Group>
          <TextInput label={`Type ${name} to confirm`} value={typed} onChange={(event) => setTyped(event.target.value)} />
        </Action>
      )}
      {status.paused ? (
        <Action key="resume" label="Resume" right="change" run={() => read(api.POST("/v1/clusters/{name}/resume", named(name)))} />
      ) : (
        <Action
          key="pause"
          label="Pause"
          right="change"
          question={`Pause ${name}?`}
          run={() => read(api.POST("/v1/clusters/{name}/pause", named(name)))}
        >
          <Text>Its agent writes nothing until it is resumed, and only reports what differs.</Text>
        </Action>
      )}
      {edits && !status.resource && (
        <LinkButton to="/clusters/$name/edit" params={{ name }} variant="filled">
          Edit
        </LinkButton>
      )}
    </>
  );
}
