import {
  MutationCache,
  type Query,
  QueryCache,
  QueryClient,
  useMutation,
  type UseMutationResult,
  useQuery,
  type UseQueryResult,
} from "@tanstack/react-query";

import { api, type Api, isSignedOut, items, named, read, statusOf } from "./client";

/** Whoever is refused for want of a session asks who they are, and so finds out. */
function notice(error: Error): void {
  if (isSignedOut(error) && queryClient.getQueryState(["me"])?.status === "success")
    void queryClient.refetchQueries({ queryKey: ["me"] }, { cancelRefetch: false });
}

export const queryClient = new QueryClient({
  queryCache: new QueryCache({ onError: notice }),
  mutationCache: new MutationCache({ onError: notice }),
  defaultOptions: {
    // Loopback is there even if the browser thinks that it is offline.
    queries: {
      networkMode: "always",
      refetchOnWindowFocus: false,
      retry: (failures, error) => failures < 1 && (statusOf(error) ?? 500) >= 500,
    },
    mutations: { networkMode: "always" },
  },
});

/** Marks a query that the fleet's changes do not make stale. */
export const settled = { meta: { settled: true } };

/** Reads again all that is on the screen. A reading that is under way may be from before the change, so it ends first. */
export async function refresh(): Promise<void> {
  const unanswered = (error: Error | null): boolean => !!error && (statusOf(error) === undefined || isSignedOut(error));
  const predicate = ({ meta, state }: Query): boolean => !meta?.settled || unanswered(state.error);
  await queryClient.refetchQueries({ predicate, fetchStatus: "fetching" }, { cancelRefetch: false });
  await queryClient.invalidateQueries({ predicate }, { cancelRefetch: false });
}

/** A change on the server, after which the screen is brought up to date. */
export function useChange<Result, Input = void>(run: (input: Input) => Promise<Result>): UseMutationResult<Result, Error, Input> {
  return useMutation({ mutationFn: run, onSettled: () => void refresh() });
}

export function useTemplates(): UseQueryResult<Api["Template"][]> {
  return useQuery({ queryKey: ["templates"], queryFn: () => items(api.GET("/v1/templates")) });
}

export function useAddons(): UseQueryResult<Api["Addon"][]> {
  return useQuery({ queryKey: ["addons"], queryFn: () => items(api.GET("/v1/addons")) });
}

export function useCatalogs(): UseQueryResult<Api["Catalog"][]> {
  return useQuery({ queryKey: ["catalogs"], queryFn: () => items(api.GET("/v1/catalogs")) });
}

export function useCatalog(name: string): UseQueryResult<Api["Catalog"]> {
  return useQuery({ queryKey: ["catalog", name], queryFn: () => read(api.GET("/v1/catalogs/{name}", named(name))) });
}

export function useCluster(name: string): UseQueryResult<Api["Cluster"]> {
  return useQuery({ queryKey: ["cluster", name], queryFn: () => read(api.GET("/v1/clusters/{name}", named(name))) });
}

export function usePlan(id: string): UseQueryResult<Api["Plan"]> {
  return useQuery({ queryKey: ["plan", id], queryFn: () => read(api.GET("/v1/plans/{name}", named(id))) });
}

export function useProfiles(): UseQueryResult<Api["Profile"][]> {
  return useQuery({ queryKey: ["profiles"], queryFn: () => items(api.GET("/v1/profiles")) });
}

export function usePolicies(): UseQueryResult<Api["DocumentPolicy"][]> {
  return useQuery({ queryKey: ["policies"], queryFn: () => items(api.GET("/v1/policies")) });
}

export function useSources(): UseQueryResult<Api["GitSource"][]> {
  return useQuery({ queryKey: ["sources"], queryFn: () => items(api.GET("/v1/sources")) });
}

export function useSource(name: string): UseQueryResult<Api["GitSource"]> {
  return useQuery({ queryKey: ["source", name], queryFn: () => read(api.GET("/v1/sources/{name}", named(name))) });
}

/** Finds the sources that manage a document. Only a template can have more than one. */
export function useManaged(kind: Api["Managed"]["kind"], name: string | undefined): Api["Managed"][] {
  const query = useQuery({
    queryKey: ["managed", kind, name],
    queryFn: () => items(api.GET("/v1/managed", { params: { query: { kind, name } } })),
    enabled: !!name,
  });
  return query.data ?? [];
}

export function useWorkspaces(): UseQueryResult<Api["Workspace"][]> {
  return useQuery({ queryKey: ["workspaces"], queryFn: () => items(api.GET("/v1/workspaces")) });
}

type Editable = "template" | "catalog" | "profile" | "policy" | "source";

/** A stored document's YAML, or the text for a new one if there is no name. Only a template's version never changes. */
export function useDocument(kind: Editable, name: string | undefined, blank: string, version?: number): UseQueryResult<string> {
  return useQuery({
    queryKey: ["document", kind, name, version],
    queryFn: async () =>
      name ? (await read(api.GET("/v1/documents/{kind}/{name}", { params: { path: { kind, name }, query: { version } } }))).yaml : blank,
    gcTime: 0,
    ...(kind === "template" && settled),
  });
}
