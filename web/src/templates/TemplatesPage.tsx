import { Button, FileButton } from "@mantine/core";
import { IconPlus, IconTemplate } from "@tabler/icons-react";
import { Link } from "@tanstack/react-router";
import { type ReactNode, useRef, useState } from "react";

import { type Api, pack } from "../api/client";
import { useTemplates } from "../api/queries";
import { Review } from "../plans/Review";
import { useMay } from "../shell/identity";
import { Empty, Loaded } from "../ui/Loaded";
import { LinkButton, Page } from "../ui/Page";
import { Table } from "../ui/Table";
import { Time } from "../ui/Time";

export function TemplatesPage(): ReactNode {
  const [file, setFile] = useState<Api["File"]>();
  const forget = useRef<() => void>(null);
  const write = useMay("publish") && (
    <LinkButton to="/edit/template" variant="filled" leftSection={<IconPlus size={16} />}>
      New template
    </LinkButton>
  );
  return (
    <Page
      title="Templates"
      about="A form, and the manifests that it fills in. A published version never changes."
      actions={
        write && (
          <>
            <FileButton
              resetRef={forget}
              accept=".yaml,.yml,.json"
              inputProps={{ "aria-label": "An exported template" }}
              onChange={(chosen) => chosen && void pack(chosen).then(setFile).finally(forget.current)}
            >
              {(props) => <Button {...props}>Import…</Button>}
            </FileButton>
            {write}
          </>
        )
      }
    >
      <Loaded query={useTemplates()}>
        {(templates) =>
          templates.length === 0 ? (
            <Empty icon={IconTemplate} title="No templates yet">
              {write
                ? "Write one, starting from an example that works, or import an exported file."
                : "Someone with the role author can publish one."}
            </Empty>
          ) : (
            <Table
              label="Templates"
              rows={[...Map.groupBy(templates, ({ metadata }) => metadata.name)].map(([name, versions]) => ({
                name,
                versions,
                last: versions.at(-1)!,
              }))}
              keyOf={({ name }) => name}
              columns={[
                {
                  title: "Name",
                  width: "22%",
                  cell: ({ name }) => (
                    <Link to="/templates/$name" params={{ name }}>
                      {name}
                    </Link>
                  ),
                },
                { title: "Newest", width: 90, cell: ({ last }) => `v${last.spec.version}` },
                { title: "Comment", cell: ({ last }) => last.spec.comment },
                {
                  title: "Clusters",
                  width: "22%",
                  cell: ({ versions }) =>
                    versions
                      .filter(({ status }) => status.clusters > 0)
                      .map(({ spec, status }) => `${status.clusters.toLocaleString("en")} on v${spec.version}`)
                      .join(", ") || <span className="dim">none</span>,
                },
                { title: "Published", width: 130, cell: ({ last }) => <Time at={last.status.publishedAt} /> },
              ]}
            />
          )
        }
      </Loaded>
      {file && (
        <Review
          title={`Import ${file.name}`}
          verb="Import"
          change={{ files: [file], import: true }}
          onClose={() => setFile(undefined)}
          onReleased={() => undefined}
        />
      )}
    </Page>
  );
}
