import { useQueries } from "@tanstack/react-query";

import { api, type Api, read, statusOf } from "../api/client";
import { settled } from "../api/queries";
import { type Edit, editOf } from "../form/edits";
import type { Entry, Item, Value } from "../form/values";
import { versionName } from "../ui/text";

type Version = Api["DocumentTemplateRef"];
type FieldMove = Api["FormFieldMove"];

/** An edit stays as it was typed, for the version that was chosen then. So no choice of another version can spoil it. */
export interface VersionedEdit extends Edit {
  version: Version;
}

interface MigratedEdits {
  /** Every migration has been read. Until then some edits are missing. */
  ready: boolean;
  error: Error | null;
  retry: () => void;
  /** The edits as the version knows them. Of two for a field, the later counts. */
  applied: Edit[];
  /** The edits that the version has no field for. */
  leftOut: Edit[];
  /** These return all the edits, with one field's replaced or taken out. */
  with: (entry: Entry, value: Value) => VersionedEdit[];
  without: (key: string) => VersionedEdit[];
}

async function readMigration(from: Version, to: Version): Promise<FieldMove[]> {
  const params = { path: to, query: { fromTemplate: from.name, from: from.version } };
  try {
    const { fields } = await read(api.GET("/v1/templates/{name}/versions/{version}/migration", { params }));
    return fields ?? [];
  } catch (error) {
    if (statusOf(error) === 404) return []; // One of the versions has been deleted.
    throw error;
  }
}

function moved(edit: Edit, { to, values = {} }: FieldMove): Edit {
  const text = (old: string): string => (Object.hasOwn(values, old) ? values[old]! : old);
  const item = (old: Item): Item => (typeof old === "string" ? text(old) : old);
  const { value } = edit;
  return { ...edit, key: to, value: Array.isArray(value) ? value.map(item) : typeof value === "string" ? text(value) : value };
}

/**
 * Reads a cluster's edits as one version's. They go where the server would take stored values,
 * and so to another template only if the cluster is stored. There, the edits made for that template come first.
 */
export function useMigratedEdits(all: VersionedEdit[], version: Version, stored: boolean): MigratedEdits {
  const isOwn = (edit: VersionedEdit): boolean => edit.version.name === version.name;
  const relevant = [...all.filter((edit) => stored && !isOwn(edit)), ...all.filter(isOwn)];
  const sources = new Map(relevant.map((edit) => [versionName(edit.version), edit.version]));
  sources.delete(versionName(version));
  const queries = useQueries({
    queries: [...sources.values()].map((from) => ({
      queryKey: ["migration", versionName(from), versionName(version)],
      queryFn: () => readMigration(from, version),
      ...settled,
    })),
  });
  const migrations = new Map([...sources.keys()].map((name, index) => [name, queries[index]?.data]));

  function migrate(edit: VersionedEdit): Edit | undefined {
    if (versionName(edit.version) === versionName(version)) return edit;
    const move = migrations.get(versionName(edit.version))?.find(({ from }) => from === edit.key);
    return move && moved(edit, move);
  }

  const missing = queries.filter(({ data }) => !data);
  return {
    ready: missing.length === 0,
    error: missing.find(({ error }) => error)?.error ?? null,
    retry: () => missing.forEach(({ refetch }) => void refetch()),
    applied: relevant.flatMap((edit) => migrate(edit) ?? []),
    leftOut: relevant.filter((edit) => !migrate(edit)),
    with: (entry, value) => [
      ...all.filter((edit) => !isOwn(edit) || migrate(edit)?.key !== entry.key),
      { ...editOf(entry, value), version },
    ],
    without: (key) => all.filter((edit) => migrate(edit)?.key !== key),
  };
}
