import type { Api } from "../api/client";
import { count, objectName, subjectOf, unitName } from "../ui/text";

type Plan = Api["Plan"];

/** Leaves out the clusters that a plan goes on without. One that has ended unreleased is shown as it was planned. */
export function staying(plan: Plan, clusters: string[] | null | undefined): string[] {
  const ended = ["Superseded", "Discarded", "Expired", "Aborted"].includes(plan.state ?? "");
  return (clusters ?? []).filter((name) => ended || !plan.dropped?.[name]);
}

/** Returns a plan without the plans of add-ons that were made with it, and then each of those. */
export function split(plan: Plan): [Plan, ...Plan[]] {
  const others = plan.addonPlans ?? [];
  const own = <Item>(listOf: (plan: Plan) => Item[] | null | undefined): Item[] => {
    const all = listOf(plan) ?? [];
    return all.slice(0, all.length - others.flatMap((other) => listOf(other) ?? []).length);
  };
  return [{ ...plan, addonPlans: undefined, groups: own(({ groups }) => groups), blocked: own(({ blocked }) => blocked) }, ...others];
}

/** Names a cluster, or an add-on in it, as a plan does. The plan's own add-on goes without saying. */
export function unitIn(plan: Plan, cluster: string, addon: string | undefined): string {
  return unitName(cluster, addon === plan.addon ? undefined : addon);
}

/** Returns the clusters of a group that the plan goes on with. */
export function stayingIn(plan: Plan, { clusters, addon }: Api["PlanGroup"]): string[] {
  return (clusters ?? []).filter((cluster) => staying(plan, [unitIn(plan, cluster, addon)]).length > 0);
}

/** Finds whether an object that a plan changes in a cluster is the cluster's own or an add-on's. */
export function unitWith(plan: Plan, cluster: string, object: string | undefined): string {
  const groups = (plan.groups ?? []).filter(({ clusters }) => clusters?.includes(cluster));
  const has = (change: Api["PlanChange"]): boolean => (change.elsewhere?.[cluster] ?? objectName(change)) === object;
  const group = groups.find(({ changes }) => changes?.some(has)) ?? groups[0];
  return group ? unitIn(plan, cluster, group.addon) : cluster;
}

/** Counts the clusters whose objects change. */
export function changing(plan: Plan): number {
  return new Set((plan.groups ?? []).flatMap((group) => stayingIn(plan, group))).size;
}

export function needsApproval(plan: Plan): boolean {
  return destructiveSteps(plan).length > 0 || !!plan.manual || !!plan.overwrites || !!plan.approvalReason;
}

/** Tells it of a plan in a list too, which has no review. */
export function isDestructive(plan: Plan): boolean {
  return !!plan.destroys || (plan.groups ?? []).some((group) => group.destructive && stayingIn(plan, group).length > 0);
}

/** Names the clusters that a plan changes and does not create, whether their objects change or only their specs. */
export function existing(plan: Plan): string[] {
  const created = new Set(plan.created);
  const all = [...(plan.groups ?? []).flatMap((group) => stayingIn(plan, group)), ...staying(plan, plan.specOnly)];
  return [...new Set(all)].filter((name) => !created.has(name));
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
  const withObjects = new Set(plan.groups?.flatMap(({ clusters }) => clusters ?? [])); // Also by an add-on that follows its labels.
  const all: [string, string[] | null | undefined][] = [
    ["Stop, and take back what it has released", plan.undoes ? [`rollout ${plan.undoes}`] : undefined],
    ["Publish", plan.templates],
    ["Save catalog", plan.catalogs],
    ...(plan.records ?? []).flatMap(({ catalog, added, changed, archived }): typeof all => [
      [`Add to ${catalog}`, added],
      [`Change in ${catalog}`, changed],
      [`Archive from ${catalog}`, archived],
    ]),
    ["Save add-on", plan.addons],
    ["Save policy", plan.policies],
    ["Save profile", plan.profiles],
    ["Save Secret", plan.secrets],
    ["Save source", plan.sources],
    ["Create cluster", plan.created],
    ["Update the spec, and no object, of", plan.specOnly?.filter((name) => !withObjects.has(name))],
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

/** Tells if a plan would do nothing at all. */
export function isIdle(plan: Plan): boolean {
  return changing(plan) + deeds(plan).length + (plan.blocked?.length ?? 0) === 0 && !plan.id;
}

function addonHeadline({ addon, addonChanges, cause }: Plan): string {
  const clusters = (addonChanges ?? []).flatMap(({ clusters }) => clusters ?? []);
  const where = clusters.length === 1 ? clusters[0] : count(clusters.length, "cluster");
  const only = (action: string): boolean => !!addonChanges?.every((change) => change.action === action);
  if (only("install")) return `Install ${addon} in ${where}`;
  if (only("remove")) return `Remove ${addon} from ${where}`;
  return `${cause === "upgrade" ? "Upgrade" : "Change"} ${addon} in ${where}`;
}

/** Says in a line what a plan is about. */
export function headline(plan: Plan): string {
  const [deed, names] = deeds(plan)[0] ?? [];
  const moved = existing(plan);
  if (plan.message) return plan.message;
  if (subjectOf(plan.commit)) return subjectOf(plan.commit);
  if (plan.undoes) return `Undo ${plan.undoes}`;
  if (plan.mends) return "Mend machines";
  if (plan.cause === "destroy" && plan.destroys) return `Destroy ${plan.destroys[0]}`;
  if (plan.takeovers) return `Take over ${count(plan.takeovers.flatMap(({ objects }) => objects ?? []).length, "object")} in ${moved[0]}`;
  if (plan.addon && plan.addonChanges) return addonHeadline(plan);
  if (moved.length > 0 || !names)
    return `${plan.cause === "upgrade" ? "Upgrade" : "Change"} ${moved.length === 1 ? moved[0] : count(moved.length, "cluster")}`;
  return `${deed} ${names[0]}${names.length > 1 ? ` and ${names.length - 1} more` : ""}`;
}

/** A rollout's state says more than its plan's. */
export function stateOf(plan: Plan): string {
  return plan.rollout?.state ?? plan.state ?? "";
}
