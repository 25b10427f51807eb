import type { ReactNode } from "react";

import type { Api } from "../api/client";
import { Few } from "../ui/Few";
import { ClusterLink } from "../ui/links";
import { Notice } from "../ui/State";
import { count, objectName } from "../ui/text";

/** Who loses which objects. Their live differences stand among the plan's changes. */
export function Takeovers({ plan: { takeovers } }: { plan: Api["Plan"] }): ReactNode {
  return (
    takeovers && (
      <Notice tone="warn" title="This plan takes objects over from other tools, in place">
        <Few items={takeovers} most={takeovers.length} list>
          {({ cluster, from, objects, restarts }) => (
            <>
              {count(objects?.length ?? 0, "object")} from <b>{from}</b>, in <ClusterLink name={cluster} />
              {restarts && (
                <div>
                  The pods of <b>{restarts.map(objectName).join(", ")}</b> restart.
                </div>
              )}
            </>
          )}
        </Few>
        Stop each of these tools first, or it may undo the changes or delete the objects.
      </Notice>
    )
  );
}
