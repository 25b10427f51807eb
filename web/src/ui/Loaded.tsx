import { Button, Group, Skeleton, Stack, Text, ThemeIcon, Title } from "@mantine/core";
import { type Icon, IconCloudOff, IconLock, IconMapOff } from "@tabler/icons-react";
import type { ReactNode } from "react";

import { isSignedOut, Refusal, statusOf } from "../api/client";
import { Problems } from "./Problems";
import { Notice } from "./State";
import { explain } from "./text";

interface EmptyProps {
  icon: Icon;
  title: string;
  actions?: ReactNode;
  children?: ReactNode;
}

export function Empty({ icon: Picture, title, actions, children }: EmptyProps): ReactNode {
  return (
    <Stack className="card" align="center" ta="center" gap="xs" py={56}>
      <ThemeIcon variant="light" size={48} radius="xl">
        <Picture stroke={1.6} />
      </ThemeIcon>
      <Title order={2}>{title}</Title>
      <Text c="dimmed" maw={480}>
        {children}
      </Text>
      {actions && <Group mt="xs">{actions}</Group>}
    </Stack>
  );
}

export function Loading(): ReactNode {
  return (
    <Stack role="status" aria-label="Loading" aria-busy className="card">
      {["35%", "100%", "85%", "92%"].map((width) => (
        <Skeleton key={width} height={18} width={width} />
      ))}
    </Stack>
  );
}

export function Forbidden({ children }: { children: ReactNode }): ReactNode {
  return (
    <Empty icon={IconLock} title="You do not have access to this">
      {children} An admin of the workspace can give you a role.
    </Empty>
  );
}

export function Missing(): ReactNode {
  return (
    <Empty icon={IconMapOff} title="There is no such page">
      The link may be old, or mistyped.
    </Empty>
  );
}

/** Stands in for what could not be read. */
export function Failure({ error, retry }: { error: Error; retry: () => void }): ReactNode {
  if (statusOf(error) === 403) return <Forbidden>{explain(error)}</Forbidden>;
  if (statusOf(error) === 404)
    return (
      <Empty icon={IconMapOff} title="Not found">
        {explain(error)}
      </Empty>
    );
  return (
    <Empty icon={IconCloudOff} title="This cannot be shown" actions={<Button onClick={retry}>Try again</Button>}>
      {explain(error)}
    </Empty>
  );
}

/** Tells why something that the user did has failed. */
export function Refused({ error }: { error: Error | null }): ReactNode {
  if (error instanceof Refusal && error.problems.length > 0) return <Problems problems={error.problems} />;
  if (isSignedOut(error)) return <Notice tone="warn">That was not done, as your session had ended. Try it again.</Notice>;
  return error && <Notice tone="bad">{explain(error)}</Notice>;
}

interface Readable<Data> {
  data: Data | undefined;
  error: Error | null;
  refetch: () => Promise<unknown>;
}

/** Shows a query in any of its states. What has been read stays through an outage or the end of a session, and so does any form within it. */
export function Loaded<Data>({ query, children }: { query: Readable<Data>; children: (data: Data) => ReactNode }): ReactNode {
  const { data, error } = query;
  const status = statusOf(error) ?? 500;
  if (error && !isSignedOut(error) && (data === undefined || status < 500))
    return <Failure error={error} retry={() => void query.refetch()} />;
  return data === undefined ? <Loading /> : children(data);
}
