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

/** A link to another site, whose address somebody else has written. Unless that is http or https, only the children are shown. */
export function ExternalLink({ url, children }: { url: string | undefined; children: ReactNode }): ReactNode {
  if (!url || !/^https?:\/\//i.test(url)) return children;
  return (
    <a href={url} target="_blank" rel="noreferrer" className="external">
      {children}
    </a>
  );
}
