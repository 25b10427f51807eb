import { Checkbox, Text, TextInput } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { useNavigate } from "@tanstack/react-router";
import { type ReactNode, useState } from "react";

import { api, type Api, named, read } from "../api/client";
import { Action } from "../ui/Action";
import { DestructiveSteps } from "./DestructiveSteps";
import { needsConfirmation, Replaces } from "./Outlook";
import { destructiveSteps, split } from "./summary";
import { Takeovers } from "./Takeovers";

interface DecisionProps {
  plan: Api["Plan"];
}

/** What can be done with a plan that has not begun. */
export function Decision({ plan }: DecisionProps): ReactNode {
  const waiting = plan.state === "WaitingForApproval";
  if (!waiting && plan.state !== "Proposed") return null;
  const possible = !plan.stale?.reason;
  return (
    <>
      <Reject plan={plan} />
      {plan.stale?.replan && <Replan plan={plan} />}
      {possible && (waiting ? <Approve plan={plan} /> : <Start plan={plan} />)}
    </>
  );
}

function Reject({ plan }: DecisionProps): ReactNode {
  const [reason, setReason] = useState("");
  return (
    <Action
      label="Reject"
      right="steer"
      question="Reject this plan?"
      onOpen={() => setReason("")}
      run={() => read(api.DELETE("/v1/plans/{name}", { params: { path: { name: plan.id }, query: { reason } } }))}
    >
      <Text>It changes nothing, and the records that it has reserved are free again.</Text>
      <TextInput
        label="Why"
        description={`${plan.author} will read this, with your name.`}
        data-autofocus
        value={reason}
        onChange={(event) => setReason(event.target.value)}
      />
    </Action>
  );
}

function Replan({ plan }: DecisionProps): ReactNode {
  const navigate = useNavigate();
  return (
    <Action
      label="Plan again"
      right="plan"
      variant="filled"
      question="Plan this again?"
      run={async () => {
        const made = await read(api.POST("/v1/plans/{name}/replan", named(plan.id)));
        const blocked = made.blocked?.[0];
        if (blocked && !made.id) throw new Error(`cluster ${blocked.cluster} is blocked: ${blocked.errors?.[0]?.message}`);
        if (!made.id) throw new Error("all is as this plan would make it, so it can be rejected");
        return made.id;
      }}
      onDone={(id) => void navigate({ to: "/plans/$id", params: { id } })}
    >
      <Text>The same request is planned against what is stored now. Read the new plan: it may take back what has changed since.</Text>
    </Action>
  );
}

function Start({ plan }: DecisionProps): ReactNode {
  const stale = split(plan).some(({ stale }) => stale);
  const skipBlocked = !!plan.blocked?.length || stale;
  const replace = needsConfirmation(plan);
  return (
    <Action
      label={skipBlocked ? `Start without the ${stale ? "stale" : "blocked"} clusters` : "Start"}
      right="steer"
      variant="filled"
      question={replace ? "Cancel someone else's change?" : undefined}
      danger={replace}
      run={() => read(api.POST("/v1/plans/{name}/start", { ...named(plan.id), body: { skipBlocked, replace } }))}
    >
      {split(plan).map((each) => (
        <Replaces key={each.id} plan={each} />
      ))}
    </Action>
  );
}

interface ApproveProps extends DecisionProps {
  wave?: { name: string; clusters: string[] };
}

function Approve({ plan, wave }: ApproveProps): ReactNode {
  const [understood, setUnderstood] = useState(false);
  const [noHooks, setNoHooks] = useState(false);
  const steps = destructiveSteps(plan, wave?.clusters);
  const destructive = steps.length > 0;
  const question = wave ? `Approve wave ${wave.name}?` : "Approve this plan?";
  return (
    <Action
      label={wave ? `Approve wave ${wave.name}` : "Approve"}
      right="approve"
      variant="filled"
      color={destructive ? "red" : undefined}
      question={destructive || !wave ? question : undefined}
      confirm="Approve"
      danger={destructive}
      ready={understood || !destructive}
      onOpen={() => {
        setUnderstood(false);
        setNoHooks(false);
      }}
      run={() => read(api.POST("/v1/plans/{name}/approve", { ...named(plan.id), body: { wave: wave?.name, noHooks } }))}
    >
      <DestructiveSteps plan={plan} wave={wave} />
      <Takeovers plan={plan} />
      <Text>{wave ? "Its clusters are released next." : "Its rollout begins at once."}</Text>
      {!wave && steps.some(({ action }) => action === "run") && (
        <Checkbox
          label="Delete the charts without running their delete hooks"
          checked={noHooks}
          onChange={(event) => setNoHooks(event.target.checked)}
        />
      )}
      {destructive && (
        <Checkbox
          label="I have read the destructive steps"
          checked={understood}
          onChange={(event) => setUnderstood(event.target.checked)}
        />
      )}
    </Action>
  );
}

/** Opens a gate. It appears only once the wave's clusters are known, since those decide whether it must ask. */
export function ApproveWave({ plan, name }: DecisionProps & { name: string }): ReactNode {
  const { data } = useQuery({ queryKey: ["gate", plan.id, name], queryFn: () => read(api.GET("/v1/rollouts/{name}", named(plan.id))) });
  const clusters = data?.clusters?.filter(({ wave, stage }) => wave === name && stage === "Pending").map((member) => member.name);
  return clusters && <Approve key={name} plan={plan} wave={{ name, clusters }} />;
}
