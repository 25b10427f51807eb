import { Stack, Title } from "@mantine/core";
import type { ReactNode } from "react";

import type { Api } from "../api/client";
import { Changes } from "../plans/Changes";

/** The objects that are left to other tools, each with what taking it over would change now. */
export function Unadopted({ objects }: { objects: Api["ObjectStatus"][] }): ReactNode {
  const changes = objects.flatMap(({ kind, namespace, name, takeover }): Api["PlanChange"][] =>
    takeover ? [{ action: "update", kind, namespace, name, destructive: false, fields: takeover.fields ?? [], note: note(takeover) }] : [],
  );
  return (
    changes.length > 0 && (
      <Stack gap="xs">
        <Title order={2}>Left to other tools</Title>
        <Changes changes={changes} />
      </Stack>
    )
  );
}

function note({ from, restarts, omitted, refusal }: Api["Takeover"]): string {
  return [`managed by ${from}`, restarts && "its pods would restart", omitted && `${omitted} more fields are not shown`, refusal]
    .filter(Boolean)
    .join("; ");
}
