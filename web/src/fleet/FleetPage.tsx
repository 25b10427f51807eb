import { Button, Checkbox, Group, NativeSelect, Text } from "@mantine/core";
import { IconFilterOff, IconPlus, IconSearch } from "@tabler/icons-react";
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { getRouteApi } from "@tanstack/react-router";
import { lazy, type ReactNode, Suspense, useDeferredValue, useMemo, useState } from "react";

import { statusOf } from "../api/client";
import { useMay } from "../shell/identity";
import { ClusterLink } from "../ui/links";
import { Empty, Loaded } from "../ui/Loaded";
import { Card, LinkButton, Page } from "../ui/Page";
import { QueryInput } from "../ui/QueryInput";
import { State } from "../ui/State";
import { Table } from "../ui/Table";
import { Tags } from "../ui/Tags";
import { count, explain, words } from "../ui/text";
import { Time } from "../ui/Time";
import { conditions } from "./condition";
import { Tiles } from "./Tiles";
import { grouped, narrow, overview, type Row, sorted } from "./view";
import { Welcome } from "./Welcome";

const Upgrade = lazy(async () => ({ default: (await import("./Upgrade")).Upgrade }));
const route = getRouteApi("/");

type Query = Partial<Record<"search" | "state" | "template" | "selector" | "group" | "sort", string>>;

function useFilters(): [Query, (some: Query) => void] {
  const navigate = route.useNavigate();
  return [
    route.useSearch(),
    (some) => void navigate({ search: (rest: Query) => ({ ...rest, ...some }), replace: true, resetScroll: false }),
  ];
}

export function FleetPage(): ReactNode {
  const [{ selector }] = useFilters();
  const creates = useMay("change");
  const fleet = useQuery({ ...overview(selector), placeholderData: keepPreviousData });
  const misspelt = statusOf(fleet.error) === 400 ? explain(fleet.error!) : undefined;
  return (
    <Page
      title="Fleet"
      actions={
        creates && (
          <LinkButton to="/new/cluster" variant="filled" leftSection={<IconPlus size={16} />}>
            New cluster
          </LinkButton>
        )
      }
    >
      <Loaded query={misspelt ? { ...fleet, data: [], error: null } : fleet}>
        {(rows) => (rows.length === 0 && !selector && !fleet.isPlaceholderData ? <Welcome /> : <Fleet all={rows} misspelt={misspelt} />)}
      </Loaded>
    </Page>
  );
}

function Fleet({ all, misspelt }: { all: Row[]; misspelt: string | undefined }): ReactNode {
  const [query, setQuery] = useFilters();
  const { search, template, state, group, sort = "name" } = useDeferredValue(query);
  const found = useMemo(() => narrow(all, search, template), [all, search, template]);
  const byCondition = useMemo(() => Map.groupBy(found, (row): string => row.condition), [found]);
  const rows = useMemo(() => (state ? (byCondition.get(state) ?? []) : found), [byCondition, found, state]);
  const groups = useMemo(() => grouped(rows, group), [rows, group]);
  const choices = useMemo(() => {
    const distinct = (texts: string[]): string[] =>
      [...new Set(texts.filter(Boolean))].sort((a, b) => a.localeCompare(b, "en", { numeric: true }));
    return {
      templates: distinct([template ?? "", ...all.flatMap((row) => [row.template, row.runs])]),
      labels: distinct([group ?? "", ...all.flatMap((row) => row.tags.map((tag) => tag.split("=")[0]!))]),
    };
  }, [all, template, group]);
  return (
    <>
      <Group gap="xs" align="flex-start">
        <QueryInput
          aria-label="Search"
          placeholder="Search names and labels"
          leftSection={<IconSearch size={16} />}
          flex="2 1 14rem"
          value={query.search}
          onChange={(search) => setQuery({ search })}
        />
        <QueryInput
          aria-label="Label selector"
          placeholder="Selector, as in env=prod"
          flex="1 1 14rem"
          error={misspelt}
          value={query.selector}
          onChange={(selector) => setQuery({ selector })}
        />
        <NativeSelect
          aria-label="Template"
          data={[{ value: "", label: "All templates" }, ...choices.templates]}
          value={query.template ?? ""}
          onChange={(event) => setQuery({ template: event.target.value })}
        />
      </Group>
      <Group gap="xs" role="group" aria-label="Filter by state">
        {Object.entries(conditions).map(
          ([condition, tone]) =>
            (byCondition.has(condition) || condition === state) && (
              <button
                key={condition}
                className="count"
                data-tone={tone}
                aria-pressed={condition === state}
                onClick={() => setQuery({ state: condition === state ? "" : condition })}
              >
                <State tone={tone}>{condition}</State> <b>{(byCondition.get(condition)?.length ?? 0).toLocaleString("en")}</b>
              </button>
            ),
        )}
      </Group>
      {rows.length === 0 ? (
        <Empty
          icon={IconFilterOff}
          title="No cluster matches"
          actions={<Button onClick={() => setQuery({ search: "", selector: "", state: "", template: "" })}>Clear the filters</Button>}
        />
      ) : (
        <>
          <Card
            title={count(rows.length, "cluster")}
            actions={
              <NativeSelect
                size="xs"
                aria-label="Group the tiles"
                data={[
                  { value: "", label: "By template version" },
                  ...choices.labels.map((value) => ({ value, label: `By label ${value}` })),
                ]}
                value={query.group ?? ""}
                onChange={(event) => setQuery({ group: event.target.value })}
              />
            }
          >
            <Tiles groups={groups} />
          </Card>
          <Clusters rows={rows} sort={sort} onSort={(sort) => setQuery({ sort })} />
        </>
      )}
    </>
  );
}

function Clusters({ rows, sort, onSort }: { rows: Row[]; sort: string; onSort: (sort: string) => void }): ReactNode {
  const [ticked, setTicked] = useState<ReadonlySet<string>>(new Set());
  const [upgrading, setUpgrading] = useState<Row[]>();
  const inOrder = useMemo(() => sorted(rows, sort), [rows, sort]);
  const chosen = rows.filter(({ name }) => ticked.has(name)); // What a filter hides is not upgraded.
  const all = chosen.length === rows.length;
  return (
    <>
      <Table
        label="Clusters"
        rows={inOrder}
        keyOf={({ name }) => name}
        sort={sort}
        onSort={onSort}
        columns={[
          useMay("change") && {
            title: "Selected",
            width: 44,
            head: (
              <Checkbox
                size="xs"
                aria-label="Select all"
                checked={all}
                indeterminate={!all && chosen.length > 0}
                onChange={() => setTicked(new Set(all ? [] : rows.map(({ name }) => name)))}
              />
            ),
            cell: ({ name }) => (
              <Checkbox
                size="xs"
                aria-label={`Select ${name}`}
                checked={ticked.has(name)}
                onChange={() => setTicked(ticked.symmetricDifference(new Set([name])))}
              />
            ),
          },
          { title: "Name", sort: "name", cell: ({ name }) => <ClusterLink name={name} /> },
          { title: "State", sort: "state", width: 120, cell: ({ condition }) => <State tone={conditions[condition]}>{condition}</State> },
          {
            title: "Sync, health",
            width: 190,
            cell: ({ sync, health }) => (
              <span className="dim">
                {words(sync)}, {health.toLowerCase()}
              </span>
            ),
          },
          { title: "Template", sort: "template", cell: ({ runs }) => runs },
          { title: "Labels", cell: ({ tags }) => <Tags tags={tags} /> },
          { title: "Last seen", sort: "seen", width: 130, cell: ({ lastSeen }) => <Time at={lastSeen} /> },
        ]}
      />
      {chosen.length > 0 && (
        <div className="actions">
          <Button variant="filled" onClick={() => setUpgrading(chosen)}>
            Upgrade {count(chosen.length, "cluster")}…
          </Button>
          <Text c="dimmed">You will see the plan first.</Text>
        </div>
      )}
      <Suspense>{upgrading && <Upgrade selected={upgrading} onClose={() => setUpgrading(undefined)} />}</Suspense>
    </>
  );
}
