import { Stack, Text } from "@mantine/core";
import { type ReactNode, useState } from "react";

import type { Api } from "../api/client";
import { Facts } from "../ui/Facts";
import { Few } from "../ui/Few";
import { Card } from "../ui/Page";
import { Problems } from "../ui/Problems";
import { Notice } from "../ui/State";
import { Names } from "../ui/Tags";
import { count, objectName, unitName } from "../ui/text";
import { Addition, Changes } from "./Changes";
import { DestructiveSteps } from "./DestructiveSteps";
import { Entries } from "./Entries";
import { Groups } from "./Groups";
import { ObjectDialog, type Opened } from "./ObjectDialog";
import { Outlook } from "./Outlook";
import { Records } from "./Records";
import { changing, deeds, unitWith } from "./summary";
import { Takeovers } from "./Takeovers";

/** Lists each reason once, with the clusters that it holds for. */
export function Reasons({ reasons }: { reasons: [cluster: string, reason: string][] }): ReactNode {
  return (
    <Few items={[...Map.groupBy(reasons, ([, reason]) => reason)]} list>
      {([reason, pairs]) => (
        <>
          {reason} <Names names={pairs.map(([cluster]) => cluster)} most={3} />
        </>
      )}
    </Few>
  );
}

function causes(blocked: Api["PlanBlocked"][] | null | undefined): [string, string][] {
  return (blocked ?? []).flatMap(({ cluster, addon, errors }) =>
    (errors ?? []).map(({ message }): [string, string] => [unitName(cluster, addon), message]),
  );
}

/** The sections of a review that come before all else. */
const leading = ["addons", "declared"];

/** All that one plan does. */
export function PlanView({ plan }: { plan: Api["Plan"] }): ReactNode {
  const [blocked, dropped, done] = [plan.blocked ?? [], Object.entries(plan.dropped ?? {}), deeds(plan)];
  const [opened, setOpened] = useState<Opened>();
  const open = ({ cluster, object }: Opened): void => setOpened({ cluster: unitWith(plan, cluster, object), object });
  const onOpen = plan.id ? open : undefined; // Only a stored plan has its objects.
  const blockedClusters = new Set(blocked.map(({ cluster }) => cluster)).size;
  const sections = plan.review?.sections ?? [];
  const entries = (section: Api["PlanSection"]): ReactNode => (
    <Entries key={section.kind} section={section} scopes={plan.review?.scopes ?? []} onOpen={onOpen} />
  );
  return (
    <Stack>
      {sections.filter(({ kind }) => leading.includes(kind)).map(entries)}
      {(done.length > 0 || plan.edits) && (
        <Card>
          <Facts facts={done.map(([deed, names]) => [deed, <Names names={names} />])} />
          {plan.additions?.map((addition) => (
            <Addition key={objectName(addition)} addition={addition} />
          ))}
          {plan.records?.map((changes) => (
            <Records key={changes.catalog} changes={changes} />
          ))}
          {plan.edits && <Changes changes={plan.edits} />}
        </Card>
      )}
      <DestructiveSteps plan={plan} onOpen={onOpen} />
      <Takeovers plan={plan} />
      {blocked.length > 0 && (
        <Notice tone="bad" title={`Blocked: ${count(blockedClusters, "cluster")}`}>
          <Reasons reasons={causes(blocked)} />
        </Notice>
      )}
      {plan.breaking?.map(({ template, changes, wouldBlock }) => (
        <Notice key={template} tone="warn" title={`Breaking changes in ${template}`}>
          <Few items={changes ?? []} list>
            {(change) => change}
          </Few>
          {wouldBlock && (
            <>
              These could not move to it as they are: <Reasons reasons={causes(wouldBlock)} />
            </>
          )}
        </Notice>
      ))}
      {dropped.length > 0 && (
        <Notice tone="warn" title="Out of this plan">
          <Reasons reasons={dropped} />
        </Notice>
      )}
      <Problems problems={plan.warnings} />
      {sections.filter(({ kind }) => !leading.includes(kind) && kind !== "destructive").map(entries)}
      <Groups plan={plan} onOpen={onOpen} />
      <Few items={plan.steps ?? []} most={3}>
        {({ clusters, steps }) => (
          <Card title="On the machines">
            <div>
              <Names names={clusters} />
            </div>
            <ol className="plain">
              {steps?.map((step) => (
                <li key={step}>{step}</li>
              ))}
            </ol>
          </Card>
        )}
      </Few>
      <Outlook plan={plan} />
      {changing(plan) + plan.unchanged + blocked.length > 0 && (
        <Text c="dimmed">
          Objects change in {count(changing(plan), "cluster")}, and stay as they are in {plan.unchanged.toLocaleString("en")};{" "}
          {blockedClusters.toLocaleString("en")} blocked.
        </Text>
      )}
      {opened && <ObjectDialog plan={plan} opened={opened} onOpen={setOpened} onClose={() => setOpened(undefined)} />}
    </Stack>
  );
}
