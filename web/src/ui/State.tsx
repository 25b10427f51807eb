import { IconAlertOctagon, IconAlertTriangle, IconCircleCheck, IconInfoCircle } from "@tabler/icons-react";
import type { ReactNode } from "react";

import { words } from "./text";

/** What a colour means. The styles give each its colours. */
export type Tone = "good" | "busy" | "warn" | "bad" | "held" | "away" | "idle";

const meanings: Record<Exclude<Tone, "idle">, string[]> = {
  good: ["Synced", "Healthy", "Applied", "Ready", "Succeeded", "Completed", "Released", "Passed", "Planned"],
  busy: ["Progressing", "RollingOut", "Running", "Creating", "Changing", "Deleting", "New"],
  warn: [
    "Drifted",
    "Differs",
    "Contested",
    "NeedsReplacement",
    "Unadopted",
    "WaitingForApproval",
    "PendingChanges",
    "Skipped",
    "Excused",
    "Outdated",
  ],
  bad: ["Failed", "Degraded", "Halted", "CreationFailed", "ChangeFailed", "DeletionFailed"],
  held: ["Paused", "Undone", "Kept"],
  away: ["NoData", "Aborted", "Cancelled"],
};

export function toneOf(state: string): Tone {
  return (Object.entries(meanings).find(([, states]) => states.includes(state))?.[0] ?? "idle") as Tone;
}

export function State({ tone, children }: { tone: Tone; children: ReactNode }): ReactNode {
  return (
    <span className="state" data-tone={tone}>
      {children}
    </span>
  );
}

/** One of the API's states, whatever it is the state of. */
export function StateOf({ state }: { state: string }): ReactNode {
  return <State tone={toneOf(state)}>{words(state)}</State>;
}

export function Notice({ tone, title, children }: { tone: Tone; title?: ReactNode; children?: ReactNode }): ReactNode {
  const Icon = { good: IconCircleCheck, warn: IconAlertTriangle, bad: IconAlertOctagon }[tone as string] ?? IconInfoCircle;
  return (
    <div className="notice" data-tone={tone} role={tone === "bad" ? "alert" : "status"}>
      <Icon size={19} />
      <div>
        {title && <strong>{title}</strong>}
        <div>{children}</div>
      </div>
    </div>
  );
}
