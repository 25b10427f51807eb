import type { ReactNode } from "react";

import { type Api, draftName } from "../api/client";
import { Few } from "./Few";
import { Notice } from "./State";
import { count } from "./text";

function place({ file, line, cluster, addon }: Api["Problem"]): string {
  return [file !== draftName && file, line > 0 && `line ${line}`, cluster && `cluster ${cluster}`, addon && `add-on ${addon}`]
    .filter(Boolean)
    .join(", ");
}

/** Lists the server's errors, and then its warnings. */
export function Problems({ problems }: { problems: Api["Problem"][] | null | undefined }): ReactNode {
  return [false, true].map((warning) => {
    const some = (problems ?? []).filter((problem) => !!problem.warning === warning);
    return (
      some.length > 0 && (
        <Notice key={String(warning)} tone={warning ? "warn" : "bad"} title={count(some.length, warning ? "warning" : "error")}>
          <Few items={some} list>
            {(problem) => (
              <>
                {place(problem) && <b>{place(problem)}: </b>}
                {problem.message}
              </>
            )}
          </Few>
        </Notice>
      )
    );
  });
}
