import { Text } from "@mantine/core";
import { IconPlus, IconStairsUp } from "@tabler/icons-react";
import type { ReactNode } from "react";

import { api, type Api, named, read } from "../api/client";
import { usePolicies } from "../api/queries";
import { useMay } from "../shell/identity";
import { ManagedLine } from "../sources/ManagedBy";
import { Action } from "../ui/Action";
import { Facts } from "../ui/Facts";
import { Empty, Loaded } from "../ui/Loaded";
import { Card, LinkButton, Page } from "../ui/Page";
import { ReadOnly, useLock } from "../ui/ReadOnly";
import { labelTags, Tags } from "../ui/Tags";
import { valueText } from "../ui/text";
import { FreezeButton } from "./Freeze";

function windowText({ cron, duration, timeZone }: Api["DocumentWindow"]): string {
  return `${cron} for ${duration} ${timeZone ?? "UTC"}`;
}

function Wave({ wave: { selector, approval, windows, batch, soak } }: { wave: Api["DocumentWave"] }): ReactNode {
  const tags = [
    ...labelTags(selector?.matchLabels),
    ...(selector?.matchExpressions ?? []).map(({ key, operator, values }) => `${key} ${operator} ${valueText(values)}`),
  ];
  const terms = [
    approval === "manual" && "after approval",
    windows && (windows.length > 0 ? `in the windows ${windows.map(windowText).join(" and ")}` : "at any time"),
    !!batch && `${valueText(batch)} at a time`,
    soak && `then a soak of ${soak}`,
  ];
  return (
    <>
      <Tags tags={tags.length > 0 ? tags : ["all others"]} /> {terms.filter(Boolean).join(", ")}
    </>
  );
}

export function PoliciesPage(): ReactNode {
  const writes = useMay("policy");
  return (
    <Page
      title="Rollout policies"
      about="The waves in which a change spreads. One named default applies unasked."
      actions={
        writes && (
          <>
            <FreezeButton />
            <LinkButton to="/edit/policy" variant="filled" leftSection={<IconPlus size={16} />}>
              New policy
            </LinkButton>
          </>
        )
      }
    >
      <Loaded query={usePolicies()}>
        {(policies) =>
          policies.length === 0 ? (
            <Empty icon={IconStairsUp} title="No policies yet">
              Without one, a change goes to one healthy cluster, then to a tenth, then to the rest.
            </Empty>
          ) : (
            policies.map((policy) => <Policy key={policy.metadata.name} policy={policy} />)
          )
        }
      </Loaded>
    </Page>
  );
}

function Policy({
  policy: {
    metadata: { name },
    spec,
  },
}: {
  policy: Api["DocumentPolicy"];
}): ReactNode {
  const [writes, lock] = [useMay("policy"), useLock("policy", name)];
  return (
    <Card
      title={name}
      actions={
        <>
          {!lock && (
            <Action
              size="xs"
              label="Delete"
              right="policy"
              question={`Delete ${name}?`}
              danger
              run={() => read(api.DELETE("/v1/policies/{name}", named(name)))}
            >
              <Text>Rollouts that have begun keep their waves.</Text>
            </Action>
          )}
          <LinkButton size="xs" to="/edit/policy" search={{ name }}>
            {writes && !lock ? "Edit" : "View"}
          </LinkButton>
        </>
      }
    >
      <ReadOnly lock={lock} />
      <ManagedLine kind="policy" name={name} />
      <Facts
        facts={[
          ...(spec.waves ?? []).map((wave, index): [string, ReactNode] => [`${index + 1}. ${wave.name}`, <Wave wave={wave} />]),
          ["On failure", spec.onFailure === "rollback" ? "It halts, and is undone" : "It halts"],
          ["Windows", spec.windows?.map(windowText).join("\n")],
        ]}
      />
    </Card>
  );
}
