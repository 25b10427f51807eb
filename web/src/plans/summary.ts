import type { Api } from "../api/client";
import { count } from "../ui/text";

type Plan = Api["Plan"];

/** Leaves out the clusters that a plan goes on without. One that has ended unreleased is shown as it was planned. */
export function staying(plan: Plan, clusters: string[] | null | undefined): string[] {
  const ended = ["Superseded", "Discarded", "Expired", "Aborted"].includes(plan.state ?? "");
  return (clusters ?? []).filter((name) => ended || !plan.dropped?.[name]);
}

/** Counts the clusters whose objects change. */
export function changing(plan: Plan): number {
  return (plan.groups ?? []).reduce((sum, group) => sum + staying(plan, group.clusters).length, 0);
}

/** Tells it of a plan in a list too, which has no review. */
export function isDestructive(plan: Plan): boolean {
  return !!plan.destroys || (plan.groups ?? []).some((group) => group.destructive && staying(plan, group.clusters).length > 0);
}

/** Names the clusters that a plan changes and does not create, whether their objects change or only their specs. */
export function existing(plan: Plan): string[] {
  const created = new Set(plan.created);
  const all = [...(plan.groups ?? []).flatMap((group) => group.clusters ?? []), ...(plan.specOnly ?? [])];
  return staying(plan, all).filter((name) => !created.has(name));
}

/** Returns the destructive steps of the plan's review, each with its clusters; or only those in some clusters. */
export function destructiveSteps({ review }: Plan, only?: string[]): (Api["PlanEntry"] & { clusters: string[] })[] {
  const wanted = new Set(only);
  const scopes = (review?.scopes ?? []).map((names) => (only ? names?.filter((name) => wanted.has(name)) : names));
  const entries = review?.sections?.find(({ kind }) => kind === "destructive")?.entries ?? [];
  return entries.map((entry) => ({ ...entry, clusters: scopes[entry.scope] ?? [] })).filter(({ clusters }) => clusters.length > 0);
}

/** What a plan does besides changing objects, as deeds and the names that they are done to. */
export function deeds(plan: Plan): [string, string[]][] {
  const all: [string, string[] | null | undefined][] = [
    ["Stop, and take back what it has released", plan.undoes ? [`rollout ${plan.undoes}`] : undefined],
    ["Publish", plan.templates],
    ["Save catalog", plan.catalogs],
    ...(plan.records ?? []).flatMap(({ catalog, added, changed, archived }): typeof all => [
      [`Add to ${catalog}`, added],
      [`Change in ${catalog}`, changed],
      [`Archive from ${catalog}`, archived],
    ]),
    ["Save policy", plan.policies],
    ["Save profile", plan.profiles],
    ["Save Secret", plan.secrets],
    ["Create cluster", plan.created],
    ["Update the spec, and no object, of", plan.specOnly],
    ["Release as the backup has them", plan.unheld],
    ["Mark as its source's", plan.adopted?.map(({ kind, name }) => `${kind} ${name}`)],
    ...(plan.cancels ?? []).map(({ plan, clusters }): (typeof all)[number] =>
      clusters ? [`Take out of plan ${plan}`, clusters] : ["Cancel plan", [plan]],
    ),
    ["PRUNE", plan.pruned?.map(({ kind, name }) => `${kind} ${name}`)],
    ["DESTROY cluster", plan.destroys],
  ];
  return all.flatMap(([deed, names]) => (names?.length ? [[deed, names]] : []));
}

/** Says in a line what a plan is about. */
export function headline(plan: Plan): string {
  const [deed, names] = deeds(plan)[0] ?? [];
  const moved = existing(plan);
  if (plan.message) return plan.message;
  if (plan.undoes) return `Undo ${plan.undoes}`;
  if (plan.mends) return "Mend machines";
  if (plan.cause === "destroy" && plan.destroys) return `Destroy ${plan.destroys[0]}`;
  if (plan.takeovers) return `Take over ${count(plan.takeovers.flatMap(({ objects }) => objects ?? []).length, "object")} in ${moved[0]}`;
  if (moved.length > 0 || !names)
    return `${plan.cause === "upgrade" ? "Upgrade" : "Change"} ${moved.length === 1 ? moved[0] : count(moved.length, "cluster")}`;
  return `${deed} ${names[0]}${names.length > 1 ? ` and ${names.length - 1} more` : ""}`;
}

/** A rollout's state says more than its plan's. */
export function stateOf(plan: Plan): string {
  return plan.rollout?.state ?? plan.state ?? "";
}
