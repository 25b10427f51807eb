import { Link } from "@tanstack/react-router";
import type { ReactNode } from "react";

import type { Api } from "../api/client";
import { type Condition, conditionOf, conditions } from "../fleet/condition";
import { PlanLink } from "../ui/links";
import { Notice } from "../ui/State";
import { count, sentence, words } from "../ui/text";
import { Time } from "../ui/Time";

type Status = Api["ClusterStatus"];

function inPlainWords(condition: Condition, status: Status): ReactNode {
  const machines = !["Attached", "Ready", "Unknown"].includes(status.infrastructure);
  switch (condition) {
    case "Healthy":
      return `It is as declared: ${count(status.objects?.length ?? 0, "object")} applied and healthy.`;
    case "No agent":
      return "It is declared, and waits for its agent to call.";
    case "Offline":
      return (
        <>
          Its agent last called <Time at={status.lastSeen} />, so nothing is known of it now. What runs there goes on running.
        </>
      );
    case "Paused":
      return status.held ? "It is held after a restore, and gets no release." : "Its agent changes nothing, and only reports what differs.";
    case "Drifted":
      if (status.unadopted)
        return `Other tools manage ${count(status.unadopted, "object")} that would change. They are left alone for now.`;
      return machines
        ? "A check has found machines that are not as declared."
        : "Some objects are not as declared, and have not been set right.";
    case "Changing":
      return machines
        ? `Its machines are being ${status.infrastructure === "Deleting" ? "reset" : status.infrastructure === "Changing" ? "changed" : "built"}.`
        : `${status.addons ? "A release" : `Release ${status.release}`} is on its way.`;
    case "Failing":
      if (status.infrastructure.endsWith("Failed")) return `${words(status.infrastructure)}: the task's log tells why.`;
      return status.sync === "Failed" ? "The cluster has refused some objects." : "Its objects are applied, but some are not healthy.";
  }
}

/** A cluster's state and its cause. */
export function Standing({ status }: { status: Status }): ReactNode {
  const condition = conditionOf(status);
  const cause = condition !== "No agent" && condition !== "Offline" && !status.takeoverPlan && status.message;
  return (
    <>
      <Notice tone={conditions[condition]} title={condition}>
        {inPlainWords(condition, status)}
        {cause && <div>{sentence(cause)}</div>}
        {status.takeoverPlan && (
          <div>
            <Link to="/plans/$id" params={{ id: status.takeoverPlan }}>
              Review the takeover
            </Link>
          </div>
        )}
      </Notice>
      {status.openPlan && !status.takeoverPlan && (
        <Notice tone="busy">
          Plan <PlanLink id={status.openPlan} /> waits to change it, for approval or for its wave.
        </Notice>
      )}
      {status.warnings?.map((warning) => (
        <Notice key={warning} tone="warn">
          {sentence(warning)}
        </Notice>
      ))}
    </>
  );
}
