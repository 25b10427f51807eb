import { useDebouncedValue } from "@mantine/hooks";
import { useQuery } from "@tanstack/react-query";
import { useState } from "react";

import { type Api, parseExactly } from "../api/client";
import { settled } from "../api/queries";
import type { Entry } from "./values";

export interface Preview {
  /** The form as the last answer had it. It stays through a failure, so that typing can go on. */
  entries: Entry[] | undefined;
  /** The last answer, unless a later request has failed. */
  answer: Api["Preview"] | undefined;
  error: Error | null;
  /** The answer is for earlier input, and another is on its way. */
  pending: boolean;
  /** When the answer to the current input came, or else 0. */
  answeredAt: number;
  refetch: () => Promise<unknown>;
}

interface PreviewOptions {
  /** Names the form. An answer about another is never shown. */
  subject?: string;
  /** It also asks again when something changes on the server. */
  live?: boolean;
  enabled?: boolean;
}

interface Outcome {
  subject: string;
  answer?: Api["Preview"];
  error: Error | null;
}

/** Asks the server what it makes of a form, at each pause in the typing. The input may depend on the form's entries so far. */
export function usePreview<Input>(
  inputOf: (entries: Entry[] | undefined) => Input,
  ask: (input: Input, signal: AbortSignal) => Promise<Api["Preview"]>,
  { subject = "", live = false, enabled = true }: PreviewOptions = {},
): Preview {
  const [outcome, setOutcome] = useState<Outcome>();
  const last = outcome?.subject === subject ? outcome : undefined;
  const entries = last?.answer && (last.answer.entries ?? []);
  const wanted = JSON.stringify({ subject, input: inputOf(entries) });
  const [asked] = useDebouncedValue(wanted, 200);
  const query = useQuery({
    queryKey: ["preview", asked],
    queryFn: ({ signal }) => ask((parseExactly(asked) as { input: Input }).input, signal),
    gcTime: 0,
    enabled: enabled && asked === wanted,
    meta: live ? {} : settled.meta,
  });
  const current = asked === wanted && !query.isPending;
  const answer = query.data ?? last?.answer;
  if (current && (answer !== last?.answer || query.error !== last?.error)) setOutcome({ subject, answer, error: query.error });
  return {
    entries,
    answer: last?.error ? undefined : last?.answer,
    error: last?.error ?? null,
    pending: !current,
    answeredAt: current && query.isSuccess ? query.dataUpdatedAt : 0,
    refetch: query.refetch,
  };
}

export function errorsOf(preview: Api["Preview"] | undefined): Api["Problem"][] {
  return (preview?.problems ?? []).filter((problem) => !problem.warning);
}
