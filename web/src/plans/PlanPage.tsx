import { Link, useParams } from "@tanstack/react-router";
import type { ReactNode } from "react";

import type { Api } from "../api/client";
import { usePlan } from "../api/queries";
import { AddonRights } from "../shell/AddonRights";
import { CommitDetails } from "../sources/Commit";
import { SourceLink } from "../sources/ManagedBy";
import { Facts } from "../ui/Facts";
import { Few } from "../ui/Few";
import { PlanLink } from "../ui/links";
import { Loaded } from "../ui/Loaded";
import { Card, Page } from "../ui/Page";
import { Notice, toneOf } from "../ui/State";
import { Names } from "../ui/Tags";
import { sentence, words } from "../ui/text";
import { Time } from "../ui/Time";
import { AddonPlanLinks, WithAddonPlans } from "./AddonPlans";
import { Decision } from "./Decision";
import { Reasons } from "./PlanView";
import { RolloutView } from "./RolloutView";
import { Steering } from "./Steering";
import { headline, stateOf } from "./summary";

export function PlanPage(): ReactNode {
  const { id } = useParams({ from: "/plans/$id" });
  const query = usePlan(id);
  const plan = query.data;
  return (
    <Page
      title={plan ? headline(plan) : "Plan"}
      under={<Link to="/plans">Plans</Link>}
      about={
        plan && (
          <>
            {plan.addon && <span className="tag">add-on {plan.addon}</span>}
            <code>{id}</code> by {plan.author}, <Time at={plan.createdAt} />
            {plan.approver && `; approved by ${plan.approver}`}
            {plan.emergency && "; an emergency"}
          </>
        )
      }
      actions={
        plan && (
          <AddonRights addon={plan.addon}>
            {plan.rollout ? <Steering plan={plan} rollout={plan.rollout} /> : <Decision key={id} plan={plan} />}
          </AddonRights>
        )
      }
    >
      <Loaded query={query}>
        {(plan) => (
          <>
            <Notice tone={toneOf(stateOf(plan))} title={words(stateOf(plan))}>
              <Standing plan={plan} />
            </Notice>
            {plan.stale && <Stale stale={plan.stale} />}
            {plan.commit && (
              <Card>
                <Facts
                  facts={[
                    ["Source", plan.source && <SourceLink name={plan.source} />],
                    ["Commit", <CommitDetails commit={plan.commit} />],
                  ]}
                />
              </Card>
            )}
            {plan.starts && !plan.addonPlans && <AddonPlanLinks ids={plan.starts} />}
            {plan.rollout && <RolloutView rollout={plan.rollout} />}
            <WithAddonPlans plan={plan} />
            {plan.rollout?.log && (
              <Card title="Who has steered it">
                <Few items={plan.rollout.log} list>
                  {(line) => line}
                </Few>
              </Card>
            )}
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Standing({ plan }: { plan: Api["Plan"] }): ReactNode {
  const { rollout, state, rejection } = plan;
  if (rollout)
    return (
      <>
        {rollout.reason && sentence(rollout.reason)}{" "}
        {rollout.undoneBy && (
          <>
            It is undone by <PlanLink id={rollout.undoneBy} />.
          </>
        )}
      </>
    );
  if (state === "Proposed")
    return (
      <>
        Nobody has started it. It expires <Time at={plan.expiresAt} />.
      </>
    );
  if (rejection)
    return (
      <>
        {rejection.by} rejected it <Time at={rejection.at} />
        {rejection.reason ? `: ${rejection.reason}` : "."}
      </>
    );
  if (state === "Discarded") return "It was rejected or given up, and has changed nothing. The audit log says by whom.";
  if (state !== "WaitingForApproval") return state === "Released" ? "All of it has been carried out." : "It has changed nothing.";
  return (
    <>
      Nothing changes until someone with the role approver agrees. It expires <Time at={plan.expiresAt} />.
      {plan.approvalReason && <div>It waits because {plan.approvalReason}.</div>}
      {plan.manual && (
        <div>
          In manual mode: <Names names={plan.manual} />
        </div>
      )}
    </>
  );
}

function Stale({ stale: { reason, clusters } }: { stale: Api["Staleness"] }): ReactNode {
  return (
    <Notice tone="warn" title="This plan is stale">
      {reason ? sentence(reason) : "It would go on without these clusters."}
      <Reasons reasons={Object.entries(clusters ?? {})} />
    </Notice>
  );
}
