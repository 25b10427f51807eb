import { Button, type ButtonProps, Group, Stack, Text, Title } from "@mantine/core";
import { useDocumentTitle } from "@mantine/hooks";
import { createLink } from "@tanstack/react-router";
import type { ComponentProps, ReactNode } from "react";

interface PageProps {
  title: string;
  /** A link to the page that this one belongs to. */
  under?: ReactNode;
  about?: ReactNode;
  actions?: ReactNode;
  children: ReactNode;
}

export function Page({ title, under, about, actions, children }: PageProps): ReactNode {
  useDocumentTitle(`${title} · Slipway`);
  return (
    <Stack maw={1500} mx="auto">
      <Group justify="space-between" align="flex-end">
        <Stack gap={2} miw={0} style={{ overflowWrap: "anywhere" }}>
          {under && <div>{under}</div>}
          <Title>{title}</Title>
          {about && (
            <Text component="div" c="dimmed">
              {about}
            </Text>
          )}
        </Stack>
        <Group gap="xs">{actions}</Group>
      </Group>
      {children}
    </Stack>
  );
}

export function Card({ title, actions, children }: { title?: ReactNode; actions?: ReactNode; children: ReactNode }): ReactNode {
  return (
    <Stack component="section" className="card" gap="sm">
      {title && (
        <Group justify="space-between">
          <Title order={2}>{title}</Title>
          <Group gap="xs">{actions}</Group>
        </Group>
      )}
      {children}
    </Stack>
  );
}

export const LinkButton = createLink((props: ButtonProps & ComponentProps<"a">) => <Button component="a" {...props} />);
