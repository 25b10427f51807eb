import { Stack, Text } from "@mantine/core";
import type { ReactNode } from "react";

import type { Api } from "../api/client";
import { Facts } from "../ui/Facts";
import { Few } from "../ui/Few";
import { Card } from "../ui/Page";
import { Problems } from "../ui/Problems";
import { Notice } from "../ui/State";
import { Names } from "../ui/Tags";
import { count, objectName, sentence } from "../ui/text";
import { Changes } from "./Changes";
import { Records } from "./Records";
import { changing, deeds, destructiveSteps } from "./summary";
import { Takeovers } from "./Takeovers";

/** Lists each reason once, with the clusters that it holds for. */
function Reasons({ reasons }: { reasons: [cluster: string, reason: string][] }): ReactNode {
  return (
    <Few items={[...Map.groupBy(reasons, ([, reason]) => reason)]} list>
      {([reason, pairs]) => (
        <>
          {reason} <Names names={pairs.map(([cluster]) => cluster)} most={3} />
        </>
      )}
    </Few>
  );
}

function causes(blocked: Api["PlanBlocked"][] | null | undefined): [string, string][] {
  return (blocked ?? []).flatMap(({ cluster, errors }) => (errors ?? []).map(({ message }): [string, string] => [cluster, message]));
}

export function Destructive({ plan }: { plan: Api["Plan"] }): ReactNode {
  const steps = destructiveSteps(plan);
  return (
    steps.length > 0 && (
      <Notice tone="bad" title={`This plan is destructive in ${count(changing(plan, true) + (plan.destroys?.length ?? 0), "cluster")}`}>
        <Few items={steps} list>
          {(step) => (
            <>
              {step.action} <b>{objectName(step)}</b>: {step.note}
            </>
          )}
        </Few>
      </Notice>
    )
  );
}

export function waveText({ clusters, gate, batch, soak }: Api["Wave"]): string {
  return [count(clusters, "cluster"), gate && "after approval", batch < clusters && `${batch} at a time`, soak && `then a soak of ${soak}`]
    .filter(Boolean)
    .join(", ");
}

/** All that a plan does. */
export function PlanView({ plan }: { plan: Api["Plan"] }): ReactNode {
  const [blocked, dropped, done] = [plan.blocked ?? [], Object.entries(plan.dropped ?? {}), deeds(plan)];
  const groups = (plan.groups ?? []).toSorted((a, b) => Number(b.destructive) - Number(a.destructive));
  return (
    <Stack>
      <Destructive plan={plan} />
      <Takeovers plan={plan} />
      {blocked.length > 0 && (
        <Notice tone="bad" title={`Blocked: ${count(blocked.length, "cluster")}`}>
          <Reasons reasons={causes(blocked)} />
        </Notice>
      )}
      {plan.breaking?.map(({ template, changes, wouldBlock }) => (
        <Notice key={template} tone="warn" title={`Breaking changes in ${template}`}>
          <Few items={changes ?? []} list>
            {(change) => change}
          </Few>
          {wouldBlock && (
            <>
              These could not move to it as they are: <Reasons reasons={causes(wouldBlock)} />
            </>
          )}
        </Notice>
      ))}
      {plan.notices && (
        <Notice tone={plan.notices.some(({ kind }) => kind === "irreversible") ? "warn" : "busy"} title="Note">
          <Few items={plan.notices} list>
            {({ clusters, message }) => (
              <>
                {sentence(message)} <Names names={clusters} most={3} />
              </>
            )}
          </Few>
        </Notice>
      )}
      {dropped.length > 0 && (
        <Notice tone="warn" title="Out of this plan">
          <Reasons reasons={dropped} />
        </Notice>
      )}
      <Problems problems={plan.warnings} />
      {(done.length > 0 || plan.edits) && (
        <Card>
          <Facts facts={done.map(([deed, names]) => [deed, <Names names={names} />])} />
          {plan.records?.map((changes) => (
            <Records key={changes.catalog} changes={changes} />
          ))}
          {plan.edits && <Changes changes={plan.edits} />}
        </Card>
      )}
      <Few items={groups} most={groups.filter((group) => group.destructive).length + 10}>
        {({ clusters, changes }) => (
          <Card title={`In ${count(clusters?.length ?? 0, "cluster")}`}>
            <div>
              <Names names={clusters} />
            </div>
            <Changes changes={changes} whole={!!plan.takeovers} />
          </Card>
        )}
      </Few>
      <Few items={plan.steps ?? []} most={3}>
        {({ clusters, steps }) => (
          <Card title="On the machines">
            <div>
              <Names names={clusters} />
            </div>
            <ol className="plain">
              {steps?.map((step) => (
                <li key={step}>{step}</li>
              ))}
            </ol>
          </Card>
        )}
      </Few>
      {plan.waves && !plan.rollout && (
        <Card title="Waves">
          <Facts facts={plan.waves.map((wave) => [wave.name, waveText(wave)])} />
        </Card>
      )}
      {changing(plan) + plan.unchanged + blocked.length > 0 && (
        <Text c="dimmed">
          Objects change in {count(changing(plan), "cluster")}, and stay as they are in {plan.unchanged.toLocaleString("en")};{" "}
          {blocked.length.toLocaleString("en")} blocked.
        </Text>
      )}
    </Stack>
  );
}
