import { Group, Stack, Text, Title } from "@mantine/core";
import { Link } from "@tanstack/react-router";
import type { ReactNode } from "react";

import type { Api } from "../api/client";
import { usePlan } from "../api/queries";
import { PlanLink } from "../ui/links";
import { Card } from "../ui/Page";
import { Notice, StateOf } from "../ui/State";
import { sentence } from "../ui/text";
import { PlanView } from "./PlanView";
import { headline, needsApproval, split, stateOf } from "./summary";

/** A plan, and then each plan of an add-on that starts with it. */
export function WithAddonPlans({ plan }: { plan: Api["Plan"] }): ReactNode {
  const [own, ...others] = split(plan);
  return (
    <>
      <PlanView plan={own} />
      {others.map((other) => {
        const title = other.addon ? `Add-on ${other.addon}` : "The clusters themselves";
        return (
          <Stack key={title} component="section" aria-label={title} mt="md">
            <div>
              <Title order={2}>
                {title} {other.id && <PlanLink id={other.id} />}
              </Title>
              <Text c="dimmed">
                This is a plan of its own, with its own rollout and undo. {needsApproval(other) && "It will wait for approval."}
              </Text>
            </div>
            {other.notStarted && (
              <Notice tone="warn" title="It cannot start">
                {sentence(other.notStarted)}
              </Notice>
            )}
            {other.stale && <Notice tone="warn">It is stale. Its own page tells why.</Notice>}
            <PlanView plan={other} />
          </Stack>
        );
      })}
    </>
  );
}

/** Links to the plans of add-ons that were made with a plan, and now go their own way. */
export function AddonPlanLinks({ ids }: { ids: string[] }): ReactNode {
  return (
    <Card title="Plans of add-ons that came with it">
      {ids.map((id) => (
        <AddonPlanLink key={id} id={id} />
      ))}
    </Card>
  );
}

function AddonPlanLink({ id }: { id: string }): ReactNode {
  const plan = usePlan(id).data;
  if (!plan) return <PlanLink id={id} />;
  return (
    <Group gap="sm">
      <span className="tag">{plan.addon}</span>
      <Link to="/plans/$id" params={{ id }}>
        {headline(plan)}
      </Link>
      <StateOf state={stateOf(plan)} />
      {plan.state === "Proposed" && <span className="dim">It has not started.</span>}
    </Group>
  );
}
