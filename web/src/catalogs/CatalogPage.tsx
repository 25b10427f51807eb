import { Button, Group, Text, TextInput } from "@mantine/core";
import { IconDatabase, IconPlus, IconSearch } from "@tabler/icons-react";
import { getRouteApi, Link } from "@tanstack/react-router";
import { type ReactNode, useState } from "react";

import { api, type Api, named, read } from "../api/client";
import { useCatalog } from "../api/queries";
import { valuesOf } from "../form/values";
import { Review } from "../plans/Review";
import { useMay } from "../shell/identity";
import { ManagedLine } from "../sources/ManagedBy";
import { Action } from "../ui/Action";
import { Few } from "../ui/Few";
import { ClusterLink } from "../ui/links";
import { Empty, Loaded } from "../ui/Loaded";
import { Card, LinkButton, Page } from "../ui/Page";
import { ReadOnly, useLock } from "../ui/ReadOnly";
import { State } from "../ui/State";
import { Table } from "../ui/Table";
import { valueText } from "../ui/text";
import { Import } from "./Import";

const route = getRouteApi("/catalogs/$name");

export function CatalogPage(): ReactNode {
  const [{ name }, navigate, publishes] = [route.useParams(), route.useNavigate(), useMay("publish")];
  const [query, lock] = [useCatalog(name), useLock("catalog", name)];
  const writes = publishes && (!lock || !!lock.openRecords);
  return (
    <Page
      title={name}
      under={<Link to="/catalogs">Catalogs</Link>}
      about={query.data?.spec.title}
      actions={
        writes &&
        query.data && (
          <>
            {!lock && (
              <>
                <Action
                  label="Archive the catalog"
                  right="publish"
                  question={`Archive ${name}?`}
                  run={() => read(api.DELETE("/v1/catalogs/{name}", named(name)))}
                  onDone={() => void navigate({ to: "/catalogs" })}
                >
                  <Text>It can be restored with all its records. No cluster or template may be using it.</Text>
                </Action>
                <LinkButton to="/edit/catalog" search={{ name }}>
                  Edit the fields
                </LinkButton>
              </>
            )}
            <Import catalog={name} />
            <LinkButton to="/catalogs/$name/record" params={{ name }} variant="filled" leftSection={<IconPlus size={16} />}>
              New record
            </LinkButton>
          </>
        )
      }
    >
      <ReadOnly lock={lock} />
      <ManagedLine kind="catalog" name={name} />
      <Loaded query={query}>{(catalog) => <Records catalog={catalog} writes={writes} />}</Loaded>
    </Page>
  );
}

function Records({
  catalog: {
    metadata: { name: catalog },
    spec,
    status,
  },
  writes,
}: {
  catalog: Api["Catalog"];
  writes: boolean;
}): ReactNode {
  const [search, setSearch] = useState("");
  const [edit, setEdit] = useState<{ verb: "Archive" | "Restore"; name: string }>();
  const fields = (spec.fields ?? []).filter(({ key, format }) => key && format !== "password").slice(0, 6);
  const all = (status.records ?? []).map((record, index) => ({ ...record, values: valuesOf(spec.records?.[index]?.values) }));
  const rows = all.filter(({ name, holders, values }) =>
    valueText([name, holders, Object.values(values)])
      .toLowerCase()
      .includes(search.toLowerCase()),
  );
  return (
    <>
      {all.length === 0 ? (
        <Empty icon={IconDatabase} title="No records yet">
          {writes && "Add them one by one, or import a spreadsheet with a column for each field."}
        </Empty>
      ) : (
        <>
          <Group>
            <TextInput
              aria-label="Search"
              placeholder="Search the records"
              leftSection={<IconSearch size={16} />}
              w={320}
              value={search}
              onChange={(event) => setSearch(event.target.value)}
            />
            <Text c="dimmed">
              {rows.length.toLocaleString("en")} of {all.length.toLocaleString("en")}
            </Text>
          </Group>
          <Table
            label="Records"
            rows={rows}
            keyOf={({ name }) => name}
            columns={[
              {
                title: "Name",
                cell: ({ name }) =>
                  writes ? (
                    <Link to="/catalogs/$name/record" params={{ name: catalog }} search={{ record: name }}>
                      {name}
                    </Link>
                  ) : (
                    name
                  ),
              },
              ...fields.map((field) => ({
                title: field.title ?? field.key!,
                cell: ({ values }: (typeof rows)[number]) =>
                  valueText(values[field.key!]) || <span className="dim">{valueText(field.default)}</span>,
              })),
              {
                title: "Held by",
                cell: ({ holders }) =>
                  holders ? (
                    <Few items={holders} most={3}>
                      {(holder) => <div>{holder.includes(" ") ? holder : <ClusterLink name={holder} />}</div>}
                    </Few>
                  ) : (
                    <State tone="good">Free</State>
                  ),
              },
              writes && {
                title: "Actions",
                head: null,
                width: 100,
                cell: ({ name, holdings }) =>
                  !holdings ? (
                    <Button size="compact-xs" aria-label={`Archive ${name}`} onClick={() => setEdit({ verb: "Archive", name })}>
                      Archive
                    </Button>
                  ) : (
                    holdings.some(({ state }) => state === "forgotten" || state === "leaving") && (
                      <Action
                        size="compact-xs"
                        label="Free"
                        right="publish"
                        question={`Free ${name}?`}
                        danger
                        run={() =>
                          read(
                            api.POST("/v1/catalogs/{name}/records/{record}/release", { params: { path: { name: catalog, record: name } } }),
                          )
                        }
                      >
                        <Text>
                          {holdings.map(({ cluster }) => cluster).join(", ")} may still be using it. Another cluster can take it at once.
                        </Text>
                      </Action>
                    )
                  ),
              },
            ]}
          />
        </>
      )}
      {status.archived && (
        <Card title="Archived records">
          <Few items={status.archived}>
            {(name) => (
              <Group>
                {name}
                {writes && (
                  <Button size="compact-xs" aria-label={`Restore ${name}`} onClick={() => setEdit({ verb: "Restore", name })}>
                    Restore
                  </Button>
                )}
              </Group>
            )}
          </Few>
        </Card>
      )}
      {edit && (
        <Review
          title={`${edit.verb} ${edit.name}`}
          verb={edit.verb}
          change={{ records: { catalog, [edit.verb.toLowerCase()]: [edit.name] } }}
          onClose={() => setEdit(undefined)}
          onReleased={() => undefined}
        />
      )}
    </>
  );
}
