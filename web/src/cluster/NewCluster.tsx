import { SimpleGrid, Stack, Text, Title } from "@mantine/core";
import { IconTemplate } from "@tabler/icons-react";
import { getRouteApi, Link } from "@tanstack/react-router";
import type { ReactNode } from "react";

import type { Api } from "../api/client";
import { useTemplates } from "../api/queries";
import { useMay } from "../shell/identity";
import { newest } from "../templates/VersionSelect";
import { Empty, Forbidden, Loaded } from "../ui/Loaded";
import { LinkButton, Page } from "../ui/Page";
import { ClusterForm } from "./ClusterForm";

const route = getRouteApi("/new/cluster");

export function NewCluster(): ReactNode {
  const [{ template = "", version }, navigate] = [route.useSearch(), route.useNavigate()];
  const [templates, creates] = [useTemplates(), useMay("change")];
  return (
    <Page title="New cluster" under={<Link to="/">Fleet</Link>} about={creates && !template && "Choose the template to make it from."}>
      {creates ? (
        <Loaded query={templates}>
          {(all) => {
            const ref = version ? { name: template, version: Number(version) } : newest(all, template);
            if (!ref) return <Choice templates={all} />;
            const blank: Api["DocumentCluster"] = {
              apiVersion: "slipway.dev/v1",
              kind: "Cluster",
              metadata: { name: "" },
              spec: { template: ref },
            };
            return (
              <ClusterForm
                base={blank}
                templates={all}
                onVersion={(to) => void navigate({ search: { template: to?.name, version: to?.version.toString() }, replace: true })}
              />
            );
          }}
        </Loaded>
      ) : (
        <Forbidden>Creating a cluster takes the role operator.</Forbidden>
      )}
    </Page>
  );
}

function Choice({ templates }: { templates: Api["Template"][] }): ReactNode {
  const publishes = useMay("publish");
  const offered = [
    ...new Map(templates.filter(({ status }) => !status.withdrawn).map((template) => [template.metadata.name, template.spec])),
  ];
  if (offered.length === 0) {
    return (
      <Empty
        icon={IconTemplate}
        title="There is no template to choose"
        actions={
          publishes && (
            <LinkButton to="/edit/template" variant="filled">
              Write a template
            </LinkButton>
          )
        }
      >
        A cluster is a template's form, filled in. Publishing one takes the role author.
      </Empty>
    );
  }
  return (
    <SimpleGrid cols={{ base: 1, sm: 2, lg: 3 }}>
      {offered.map(([name, { version, comment, infrastructure }]) => (
        <Stack key={name} className="card" gap={6} align="flex-start">
          <Title order={2}>
            {name} <span className="tag">v{version}</span>
          </Title>
          <Text>{comment}</Text>
          <Text c="dimmed" flex={1}>
            {(infrastructure?.driver ?? "attach") === "attach"
              ? "For a cluster that exists."
              : `Builds the cluster with ${infrastructure?.driver}.`}
          </Text>
          <LinkButton to="/new/cluster" search={{ template: name }} mt="xs">
            Use {name}
          </LinkButton>
        </Stack>
      ))}
    </SimpleGrid>
  );
}
