import { Group } from "@mantine/core";
import type { ReactNode } from "react";

import { conditions } from "../fleet/condition";
import { State } from "../ui/State";
import { Tags } from "../ui/Tags";
import { type Cell, settingsText } from "./matrix";

/** Each version with its states, and then the clusters' own settings. Only a cell of one cluster has no counts. */
export function CellSummary({ cell: { installed, exceptions }, single }: { cell: Cell; single: boolean }): ReactNode {
  const versions = [...Map.groupBy(installed, ({ version }) => version)].sort(([a], [b]) => a - b);
  const counted = (n: number, text: string): string => (single ? text : `${n.toLocaleString("en")} ${text.toLowerCase()}`);
  return (
    <>
      {versions.map(([version, states]) => {
        const byCondition = Map.groupBy(states, ({ condition }): string => condition);
        return (
          <Group key={version} component="span" gap="0 0.6rem">
            <b>v{version}</b>{" "}
            {Object.entries(conditions).map(([condition, tone]) => {
              const some = byCondition.get(condition);
              return (
                some && (
                  <State key={condition} tone={tone}>
                    {counted(some.length, condition)}{" "}
                  </State>
                )
              );
            })}
          </Group>
        );
      })}
      <Tags tags={[...Map.groupBy(exceptions, settingsText)].map(([text, some]) => counted(some.length, text))} />
      {single && exceptions[0]?.reason && <span className="dim"> {exceptions[0].reason}</span>}
    </>
  );
}
