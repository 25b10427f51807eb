import { Group, SimpleGrid, Stack, Text, ThemeIcon, Title } from "@mantine/core";
import { IconCheck, IconLayoutGrid } from "@tabler/icons-react";
import type { ReactNode } from "react";

import { useTemplates } from "../api/queries";
import { useMay } from "../shell/identity";
import { Empty, Loaded } from "../ui/Loaded";
import { LinkButton } from "../ui/Page";

function Step({
  number,
  done,
  title,
  text,
  children,
}: {
  number: number;
  done?: boolean;
  title: string;
  text: string;
  children?: ReactNode;
}): ReactNode {
  return (
    <Stack className="card" gap="xs" align="flex-start">
      <Group gap="xs">
        <ThemeIcon radius="xl" variant={done ? "filled" : "default"}>
          {done ? <IconCheck size={16} role="img" aria-label="Done" /> : number}
        </ThemeIcon>
        <Title order={3}>{title}</Title>
      </Group>
      <Text c="dimmed" flex={1}>
        {text}
      </Text>
      {children}
    </Stack>
  );
}

/** Leads an empty workspace to its first cluster. */
export function Welcome(): ReactNode {
  const [publishes, creates] = [useMay("publish"), useMay("change")];
  return (
    <Loaded query={useTemplates()}>
      {(templates) => (
        <>
          <Empty icon={IconLayoutGrid} title="No clusters yet">
            {creates ? "The first takes three steps, and a few minutes." : "They will appear here as soon as an operator creates them."}
          </Empty>
          {creates && (
            <SimpleGrid cols={{ base: 1, md: 3 }}>
              <Step
                number={1}
                done={templates.length > 0}
                title="Publish a template"
                text={`A template is a form, and the manifests that it fills in. ${publishes ? "The editor starts with one that works." : "That takes the role author."}`}
              >
                {templates.length === 0 && publishes && (
                  <LinkButton to="/edit/template" variant="filled">
                    Write a template
                  </LinkButton>
                )}
              </Step>
              <Step number={2} title="Fill in its form" text="That declares a cluster. You see the plan before anything is saved.">
                {templates.length > 0 && (
                  <LinkButton to="/new/cluster" variant="filled">
                    Create a cluster
                  </LinkButton>
                )}
              </Step>
              <Step
                number={3}
                title="Join the agent"
                text="The cluster's page has the command. From then on the agent keeps the cluster as declared."
              />
            </SimpleGrid>
          )}
        </>
      )}
    </Loaded>
  );
}
