import { Anchor, Stack, Text } from "@mantine/core";
import { IconAlertOctagon } from "@tabler/icons-react";
import { structuredPatch } from "diff";
import type { ReactNode } from "react";

import type { Api } from "../api/client";
import { Few } from "../ui/Few";
import { Lines } from "../ui/Lines";
import { State } from "../ui/State";
import { objectName } from "../ui/text";

function asText(value: unknown): string {
  if (value == null) return "";
  return typeof value === "string" && value.includes("\n") ? value : JSON.stringify(value, null, 2);
}

function compare(before: unknown, after: unknown): string[] {
  const [from, to] = [asText(before), asText(after)];
  const marked = (sign: string, text: string): string[] => (text ? text.split("\n").map((line) => sign + line) : []);
  const patch = structuredPatch("", "", from && `${from}\n`, to && `${to}\n`, "", "", { context: 2, timeout: 100 });
  return (
    patch?.hunks.flatMap((hunk, index) => (index > 0 ? ["@ …", ...hunk.lines] : hunk.lines)) ?? [...marked("-", from), ...marked("+", to)]
  );
}

interface DifferenceProps {
  label: string;
  before?: unknown;
  after?: unknown;
  hidden?: boolean;
  others?: Api["PlanExample"][] | null;
}

/** One field's change. */
export function Difference({ label, before, after, hidden, others }: DifferenceProps): ReactNode {
  return (
    <div>
      <Text className="mono" size="xs" mb={hidden ? 0 : 4}>
        {label}
        {hidden && <span className="dim">: changed, and not shown</span>}
      </Text>
      {!hidden && <Lines lines={compare(before, after)} />}
      {!hidden && others && (
        <Text component="details" size="xs" mt={6}>
          <summary>The values vary by cluster</summary>
          {others.map((other) => (
            <div key={other.cluster}>
              In {other.cluster}: <Lines lines={compare(other.before, other.after)} />
            </div>
          ))}
        </Text>
      )}
    </div>
  );
}

export const actionTones = {
  create: "good",
  update: "busy",
  replace: "warn",
  delete: "bad",
  abandon: "warn",
  run: "bad",
  skip: "warn",
} as const;

function Change({ change, onOpen }: { change: Api["PlanChange"]; onOpen?: () => void }): ReactNode {
  const elsewhere = Object.entries(change.elsewhere ?? {});
  return (
    <article className={change.destructive ? "change destructive" : "change"}>
      <header>
        {change.destructive ? (
          <>
            <IconAlertOctagon size={18} />
            <b>DESTRUCTIVE {change.action}</b>
          </>
        ) : (
          <State tone={actionTones[change.action]}>{change.action}</State>
        )}
        <b className="mono">{objectName(change)}</b>
        {change.note}
        {onOpen && (
          <Anchor component="button" type="button" c="inherit" underline="always" size="xs" ml="auto" onClick={onOpen}>
            Open in full
          </Anchor>
        )}
      </header>
      {elsewhere.length > 0 && (
        <div>
          Its name varies:{" "}
          <Few items={elsewhere} list>
            {([cluster, name]) => (
              <>
                in {cluster}, <code>{name}</code>
              </>
            )}
          </Few>
        </div>
      )}
      <Few items={change.fields ?? []} most={20}>
        {(field) => <Difference {...field} label={field.label || field.path || "all of it"} />}
      </Few>
    </article>
  );
}

/** The content of a new profile, policy, Secret or catalog. */
export function Addition({ addition }: { addition: Api["PlanChange"] }): ReactNode {
  const lines = (addition.fields ?? []).map(({ label, hidden, after }) => `+${label}: ${hidden ? "(hidden)" : JSON.stringify(after)}`);
  return (
    <article className="change">
      <header>
        <State tone="good">create</State>
        <b className="mono">{objectName(addition)}</b>
      </header>
      {lines.length > 0 && (
        <div>
          <Lines lines={lines} />
        </div>
      )}
    </article>
  );
}

interface ChangesProps {
  changes: Api["PlanChange"][] | null | undefined;
  whole?: boolean;
  onOpen?: (change: Api["PlanChange"]) => void;
}

/** What happens to objects. The destructive steps come first, and are never left out; if it is whole, no object is. */
export function Changes({ changes, whole, onOpen }: ChangesProps): ReactNode {
  const { true: destructive = [], false: others = [] } = Object.groupBy(changes ?? [], (change) => String(change.destructive));
  return (
    <Stack gap="xs">
      <Few items={[...destructive, ...others]} most={destructive.length + (whole ? others.length : 25)}>
        {(change) => <Change change={change} onOpen={onOpen && (() => onOpen(change))} />}
      </Few>
    </Stack>
  );
}
