import { Stack, Text } from "@mantine/core";
import type { ReactNode } from "react";

import { api, type Api, read } from "../api/client";
import { Action } from "../ui/Action";
import { Notice } from "../ui/State";

/** Someone who has lost access, and the tokens that come from them, if there are any. */
export interface Maker {
  name: string;
  made?: Api["MadeTokens"];
}

interface MadeTokensProps extends Maker {
  global: boolean;
  onChange: (maker: Maker) => void;
}

function listed(things: { name: string; workspace?: string }[]): string {
  return things.map(({ name, workspace }) => `${name} (${workspace ?? "global"})`).join(", ");
}

/** Names the tokens that outlive their maker's access, and offers to revoke them. */
export function MadeTokens({ name, made, global, onChange }: MadeTokensProps): ReactNode {
  const tokens = made?.revoked ? [] : (made?.tokens ?? []);
  const clusters = made?.agentTokens ?? [];
  if (tokens.length + clusters.length === 0) return null;
  return (
    <Notice tone="warn" title={`Tokens that come from ${name} still work`}>
      <Stack gap="xs" align="flex-start">
        {tokens.length > 0 && (
          <>
            <Text size="sm">{listed(tokens)}</Text>
            <Action
              label="Revoke these too"
              right="manage"
              question={`Revoke the tokens that come from ${name}?`}
              danger
              run={() => read(api.DELETE("/v1/tokens/{name}", { params: { path: { name }, query: { global, cascade: true } } }))}
              onDone={(found) => onChange({ name, made: found })}
            >
              <Text>Pipelines that use them are refused from now on: {listed(tokens)}.</Text>
            </Action>
          </>
        )}
        {clusters.length > 0 && <Text size="sm">Join these clusters again, and revoke their other agent tokens: {listed(clusters)}</Text>}
      </Stack>
    </Notice>
  );
}
