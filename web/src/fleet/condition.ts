import type { Api } from "../api/client";
import type { Tone } from "../ui/State";

/** A cluster's several states as one, from the worst to the best. */
export const conditions = {
  Failing: "bad",
  Drifted: "warn",
  Offline: "away",
  Paused: "held",
  Changing: "busy",
  "No agent": "idle",
  Healthy: "good",
} satisfies Record<string, Tone>;

export type Condition = keyof typeof conditions;

type Signs = Pick<Api["Glance"], "sync" | "health" | "infrastructure" | "paused" | "held"> & { lastSeen?: string | null };

export function conditionOf({ sync, health, infrastructure, paused, held, lastSeen }: Signs): Condition {
  if (sync === "Failed" || health === "Degraded" || infrastructure.endsWith("Failed")) return "Failing";
  if (["New", "Creating", "Changing", "Deleting"].includes(infrastructure)) return "Changing";
  if (sync === "NoData") return "Offline";
  if (paused || held) return "Paused";
  if (sync === "Drifted" || infrastructure === "PendingChanges") return "Drifted";
  if (!lastSeen) return "No agent";
  return sync === "Synced" && health === "Healthy" ? "Healthy" : "Changing";
}
