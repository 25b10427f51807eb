import { TagsInput, TextInput } from "@mantine/core";
import type { ReactNode } from "react";

import type { Api } from "../api/client";

export type AddonRole = Pick<Api["Binding"], "addon" | "namespaces">;

/** A role for one add-on must name its namespaces. */
export function isComplete({ addon, namespaces }: AddonRole): boolean {
  return !addon || !!namespaces?.length;
}

export function addonRoleText({ addon, namespaces }: AddonRole): string | undefined {
  return addon && `add-on ${addon}, in ${namespaces?.includes("*") ? "the whole cluster" : namespaces?.join(", ")}`;
}

/** Narrows a role down to one add-on, which need not exist yet. */
export function AddonRoleInputs({ value, onChange }: { value: AddonRole; onChange: (value: AddonRole) => void }): ReactNode {
  const { addon, namespaces } = value;
  return (
    <>
      <TextInput
        label="Only for the add-on"
        description="For the roles operator, author, approver and emergency. Leave it empty for the whole workspace."
        value={addon ?? ""}
        onChange={(event) => {
          const name = event.target.value.trim();
          onChange({ addon: name || undefined, namespaces: name ? namespaces : undefined });
        }}
      />
      {addon && (
        <TagsInput
          label="Namespaces"
          description="Those whose objects the holder may change. * is the whole cluster."
          placeholder="Type one, then Enter"
          withAsterisk
          value={namespaces ?? []}
          onChange={(namespaces) => onChange({ addon, namespaces })}
        />
      )}
    </>
  );
}
