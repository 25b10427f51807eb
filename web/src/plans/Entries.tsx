import { Anchor } from "@mantine/core";
import { IconAlertTriangle } from "@tabler/icons-react";
import { type ReactNode, useState } from "react";

import type { Api } from "../api/client";
import { Few } from "../ui/Few";
import { State } from "../ui/State";
import { Names } from "../ui/Tags";
import { count } from "../ui/text";
import { actionTones } from "./Changes";
import type { OpenObject } from "./ObjectDialog";

function Severe(): ReactNode {
  return <IconAlertTriangle className="severe" size={15} role="img" aria-label="High risk" />;
}

interface EntryProps {
  entry: Api["PlanEntry"];
  /** Left out if the section names them. */
  clusters?: string[];
  /** Puts the items on one line, since they are only names. */
  inline: boolean;
  /** Tells that the subject is a sentence. */
  prose: boolean;
  onOpen?: () => void;
}

function Entry({ entry: { action, subject, items, details, severe }, clusters, inline, prose, onOpen }: EntryProps): ReactNode {
  return (
    <div className="entry">
      <div>
        {action && <State tone={actionTones[action]}>{action}</State>}
        {severe && !items && <Severe />}
        {action && onOpen ? (
          <Anchor component="button" type="button" className="mono" ta="left" onClick={onOpen}>
            {subject}
          </Anchor>
        ) : (
          <span className={prose ? undefined : "mono"}>{subject}</span>
        )}
        {clusters && (
          <span>
            <Names names={clusters} most={3} />
          </span>
        )}
      </div>
      <div>
        {inline
          ? items?.map(({ text }) => text).join(", ")
          : items?.map(({ text, severe }) => (
              <div key={text}>
                {severe && <Severe />} {text}
              </div>
            ))}
        {details && (
          <details>
            <summary>Details</summary>
            <Few items={details} most={50} list>
              {(detail) => detail}
            </Few>
          </details>
        )}
      </div>
    </div>
  );
}

interface EntriesProps {
  section: Api["PlanSection"];
  scopes: Api["PlanReview"]["scopes"];
  onOpen?: OpenObject;
}

/** One section of a plan's review. Only the entries that the server has marked as extra wait to be asked for. */
export function Entries({ section: { kind, title, entries, more }, scopes, onOpen }: EntriesProps): ReactNode {
  const [all, setAll] = useState(false);
  const listed = (entries ?? []).filter((entry) => !entry.extra);
  const clustersOf = (entry: Api["PlanEntry"]): string[] => scopes?.[entry.scope] ?? [];
  const first = entries?.[0];
  if (!first) return null;
  const shared = entries.every((entry) => entry.scope === first.scope);
  return (
    <section className="card review" aria-label={title}>
      <header>
        <h2>{title}</h2>
        {shared && first.scope === 0 && kind !== "declared" && kind !== "addons" && clustersOf(first).length > 1 ? (
          <span className="dim">in all {count(clustersOf(first).length, "cluster")}</span>
        ) : (
          shared && (
            <span>
              {clustersOf(first).length > 3 && <span className="dim">in {count(clustersOf(first).length, "cluster")}: </span>}
              <Names names={clustersOf(first)} most={3} />
            </span>
          )
        )}
      </header>
      <div>
        <Few items={all ? entries : listed} most={listed.length + 100}>
          {(entry) => (
            <Entry
              entry={entry}
              clusters={shared ? undefined : clustersOf(entry)}
              inline={kind === "images" || kind === "restarts"}
              prose={["addons", "notes", "patches", "lookups", "created"].includes(kind)}
              onOpen={onOpen && (() => onOpen({ cluster: clustersOf(entry)[0]!, object: entry.subject }))}
            />
          )}
        </Few>
      </div>
      {more && !all && (
        <Anchor component="button" type="button" ta="left" onClick={() => setAll(true)}>
          {more}
        </Anchor>
      )}
    </section>
  );
}
