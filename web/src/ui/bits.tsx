import { Button, CopyButton, Group } from "@mantine/core";
import { useForceUpdate, useInterval } from "@mantine/hooks";
import { Link } from "@tanstack/react-router";
import { Fragment, type ReactNode } from "react";

import { Few } from "./Few";

const relative = new Intl.RelativeTimeFormat("en", { numeric: "auto" });
const units = [
  ["year", 365 * 86400],
  ["month", 30 * 86400],
  ["day", 86400],
  ["hour", 3600],
  ["minute", 60],
] as const;

/** A moment as so long ago, or so far ahead. */
export function Time({ at }: { at: string | null | undefined }): ReactNode {
  useInterval(useForceUpdate(), 30_000, { autoInvoke: true });
  if (!at) return <span className="dim">never</span>;
  const seconds = (Date.parse(at) - Date.now()) / 1000;
  const unit = units.find(([, length]) => Math.abs(seconds) >= length);
  return (
    <time dateTime={at} title={new Date(at).toLocaleString()}>
      {unit ? relative.format(Math.round(seconds / unit[1]), unit[0]) : "just now"}
    </time>
  );
}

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

export function ClusterLink({ name }: { name: string }): ReactNode {
  return (
    <Link to="/clusters/$name" params={{ name }}>
      {name}
    </Link>
  );
}

export function PlanLink({ id }: { id: string }): ReactNode {
  return (
    <Link to="/plans/$id" params={{ id }} className="mono">
      {id}
    </Link>
  );
}

export function Names({ names, most = 8 }: { names: string[] | null | undefined; most?: number }): ReactNode {
  return (
    <Few items={names ?? []} most={most}>
      {(name) => <span className="tag">{name}</span>}
    </Few>
  );
}

/** Terms with what they are. Those that are nothing are left out. */
export function Facts({ facts }: { facts: [string, ReactNode][] }): ReactNode {
  return (
    <dl className="facts">
      {facts.map(
        ([term, fact], index) =>
          !!fact && (
            <Fragment key={index}>
              <dt>{term}</dt>
              <dd>{fact}</dd>
            </Fragment>
          ),
      )}
    </dl>
  );
}

/** Text to copy, such as a command. */
export function Snippet({ text, shown = text, label }: { text: string; shown?: string; label: string }): ReactNode {
  return (
    <Group gap="xs" align="flex-start" wrap="nowrap">
      <pre className="code" style={{ flex: 1 }} tabIndex={0} role="group" aria-label={label}>
        {shown}
      </pre>
      <CopyButton value={text}>
        {({ copied, copy }) => (
          <Button size="xs" mt={7} onClick={copy}>
            {copied ? "Copied" : "Copy"}
          </Button>
        )}
      </CopyButton>
    </Group>
  );
}

export function download(name: string, text: string): void {
  const href = URL.createObjectURL(new Blob([text]));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  URL.revokeObjectURL(href);
}
