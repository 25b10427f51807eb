import { useMutation, type UseMutationResult } from "@tanstack/react-query";
import { useEffect, useRef } from "react";

import { api, type Api, named, read, Refusal } from "../api/client";
import { useChange } from "../api/queries";

interface Proposal {
  planning: UseMutationResult<Api["Plan"], Error, Api["Change"]>;
  starting: UseMutationResult<Api["Plan"], Error, { id: string; body: Api["Start"] }>;
}

/** Plans each new request. A plan that is left behind unstarted is discarded, even if it comes late, so that nobody else starts it. */
export function useProposal(request: Api["Change"]): Proposal {
  const started = useRef<string>(undefined);
  const planning = useMutation({ mutationFn: (body: Api["Change"]) => read(api.POST("/v1/plans", { body })) });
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
  return { planning, starting };
}
