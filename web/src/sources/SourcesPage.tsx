import { Text } from "@mantine/core";
import { IconGitBranch, IconPlus } from "@tabler/icons-react";
import { Link } from "@tanstack/react-router";
import type { ReactNode } from "react";

import { useSources } from "../api/queries";
import { useMay } from "../shell/identity";
import { ExternalLink } from "../ui/links";
import { Empty, Loaded } from "../ui/Loaded";
import { LinkButton, Page } from "../ui/Page";
import { StateOf } from "../ui/State";
import { Table } from "../ui/Table";
import { sentence } from "../ui/text";
import { Time } from "../ui/Time";
import { CommitSummary } from "./Commit";
import { refOf, type Source, useAppliedCommit } from "./source";

export function SourcesPage(): ReactNode {
  const query = useSources();
  const create = useMay("publish") && (
    <LinkButton to="/edit/source" variant="filled" leftSection={<IconPlus size={16} />}>
      New source
    </LinkButton>
  );
  return (
    <Page title="Sources" about="The Git repositories that the server follows." actions={query.data?.length !== 0 && create}>
      <Loaded query={query}>
        {(sources) =>
          sources.length === 0 ? (
            <Empty icon={IconGitBranch} title="No sources yet" actions={create}>
              A source follows a folder of a Git repository. Each new commit becomes a plan, with the usual approvals and waves, and each
              pull request can get its plan as a comment.
            </Empty>
          ) : (
            <SourceTable sources={sources} />
          )
        }
      </Loaded>
    </Page>
  );
}

function SourceTable({ sources }: { sources: Source[] }): ReactNode {
  return (
    <Table
      label="Sources"
      rows={sources}
      keyOf={({ metadata }) => metadata.name}
      columns={[
        {
          title: "Name",
          width: "13%",
          cell: ({ metadata: { name } }) => (
            <Link to="/sources/$name" params={{ name }}>
              {name}
            </Link>
          ),
        },
        {
          title: "State",
          cell: ({ status: { state, error } }) => (
            <>
              <StateOf state={state} />
              {error && (
                <Text c="dimmed" inherit lineClamp={2}>
                  {sentence(error)}
                </Text>
              )}
            </>
          ),
        },
        {
          title: "Repository",
          cell: (source) => (
            <>
              <ExternalLink url={source.status.webURL}>{source.spec.url}</ExternalLink>
              <div>
                <span className="tag">{refOf(source)}</span> <code className="dim">{source.spec.path}</code>
              </div>
            </>
          ),
        },
        {
          title: "Applied commit",
          cell: (source) => <AppliedCommit source={source} />,
        },
        { title: "Last planned", width: 140, cell: ({ status }) => <Time at={status.syncedAt} /> },
      ]}
    />
  );
}

function AppliedCommit({ source }: { source: Source }): ReactNode {
  const commit = useAppliedCommit(source);
  return commit ? <CommitSummary commit={commit} /> : <span className="dim">none</span>;
}
