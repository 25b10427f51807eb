import { Button, Stack, Tabs, Text } from "@mantine/core";
import { Link, useNavigate, useSearch } from "@tanstack/react-router";
import { type ReactNode, useState } from "react";

import { api, type Api, packDraft, read } from "../api/client";
import { useDocument, useTemplates } from "../api/queries";
import { Bench } from "../builder/Bench";
import { Source } from "../builder/source";
import { Form } from "../form/Form";
import { errorsOf, usePreview } from "../form/usePreview";
import { given, type Values } from "../form/values";
import { Review } from "../plans/Review";
import { useMay } from "../shell/identity";
import { useDraft } from "../ui/draft";
import { Forbidden, Loaded } from "../ui/Loaded";
import { Card, Page } from "../ui/Page";
import { Problems } from "../ui/Problems";
import { ReadOnly, useLock } from "../ui/ReadOnly";
import { SaveBar } from "../ui/SaveBar";
import { Snippet } from "../ui/Snippet";
import starter from "./starter.yaml?raw";

export function TemplateEditor(): ReactNode {
  const { name, version } = useSearch({ from: "/edit/template" });
  const [stored, templates] = [useDocument("template", name, starter, Number(version ?? 0)), useTemplates()];
  const next = 1 + Math.max(0, ...(templates.data ?? []).filter(({ metadata }) => metadata.name === name).map(({ spec }) => spec.version));
  const asNext = (text: string): string =>
    name ? new Source(text).with(["spec", "version"], String(next)).with(["spec", "comment"], "").text : text;
  const id = name ? `template ${name} from ${new Source(stored.data ?? "").textAt(["spec", "version"])}` : "template";
  const [publishes, lock] = [useMay("publish"), useLock("template", name)];
  return (
    <Page
      title={name ? `New version of ${name}` : "New template"}
      under={
        name ? (
          <Link to="/templates/$name" params={{ name }}>
            {name}
          </Link>
        ) : (
          <Link to="/templates">Templates</Link>
        )
      }
    >
      {lock ? (
        <ReadOnly lock={lock} />
      ) : publishes ? (
        <Loaded query={templates}>
          {(all) => <Loaded query={stored}>{(text) => <Editor key={id} id={id} initial={asNext(text)} templates={all} />}</Loaded>}
        </Loaded>
      ) : (
        <Forbidden>Writing a template takes the role author.</Forbidden>
      )}
    </Page>
  );
}

function Editor({ id, initial, templates }: { id: string; initial: string; templates: Api["Template"][] }): ReactNode {
  const draft = useDraft<string>(id);
  const text = draft.value ?? initial;
  const [values, setValues] = useState<Values>({});
  const [searches, setSearches] = useState<Record<string, string>>({});
  const [keys, setKeys] = useState<Api["FormEntry"][]>();
  const [review, setReview] = useState<{ file: Api["File"]; publish: boolean }>();
  const navigate = useNavigate();
  const preview = usePreview({ text, values: given(values, keys), searches }, async ({ text, values, searches }, signal) => {
    const cluster = {
      apiVersion: "slipway.dev/v1",
      kind: "Cluster",
      metadata: { name: "sample" },
      spec: { template: { name: "draft", version: 1 }, values },
    };
    return read(api.POST("/v1/previews/cluster", { signal, body: { cluster, searches, draft: await packDraft(text) } }));
  });
  const entries = preview.data?.entries ?? undefined;
  if (entries && entries !== keys) setKeys(entries); // The sample drops the values of fields that have gone.
  const name = new Source(text).textAt(["metadata", "name"]);
  const used = templates.some(({ metadata, status }) => metadata.name === name && status.clusters > 0);
  const open = (publish: boolean) => () => void packDraft(text).then((file) => setReview({ file, publish }));
  return (
    <>
      <div className="split">
        <Bench
          text={text}
          onChange={draft.set}
          schema="parameters"
          heads={[
            { label: "Name", path: ["metadata", "name"], span: 1 },
            { label: "Version", path: ["spec", "version"], span: 1 },
            { label: "What this version changes", path: ["spec", "comment"], span: 2 },
          ]}
          preview={preview.data}
        />
        <Card title="Preview">
          <Loaded query={preview}>
            {(shown) => (
              <Tabs defaultValue="form">
                <Tabs.List mb="md">
                  <Tabs.Tab value="form">Form</Tabs.Tab>
                  <Tabs.Tab value="manifests">Manifests</Tabs.Tab>
                </Tabs.List>
                <Tabs.Panel value="form">
                  {!shown.entries?.length && <Text c="dimmed">There are no fields to show.</Text>}
                  <Form
                    entries={shown.entries ?? []}
                    values={values}
                    errors={errorsOf(shown)}
                    onChange={({ key }, value) => setValues({ ...values, [key!]: value })}
                    onSearch={(key, search) => setSearches({ ...searches, [key]: search })}
                  />
                </Tabs.Panel>
                <Tabs.Panel value="manifests">
                  <Manifests preview={shown} />
                </Tabs.Panel>
              </Tabs>
            )}
          </Loaded>
        </Card>
      </div>
      <SaveBar draft={draft}>
        <Button variant="filled" onClick={open(true)}>
          Publish…
        </Button>
        {used && <Button onClick={open(false)}>What would this draft do to the fleet?</Button>}
      </SaveBar>
      {review &&
        (review.publish ? (
          <Review
            title={`Publish ${name}`}
            verb="Publish"
            change={{ files: [review.file] }}
            onClose={() => setReview(undefined)}
            onStarted={draft.discard}
            onReleased={() => void navigate({ to: "/templates/$name", params: { name } })}
          />
        ) : (
          <Review
            title="If all its clusters moved to this draft"
            change={{ files: [review.file], upgrade: {} }}
            onClose={() => setReview(undefined)}
          />
        ))}
    </>
  );
}

function Manifests({ preview }: { preview: Api["Preview"] }): ReactNode {
  return (
    <Stack gap="xs">
      <Text c="dimmed">
        {preview.sections
          ? "For a cluster named sample, with the values in the form."
          : "They appear once the template has a body, and neither it nor the form has an error."}
      </Text>
      <Problems problems={preview.problems?.map((problem) => ({ ...problem, cluster: undefined }))} />
      {preview.sections?.map(({ name, yaml }) => (
        <Snippet key={name} label={name} text={`# ${name}\n${yaml}`} />
      ))}
    </Stack>
  );
}
