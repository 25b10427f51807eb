import type { ReactNode } from "react";

import { Few } from "./Few";

export function Tags({ tags }: { tags: string[] }): ReactNode {
  return tags.map((tag) => (
    <span key={tag} className="tag">
      {tag}
    </span>
  ));
}

export function labelTags(labels: Record<string, string> | undefined): string[] {
  return Object.entries(labels ?? {}).map(([key, value]) => `${key}=${value}`);
}

export function Names({ names, most = 8 }: { names: string[] | null | undefined; most?: number }): ReactNode {
  return (
    <Few items={names ?? []} most={most}>
      {(name) => <span className="tag">{name}</span>}
    </Few>
  );
}
