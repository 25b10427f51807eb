import { useDebouncedValue } from "@mantine/hooks";
import { useQuery, type UseQueryResult } from "@tanstack/react-query";
import { useState } from "react";

import type { Api } from "../api/client";
import { settled } from "../api/queries";

/** Asks the server what it makes of a form, at each pause in the typing. The last answer stays until there is another. */
export function usePreview<Input>(
  input: Input,
  ask: (input: Input, signal: AbortSignal) => Promise<Api["Preview"]>,
): UseQueryResult<Api["Preview"]> {
  const [paused] = useDebouncedValue(JSON.stringify(input), 200);
  const query = useQuery({
    queryKey: ["preview", paused],
    queryFn: ({ signal }) => ask(JSON.parse(paused) as Input, signal),
    gcTime: 0,
    ...settled,
  });
  const [last, setLast] = useState(query.data);
  if (query.data && query.data !== last) setLast(query.data);
  return { ...query, data: query.data ?? last } as UseQueryResult<Api["Preview"]>;
}

export function errorsOf(preview: Api["Preview"] | undefined): Api["Problem"][] {
  return (preview?.problems ?? []).filter((problem) => !problem.warning);
}
