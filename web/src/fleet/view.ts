import type { UseQueryOptions } from "@tanstack/react-query";

import { api, type Api, items } from "../api/client";
import { versionName } from "../ui/text";
import { type Condition, conditionOf, conditions } from "./condition";

/** A cluster as the fleet's page has it. */
export type Row = Api["Glance"] & {
  condition: Condition;
  runs: string;
  tags: string[];
};

function toRow(glance: Api["Glance"]): Row {
  const runs = versionName({ name: glance.template, version: glance.version });
  return { ...glance, condition: conditionOf(glance), runs, tags: glance.labels?.split(",").sort() ?? [] };
}

export function overview(selector: string | undefined): UseQueryOptions<Row[]> {
  return {
    queryKey: ["overview", selector],
    queryFn: async () => (await items(api.GET("/v1/overview", { params: { query: { selector } } }))).map(toRow),
    structuralSharing: false,
    staleTime: 2000,
  };
}

/** Finds the clusters whose name or labels hold each word, and that run a template or one version of it. */
export function narrow(rows: Row[], search = "", template?: string): Row[] {
  const words = search.toLowerCase().split(/\s+/).filter(Boolean);
  return rows.filter(
    (row) =>
      (!template || row.runs === template || row.template === template) &&
      words.every((word) => row.name.includes(word) || row.labels?.toLowerCase().includes(word)),
  );
}

const severity = Object.keys(conditions);
const compare = (a: string, b: string): number => (a < b ? -1 : a > b ? 1 : 0);

const orders: Record<string, (a: Row, b: Row) => number> = {
  state: (a, b) => severity.indexOf(a.condition) - severity.indexOf(b.condition),
  template: (a, b) => compare(a.template, b.template) || a.version - b.version,
  seen: (a, b) => compare(b.lastSeen ?? "", a.lastSeen ?? ""),
};

/** The rows come in name order, which also settles ties. */
export function sorted(rows: Row[], sort: string): Row[] {
  const order = orders[sort.replace("-", "")];
  const ascending = order ? rows.toSorted(order) : rows;
  return sort.startsWith("-") ? ascending.toReversed() : ascending;
}

const mostGroups = 12;

/** Groups by a label's value, or by template version if there is no label. The smallest of too many groups are joined. */
export function grouped(rows: Row[], label: string | undefined): [string, Row[]][] {
  const title = (row: Row): string => (label ? (row.tags.find((tag) => tag.startsWith(`${label}=`)) ?? `no ${label}`) : row.runs);
  const groups = [...Map.groupBy(rows, title)].sort(([, a], [, b]) => b.length - a.length);
  const rest = groups.length > mostGroups ? groups.splice(mostGroups - 1) : [];
  groups.sort(([a], [b]) => a.localeCompare(b, "en", { numeric: true }));
  return rest.length > 0 ? [...groups, [`${rest.length} more groups`, rest.flatMap(([, members]) => members)]] : groups;
}
