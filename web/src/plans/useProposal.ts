import { useMutation, type UseMutationResult } from "@tanstack/react-query";
import { useEffect, useRef, useState } from "react";

import { api, type Api, named, read, Refusal } from "../api/client";
import { withProgress } from "../api/progress";
import { useChange } from "../api/queries";

interface Proposal {
  planning: UseMutationResult<Api["Plan"], Error, Api["Change"]>;
  /** Is set once the server has told how far the plan of the newest request has come. */
  progress: Api["Progress"] | undefined;
  starting: UseMutationResult<Api["Plan"], Error, { id: string; body: Api["Start"] }>;
}

/** Plans each new request. A plan that is left behind unstarted is discarded, even if it comes late, so that nobody else starts it. */
export function useProposal(request: Api["Change"]): Proposal {
  const started = useRef<string>(undefined);
  const [counts, setCounts] = useState(new Map<Api["Change"], Api["Progress"]>()); // An earlier request may still be under way.
  const planning = useMutation({
    mutationFn: (body: Api["Change"]) => {
      const report = (progress: Api["Progress"]): void => setCounts((others) => new Map(others).set(body, progress));
      return read(api.POST("/v1/plans", { body, ...withProgress(report) }));
    },
  });
  const starting = useChange(({ id, body }: { id: string; body: Api["Start"] }) => {
    started.current = id;
    return read(api.POST("/v1/plans/{name}/start", { ...named(id), body })).catch((error: unknown) => {
      if (error instanceof Refusal) started.current = undefined; // After any other error it may have started.
      throw error;
    });
  });
  const [plan, forget] = [planning.mutateAsync, starting.reset];
  useEffect(() => {
    forget();
    const planned = plan(request).catch(() => undefined); // The mutation has the error.
    const discard = async (): Promise<void> => {
      const id = (await planned)?.id;
      if (id && id !== started.current) await api.DELETE("/v1/plans/{name}", named(id));
    };
    return () => void discard().catch(() => undefined); // Then it expires.
  }, [request, plan, forget]);
  return { planning, progress: counts.get(request), starting };
}
