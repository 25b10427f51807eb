import { NativeSelect } from "@mantine/core";
import type { ReactNode } from "react";

import { useMay } from "../shell/identity";

/** Lets an admin of the whole installation turn from this workspace to that. */
export function Scope({ scope, onChange }: { scope: string | undefined; onChange: (scope: string) => void }): ReactNode {
  const data = [
    { value: "", label: "This workspace" },
    { value: "global", label: "The whole installation" },
  ];
  return (
    useMay("govern") && (
      <NativeSelect aria-label="Scope" data={data} value={scope ?? ""} onChange={(event) => onChange(event.target.value)} />
    )
  );
}
