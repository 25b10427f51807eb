import { Text } from "@mantine/core";
import { Link } from "@tanstack/react-router";
import type { ReactNode } from "react";

import { ExternalLink } from "../ui/links";
import { Card } from "../ui/Page";
import { StateOf } from "../ui/State";
import { Table } from "../ui/Table";
import { CommitLink } from "./Commit";
import { refOf, type Source } from "./source";

/** A source's open pull requests. */
export function PullRequests({ source }: { source: Source }): ReactNode {
  const [{ name }, pulls] = [source.metadata, source.status.pullRequests ?? []];
  return (
    <Card title="Pull requests">
      {pulls.length === 0 ? (
        <Text c="dimmed">None is open to {refOf(source)}.</Text>
      ) : (
        <Table
          label="Pull requests"
          rows={pulls}
          height={360}
          keyOf={({ number }) => number}
          columns={[
            { title: "Number", width: 100, cell: ({ number, url }) => <ExternalLink url={url}>#{number}</ExternalLink> },
            {
              title: "Title",
              cell: ({ number, title }) => (
                <Link to="/sources/$name/pulls/$number" params={{ name, number: String(number) }}>
                  {title}
                </Link>
              ),
            },
            {
              title: "By",
              width: "18%",
              cell: ({ author, fork }) => (
                <>
                  {author} {fork && <span className="tag">fork</span>}
                </>
              ),
            },
            { title: "Commit", width: 130, cell: ({ head }) => <CommitLink commit={{ sha: head }} /> },
            { title: "Plan", width: 140, cell: ({ state, outdated }) => <StateOf state={outdated ? "Outdated" : state} /> },
          ]}
        />
      )}
    </Card>
  );
}
