import { Button, Stack, Tabs, Text } from "@mantine/core";
import { Link, useNavigate, useSearch } from "@tanstack/react-router";
import { type ReactNode, useMemo, useState } from "react";

import { api, type Api, packDraft, read } from "../api/client";
import { useDocument, useTemplates } from "../api/queries";
import { Bench } from "../builder/Bench";
import { Source } from "../builder/source";
import { TheirChanges } from "../editor/TheirChanges";
import { Form } from "../form/Form";
import { Previewed } from "../form/Previewed";
import { errorsOf, type Preview, usePreview } from "../form/usePreview";
import { given, type Values } from "../form/values";
import { Review } from "../plans/Review";
import { useMay } from "../shell/identity";
import { ManagedWarning } from "../sources/ManagedBy";
import { Forbidden, Loaded } from "../ui/Loaded";
import { Card, Page } from "../ui/Page";
import { Problems } from "../ui/Problems";
import { ReadOnly, useLock } from "../ui/ReadOnly";
import { SaveBar } from "../ui/SaveBar";
import { Snippet } from "../ui/Snippet";
import starter from "./starter.yaml?raw";
import { asVersion, useTemplateDraft } from "./useTemplateDraft";

export function TemplateEditor(): ReactNode {
  const { name, version } = useSearch({ from: "/edit/template" });
  const [stored, templates] = [useDocument("template", name, starter, Number(version ?? 0)), useTemplates()];
  // The draft's name comes from the URL alone, so that a reload finds it whatever has been published since.
  const id = `template ${name ?? ""} ${version ?? ""}`;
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
      <ManagedWarning kind="template" name={name} />
      {lock ? (
        <ReadOnly lock={lock} />
      ) : publishes ? (
        <Loaded query={templates}>
          {(all) => <Loaded query={stored}>{(text) => <Editor key={id} id={id} of={name} stored={text} templates={all} />}</Loaded>}
        </Loaded>
      ) : (
        <Forbidden>Writing a template takes the role author.</Forbidden>
      )}
    </Page>
  );
}

interface EditorProps {
  id: string;
  /** The template that gets a new version, unless it is a new one. */
  of: string | undefined;
  stored: string;
  templates: Api["Template"][];
}

function Editor({ id, of, stored, templates }: EditorProps): ReactNode {
  const newest = Math.max(0, ...templates.filter(({ metadata }) => metadata.name === of).map(({ spec }) => spec.version));
  const next = of ? newest + 1 : undefined;
  const initial = useMemo(() => (next ? asVersion(stored, next) : stored), [stored, next]);
  const { draft, text, base, lost, set, setText } = useTemplateDraft(id, initial, next);
  const published = useDocument("template", of, starter, newest);
  const theirs = useMemo(() => (next && published.data ? asVersion(published.data, next) : base), [published.data, next, base]);
  const [values, setValues] = useState<Values>({});
  const [searches, setSearches] = useState<Record<string, string>>({});
  const [review, setReview] = useState<{ file: Api["File"]; publish: boolean }>();
  const navigate = useNavigate();
  // The sample drops the values of fields that have gone.
  const preview = usePreview(
    (entries) => ({ text, values: given(values, entries), searches }),
    async ({ text, values, searches }, signal) => {
      const cluster = {
        apiVersion: "slipway.dev/v1",
        kind: "Cluster",
        metadata: { name: "sample" },
        spec: { template: { name: "draft", version: 1 }, values },
      };
      return read(api.POST("/v1/previews/cluster", { signal, body: { cluster, searches, draft: await packDraft(text) } }));
    },
  );
  const name = new Source(text).textAt(["metadata", "name"]);
  const used = templates.some(({ metadata, status }) => metadata.name === name && status.clusters > 0);
  const open = (publish: boolean) => () => void packDraft(text).then((file) => setReview({ file, publish }));
  const theirChanges = { what: `${of} v${newest}`, base, mine: text, theirs: name === of ? theirs : base };
  return (
    <>
      <TheirChanges {...theirChanges} onMerge={set} />
      <div className="split">
        <Bench
          text={text}
          onChange={setText}
          schema="parameters"
          heads={[
            { label: "Name", path: ["metadata", "name"], span: 1 },
            { label: "Version", path: ["spec", "version"], span: 1 },
            { label: "What this version changes", path: ["spec", "comment"], span: 2 },
          ]}
          preview={preview.answer}
        />
        <Card title="Preview">
          <Previewed preview={preview}>
            {(entries) => (
              <Tabs defaultValue="form">
                <Tabs.List mb="md">
                  <Tabs.Tab value="form">Form</Tabs.Tab>
                  <Tabs.Tab value="manifests">Manifests</Tabs.Tab>
                </Tabs.List>
                <Tabs.Panel value="form">
                  {entries.length === 0 && <Text c="dimmed">There are no fields to show.</Text>}
                  <Form
                    entries={entries}
                    values={values}
                    errors={errorsOf(preview.answer)}
                    onChange={({ key }, value) => setValues({ ...values, [key!]: value })}
                    onSearch={(key, search) => setSearches({ ...searches, [key]: search })}
                  />
                </Tabs.Panel>
                <Tabs.Panel value="manifests">
                  <Manifests preview={preview} />
                </Tabs.Panel>
              </Tabs>
            )}
          </Previewed>
        </Card>
      </div>
      <SaveBar draft={draft} lost={lost}>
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
          >
            <Loaded query={published}>{() => <TheirChanges {...theirChanges} />}</Loaded>
          </Review>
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

function Manifests({ preview: { answer, pending } }: { preview: Preview }): ReactNode {
  if (!answer) return <Text c="dimmed">They appear again once a preview succeeds.</Text>;
  const about = answer.sections
    ? "For a cluster named sample, with the values in the form."
    : "They appear once the template has a body, and neither it nor the form has an error.";
  return (
    <Stack gap="xs" aria-busy={pending}>
      <Text c="dimmed">{pending ? "Updating… This is from before your latest edit." : about}</Text>
      <Problems problems={answer.problems?.map((problem) => ({ ...problem, cluster: undefined }))} />
      {answer.sections?.map(({ name, yaml }) => (
        <Snippet key={name} label={name} text={`# ${name}\n${yaml}`} />
      ))}
    </Stack>
  );
}
