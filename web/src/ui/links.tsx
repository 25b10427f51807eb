import { Link } from "@tanstack/react-router";
import type { ReactNode } from "react";

/** It also takes CLUSTER/ADDON. */
export function ClusterLink({ name }: { name: string }): ReactNode {
  return (
    <Link to="/clusters/$name" params={{ name: name.split("/")[0]! }}>
      {name}
    </Link>
  );
}

export function PlanLink({ id }: { id: string }): ReactNode {
  return (
    <Link to="/plans/$id" params={{ id }} className="mono">
      {id}
    </Link>
  );
}
