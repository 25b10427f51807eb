import { Text } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { Link, linkOptions } from "@tanstack/react-router";
import type { ReactNode } from "react";

import { api, type Api, items } from "../api/client";
import { PlanLink } from "../ui/links";
import { Loaded } from "../ui/Loaded";
import { Card } from "../ui/Page";
import { State } from "../ui/State";
import { Table } from "../ui/Table";
import { FileLink } from "./ManagedBy";

const nouns: Record<Api["Managed"]["kind"], string> = {
  cluster: "Cluster",
  addon: "Add-on",
  template: "Template",
  catalog: "Catalog",
  profile: "Profile",
  policy: "Rollout policy",
  secret: "Secret",
  source: "Source",
};

function DocumentLink({ managed: { kind, name } }: { managed: Api["Managed"] }): ReactNode {
  if (kind === "secret") return name;
  const page = {
    cluster: linkOptions({ to: "/clusters/$name", params: { name } }),
    addon: linkOptions({ to: "/addons" }),
    template: linkOptions({ to: "/templates/$name", params: { name } }),
    catalog: linkOptions({ to: "/catalogs/$name", params: { name } }),
    profile: linkOptions({ to: "/edit/profile", search: { name } }),
    policy: linkOptions({ to: "/edit/policy", search: { name } }),
    source: linkOptions({ to: "/sources/$name", params: { name } }),
  }[kind];
  return <Link {...page}>{name}</Link>;
}

function Notes({ managed: { edited, plan } }: { managed: Api["Managed"] }): ReactNode {
  return (
    <>
      {edited && <State tone="warn">Edited elsewhere</State>}
      {plan && (
        <Text inherit>
          Waits in plan <PlanLink id={plan} />
        </Text>
      )}
    </>
  );
}

/** All that a source manages or has planned, with the file of each. */
export function ManagedDocuments({ source }: { source: string }): ReactNode {
  const query = useQuery({
    queryKey: ["managed by", source],
    queryFn: () => items(api.GET("/v1/managed", { params: { query: { source } } })),
  });
  return (
    <Card title="What it manages">
      <Loaded query={query}>
        {(documents) =>
          documents.length === 0 ? (
            <Text c="dimmed">Nothing yet.</Text>
          ) : (
            <Table
              label="What it manages"
              rows={documents}
              height={480}
              keyOf={({ kind, name }) => `${kind} ${name}`}
              columns={[
                { title: "Kind", width: 140, cell: ({ kind }) => nouns[kind] },
                { title: "Name", width: "25%", cell: (managed) => <DocumentLink managed={managed} /> },
                { title: "File", cell: (managed) => (managed.file ? <FileLink managed={managed} /> : <span className="dim">none</span>) },
                documents.some(({ edited, plan }) => edited || plan) && {
                  title: "Notes",
                  width: 240,
                  cell: (managed) => <Notes managed={managed} />,
                },
              ]}
            />
          )
        }
      </Loaded>
    </Card>
  );
}
