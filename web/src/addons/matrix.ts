import type { UseQueryOptions } from "@tanstack/react-query";

import { api, type Api, items, named, read, statusOf } from "../api/client";
import { type Condition, conditionOf } from "../fleet/condition";
import type { Row } from "../fleet/view";

/** An add-on, with what it has in each cluster by the cluster's name. */
export interface Column {
  name: string;
  addon: Api["Addon"];
  states: Map<string, Api["AddonInCluster"]>;
  exceptions: Map<string, Api["AddonException"]>;
}

/** A row of the matrix: one cluster, those that a selector finds, or with neither the whole fleet. */
export interface Slice {
  title: string;
  clusters: Row[];
  cluster?: string;
  selector?: string;
}

export interface Cell {
  installed: (Api["AddonInCluster"] & { condition: Condition })[];
  exceptions: Api["AddonException"][];
}

/** Returns no column for an add-on that has gone since it was listed. */
async function readColumn(name: string): Promise<Column[]> {
  try {
    const addon = await read(api.GET("/v1/addons/{name}", named(name)));
    const states = new Map(addon.status.clusters?.map((state) => [state.cluster, state]));
    const exceptions = new Map(addon.status.exceptions?.map((exception) => [exception.cluster, exception]));
    return [{ name, addon, states, exceptions }];
  } catch (error) {
    if (statusOf(error) === 404) return [];
    throw error;
  }
}

export const addonColumns: UseQueryOptions<Column[]> = {
  queryKey: ["matrix"],
  queryFn: async () => {
    const listed = await items(api.GET("/v1/addons"));
    return (await Promise.all(listed.map(({ metadata }) => readColumn(metadata.name)))).flat();
  },
  structuralSharing: false,
};

/** Makes a row of each value of a label, or of each cluster if there is no label. */
export function slices(rows: Row[], label: string | undefined): Slice[] {
  if (!label) return rows.map((row) => ({ title: row.name, clusters: [row], cluster: row.name }));
  const byTag = Map.groupBy(rows, (row) => row.tags.find((tag) => tag.startsWith(`${label}=`)));
  return [...byTag]
    .map(([tag, clusters]) => ({ title: tag ?? `no ${label}`, clusters, selector: tag ?? `!${label}` }))
    .sort((a, b) => a.title.localeCompare(b.title, "en", { numeric: true }));
}

export function cellOf({ states, exceptions }: Column, { clusters }: Slice): Cell {
  const installed = clusters.flatMap((row) => {
    const state = states.get(row.name);
    if (!state) return [];
    return [{ ...state, condition: conditionOf({ ...row, sync: state.sync, health: state.health, infrastructure: "Attached" }) }];
  });
  return { installed, exceptions: clusters.flatMap(({ name }) => exceptions.get(name) ?? []) };
}

/** Says in a few words what a cluster's own settings do. */
export function settingsText({ enabled, version }: Api["AddonSettings"]): string {
  if (enabled === false) return "turned off";
  return version ? `pinned to v${version}` : "with own settings";
}
