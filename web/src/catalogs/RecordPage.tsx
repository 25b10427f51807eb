import { Button, Stack, TextInput } from "@mantine/core";
import { getRouteApi, Link } from "@tanstack/react-router";
import { type ReactNode, useState } from "react";

import { api, type Api, read } from "../api/client";
import { useCatalog, useManaged } from "../api/queries";
import { type Edit, editedValues, editOf, lostTitles, valuesToSave, withoutPasswords } from "../form/edits";
import { Form } from "../form/Form";
import { Previewed } from "../form/Previewed";
import { useCheck } from "../form/useCheck";
import { errorsOf, usePreview } from "../form/usePreview";
import { type Entry, type Given, given, valuesOf } from "../form/values";
import { Review } from "../plans/Review";
import { useMay } from "../shell/identity";
import { ManagedWarning } from "../sources/ManagedBy";
import { useDraft } from "../ui/draft";
import { Forbidden, Loaded, Missing, Refused } from "../ui/Loaded";
import { Card, Page } from "../ui/Page";
import { ReadOnly, useLock } from "../ui/ReadOnly";
import { SaveBar } from "../ui/SaveBar";

const route = getRouteApi("/catalogs/$name/record");

export function RecordPage(): ReactNode {
  const [{ name }, { record }] = [route.useParams(), route.useSearch()];
  const [catalog, writes, lock] = [useCatalog(name), useMay("publish"), useLock("catalog", name)];
  const sourceHasRecords = useManaged("catalog", name).some(({ openRecords }) => !openRecords);
  return (
    <Page
      title={record ?? "New record"}
      under={
        <Link to="/catalogs/$name" params={{ name }}>
          {name}
        </Link>
      }
    >
      {sourceHasRecords && <ManagedWarning kind="catalog" name={name} />}
      {lock && !lock.openRecords ? (
        <ReadOnly lock={lock} />
      ) : writes ? (
        <Loaded query={catalog}>
          {({ spec }) => {
            const stored = spec.records?.find((other) => other.name === record);
            return record && !stored ? <Missing /> : <RecordForm key={`${name} ${record}`} catalog={name} stored={stored} />;
          }}
        </Loaded>
      ) : (
        <Forbidden>Writing records takes the role author.</Forbidden>
      )}
    </Page>
  );
}

interface Edits {
  name?: string;
  fields?: Edit[];
}

function RecordForm({ catalog, stored }: { catalog: string; stored: Api["DocumentRecord"] | undefined }): ReactNode {
  const draft = useDraft<Edits>(`record ${catalog} ${stored?.name ?? ""}`, (edits) => ({
    ...edits,
    fields: withoutPasswords(edits.fields),
  }));
  const name = stored?.name ?? draft.value?.name ?? "";
  const fields = draft.value?.fields ?? [];
  const storedValues = valuesOf(stored?.values);
  const [refusals, setRefusals] = useState<Api["Problem"][]>([]); // What only the plan finds, such as a value that another record has.
  const navigate = route.useNavigate();

  const ask = (values: Given): Promise<Api["Preview"]> =>
    read(api.POST("/v1/previews/record", { body: { catalog, record: { name: stored?.name ?? "", values } } }));
  const asTyped = (entries: Entry[] = []): Given => given({ ...storedValues, ...editedValues(fields, entries) });
  const toSave = (entries: Entry[]): Given => valuesToSave(storedValues, fields, entries);
  const preview = usePreview(
    (entries) => ({ catalog, name: stored?.name, values: asTyped(entries) }),
    (input) => ask(input.values),
    { live: true },
  );
  const check = useCheck({ ask: (entries) => ask(entries ? toSave(entries) : asTyped()), complete: !!name.trim() });
  const without = (key: string | undefined): Edit[] => fields.filter((other) => other.key !== key);

  function edit(some: Edits): void {
    draft.set({ ...draft.value, ...some });
    setRefusals([]);
  }

  return (
    <Stack maw={1100}>
      <Previewed preview={preview}>
        {(entries) => (
          <Card>
            {!stored && (
              <TextInput
                label="Name"
                withAsterisk
                autoFocus
                maw={400}
                description="Clusters choose the record by this."
                value={name}
                error={check.started && !name.trim() ? "Give the record a name." : refusals.find(({ field }) => field === "name")?.message}
                onChange={(event) => edit({ name: event.target.value })}
              />
            )}
            <Form
              entries={entries}
              stored={storedValues}
              values={editedValues(fields, entries)}
              errors={[...errorsOf(preview.answer), ...refusals]}
              submitted={check.started}
              onChange={(entry, value) => edit({ fields: [...without(entry.key), editOf(entry, value)] })}
              onRevert={(key) => edit({ fields: without(key) })}
            />
          </Card>
        )}
      </Previewed>
      <Refused error={check.failure} />
      <SaveBar draft={draft} lost={lostTitles(fields)}>
        <Button variant="filled" onClick={check.start}>
          Review the plan
        </Button>
      </SaveBar>
      {check.passed && (
        <Review
          title={`Save ${name}`}
          verb="Save"
          change={{
            records: {
              catalog,
              [stored ? "change" : "add"]: [{ name: stored?.name ?? name.trim(), values: toSave(check.entries(preview)) }],
            },
          }}
          onClose={check.close}
          onProblems={setRefusals}
          onStarted={draft.discard}
          onReleased={() => void navigate({ to: "/catalogs/$name", params: { name: catalog }, search: {} })}
        />
      )}
    </Stack>
  );
}
