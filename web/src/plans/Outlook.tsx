import type { ReactNode } from "react";

import type { Api } from "../api/client";
import { Facts } from "../ui/Facts";
import { Few } from "../ui/Few";
import { PlanLink } from "../ui/links";
import { Card } from "../ui/Page";
import { Notice } from "../ui/State";
import { Names } from "../ui/Tags";
import { count } from "../ui/text";
import { split } from "./summary";

export function waveText({ clusters, gate, opensAt, batch, soak }: Api["Wave"]): string {
  return [
    count(clusters, "cluster"),
    gate && "after approval",
    opensAt && `in a window that next opens on ${new Date(opensAt).toLocaleString()}`,
    batch < clusters && `${batch} at a time`,
    soak && `then a soak of ${soak}`,
  ]
    .filter(Boolean)
    .join(", ");
}

export function needsConfirmation(plan: Api["Plan"]): boolean {
  return split(plan).some(({ replaces }) => replaces?.some(({ confirm }) => confirm));
}

function WaitingPlans({ plans }: { plans: Api["WaitingPlan"][] }): ReactNode {
  return (
    <ul className="plain">
      {plans.map(({ plan, author, clusters }) => (
        <li key={plan}>
          Plan <PlanLink id={plan} /> of {author} {clusters && <Names names={clusters} />}
        </li>
      ))}
    </ul>
  );
}

/** The waiting plans that a plan would take clusters from. */
export function Replaces({ plan }: { plan: Api["Plan"] }): ReactNode {
  return (
    plan.replaces && (
      <Notice tone="warn" title="It replaces changes that wait">
        They are cancelled when this plan starts, even if it is then rejected.
        <WaitingPlans plans={plan.replaces} />
      </Notice>
    )
  );
}

/** What a plan would meet on its way: other plans, failing clusters and its waves. */
export function Outlook({ plan }: { plan: Api["Plan"] }): ReactNode {
  const { keeps, continues, failing, freeze, watched, waves, canary } = plan;
  return (
    <>
      <Replaces plan={plan} />
      {keeps && (
        <Notice tone="busy" title="It goes ahead of changes that wait">
          None of those goes with it. They keep waiting, and get this change too.
          <WaitingPlans plans={keeps} />
        </Notice>
      )}
      {continues && (
        <Notice tone="busy" title="Older plans carry a part of this commit">
          They go on as they are, with their soaks and approvals.
          <Few items={continues} list>
            {(id) => <PlanLink id={id} />}
          </Few>
        </Notice>
      )}
      {failing && (
        <Notice tone="warn" title="Failing already">
          Only objects that this plan changes in no cluster are excused. <Names names={failing} />
        </Notice>
      )}
      {freeze && !plan.rollout && (
        <Notice tone="held" title={`Nothing is released before ${new Date(freeze.until).toLocaleString()}`}>
          {freeze.by} has frozen the workspace: {freeze.reason}
        </Notice>
      )}
      {waves && !plan.rollout && (
        <Card title="Waves">
          <Facts
            facts={[
              ...(watched ?? []).map(({ name, clusters }): [string, ReactNode] => [
                `Watched first, in ${name}`,
                <Names names={clusters} />,
              ]),
              ...waves.map((wave, index): [string, ReactNode] => [
                wave.name,
                canary && index === 0 ? <Names names={canary} /> : waveText(wave),
              ]),
            ]}
          />
        </Card>
      )}
    </>
  );
}
