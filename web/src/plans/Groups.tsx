import { Button, Switch } from "@mantine/core";
import { type ReactNode, useState } from "react";

import type { Api } from "../api/client";
import { Few } from "../ui/Few";
import { Card } from "../ui/Page";
import { Names } from "../ui/Tags";
import { count, objectName } from "../ui/text";
import { Changes } from "./Changes";
import type { OpenObject } from "./ObjectDialog";
import { stayingIn, unitIn } from "./summary";

interface GroupProps {
  addon?: string;
  clusters: string[];
  changes: Api["PlanChange"][];
  whole: boolean;
  onOpen?: OpenObject;
}

/** Names an object as the group's first cluster has it, and forgets its names in clusters that have left the plan. */
function namedFor(clusters: Set<string>, first: string, change: Api["PlanChange"]): Api["PlanChange"] {
  const own = change.elsewhere?.[first]?.slice(change.kind.length + 1);
  const elsewhere = Object.fromEntries(Object.entries(change.elsewhere ?? {}).filter(([name]) => name !== first && clusters.has(name)));
  return own ? { ...change, namespace: "", name: own, elsewhere } : { ...change, elsewhere };
}

function ClusterGroup({ addon, clusters, changes, whole, onOpen }: GroupProps): ReactNode {
  const [all, setAll] = useState(false);
  const cluster = clusters[0]!;
  const members = new Set(clusters);
  const kept = changes
    .filter(({ action, folded }) => !folded || action !== "delete") // The review has each deletion, by its exact name.
    .map((change) => namedFor(members, cluster, change));
  const unfolded = kept
    .filter(({ folded }) => !folded)
    .map((change) => ({ ...change, fields: change.fields?.filter(({ folded }) => !folded) ?? [] }));
  return (
    <Card
      title={`${addon ? `Add-on ${addon} in` : "In"} ${count(clusters.length, "cluster")}`}
      actions={
        <>
          {kept.some(({ folded, fields }) => folded || fields?.some((field) => field.folded)) && (
            <Switch label="Also what is summed up above" checked={all} onChange={(event) => setAll(event.target.checked)} />
          )}
          {onOpen && (
            <Button size="xs" onClick={() => onOpen({ cluster })}>
              Open objects…
            </Button>
          )}
        </>
      }
    >
      <div>
        <Names names={clusters} />
      </div>
      <Changes
        changes={all ? kept : unfolded}
        whole={whole}
        onOpen={onOpen && ((change) => onOpen({ cluster, object: objectName(change) }))}
      />
    </Card>
  );
}

/** What the review has not told of each group of clusters. */
export function Groups({ plan, onOpen }: { plan: Api["Plan"]; onOpen?: OpenObject }): ReactNode {
  const groups = (plan.groups ?? [])
    .map((group) => ({ addon: group.addon, clusters: stayingIn(plan, group), changes: group.changes ?? [] }))
    .filter(({ clusters }) => clusters.length > 0);
  const opener = (addon: string | undefined): OpenObject | undefined =>
    onOpen && (({ cluster, object }) => onOpen({ cluster: unitIn(plan, cluster, addon), object }));
  return <Few items={groups}>{(group) => <ClusterGroup {...group} whole={!!plan.takeovers} onOpen={opener(group.addon)} />}</Few>;
}
