import { Text, TextInput } from "@mantine/core";
import { type ReactNode, useState } from "react";

import { api, type Api, named, read } from "../api/client";
import { useMay } from "../shell/identity";
import { Action } from "../ui/Action";
import { ApproveWave } from "./Decision";
import { ReviewButton } from "./Review";

function Abort({ id }: { id: string }): ReactNode {
  const [reason, setReason] = useState("");
  return (
    <Action
      label="Abort"
      right="steer"
      question="Abort this rollout?"
      danger
      onOpen={() => setReason("")}
      run={() => read(api.POST("/v1/rollouts/{name}/abort", { ...named(id), body: { reason } }))}
    >
      <Text>The clusters that have the change keep it, and the others never get it.</Text>
      <TextInput label="Why" data-autofocus value={reason} onChange={(event) => setReason(event.target.value)} />
    </Action>
  );
}

/** What can be done with a rollout. */
export function Steering({ plan, rollout: { id, state, wave, endedAt } }: { plan: Api["Plan"]; rollout: Api["Rollout"] }): ReactNode {
  const [steers, params] = [useMay("steer"), named(id)];
  const resume = (force: boolean) => () => read(api.POST("/v1/rollouts/{name}/resume", { ...params, body: { force } }));
  const stopped = state === "Paused" || state === "Halted";
  return (
    <>
      {steers && state !== "Undone" && <ReviewButton label="Undo…" title={`Undo rollout ${id}`} verb="Undo" change={{ undo: id }} />}
      {!endedAt && <Abort id={id} />}
      {state === "Halted" && (
        <Action label="Force on" right="approve" question="Go on without the failed clusters?" danger run={resume(true)}>
          <Text>The change spreads although it has failed in those.</Text>
        </Action>
      )}
      {stopped && <Action label="Resume" right="steer" variant="filled" run={resume(false)} />}
      {!endedAt && !stopped && <Action label="Pause" right="steer" run={() => read(api.POST("/v1/rollouts/{name}/pause", params))} />}
      {state === "WaitingForApproval" && wave && <ApproveWave plan={plan} name={wave} />}
    </>
  );
}
