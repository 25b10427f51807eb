import { Group, NativeSelect } from "@mantine/core";
import { IconGitCompare } from "@tabler/icons-react";
import { getRouteApi, Link } from "@tanstack/react-router";
import type { ReactNode } from "react";

import { api, read } from "../api/client";
import { usePages } from "../api/pages";
import { CommitByline } from "../sources/Commit";
import { Empty, Loaded } from "../ui/Loaded";
import { Older } from "../ui/Older";
import { Page } from "../ui/Page";
import { State, StateOf } from "../ui/State";
import { Table } from "../ui/Table";
import { words } from "../ui/text";
import { Time } from "../ui/Time";
import { changing, headline, isDestructive, stateOf } from "./summary";

const route = getRouteApi("/plans");
const states = ["WaitingForApproval", "RollingOut", "Proposed", "Released", "Aborted", "Discarded"];

export function PlansPage(): ReactNode {
  const [{ state }, navigate] = [route.useSearch(), route.useNavigate()];
  const plans = usePages(["plans", state], (page) => read(api.GET("/v1/plans", { params: { query: { ...page, state } } })));
  return (
    <Page
      title="Plans"
      about="Every change is a plan first, and spreads as a rollout. Those under way come first."
      actions={
        <NativeSelect
          aria-label="State"
          data={[{ value: "", label: "All states" }, ...states.map((value) => ({ value, label: words(value) }))]}
          value={state ?? ""}
          onChange={(event) => void navigate({ search: { state: event.target.value } })}
        />
      }
    >
      <Loaded query={plans}>
        {(rows) =>
          rows.length === 0 ? (
            <Empty icon={IconGitCompare} title={state ? "No plan is in that state" : "No plans yet"}>
              A plan is made whenever someone publishes a template, or creates or changes a cluster.
            </Empty>
          ) : (
            <Table
              label="Plans"
              rows={rows.filter((plan) => state || plan.state !== "Discarded" || plan.starter)} // A review that was closed is no news.
              keyOf={({ id }) => id}
              columns={[
                {
                  title: "Change",
                  cell: (plan) => (
                    <>
                      <Link to="/plans/$id" params={{ id: plan.id }} className="title">
                        {headline(plan)}
                      </Link>
                      {plan.commit && <CommitByline commit={plan.commit} />}
                    </>
                  ),
                },
                rows.some(({ addon }) => addon) && { title: "Add-on", width: "14%", cell: ({ addon }) => addon },
                { title: "State", width: 190, cell: (plan) => <StateOf state={stateOf(plan)} /> },
                {
                  title: "Clusters",
                  width: 190,
                  cell: (plan) => (
                    <Group gap="sm">
                      {changing(plan).toLocaleString("en")} {isDestructive(plan) && <State tone="bad">destructive</State>}
                    </Group>
                  ),
                },
                { title: "By", width: "15%", cell: ({ author }) => author },
                { title: "Made", width: 130, cell: ({ createdAt }) => <Time at={createdAt} /> },
                { title: "ID", width: 130, cell: ({ id }) => <code className="dim">{id}</code> },
              ]}
            />
          )
        }
      </Loaded>
      <Older query={plans} />
    </Page>
  );
}
