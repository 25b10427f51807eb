import { useQuery } from "@tanstack/react-query";

import { api, type Api, items } from "../api/client";
import { settled } from "../api/queries";

export type Source = Api["GitSource"];

export function refOf({ spec }: Source): string {
  return spec.ref || "main";
}

/**
 * The last commit that a source has applied. Once a newer one has come, the status has only its SHA,
 * so the rest is from a recent plan, if one has it.
 */
export function useAppliedCommit({ status: { commit: sha, head } }: Source): Api["Commit"] | undefined {
  const planned = useQuery({
    queryKey: ["commit", sha],
    queryFn: async () => {
      const plans = await items(api.GET("/v1/plans", { params: { query: { limit: 50 } } }));
      return plans.find(({ commit }) => commit?.sha === sha)?.commit ?? null;
    },
    enabled: !!sha && sha !== head?.sha,
    ...settled,
  });
  if (!sha) return undefined;
  return sha === head?.sha ? head : (planned.data ?? { sha });
}
