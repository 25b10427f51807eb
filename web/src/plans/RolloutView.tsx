import { Group, SimpleGrid, Stack, Text } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";

import { api, type Api, named, read } from "../api/client";
import { ClusterLink, PlanLink } from "../ui/links";
import { Loaded } from "../ui/Loaded";
import { State, type Tone } from "../ui/State";
import { Table } from "../ui/Table";
import { unitName } from "../ui/text";
import { waveText } from "./Outlook";

type Stage = Api["Member"]["stage"];

/** In the order of a wave's bar. */
const stages: Record<Stage, [word: string, tone: Tone]> = {
  Passed: ["Passed", "good"],
  Failed: ["Failed", "bad"],
  Excused: ["Excused", "warn"],
  Skipped: ["Skipped", "warn"],
  Dropped: ["Dropped", "away"],
  Released: ["Applying", "busy"],
  Pending: ["Waiting", "idle"],
};

const urgency: Stage[] = ["Failed", "Released", "Excused", "Skipped", "Dropped", "Pending", "Passed"];

function Wave({ wave, number, current }: { wave: Api["Wave"]; number: number; current: boolean }): ReactNode {
  const parts = Object.entries(stages).flatMap(([stage, [word, tone]]) =>
    wave.stages?.[stage] ? [{ word, tone, clusters: wave.stages[stage] }] : [],
  );
  return (
    <Stack
      className="card"
      gap={8}
      role="group"
      aria-label={`Wave ${wave.name}`}
      style={{ borderColor: current ? "var(--mantine-color-anchor)" : undefined }}
    >
      <div>
        <Text fw={650}>
          {number}. {wave.name}
        </Text>
        <Text c="dimmed" size="xs">
          {waveText(wave)}
        </Text>
      </div>
      <div className="bar">
        {parts.map(({ word, tone, clusters }) => (
          <span key={word} data-tone={tone} style={{ flexGrow: clusters }} />
        ))}
      </div>
      <Group gap="0 1rem">
        {parts.map(({ word, tone, clusters }) => (
          <State key={word} tone={tone}>
            {clusters.toLocaleString("en")} {word.toLowerCase()}
          </State>
        ))}
      </Group>
    </Stack>
  );
}

export function RolloutView({ rollout }: { rollout: Api["Rollout"] }): ReactNode {
  const members = useQuery({
    queryKey: ["members", rollout.id],
    queryFn: async () =>
      ((await read(api.GET("/v1/rollouts/{name}", named(rollout.id)))).clusters ?? []).sort(
        (a, b) => urgency.indexOf(a.stage) - urgency.indexOf(b.stage),
      ),
  });
  const waves = rollout.waves ?? [];
  return (
    <>
      <SimpleGrid cols={{ base: 1, md: Math.min(4, waves.length) }}>
        {waves.map((wave, index) => (
          <Wave key={wave.name} wave={wave} number={index + 1} current={!rollout.endedAt && wave.name === rollout.wave} />
        ))}
      </SimpleGrid>
      <Loaded query={members}>
        {(rows) => (
          <Table
            label="Clusters of the rollout"
            rows={rows}
            height={260}
            keyOf={({ name, addon }) => unitName(name, addon)}
            columns={[
              { title: "Cluster", width: "22%", cell: ({ name }) => <ClusterLink name={name} /> },
              rows.some(({ addon }) => addon) && { title: "Add-on", width: "15%", cell: ({ addon }) => addon },
              { title: "Wave", width: "15%", cell: ({ wave }) => wave },
              { title: "Stage", width: 120, cell: ({ stage }) => <State tone={stages[stage][1]}>{stages[stage][0]}</State> },
              {
                title: "Why",
                cell: ({ reason, takeoverPlan }) =>
                  takeoverPlan ? (
                    <>
                      waiting for the approval of its takeover, in plan <PlanLink id={takeoverPlan} />
                    </>
                  ) : (
                    reason
                  ),
              },
            ]}
          />
        )}
      </Loaded>
    </>
  );
}
