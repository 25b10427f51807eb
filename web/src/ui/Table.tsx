import { UnstyledButton, VisuallyHidden } from "@mantine/core";
import { useVirtualizer } from "@tanstack/react-virtual";
import { memo, type ReactNode, useRef } from "react";

interface Column<Row> {
  title: string;
  /** Stands in place of the title, which is then only read out. */
  head?: ReactNode;
  width?: number | string;
  sort?: string;
  cell: (row: Row) => ReactNode;
}

interface TableProps<Row> {
  label: string;
  rows: Row[];
  keyOf: (row: Row) => string | number;
  columns: (Column<Row> | false)[];
  /** The column's sort, after a - for the reverse. */
  sort?: string;
  onSort?: (sort: string) => void;
  /** The most that it takes, where it is not all of a page. */
  height?: number;
}

/** Scrolling does not make the rows that stay in view anew. */
const Cells = memo(<Row,>({ row, columns }: { row: Row; columns: TableProps<Row>["columns"] }): ReactNode =>
  columns.map((column, place) => column && <td key={place}>{column.cell(row)}</td>),
) as <Row>(props: { row: Row; columns: TableProps<Row>["columns"] }) => ReactNode;

/** Only the rows in view are in the page, so there may be any number. */
export function Table<Row>({ label, rows, keyOf, sort, onSort, height, ...props }: TableProps<Row>): ReactNode {
  const scroller = useRef<HTMLDivElement>(null);
  const columns = props.columns.filter((column) => !!column);
  const view = useVirtualizer({ count: rows.length, getScrollElement: () => scroller.current, estimateSize: () => 40, overscan: 6 });
  const shown = view.getVirtualItems();
  const order = (column: Column<Row>): "ascending" | "descending" | undefined =>
    !column.sort ? undefined : sort === column.sort ? "ascending" : sort === `-${column.sort}` ? "descending" : undefined;
  return (
    <div className="table" style={{ maxHeight: height }} ref={scroller} tabIndex={0} role="group" aria-label={label}>
      <table
        style={{ minWidth: columns.reduce((sum, { width }) => sum + (typeof width === "number" ? width : 160), 0) }}
        aria-label={label}
        aria-rowcount={rows.length + 1}
      >
        <thead>
          <tr>
            {columns.map((column, index) => (
              <th key={index} style={{ width: column.width }} aria-sort={order(column)}>
                {column.sort ? (
                  <UnstyledButton
                    fz="inherit"
                    fw="inherit"
                    onClick={() => onSort?.(order(column) === "ascending" ? `-${column.sort}` : column.sort!)}
                  >
                    {column.title} <span aria-hidden>{order(column) && { ascending: "↑", descending: "↓" }[order(column)!]}</span>
                  </UnstyledButton>
                ) : column.head === undefined ? (
                  column.title
                ) : (
                  <>
                    <VisuallyHidden>{column.title}</VisuallyHidden>
                    {column.head}
                  </>
                )}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          <tr aria-hidden style={{ height: shown[0]?.start ?? 0 }} />
          {shown.map(({ index }) => (
            <tr key={keyOf(rows[index]!)} data-index={index} aria-rowindex={index + 2} ref={view.measureElement}>
              <Cells row={rows[index]!} columns={props.columns} />
            </tr>
          ))}
          <tr aria-hidden style={{ height: view.getTotalSize() - (shown.at(-1)?.end ?? 0) }} />
        </tbody>
      </table>
    </div>
  );
}
