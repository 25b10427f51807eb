import { Group, NativeSelect, UnstyledButton, VisuallyHidden } from "@mantine/core";
import { IconPuzzle, IconSearch } from "@tabler/icons-react";
import { useQuery } from "@tanstack/react-query";
import { getRouteApi } from "@tanstack/react-router";
import { type ReactNode, useMemo, useState } from "react";

import { overview, type Row } from "../fleet/view";
import { AddonRights } from "../shell/AddonRights";
import { ClusterLink } from "../ui/links";
import { Empty, Loaded } from "../ui/Loaded";
import { Page } from "../ui/Page";
import { QueryInput } from "../ui/QueryInput";
import { Table } from "../ui/Table";
import { count } from "../ui/text";
import { CellDialog } from "./CellDialog";
import { CellSummary } from "./CellSummary";
import { addonColumns, cellOf, type Column, type Slice, slices } from "./matrix";

const route = getRouteApi("/addons");

export function AddonsPage(): ReactNode {
  const [addons, fleet] = [useQuery(addonColumns), useQuery(overview(undefined))];
  return (
    <Page title="Add-ons" about="Each has its own versions, rollouts and undo. Choose a cell to promote, pin or undo.">
      <Loaded query={addons}>
        {(columns) =>
          columns.length === 0 ? (
            <Empty icon={IconPuzzle} title="No add-ons yet">
              An add-on gives a template to the clusters with some labels. Write an Addon document, and run <code>slipway apply</code>.
            </Empty>
          ) : (
            <Loaded query={fleet}>{(clusters) => <Matrix columns={columns} clusters={clusters} />}</Loaded>
          )
        }
      </Loaded>
    </Page>
  );
}

function Matrix({ columns, clusters }: { columns: Column[]; clusters: Row[] }): ReactNode {
  const [{ search, group }, navigate] = [route.useSearch(), route.useNavigate()];
  const [opened, setOpened] = useState<{ addon: string; slice: Slice }>();
  const labels = useMemo(() => {
    const keys = clusters.flatMap(({ tags }) => tags.map((tag) => tag.split("=")[0]!));
    return [...new Set(group ? [group, ...keys] : keys)].sort();
  }, [clusters, group]);
  // A search hides whole rows only, so that a cell always counts all the clusters that a promotion reaches.
  const rows = useMemo((): Slice[] => {
    const found = slices(clusters, group).filter(({ title }) => title.toLowerCase().includes(search?.trim().toLowerCase() ?? ""));
    return [{ title: "All clusters", clusters }, ...found];
  }, [clusters, group, search]);
  const openedColumn = columns.find(({ name }) => name === opened?.addon);
  return (
    <>
      <Group gap="xs">
        <QueryInput
          aria-label="Search"
          placeholder="Search the rows"
          leftSection={<IconSearch size={16} />}
          flex="1 1 14rem"
          value={search}
          onChange={(search) => void navigate({ search: { search, group }, replace: true })}
        />
        <NativeSelect
          aria-label="Rows"
          data={[{ value: "", label: "By cluster" }, ...labels.map((value) => ({ value, label: `By label ${value}` }))]}
          value={group ?? ""}
          onChange={(event) => void navigate({ search: { group: event.target.value }, replace: true })}
        />
      </Group>
      <div className="matrix">
        <Table
          label="Add-ons"
          rows={rows}
          keyOf={({ title }) => title}
          columns={[
            { title: group ? "Label" : "Cluster", width: 220, cell: (slice) => <SliceTitle slice={slice} /> },
            ...columns.map((column) => ({
              title: column.name,
              width: 220,
              cell: (slice: Slice) => <CellButton column={column} slice={slice} onOpen={() => setOpened({ addon: column.name, slice })} />,
            })),
          ]}
        />
      </div>
      {opened && openedColumn && (
        <AddonRights addon={opened.addon}>
          <CellDialog column={openedColumn} slice={opened.slice} onClose={() => setOpened(undefined)} />
        </AddonRights>
      )}
    </>
  );
}

function SliceTitle({ slice: { title, cluster, clusters } }: { slice: Slice }): ReactNode {
  if (cluster) return <ClusterLink name={cluster} />;
  return (
    <>
      <b>{title}</b>
      <div className="dim">{count(clusters.length, "cluster")}</div>
    </>
  );
}

function CellButton({ column, slice, onOpen }: { column: Column; slice: Slice; onOpen: () => void }): ReactNode {
  const cell = cellOf(column, slice);
  const wholeFleet = !slice.cluster && !slice.selector;
  const empty = cell.installed.length + cell.exceptions.length === 0;
  const plans = column.addon.status.plans ?? [];
  if (empty && !wholeFleet) return <span className="dim">none</span>;
  return (
    <UnstyledButton className="cell" onClick={onOpen}>
      <VisuallyHidden>
        {column.name} in {slice.title}:{" "}
      </VisuallyHidden>
      {empty ? <span className="dim">none </span> : <CellSummary cell={cell} single={!!slice.cluster} />}
      {wholeFleet && plans.length > 0 && <span className="tag">{count(plans.length, "open plan")}</span>}
    </UnstyledButton>
  );
}
