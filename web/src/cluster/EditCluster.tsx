import { useQuery } from "@tanstack/react-query";
import { getRouteApi } from "@tanstack/react-router";
import type { ReactNode } from "react";

import { api, type Api, named, read } from "../api/client";
import { useTemplates } from "../api/queries";
import { useMay } from "../shell/identity";
import { ManagedWarning } from "../sources/ManagedBy";
import { ClusterLink, PlanLink } from "../ui/links";
import { Forbidden, Loaded } from "../ui/Loaded";
import { Page } from "../ui/Page";
import { ReadOnly, useLock } from "../ui/ReadOnly";
import { Notice } from "../ui/State";
import { ClusterForm } from "./ClusterForm";

interface Editing {
  status: Api["Cluster"]["status"];
  base: Api["DocumentCluster"];
}

const route = getRouteApi("/clusters/$name/edit");

export function EditCluster(): ReactNode {
  const [{ name }, { template, version }, navigate] = [route.useParams(), route.useSearch(), route.useNavigate()];
  const [templates, edits, lock] = [useTemplates(), useMay("change"), useLock("cluster", name)];
  const stored = useQuery<Editing>({
    queryKey: ["editing", name, template, version],
    placeholderData: (earlier) => (earlier?.base.metadata.name === name ? earlier : undefined), // The form stays while the version changes.
    // The release is read first: if the cluster changes in between, the plan is refused rather than made from the older.
    queryFn: async () => {
      const { status, ...base } = await read(api.GET("/v1/clusters/{name}", named(name)));
      const query = { template: template ?? "", version: Number(version) };
      return { status, base: template ? await read(api.GET("/v1/clusters/{name}/moved", { params: { path: { name }, query } })) : base };
    },
  });
  return (
    <Page title={`Edit ${name}`} under={<ClusterLink name={name} />}>
      {edits ? (
        <Loaded query={templates}>
          {(all) => (
            <Loaded query={stored}>
              {({ status, base }) =>
                status.resource ? (
                  <ReadOnly lock={lock} />
                ) : (
                  <>
                    <ManagedWarning kind="cluster" name={name} />
                    {status.openPlan && (
                      <Notice tone="warn" title="Another change waits for this cluster">
                        Saving here takes the cluster out of plan <PlanLink id={status.openPlan} />.
                      </Notice>
                    )}
                    <ClusterForm
                      overtakes={!!status.openPlan}
                      key={name}
                      base={base}
                      moving={stored.isPlaceholderData}
                      release={status.release}
                      templates={all}
                      onVersion={(to) => void navigate({ search: { template: to?.name, version: to?.version.toString() }, replace: true })}
                    />
                  </>
                )
              }
            </Loaded>
          )}
        </Loaded>
      ) : (
        <Forbidden>Changing a cluster takes the role operator.</Forbidden>
      )}
    </Page>
  );
}
