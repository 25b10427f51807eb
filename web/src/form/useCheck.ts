import { useMutation } from "@tanstack/react-query";
import { useState } from "react";

import type { Api } from "../api/client";
import { focusError } from "./Form";
import { errorsOf, type Preview } from "./usePreview";
import type { Entry } from "./values";

interface CheckOptions {
  /** Previews the values that would be saved for a form with these entries; without them, all the values. */
  ask: (entries?: Entry[]) => Promise<Api["Preview"]>;
  /** The inputs that the server does not check are filled in. */
  complete: boolean;
}

interface Check {
  start: () => void;
  started: boolean;
  failure: Error | null;
  errors: Api["Problem"][];
  /** The check has passed, and the plan is open. */
  passed: boolean;
  /** Returns the newest entries, of the check or of a later preview. */
  entries: (preview: Preview) => Entry[];
  close: () => void;
}

/** Checks a form once more before its plan is made, as its preview may lag behind the typing. */
export function useCheck({ ask, complete }: CheckOptions): Check {
  const [passed, setPassed] = useState(false);
  // The values that the form does not ask for are left out, which may bring other errors to light or put some away.
  const check = useMutation({
    mutationFn: async () => {
      const entries = (await ask()).entries ?? [];
      const errors = errorsOf(await ask(entries));
      return { entries, errors, at: Date.now() };
    },
    onSuccess: ({ errors }) => (errors.length === 0 && complete ? setPassed(true) : focusError()),
  });
  const { data } = check;
  return {
    start: () => check.mutate(),
    started: !check.isIdle,
    failure: check.error,
    errors: data?.errors ?? [],
    passed: passed && !!data,
    entries: (preview) => (data && data.at >= preview.answeredAt ? data.entries : (preview.entries ?? [])),
    close: () => setPassed(false),
  };
}
