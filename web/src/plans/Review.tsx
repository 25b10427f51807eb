import { Button, Checkbox, Group, Modal, NativeSelect, Stack, TextInput } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { useNavigate } from "@tanstack/react-router";
import { type ReactNode, useEffect, useEffectEvent, useRef, useState } from "react";

import { type Api, Refusal, statusOf } from "../api/client";
import { refresh, usePolicies } from "../api/queries";
import { useMay } from "../shell/identity";
import { Refused } from "../ui/Loaded";
import { Notice } from "../ui/State";
import { WithAddonPlans } from "./AddonPlans";
import { needsConfirmation } from "./Outlook";
import { Planning } from "./Planning";
import { existing, isIdle, needsApproval, split } from "./summary";
import { useProposal } from "./useProposal";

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
  /** Stands above the plan. */
  children?: ReactNode;
}

/** Shows a change's plan, and starts exactly that. */
export function Review({ title, change, verb, onClose, onProblems, onStarted, onReleased, children }: ReviewProps): ReactNode {
  const then = verb ? "propose" : "check";
  const [asked, setAsked] = useState<{ choices: Api["Start"]; request: Api["Change"] }>({ choices: {}, request: { ...change, then } });
  const { planning, progress, starting } = useProposal(asked.request);
  const [message, setMessage] = useState("");
  const [confirmed, setConfirmed] = useState<string>(); // The plan's ID, so that it does not carry over to the next.
  const navigate = useNavigate();
  const [plan, error] = [planning.data, planning.error ?? starting.error];

  // A plan is made anew only when the user asks, and then from what is stored by that time.
  const latest = useRef(change);
  useEffect(() => void (latest.current = change));
  const ask = (choices: Api["Start"]): void => setAsked({ choices, request: { ...latest.current, ...choices, then } });
  const again = useMutation({ mutationFn: refresh, onSuccess: () => void setTimeout(ask, 0, asked.choices) });

  const refused = useEffectEvent((error: Error | null) => error instanceof Refusal && onProblems?.(error.problems));
  useEffect(() => void refused(planning.error), [planning.error]);

  // The dialog goes as a whole, so it cannot hand the focus back itself.
  const [opener] = useState(() => document.activeElement as HTMLElement | null);
  useEffect(() => () => opener?.focus(), [opener]);

  function started(result: Api["Plan"]): void {
    onStarted?.();
    onClose();
    if (onReleased && split(result).every(({ state }) => state === "Released")) onReleased(result);
    else void navigate({ to: "/plans/$id", params: { id: result.id } });
  }

  const stale = statusOf(error) === 409;
  const startable = verb && !stale && plan?.id;
  const replace = !!confirmed && confirmed === plan?.id;
  const idle = plan && isIdle(plan);
  const waits = plan && split(plan).every(needsApproval);
  return (
    <Modal opened onClose={() => !starting.isPending && onClose()} title={title} size={900} closeOnClickOutside={false}>
      <Stack>
        {children}
        {planning.isPending && <Planning progress={progress} />}
        {idle && (
          <Notice tone="good" title="No changes">
            All is as this would make it.
          </Notice>
        )}
        {plan && <WithAddonPlans plan={plan} />}
        {verb && plan && <Choices plan={plan} choices={asked.choices} spreads={!change.undo} onChange={ask} />}
        {startable && needsConfirmation(plan) && (
          <Checkbox
            label="Cancel the waiting changes of others"
            checked={replace}
            onChange={(event) => setConfirmed(event.target.checked ? plan.id : undefined)}
          />
        )}
        {stale ? (
          <Notice tone="warn" title="Something has changed meanwhile">
            Your edits are kept. Plan again to see them against what is stored now.
            <div className="dim">{error?.message}</div>
          </Notice>
        ) : (
          <Refused error={error} />
        )}
        <Group className="actions" justify="flex-end" bg="var(--mantine-color-body)" mb="-md">
          {startable && (
            <TextInput
              aria-label="Why"
              placeholder="Why? This goes into the history."
              flex="1 1 12rem"
              value={message}
              onChange={(event) => setMessage(event.target.value)}
            />
          )}
          <Button onClick={onClose} disabled={starting.isPending}>
            {startable ? "Cancel" : "Close"}
          </Button>
          {error && statusOf(planning.error) !== 422 && (
            <Button variant={stale ? "filled" : "default"} loading={again.isPending} onClick={() => again.mutate()}>
              Plan again
            </Button>
          )}
          {startable && (
            <Button
              variant="filled"
              loading={starting.isPending}
              disabled={needsConfirmation(plan) && !replace}
              onClick={() =>
                starting.mutate({ id: plan.id, body: { message, skipBlocked: asked.choices.skipBlocked, replace } }, { onSuccess: started })
              }
            >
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
  const usual = names.includes("default") ? "By the default policy" : "By the built-in policy";
  const ways = [
    { value: "", label: plan.addon ? "By the add-on's policy" : usual },
    ...names.filter((name) => chooses && name !== "default").map((value) => ({ value, label: `By the policy ${value}` })),
    ...(hurries ? [{ value: emergency, label: "Emergency: all at once, with no waves or windows" }] : []),
  ];
  const reaches = split(plan).some((each) => existing(each).length > 0);
  const blocked = plan.blocked?.length ?? 0;
  return (
    <>
      {blocked > 0 && (reaches || choices.skipBlocked) && (
        <Checkbox
          label="Go ahead without the blocked clusters"
          checked={!!choices.skipBlocked}
          onChange={(event) => onChange({ ...choices, skipBlocked: event.target.checked })}
        />
      )}
      {spreads && reaches && ways.length > 1 && (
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
