import { Anchor } from "@mantine/core";
import type { ReactNode } from "react";

import type { Api } from "../api/client";
import { Few } from "../ui/Few";
import { Notice } from "../ui/State";
import { Names } from "../ui/Tags";
import { count } from "../ui/text";
import type { OpenObject } from "./ObjectDialog";
import { destructiveSteps } from "./summary";

interface DestructiveStepsProps {
  plan: Api["Plan"];
  /** Narrows the steps down to those of one wave. */
  wave?: { name: string; clusters: string[] };
  onOpen?: OpenObject;
}

const mostListed = 20;

/** Lists each destructive step with its clusters, as whoever approves a plan or opens a wave must read them. */
export function DestructiveSteps({ plan, wave, onOpen }: DestructiveStepsProps): ReactNode {
  const steps = destructiveSteps(plan, wave?.clusters);
  if (steps.length === 0) return null;
  const affected = new Set([...new Set(steps.map(({ clusters }) => clusters))].flat());
  const title = `${wave ? `Wave ${wave.name}` : "This plan"} is destructive in ${count(affected.size, "cluster")}`;
  return (
    <Notice tone="bad" title={title}>
      <Few items={steps} most={Math.max(mostListed, steps.filter(({ extra }) => !extra).length)} list>
        {({ action, subject, items, clusters }) => (
          <>
            {action}{" "}
            {onOpen && !plan.destroys ? (
              <Anchor
                component="button"
                type="button"
                c="inherit"
                fw={700}
                underline="always"
                onClick={() => onOpen({ cluster: clusters[0]!, object: subject })}
              >
                {subject}
              </Anchor>
            ) : (
              <b>{subject}</b>
            )}{" "}
            in <Names names={clusters} most={mostListed} />
            {items && ` (${items.map(({ text }) => text).join("; ")})`}
          </>
        )}
      </Few>
    </Notice>
  );
}
