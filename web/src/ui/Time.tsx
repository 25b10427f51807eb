import { useForceUpdate, useInterval } from "@mantine/hooks";
import type { ReactNode } from "react";

const relative = new Intl.RelativeTimeFormat("en", { numeric: "auto" });
const units = [
  ["year", 365 * 86400],
  ["month", 30 * 86400],
  ["day", 86400],
  ["hour", 3600],
  ["minute", 60],
] as const;

/** A moment as so long ago, or so far ahead. */
export function Time({ at }: { at: string | null | undefined }): ReactNode {
  useInterval(useForceUpdate(), 30_000, { autoInvoke: true });
  if (!at) return <span className="dim">never</span>;
  const seconds = (Date.parse(at) - Date.now()) / 1000;
  const unit = units.find(([, length]) => Math.abs(seconds) >= length);
  return (
    <time dateTime={at} title={new Date(at).toLocaleString()}>
      {unit ? relative.format(Math.round(seconds / unit[1]), unit[0]) : "just now"}
    </time>
  );
}
