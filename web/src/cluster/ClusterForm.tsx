import { Button, NativeSelect, Stack, TagsInput, Text, TextInput } from "@mantine/core";
import { useNavigate } from "@tanstack/react-router";
import { type ReactNode, useEffect, useEffectEvent, useState } from "react";

import { api, type Api, read } from "../api/client";
import { useProfiles } from "../api/queries";
import { editedValues, lostTitles, valuesToSave, withoutPasswords } from "../form/edits";
import { atField, elsewhere, Form, spanning } from "../form/Form";
import { Previewed } from "../form/Previewed";
import { useCheck } from "../form/useCheck";
import { errorsOf, usePreview } from "../form/usePreview";
import { type Entry, type Given, given, valuesOf } from "../form/values";
import { Review } from "../plans/Review";
import { useMay } from "../shell/identity";
import { VersionSelect } from "../templates/VersionSelect";
import { useDraft } from "../ui/draft";
import { Failure, Refused } from "../ui/Loaded";
import { Card } from "../ui/Page";
import { Problems } from "../ui/Problems";
import { SaveBar } from "../ui/SaveBar";
import { Notice } from "../ui/State";
import { labelTags, Names } from "../ui/Tags";
import { versionName } from "../ui/text";
import { useMigratedEdits, type VersionedEdit } from "./useMigratedEdits";

type Cluster = Api["DocumentCluster"];

/** Only what the user has changed. It is laid over the stored cluster, so another's edit to other fields is neither lost nor a conflict. */
interface Edits {
  name?: string;
  title?: string;
  labels?: string[];
  profile?: string;
  approval?: "auto" | "manual";
  fields?: VersionedEdit[];
  /** The version, if the user has chosen one. */
  chosen?: Api["DocumentTemplateRef"];
}

function edited(base: Cluster, { name, labels, title, profile, approval }: Edits, values: Given): Cluster {
  const pairs = labels?.map((tag): [string, string] => [tag.split("=")[0]!.trim(), tag.split("=").slice(1).join("=").trim()]);
  return {
    ...base,
    metadata: { name: name?.trim() ?? base.metadata.name, labels: pairs ? Object.fromEntries(pairs) : base.metadata.labels },
    spec: {
      ...base.spec,
      title: title ?? base.spec.title,
      profile: profile ?? base.spec.profile,
      approval: approval ?? base.spec.approval,
      values,
    },
  };
}

const defaultProfile = "default-client-cluster-profile";
const ownFields = ["metadata.name", "metadata.labels", "spec.profile", "spec.template"];

interface ClusterFormProps {
  base: Cluster;
  /** That of the stored cluster. A new one has none. */
  release?: number;
  /** The user has been told of a waiting plan, which this one takes the place of. */
  overtakes?: boolean;
  /** The base is still that of the version that was chosen before. */
  moving?: boolean;
  templates: Api["Template"][];
  /** Goes to a version, or back to the stored one. */
  onVersion: (version: Api["DocumentTemplateRef"] | undefined) => void;
}

export function ClusterForm({ base, release, overtakes, moving, templates, onVersion }: ClusterFormProps): ReactNode {
  const draft = useDraft<Edits>(`cluster ${base.metadata.name}`, (edits) => ({ ...edits, fields: withoutPasswords(edits.fields) }));
  const [{ template }, stored] = [base.spec, release !== undefined];
  const edits = draft.value ?? {};
  const fields = useMigratedEdits(edits.fields ?? [], template, stored);
  const returnToVersion = useEffectEvent(() => {
    const chosen = stored || edits.chosen?.name === template.name ? edits.chosen : undefined;
    if (chosen && versionName(chosen) !== versionName(template)) onVersion(chosen);
  });
  const chosenName = draft.value?.chosen && versionName(draft.value.chosen);
  useEffect(() => returnToVersion(), [chosenName]);
  const [searches, setSearches] = useState<Record<string, string>>({});
  const [profiles, setsPolicy, navigate] = [useProfiles().data, useMay("policy") || !stored, useNavigate()];
  const storedValues = valuesOf(base.spec.values);
  const asTyped = (entries: Entry[] = []): Cluster =>
    edited(base, edits, given({ ...storedValues, ...editedValues(fields.applied, entries) }));
  const toSave = (entries: Entry[]): Cluster => edited(base, edits, valuesToSave(storedValues, fields.applied, entries));
  const cluster = asTyped();
  const { name } = cluster.metadata;

  const ask = (cluster: Cluster, searches?: Record<string, string>, signal?: AbortSignal): Promise<Api["Preview"]> =>
    read(
      api.POST("/v1/previews/cluster", {
        signal,
        body: { stored, searches, cluster: { ...cluster, metadata: { ...cluster.metadata, name: cluster.metadata.name || "unnamed" } } },
      }),
    );
  const check = useCheck({ ask: (entries) => ask(entries ? toSave(entries) : cluster), complete: !!name });
  const preview = usePreview(
    (entries) => ({ cluster: asTyped(entries), searches, release }),
    (input, signal) => ask(input.cluster, input.searches, signal),
    { subject: versionName(template), live: check.passed, enabled: fields.ready },
  );
  const entries = preview.entries ?? [];
  const leftOut = preview.entries ? [...new Set(fields.leftOut.map(({ title }) => title))] : [];
  const submitted = check.started;
  const errors = errorsOf(preview.answer);
  const errorAt = (field: string, title: string): string | undefined =>
    errors.filter((error) => error.field === field).map((error) => atField(error, title))[0];

  function edit(some: Edits): void {
    draft.set({ ...edits, ...some });
  }

  function choose(chosen: Api["DocumentTemplateRef"]): void {
    edit({ chosen });
    onVersion(chosen);
  }

  return (
    <Stack maw={1100}>
      <Card title="Cluster">
        <div className="form">
          <div className="columns fluid">
            <TextInput
              label="Name"
              withAsterisk={!stored}
              readOnly={stored}
              variant={stored ? "filled" : "default"}
              autoFocus={!stored}
              description={!stored && "Lower-case letters, digits and -."}
              value={edits.name ?? name}
              error={name ? errorAt("metadata.name", "Name") : submitted && "Give the cluster a name."}
              onChange={(event) => edit({ name: event.target.value })}
            />
            <TextInput
              label="Title"
              placeholder="Any text"
              value={cluster.spec.title ?? ""}
              onChange={(event) => edit({ title: event.target.value })}
            />
            <div style={spanning(2)}>
              <VersionSelect
                label="Template"
                templates={templates}
                value={(moving && edits.chosen) || template}
                error={errorAt("spec.template", "Template")}
                onChange={choose}
              />
            </div>
            <TagsInput
              label="Labels"
              style={spanning(2)}
              placeholder="as in env=prod"
              description="Each as key=value. Rollout waves go by these."
              disabled={!setsPolicy}
              value={labelTags(cluster.metadata.labels)}
              error={errorAt("metadata.labels", "Labels")}
              onChange={(labels) => edit({ labels })}
            />
            <NativeSelect
              label="Profile"
              data={[
                { value: "", label: "Default" },
                ...(profiles ?? [])
                  .filter(({ metadata }) => metadata.name !== defaultProfile)
                  .map(({ metadata: { name }, status }) => {
                    const ready = status.extraManifestsStatus.ready.status === "True";
                    return { value: name, label: ready ? name : `${name} (not ready)`, disabled: !ready };
                  }),
              ]}
              value={cluster.spec.profile ?? ""}
              error={errorAt("spec.profile", "Profile")}
              onChange={(event) => edit({ profile: event.target.value })}
            />
            <NativeSelect
              label="Waits for approval"
              disabled={!setsPolicy}
              data={[
                { value: "auto", label: "Destructive changes" },
                { value: "manual", label: "Every change" },
              ]}
              value={cluster.spec.approval ?? "auto"}
              onChange={(event) => edit({ approval: event.target.value as Edits["approval"] })}
            />
          </div>
        </div>
      </Card>
      {fields.error && <Failure error={fields.error} retry={fields.retry} />}
      <Previewed preview={preview}>
        {() => (
          <Card title="Parameters">
            {entries.length === 0 && <Text c="dimmed">This template asks for nothing.</Text>}
            <Form
              entries={entries}
              stored={storedValues}
              values={editedValues(fields.applied, entries)}
              errors={errors}
              submitted={submitted}
              onChange={(entry, value) => edit({ fields: fields.with(entry, value) })}
              onRevert={(key) => edit({ fields: fields.without(key) })}
              onSearch={(key, text) => setSearches({ ...searches, [key]: text })}
            />
          </Card>
        )}
      </Previewed>
      {leftOut.length > 0 && (
        <Notice tone="warn" title="Some of your edits are left out">
          These do not carry over to {versionName(template)}, and come back with the version that you typed them for:{" "}
          <Names names={leftOut} />
        </Notice>
      )}
      <Problems problems={elsewhere(check.errors, entries, ownFields)} />
      <Refused error={check.failure} />
      <SaveBar draft={draft} lost={lostTitles(fields.applied)} onDiscard={() => stored && onVersion(undefined)}>
        <Button variant="filled" disabled={moving || !fields.ready} onClick={check.start}>
          Review the plan
        </Button>
      </SaveBar>
      {check.passed && (
        <Review
          title={`${stored ? "Change" : "Create"} ${name}`}
          verb={stored ? "Save" : "Create"}
          change={{ documents: [{ content: toSave(check.entries(preview)) }], expect: overtakes ? undefined : { [name]: release ?? 0 } }}
          onClose={check.close}
          onStarted={draft.discard}
          onReleased={() => void navigate({ to: "/clusters/$name", params: { name } })}
        />
      )}
    </Stack>
  );
}
