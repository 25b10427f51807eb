import { Checkbox, Text } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { Link, useParams } from "@tanstack/react-router";
import { type ReactNode, useState } from "react";

import { api, type Api, named, read } from "../api/client";
import { useMay } from "../shell/identity";
import { Action } from "../ui/Action";
import { Few } from "../ui/Few";
import { PlanLink } from "../ui/links";
import { Loaded } from "../ui/Loaded";
import { Card, Page } from "../ui/Page";
import { Notice, toneOf } from "../ui/State";
import { Names } from "../ui/Tags";
import { sentence, words } from "../ui/text";
import { Time } from "../ui/Time";
import { DestructiveSteps } from "./DestructiveSteps";
import { PlanView } from "./PlanView";
import { ReviewButton } from "./Review";
import { RolloutView } from "./RolloutView";
import { destructiveSteps, headline, stateOf } from "./summary";
import { Takeovers } from "./Takeovers";

export function PlanPage(): ReactNode {
  const { id } = useParams({ from: "/plans/$id" });
  const query = useQuery({ queryKey: ["plan", id], queryFn: () => read(api.GET("/v1/plans/{name}", named(id))) });
  const plan = query.data;
  return (
    <Page
      title={plan ? headline(plan) : "Plan"}
      under={<Link to="/plans">Plans</Link>}
      about={
        plan && (
          <>
            <code>{id}</code> by {plan.author}, <Time at={plan.createdAt} />
            {plan.approver && `; approved by ${plan.approver}`}
            {plan.emergency && "; an emergency"}
          </>
        )
      }
      actions={plan && (plan.rollout ? <Steering rollout={plan.rollout} /> : <Decision key={id} plan={plan} />)}
    >
      <Loaded query={query}>
        {(plan) => (
          <>
            <Notice tone={toneOf(stateOf(plan))} title={words(stateOf(plan))}>
              <Standing plan={plan} />
            </Notice>
            {plan.rollout && <RolloutView rollout={plan.rollout} />}
            <PlanView plan={plan} />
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
  const { rollout, state } = plan;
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

function Decision({ plan }: { plan: Api["Plan"] }): ReactNode {
  const [understood, setUnderstood] = useState(false);
  const destructive = destructiveSteps(plan).length > 0;
  const waiting = plan.state === "WaitingForApproval";
  if (!waiting && plan.state !== "Proposed") return null;
  return (
    <>
      <Action label="Reject" right="steer" question="Reject this plan?" run={() => read(api.DELETE("/v1/plans/{name}", named(plan.id)))}>
        <Text>It changes nothing, and the records that it has reserved are free again.</Text>
      </Action>
      {waiting ? (
        <Action
          label="Approve"
          right="approve"
          variant="filled"
          color={destructive ? "red" : undefined}
          question="Approve this plan?"
          danger={destructive}
          ready={understood || !destructive}
          onOpen={() => setUnderstood(false)}
          run={() => read(api.POST("/v1/plans/{name}/approve", { ...named(plan.id), body: {} }))}
        >
          <DestructiveSteps plan={plan} />
          <Takeovers plan={plan} />
          <Text>Its rollout begins at once.</Text>
          {destructive && (
            <Checkbox
              label="I have read the destructive steps"
              checked={understood}
              onChange={(event) => setUnderstood(event.target.checked)}
            />
          )}
        </Action>
      ) : (
        <Action
          label={plan.blocked?.length ? "Start without the blocked clusters" : "Start"}
          right="steer"
          variant="filled"
          run={() => read(api.POST("/v1/plans/{name}/start", { ...named(plan.id), body: { skipBlocked: !!plan.blocked?.length } }))}
        />
      )}
    </>
  );
}

function Steering({ rollout: { id, state, wave, endedAt } }: { rollout: Api["Rollout"] }): ReactNode {
  const [steers, params] = [useMay("steer"), named(id)];
  const resume = (force: boolean) => () => read(api.POST("/v1/rollouts/{name}/resume", { ...params, body: { force } }));
  const stopped = state === "Paused" || state === "Halted";
  return (
    <>
      {steers && state !== "Undone" && <ReviewButton label="Undo…" title={`Undo rollout ${id}`} verb="Undo" change={{ undo: id }} />}
      {!endedAt && (
        <Action
          label="Abort"
          right="steer"
          question="Abort this rollout?"
          danger
          run={() => read(api.POST("/v1/rollouts/{name}/abort", params))}
        >
          <Text>The clusters that have the change keep it, and the others never get it.</Text>
        </Action>
      )}
      {state === "Halted" && (
        <Action label="Force on" right="approve" question="Go on without the failed clusters?" danger run={resume(true)}>
          <Text>The change spreads although it has failed in those.</Text>
        </Action>
      )}
      {stopped && <Action label="Resume" right="steer" variant="filled" run={resume(false)} />}
      {!endedAt && !stopped && <Action label="Pause" right="steer" run={() => read(api.POST("/v1/rollouts/{name}/pause", params))} />}
      {state === "WaitingForApproval" && (
        <Action
          label={`Approve wave ${wave}`}
          right="approve"
          variant="filled"
          run={() => read(api.POST("/v1/plans/{name}/approve", { ...params, body: { wave } }))}
        />
      )}
    </>
  );
}
