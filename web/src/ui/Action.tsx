import { Button, type ButtonProps, Group, Modal, Stack } from "@mantine/core";
import { type ReactNode, useState } from "react";

import { useChange } from "../api/queries";
import { type Right, useMay } from "../shell/identity";
import { Refused } from "./Loaded";

interface ActionProps<Result> extends ButtonProps {
  label: string;
  right: Right;
  run: () => Promise<Result>;
  onDone?: (result: Result) => void;
  /** Resets the inputs among the children, so that a cancelled edit is not saved the next time. */
  onOpen?: () => void;
  /** With a question it asks first, and shows the children. */
  question?: string;
  confirm?: string;
  ready?: boolean;
  danger?: boolean;
}

/** A button that changes something, for those who may. */
export function Action<Result>({
  label,
  right,
  run,
  onDone,
  onOpen,
  question,
  confirm,
  ready = true,
  danger,
  children,
  ...button
}: ActionProps<Result>): ReactNode {
  const [asking, setAsking] = useState(false);
  const change = useChange(run);
  const open = (): void => {
    onOpen?.();
    setAsking(true);
  };
  const close = (): void => {
    setAsking(false);
    change.reset();
  };
  // What follows must not depend on this button, which the change may take off the screen.
  const act = (): void =>
    void change.mutateAsync().then(
      (result) => {
        close();
        onDone?.(result);
      },
      () => undefined,
    );
  if (!useMay(right)) return null;
  return (
    <>
      <Button {...button} loading={change.isPending && !asking} onClick={question ? open : act}>
        {label}
      </Button>
      <Modal opened={asking || change.isError} onClose={close} title={question ?? label} size="lg">
        <Stack
          component="form"
          onSubmit={(event) => {
            event.preventDefault();
            event.stopPropagation();
            act();
          }}
        >
          {children}
          <Refused error={change.error} />
          <Group justify="flex-end">
            <Button onClick={close}>Cancel</Button>
            <Button type="submit" variant="filled" color={danger ? "red" : undefined} loading={change.isPending} disabled={!ready}>
              {confirm ?? label}
            </Button>
          </Group>
        </Stack>
      </Modal>
    </>
  );
}
