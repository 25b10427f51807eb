import { Button, Text } from "@mantine/core";
import { Link, useNavigate, useSearch } from "@tanstack/react-router";
import { type ReactNode, useState } from "react";

import { api, type Api, packDraft, read } from "../api/client";
import { useCatalogs, useDocument } from "../api/queries";
import { Bench } from "../builder/Bench";
import { Source } from "../builder/source";
import { TheirChanges } from "../editor/TheirChanges";
import { useDocumentDraft } from "../editor/useDocumentDraft";
import { Form } from "../form/Form";
import { Previewed } from "../form/Previewed";
import { errorsOf, usePreview } from "../form/usePreview";
import { given, type Values } from "../form/values";
import { Review } from "../plans/Review";
import { useMay } from "../shell/identity";
import { ManagedWarning } from "../sources/ManagedBy";
import { Forbidden, Loaded } from "../ui/Loaded";
import { Card, Page } from "../ui/Page";
import { ReadOnly, useLock } from "../ui/ReadOnly";
import { SaveBar } from "../ui/SaveBar";
import { Notice } from "../ui/State";

const blank = `apiVersion: slipway.dev/v1
kind: Catalog
metadata:
  name: machines
spec:
  title: Machines
  use: exclusive
  fields:
    - key: ip
      type: string
      title: Address
      span: 2
      format: ipv4
      unique: true
`;

export function CatalogEditor(): ReactNode {
  const { name } = useSearch({ from: "/edit/catalog" });
  const [stored, writes, lock] = [useDocument("catalog", name, blank), useMay("publish"), useLock("catalog", name)];
  return (
    <Page
      title={name ? `Fields of ${name}` : "New catalog"}
      under={
        name ? (
          <Link to="/catalogs/$name" params={{ name }}>
            {name}
          </Link>
        ) : (
          <Link to="/catalogs">Catalogs</Link>
        )
      }
    >
      <ManagedWarning kind="catalog" name={name} />
      {lock ? (
        <ReadOnly lock={lock} />
      ) : writes ? (
        <Loaded query={stored}>{(text) => <Editor key={name} stored={name} initial={text} />}</Loaded>
      ) : (
        <Forbidden>Writing a catalog takes the role author.</Forbidden>
      )}
    </Page>
  );
}

function Editor({ stored, initial }: { stored: string | undefined; initial: string }): ReactNode {
  const { draft, text, base, lost, set, setText } = useDocumentDraft(`catalog ${stored ?? ""}`, initial);
  const [values, setValues] = useState<Values>({});
  const [file, setFile] = useState<Api["File"]>();
  const [catalogs, navigate] = [useCatalogs().data, useNavigate()];
  const preview = usePreview(
    (entries) => ({ text, values: given(values, entries) }),
    async ({ text, values }, signal) =>
      read(api.POST("/v1/previews/record", { signal, body: { draft: await packDraft(text), record: { name: "", values } } })),
  );
  const name = new Source(text).textAt(["metadata", "name"]);
  const taken = name !== stored && catalogs?.some(({ metadata }) => metadata.name === name);
  const theirChanges = { what: "the catalog", base, mine: text, theirs: initial };
  return (
    <>
      <TheirChanges {...theirChanges} onMerge={set} />
      {taken && <Notice tone="warn">There is a catalog {name} already. Give this one another name.</Notice>}
      <div className="split">
        <Bench
          text={text}
          onChange={setText}
          schema="fields"
          heads={[
            { label: "Name", path: ["metadata", "name"], span: 1, fixed: !!stored },
            { label: "Title", path: ["spec", "title"], span: 2 },
            { label: "Use", path: ["spec", "use"], span: 1, choices: ["exclusive", "shared"], fixed: !!stored },
          ]}
          preview={preview.answer}
        />
        <Card title="Preview of the record form">
          <Previewed preview={preview}>
            {(entries) =>
              entries.length > 0 ? (
                <Form
                  entries={entries}
                  values={values}
                  errors={errorsOf(preview.answer)}
                  onChange={({ key }, value) => setValues({ ...values, [key!]: value })}
                />
              ) : (
                <Text c="dimmed">There are no fields to show.</Text>
              )
            }
          </Previewed>
        </Card>
      </div>
      <SaveBar draft={draft} lost={lost}>
        <Button variant="filled" disabled={taken} onClick={() => void packDraft(text).then(setFile)}>
          Review the plan
        </Button>
      </SaveBar>
      {file && (
        <Review
          title={`Save ${name}`}
          verb="Save"
          change={{ files: [file] }}
          onClose={() => setFile(undefined)}
          onStarted={draft.discard}
          onReleased={() => void navigate({ to: "/catalogs/$name", params: { name } })}
        >
          <TheirChanges {...theirChanges} />
        </Review>
      )}
    </>
  );
}
