import { NativeSelect } from "@mantine/core";
import type { ReactNode } from "react";

import type { Api } from "../api/client";
import { versionName } from "../ui/text";

type Ref = Api["DocumentTemplateRef"];

export function refOf(template: Api["Template"]): Ref {
  return { name: template.metadata.name, version: template.spec.version };
}

/** Returns the newest version of a template that a cluster can move to. */
export function newest(templates: Api["Template"][], name: string): Ref | undefined {
  const found = templates.findLast(({ metadata, status }) => metadata.name === name && !status.withdrawn);
  return found && refOf(found);
}

interface VersionSelectProps {
  label: string;
  templates: Api["Template"][];
  value: Ref | undefined;
  error?: string;
  onChange: (version: Ref) => void;
}

export function VersionSelect({ label, templates, value, error, onChange }: VersionSelectProps): ReactNode {
  const find = (name: string | undefined): Api["Template"] | undefined =>
    templates.find((template) => versionName(refOf(template)) === name);
  const chosen = value && versionName(value);
  const groups = [...Map.groupBy(templates, ({ metadata }) => metadata.name)].map(([group, versions]) => ({
    group,
    items: versions.toReversed().map((template) => {
      const [value, withdrawn] = [versionName(refOf(template)), template.status.withdrawn];
      return { value, label: withdrawn ? `${value} (withdrawn)` : value, disabled: withdrawn };
    }),
  }));
  return (
    <NativeSelect
      label={label}
      description={find(chosen)?.spec.comment}
      error={error}
      data={chosen ? groups : [{ value: "", label: "Choose one" }, ...groups]}
      value={chosen ?? ""}
      onChange={(event) => onChange(refOf(find(event.target.value)!))}
    />
  );
}
