import { Group } from "@mantine/core";
import { IconDatabase, IconPlus } from "@tabler/icons-react";
import { useQuery } from "@tanstack/react-query";
import { Link } from "@tanstack/react-router";
import type { ReactNode } from "react";

import { api, items, named, read } from "../api/client";
import { useCatalogs } from "../api/queries";
import { useMay } from "../shell/identity";
import { Action } from "../ui/Action";
import { Empty, Loaded } from "../ui/Loaded";
import { Card, LinkButton, Page } from "../ui/Page";
import { Table } from "../ui/Table";

export function CatalogsPage(): ReactNode {
  const archived = useQuery({ queryKey: ["archived catalogs"], queryFn: () => items(api.GET("/v1/archived-catalogs")) }).data ?? [];
  return (
    <Page
      title="Catalogs"
      about="Machines, address ranges and whatever else clusters choose from."
      actions={
        useMay("publish") && (
          <LinkButton to="/edit/catalog" variant="filled" leftSection={<IconPlus size={16} />}>
            New catalog
          </LinkButton>
        )
      }
    >
      <Loaded query={useCatalogs()}>
        {(catalogs) =>
          catalogs.length === 0 ? (
            <Empty icon={IconDatabase} title="No catalogs yet">
              Give one its fields, then add records or import a spreadsheet. No two clusters will take the same record.
            </Empty>
          ) : (
            <Table
              label="Catalogs"
              rows={catalogs}
              keyOf={({ metadata }) => metadata.name}
              columns={[
                {
                  title: "Name",
                  cell: ({ metadata: { name } }) => (
                    <Link to="/catalogs/$name" params={{ name }}>
                      {name}
                    </Link>
                  ),
                },
                { title: "Title", cell: ({ spec }) => spec.title },
                { title: "A record serves", cell: ({ spec }) => (spec.use === "shared" ? "many clusters" : "one cluster") },
                { title: "Records", width: 110, cell: ({ status }) => status.records?.length.toLocaleString("en") },
                {
                  title: "In use",
                  width: 110,
                  cell: ({ status }) => status.records?.filter(({ holders }) => holders).length.toLocaleString("en"),
                },
              ]}
            />
          )
        }
      </Loaded>
      {archived.length > 0 && (
        <Card title="Archived catalogs">
          {archived.map((name) => (
            <Group key={name}>
              {name}
              <Action
                size="compact-xs"
                label="Restore"
                right="publish"
                run={() => read(api.POST("/v1/catalogs/{name}/restore", named(name)))}
              />
            </Group>
          ))}
        </Card>
      )}
    </Page>
  );
}
