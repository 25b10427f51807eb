import { Link } from "@tanstack/react-router";
import type { ReactNode } from "react";

export function ClusterLink({ name }: { name: string }): ReactNode {
  return (
    <Link to="/clusters/$name" params={{ name }}>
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
