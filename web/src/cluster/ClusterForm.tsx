import { Button, NativeSelect, Stack, TagsInput, Text, TextInput } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { useNavigate } from "@tanstack/react-router";
import { type ReactNode, useEffect, useEffectEvent, useState } from "react";

import { api, type Api, read } from "../api/client";
import { useProfiles } from "../api/queries";
import { atField, elsewhere, focusError, Form, spanning } from "../form/Form";
import { errorsOf, usePreview } from "../form/usePreview";
import { type Entry, given, type Typed, valuesOf, withoutPasswords, withValue } from "../form/values";
import { Review } from "../plans/Review";
import { useMay } from "../shell/identity";
import { VersionSelect } from "../templates/VersionSelect";
import { useDraft } from "../ui/draft";
import { Loaded, Refused } from "../ui/Loaded";
import { Card } from "../ui/Page";
import { Problems } from "../ui/Problems";
import { SaveBar } from "../ui/SaveBar";
import { Notice } from "../ui/State";
import { labelTags, Names } from "../ui/Tags";
import { versionName } from "../ui/text";

type Cluster = Api["DocumentCluster"];

/** Only what the user has changed. It is laid over the stored cluster, so another's edit to other fields is neither lost nor a conflict. */
interface Edits extends Typed {
  name?: string;
  title?: string;
  labels?: string[];
  profile?: string;
  approval?: "auto" | "manual";
  /** The template that the values were typed for, and the version, if the user has chosen one. */
  of?: string;
  chosen?: Api["DocumentTemplateRef"];
}

function edited(base: Cluster, { name, labels, values, title, profile, approval }: Edits, entries?: Entry[]): Cluster {
  const pairs = labels?.map((tag): [string, string] => [tag.split("=")[0]!.trim(), tag.split("=").slice(1).join("=").trim()]);
  return {
    ...base,
    metadata: { name: name?.trim() ?? base.metadata.name, labels: pairs ? Object.fromEntries(pairs) : base.metadata.labels },
    spec: {
      ...base.spec,
      title: title ?? base.spec.title,
      profile: profile ?? base.spec.profile,
      approval: approval ?? base.spec.approval,
      values: given({ ...valuesOf(base.spec.values), ...values }, entries),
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
  templates: Api["Template"][];
  /** Goes to a version, or back to the stored one. */
  onVersion: (version: Api["DocumentTemplateRef"] | undefined) => void;
}

export function ClusterForm({ base, release, overtakes, templates, onVersion }: ClusterFormProps): ReactNode {
  const draft = useDraft<Edits>(`cluster ${base.metadata.name}`, withoutPasswords);
  const [{ template }, stored] = [base.spec, release !== undefined];
  const edits: Edits = draft.value?.of === template.name ? draft.value : { ...draft.value, values: {}, chosen: undefined };
  const returnToVersion = useEffectEvent(() => {
    const chosen = stored ? draft.value?.chosen : edits.chosen;
    if (chosen && versionName(chosen) !== versionName(template)) onVersion(chosen);
  });
  const chosenName = draft.value?.chosen && versionName(draft.value.chosen);
  useEffect(() => returnToVersion(), [chosenName]);
  const [searches, setSearches] = useState<Record<string, string>>({});
  const [reviewed, setReviewed] = useState<Entry[]>();
  const [profiles, setsPolicy, navigate] = [useProfiles().data, useMay("policy") || !stored, useNavigate()];
  const cluster = edited(base, edits);
  const { name } = cluster.metadata;
  const values = { ...valuesOf(base.spec.values), ...edits.values };

  const ask = (cluster: Cluster, searches?: Record<string, string>, signal?: AbortSignal): Promise<Api["Preview"]> =>
    read(
      api.POST("/v1/previews/cluster", {
        signal,
        body: { stored, searches, cluster: { ...cluster, metadata: { ...cluster.metadata, name: cluster.metadata.name || "unnamed" } } },
      }),
    );
  const preview = usePreview({ cluster, searches, release }, (input, signal) => ask(input.cluster, input.searches, signal));
  const entries = preview.data?.entries ?? [];

  // The values that the form does not ask for are left out, which may bring other errors to light or put some away.
  const submit = useMutation({
    mutationFn: async () => {
      const asked = (await ask(cluster)).entries ?? [];
      return { asked, errors: errorsOf(await ask(edited(base, edits, asked))) };
    },
    onSuccess: ({ asked, errors }) => (errors.length === 0 && name ? setReviewed(asked) : focusError()),
  });
  const unasked = Object.keys(edits.values ?? {}).filter((key) => preview.data && !entries.some((entry) => entry.key === key));
  const submitted = !submit.isIdle;
  const errors = errorsOf(preview.data);
  const errorAt = (field: string, title: string): string | undefined =>
    errors.filter((error) => error.field === field).map((error) => atField(error, title))[0];

  function edit(some: Edits): void {
    draft.set({ ...edits, of: template.name, ...some });
  }

  function choose(chosen: Api["DocumentTemplateRef"]): void {
    edit({ chosen, of: chosen.name, values: chosen.name === template.name ? edits.values : {} });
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
                value={cluster.spec.template}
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
      <Loaded query={preview}>
        {() => (
          <Card title="Parameters">
            {entries.length === 0 && <Text c="dimmed">This template asks for nothing.</Text>}
            <Form
              entries={entries}
              values={values}
              errors={errors}
              submitted={submitted}
              onChange={(entry, value) => edit(withValue(edits, entry, value))}
              onSearch={(key, text) => setSearches({ ...searches, [key]: text })}
            />
          </Card>
        )}
      </Loaded>
      {edits.chosen && unasked.length > 0 && (
        <Notice tone="warn" title="Some of your edits are left out">
          This version does not ask for <Names names={unasked} />. If a field has been renamed, enter its value again.
        </Notice>
      )}
      <Problems problems={elsewhere(submit.data?.errors ?? [], entries, ownFields)} />
      <Refused error={submit.error} />
      <SaveBar draft={draft} onDiscard={() => stored && onVersion(undefined)}>
        <Button variant="filled" onClick={() => submit.mutate()}>
          Review the plan
        </Button>
      </SaveBar>
      {reviewed && (
        <Review
          title={`${stored ? "Change" : "Create"} ${name}`}
          verb={stored ? "Save" : "Create"}
          change={{ documents: [{ content: edited(base, edits, reviewed) }], expect: overtakes ? undefined : { [name]: release ?? 0 } }}
          onClose={() => setReviewed(undefined)}
          onStarted={draft.discard}
          onReleased={() => void navigate({ to: "/clusters/$name", params: { name } })}
        />
      )}
    </Stack>
  );
}
