import { Group, Text, TextInput } from "@mantine/core";
import { type ReactNode, use, useState } from "react";

import { api, type Api, read } from "../api/client";
import { useWorkspaces } from "../api/queries";
import { Identity } from "../shell/identity";
import { Action } from "../ui/Action";
import { Notice } from "../ui/State";

function useFreeze(): Api["Freeze"] | undefined {
  const { workspace } = use(Identity);
  return useWorkspaces().data?.find(({ name }) => name === workspace)?.freeze;
}

/** Stands above every page while the workspace is frozen. */
export function FreezeNotice(): ReactNode {
  const freeze = useFreeze();
  return (
    freeze && (
      <Group mb="md" wrap="nowrap" grow preventGrowOverflow={false}>
        <Notice tone="held" title={`This workspace is frozen until ${new Date(freeze.until).toLocaleString()}`}>
          {freeze.by}: {freeze.reason}
        </Notice>
      </Group>
    )
  );
}

export function FreezeButton(): ReactNode {
  const [reason, setReason] = useState("");
  const [until, setUntil] = useState("");
  if (useFreeze())
    return (
      <Action key="end" label="End the freeze" right="policy" question="End the freeze now?" run={() => read(api.DELETE("/v1/freeze"))}>
        <Text>The rollouts that wait for it go on at once.</Text>
      </Action>
    );
  return (
    <Action
      label="Freeze…"
      right="policy"
      question="Freeze this workspace?"
      confirm="Freeze"
      ready={!!reason.trim() && !!until}
      onOpen={() => {
        setReason("");
        setUntil("");
      }}
      run={() => read(api.PUT("/v1/freeze", { body: { reason, until: new Date(until).toISOString() } }))}
    >
      <Text>Rollouts wait, and go on by themselves afterwards. Emergencies, undos and renewals of certificates go ahead.</Text>
      <TextInput label="Why" required data-autofocus value={reason} onChange={(event) => setReason(event.target.value)} />
      <TextInput
        label="Until"
        description="In your time zone."
        type="datetime-local"
        required
        value={until}
        onChange={(event) => setUntil(event.target.value)}
      />
    </Action>
  );
}
