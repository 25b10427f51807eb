import { Button, Group, Modal, Stack, Text } from "@mantine/core";
import { type ReactNode, useState } from "react";

import type { Api } from "../api/client";
import { useTemplates } from "../api/queries";
import { Review } from "../plans/Review";
import { useMay } from "../shell/identity";
import { ManagedBy } from "../sources/ManagedBy";
import { Facts } from "../ui/Facts";
import { Few } from "../ui/Few";
import { ClusterLink, PlanLink } from "../ui/links";
import { Loaded } from "../ui/Loaded";
import { ReadOnly, useLock } from "../ui/ReadOnly";
import { Notice } from "../ui/State";
import { count } from "../ui/text";
import { CellSummary } from "./CellSummary";
import { ClusterSettings } from "./ClusterSettings";
import { type Cell, cellOf, type Column, settingsText, type Slice } from "./matrix";
import { Promotion } from "./Promotion";

/** Shows an add-on in some clusters, and what can be done with it there. Each change shows its plan first. */
export function CellDialog({ column, slice, onClose }: { column: Column; slice: Slice; onClose: () => void }): ReactNode {
  const { name, addon } = column;
  const [templates, changes] = [useTemplates(), useMay("change")];
  const lock = useLock(slice.cluster ? "cluster" : "addon", slice.cluster ?? name);
  const [reviewing, setReviewing] = useState(false);
  const [undoing, setUndoing] = useState<string>();
  const cell = cellOf(column, slice);
  const versionsOf = (all: Api["Template"][]): Api["Template"][] =>
    all.filter(({ metadata }) => metadata.name === addon.spec.template.name);
  const form = { column, reviewing, onReviewing: setReviewing };
  return (
    <Modal opened onClose={() => !reviewing && !undoing && onClose()} title={`${name} in ${slice.title}`} size="lg">
      <Stack>
        {addon.status.deleted && <Notice tone="warn">This add-on has been deleted, and some clusters still have it.</Notice>}
        <Facts
          facts={[
            ["State", cell.installed.length > 0 && <CellSummary cell={{ ...cell, exceptions: [] }} single={!!slice.cluster} />],
            ["Own settings", cell.exceptions.length > 0 && <Exceptions cell={cell} />],
            ["Released by", cell.installed.length > 0 && <Releases cell={cell} onUndo={setUndoing} />],
            [
              "Open plans",
              addon.status.plans?.map((id) => (
                <div key={id}>
                  <PlanLink id={id} />
                </div>
              )),
            ],
            ["Managed by", addon.status.source && <ManagedBy kind="addon" name={name} />],
          ]}
        />
        <ReadOnly lock={lock} />
        {changes && !lock && !addon.status.deleted && (
          <Loaded query={templates}>
            {(all) =>
              slice.cluster ? (
                <ClusterSettings {...form} versions={versionsOf(all)} cluster={slice.cluster} />
              ) : (
                <Promotion {...form} versions={versionsOf(all)} selector={slice.selector} />
              )
            }
          </Loaded>
        )}
      </Stack>
      {undoing && (
        <Review title={`Undo rollout ${undoing}`} verb="Undo" change={{ undo: undoing }} onClose={() => setUndoing(undefined)}>
          <Text>This takes back the whole plan, in every cluster that it has changed.</Text>
        </Review>
      )}
    </Modal>
  );
}

function Exceptions({ cell }: { cell: Cell }): ReactNode {
  return (
    <Few items={cell.exceptions} most={5}>
      {(exception) => (
        <Text>
          <ClusterLink name={exception.cluster} />: {settingsText(exception)} <span className="dim">{exception.reason}</span>
        </Text>
      )}
    </Few>
  );
}

function Releases({ cell, onUndo }: { cell: Cell; onUndo: (plan: string) => void }): ReactNode {
  const steers = useMay("steer");
  return (
    <Stack gap={6}>
      <Few items={[...Map.groupBy(cell.installed, ({ plan }) => plan)]} most={5}>
        {([plan, states]) => (
          <Group gap="xs">
            <PlanLink id={plan} /> in {states.length === 1 ? states[0]!.cluster : count(states.length, "cluster")}
            {steers && (
              <Button size="compact-xs" aria-label={`Undo ${plan}…`} onClick={() => onUndo(plan)}>
                Undo…
              </Button>
            )}
          </Group>
        )}
      </Few>
    </Stack>
  );
}
