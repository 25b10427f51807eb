import { Progress, Stack, Text } from "@mantine/core";
import type { ReactNode } from "react";

import type { Api } from "../api/client";
import { Loading } from "../ui/Loaded";
import { count } from "../ui/text";

/** Stands in for a plan that is being made. */
export function Planning({ progress }: { progress: Api["Progress"] | undefined }): ReactNode {
  if (!progress) return <Loading />;
  const { action, done, total, noun } = progress;
  return (
    <Stack className="card" gap="xs" aria-busy>
      <Text>
        {action} {done.toLocaleString("en")} of {count(total, noun)}
      </Text>
      <Progress aria-label="Planning" value={(100 * done) / total} />
    </Stack>
  );
}
