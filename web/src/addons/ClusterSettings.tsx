import { Button, Radio, Stack, TextInput } from "@mantine/core";
import { type ReactNode, useState } from "react";

import type { Api } from "../api/client";
import { Review } from "../plans/Review";
import { newest, VersionSelect } from "../templates/VersionSelect";
import type { Column } from "./matrix";

type Settings = Api["AddonSettings"];
type Mode = "follow" | "pin" | "off";

function modeOf({ enabled, version }: Settings): Mode {
  if (enabled === false) return "off";
  return version ? "pin" : "follow";
}

/** Settings are replaced as a whole, so the cluster's own values go along. A pin outlasts the time that the add-on is off. */
function edited(stored: Settings, mode: Mode, version: number | undefined, reason: string): Settings {
  const { values } = stored;
  if (mode === "off") return { values, version: stored.version, enabled: false, reason };
  if (mode === "pin") return { values, version, reason };
  return values ? { values, reason } : {};
}

interface ClusterSettingsProps {
  column: Column;
  /** Those of the add-on's template. */
  versions: Api["Template"][];
  cluster: string;
  reviewing: boolean;
  onReviewing: (reviewing: boolean) => void;
}

/** Pins an add-on in one cluster, turns it off, or lets the cluster follow the add-on's document again. */
export function ClusterSettings({ column, versions, cluster, reviewing, onReviewing }: ClusterSettingsProps): ReactNode {
  const [name, template] = [column.name, column.addon.spec.template.name];
  const stored: Settings = column.exceptions.get(cluster) ?? {};
  const [mode, setMode] = useState(modeOf(stored));
  const [version, setVersion] = useState(stored.version ?? column.states.get(cluster)?.version ?? newest(versions, template)?.version);
  const [reason, setReason] = useState(stored.reason ?? "");
  const explains = mode !== "follow" || !!stored.values;
  return (
    <Stack gap="sm">
      <Radio.Group label="In this cluster" value={mode} onChange={(next) => setMode(next)}>
        <Stack gap="xs" mt={6}>
          <Radio value="follow" label="Follow the add-on" description="It gets the version that its labels give." />
          <Radio value="pin" label="Pin it" description="Promotions leave it alone." />
          <Radio value="off" label="Turn it off" description="Its objects are removed, after approval." />
        </Stack>
      </Radio.Group>
      {mode === "pin" && (
        <VersionSelect
          label="Pin to"
          templates={versions}
          value={version ? { name: template, version } : undefined}
          onChange={(to) => setVersion(to.version)}
        />
      )}
      {explains && (
        <TextInput
          label="Reason"
          description="Lists and plans show it."
          withAsterisk={mode !== "follow"}
          value={reason}
          onChange={(event) => setReason(event.target.value)}
        />
      )}
      <Button variant="filled" ml="auto" disabled={mode !== "follow" && !reason.trim()} onClick={() => onReviewing(true)}>
        Review the plan
      </Button>
      {reviewing && (
        <Review
          title={`Change ${name} in ${cluster}`}
          verb="Save"
          change={{ addon: { name, settings: { [cluster]: edited(stored, mode, version, reason.trim()) } } }}
          onClose={() => onReviewing(false)}
        />
      )}
    </Stack>
  );
}
