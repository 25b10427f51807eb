import type { ReactNode } from "react";

import type { Api } from "../api/client";
import { useManaged } from "../api/queries";
import { Notice } from "./State";

/** Finds out if a document comes from a Kubernetes resource. The server then refuses edits from here. */
export function useLock(kind: Api["Managed"]["kind"], name: string | undefined): Api["Managed"] | undefined {
  return useManaged(kind, name).find(({ resource }) => resource);
}

/** Says where a document comes from, if that makes it read-only. */
export function ReadOnly({ lock }: { lock: Api["Managed"] | undefined }): ReactNode {
  return (
    lock && (
      <Notice tone="away" title="Read-only: it is managed from Kubernetes">
        It comes from <code>{lock.resource?.name}</code>, by the source {lock.source}. Change it there.
        {lock.openRecords && " Its records are left to you."}
      </Notice>
    )
  );
}
