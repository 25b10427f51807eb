import { Button, Checkbox, Group, Modal, NativeSelect, Stack, TextInput } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { useNavigate } from "@tanstack/react-router";
import { type ReactNode, useEffect, useEffectEvent, useId, useState } from "react";

import { api, type Api, named, read, Refusal, statusOf } from "../api/client";
import { refresh, settled, useChange, usePolicies } from "../api/queries";
import { useMay } from "../shell/identity";
import { Loading, Refused } from "../ui/Loaded";
import { Notice } from "../ui/State";
import { PlanView } from "./PlanView";
import { changing, deeds, destructiveSteps } from "./summary";

interface ReviewProps {
  title: string;
  change: Api["Change"];
  /** What the button says that starts the plan. Without it, the plan is only looked at. */
  verb?: string;
  onClose: () => void;
  /** Gets the mistakes that the server has found, to show them where they were made. */
  onProblems?: (problems: Api["Problem"][]) => void;
  /** Is called once the plan has started. */
  onStarted?: () => void;
  /** Is called in place of going to the plan's page, if nothing is left to approve or to watch. */
  onReleased?: (plan: Api["Plan"]) => void;
}

/** Every change goes through this: it shows the plan, and starts exactly that. */
export function Review({ title, change, verb, onClose, onProblems, onStarted, onReleased }: ReviewProps): ReactNode {
  const [choices, setChoices] = useState<Api["Start"]>({});
  const [message, setMessage] = useState("");
  const navigate = useNavigate();
  const planning = useQuery({
    queryKey: ["review", useId(), choices, change.expect],
    queryFn: () => read(api.POST("/v1/plans", { body: { ...change, ...choices, then: verb ? "propose" : "check" } })),
    gcTime: 0,
    retry: false,
    refetchOnReconnect: false,
    ...settled,
  });
  const plan = planning.isFetching ? undefined : planning.data;
  const start = useChange((id: string) => read(api.POST("/v1/plans/{name}/start", { ...named(id), body: { message } })));

  const refused = useEffectEvent((error: Error | null) => {
    if (error instanceof Refusal) onProblems?.(error.problems);
    if (statusOf(error) === 409) void refresh(); // The change is made anew from what is stored now.
  });
  useEffect(() => refused(planning.error), [planning.error]);

  /** A plan that nobody will start is not left in the list. If that fails, it expires. */
  function abandon(then: () => void): void {
    if (plan?.id) void api.DELETE("/v1/plans/{name}", named(plan.id)).catch(() => undefined);
    start.reset();
    then();
  }

  function started(result: Api["Plan"]): void {
    onStarted?.();
    onClose();
    if (onReleased && result.state === "Released") onReleased(result);
    else void navigate({ to: "/plans/$id", params: { id: result.id } });
  }

  const error = planning.error ?? start.error;
  const idle = plan && changing(plan) + deeds(plan).length + (plan.blocked?.length ?? 0) === 0 && !plan.id;
  const waits = plan && (destructiveSteps(plan).length > 0 || !!plan.manual);
  return (
    <Modal opened onClose={() => !start.isPending && abandon(onClose)} title={title} size={900} closeOnClickOutside={false}>
      <Stack>
        {planning.isFetching && <Loading />}
        {idle && (
          <Notice tone="good" title="No changes">
            All is as this would make it.
          </Notice>
        )}
        {plan && <PlanView plan={plan} />}
        {verb && plan && (
          <Choices plan={plan} choices={choices} spreads={!change.undo} onChange={(next) => abandon(() => setChoices(next))} />
        )}
        {statusOf(error) === 409 && (
          <Notice tone="warn" title="Something has changed meanwhile">
            Your edits are kept. Plan again to see them against what is stored now.
          </Notice>
        )}
        {!planning.isFetching && <Refused error={error} />}
        <Group className="actions" justify="flex-end" bg="var(--mantine-color-body)" mb="-md">
          {verb && plan?.id && (
            <TextInput
              aria-label="Why"
              placeholder="Why? This goes into the history."
              flex={1}
              value={message}
              onChange={(event) => setMessage(event.target.value)}
            />
          )}
          <Button onClick={() => abandon(onClose)} disabled={start.isPending}>
            {verb && plan?.id ? "Cancel" : "Close"}
          </Button>
          {error && statusOf(error) !== 422 && <Button onClick={() => abandon(() => void planning.refetch())}>Plan again</Button>}
          {verb && plan?.id && (
            <Button variant="filled" loading={start.isPending} onClick={() => start.mutate(plan.id, { onSuccess: started })}>
              {waits ? "Ask for approval" : verb}
            </Button>
          )}
        </Group>
      </Stack>
    </Modal>
  );
}

const emergency = "(emergency)";

function Choices({
  plan,
  choices,
  spreads,
  onChange,
}: {
  plan: Api["Plan"];
  choices: Api["Start"];
  spreads: boolean;
  onChange: (choices: Api["Start"]) => void;
}): ReactNode {
  const names = (usePolicies().data ?? []).map(({ metadata }) => metadata.name);
  const [chooses, hurries] = [useMay("policy"), useMay("emergency")];
  const ways = [
    { value: "", label: names.includes("default") ? "By the default policy" : "All at once" },
    ...names.filter((name) => chooses && name !== "default").map((value) => ({ value, label: `By the policy ${value}` })),
    ...(hurries && names.includes("default") ? [{ value: emergency, label: "Emergency: all at once, with no waves or windows" }] : []),
  ];
  const existing = changing(plan) + (plan.specOnly?.length ?? 0) - (plan.created?.length ?? 0);
  const blocked = plan.blocked?.length ?? 0;
  return (
    <>
      {blocked > 0 && existing > 0 && (
        <Checkbox
          label="Go ahead without the blocked clusters"
          checked={!!choices.skipBlocked}
          onChange={(event) => onChange({ ...choices, skipBlocked: event.target.checked })}
        />
      )}
      {spreads && existing > 0 && ways.length > 1 && (
        <NativeSelect
          label="Roll out"
          maw={420}
          data={ways}
          value={choices.emergency ? emergency : (choices.policy ?? "")}
          onChange={({ target: { value } }) =>
            onChange({ ...choices, emergency: value === emergency, policy: value === emergency ? "" : value })
          }
        />
      )}
    </>
  );
}

interface ReviewButtonProps extends Omit<ReviewProps, "onClose"> {
  label: string;
  size?: "xs";
  variant?: "filled";
}

/** A button for a change that needs no form. */
export function ReviewButton({ label, size, variant, ...review }: ReviewButtonProps): ReactNode {
  const [open, setOpen] = useState(false);
  return (
    <>
      <Button size={size} variant={variant ?? "default"} onClick={() => setOpen(true)}>
        {label}
      </Button>
      {open && <Review {...review} onClose={() => setOpen(false)} />}
    </>
  );
}
