import { IconHistory, IconSearch } from "@tabler/icons-react";
import { getRouteApi } from "@tanstack/react-router";
import type { ReactNode } from "react";

import { api, type Api, read } from "../api/client";
import { usePages } from "../api/pages";
import { CommitSummary } from "../sources/Commit";
import { Few } from "../ui/Few";
import { PlanLink } from "../ui/links";
import { Empty, Loaded } from "../ui/Loaded";
import { Older } from "../ui/Older";
import { Page } from "../ui/Page";
import { QueryInput } from "../ui/QueryInput";
import { Table } from "../ui/Table";
import { Scope } from "./Scope";

const route = getRouteApi("/audit");

function inShort({ before, after, hidden }: Api["AuditChange"]): string {
  if (hidden) return "not shown";
  const text = [before, after]
    .filter((value) => value != null)
    .map((value) => JSON.stringify(value))
    .join(" → ");
  return (after == null ? `${text || "nothing"}${before == null ? "" : " → nothing"}` : text).replace(/(?<=^.{300}).+/s, "…");
}

export function AuditPage(): ReactNode {
  const [{ search, scope }, navigate] = [route.useSearch(), route.useNavigate()];
  const log = usePages(["audit", search, scope], (page) =>
    read(api.GET("/v1/audit", { params: { query: { ...page, search, global: !!scope } } })),
  );
  return (
    <Page
      title="Audit log"
      about="Who has changed what, from what. It holds no secret."
      actions={
        <>
          <QueryInput
            aria-label="Search"
            placeholder="A person, a name, a field…"
            leftSection={<IconSearch size={16} />}
            w={280}
            value={search}
            onChange={(search) => void navigate({ search: { search, scope }, replace: true })}
          />
          <Scope scope={scope} onChange={(scope) => void navigate({ search: { search, scope } })} />
        </>
      }
    >
      <Loaded query={log}>
        {(entries) =>
          entries.length === 0 ? (
            <Empty icon={IconHistory} title={search ? "Nothing matches" : "Nothing has happened yet"} />
          ) : (
            <Table
              label="Audit log"
              rows={entries}
              keyOf={({ id }) => id}
              columns={[
                {
                  title: "When",
                  width: 185,
                  cell: ({ at }) => (
                    <time dateTime={at}>
                      {new Date(at).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium", hour12: false })}
                    </time>
                  ),
                },
                { title: "Who", width: "14%", cell: ({ actor, address }) => <span title={address}>{actor}</span> },
                {
                  title: "What",
                  width: "25%",
                  cell: ({ action, kind, name, workspace, commit }) => (
                    <>
                      {action} {kind} <b>{name}</b> {scope && workspace && <span className="tag">{workspace}</span>}
                      {commit && <CommitSummary commit={commit} />}
                    </>
                  ),
                },
                {
                  title: "Changes",
                  cell: ({ changes }) => (
                    <Few items={(changes ?? []).filter(({ before, after, hidden }) => hidden || (before ?? after) != null)} most={3}>
                      {(change) => (
                        <div className="mono">
                          <span className="dim">{change.field}:</span> {inShort(change)}
                        </div>
                      )}
                    </Few>
                  ),
                },
                { title: "Plan", width: 130, cell: ({ plan }) => plan && (scope ? <code>{plan}</code> : <PlanLink id={plan} />) },
              ]}
            />
          )
        }
      </Loaded>
      <Older query={log} />
    </Page>
  );
}
