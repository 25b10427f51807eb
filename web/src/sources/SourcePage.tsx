import { Group, Stack, Text } from "@mantine/core";
import { getRouteApi, Link } from "@tanstack/react-router";
import { type ReactNode, useState } from "react";

import { api, type Api, named, read } from "../api/client";
import { useSource } from "../api/queries";
import { useMay } from "../shell/identity";
import { Action } from "../ui/Action";
import { Facts } from "../ui/Facts";
import { Few } from "../ui/Few";
import { ExternalLink, PlanLink } from "../ui/links";
import { Loaded } from "../ui/Loaded";
import { Card, LinkButton, Page } from "../ui/Page";
import { Problems } from "../ui/Problems";
import { Snippet } from "../ui/Snippet";
import { Notice, StateOf, toneOf } from "../ui/State";
import { Tags } from "../ui/Tags";
import { count, sentence, words } from "../ui/text";
import { Time } from "../ui/Time";
import { CommitDetails } from "./Commit";
import { ManagedLine } from "./ManagedBy";
import { ManagedDocuments } from "./ManagedDocuments";
import { PullRequests } from "./PullRequests";
import { refOf, type Source, useAppliedCommit } from "./source";

const route = getRouteApi("/sources/$name");

export function SourcePage(): ReactNode {
  const { name } = route.useParams();
  const query = useSource(name);
  return (
    <Page
      title={name}
      under={<Link to="/sources">Sources</Link>}
      about={<ManagedLine kind="source" name={name} />}
      actions={query.data && <Actions key={name} source={query.data} />}
    >
      <Loaded query={query}>
        {(source) => (
          <>
            <Standing status={source.status} />
            <div className="split">
              <Commits source={source} />
              <Settings source={source} />
            </div>
            {source.spec.forge && <PullRequests source={source} />}
            <ManagedDocuments source={name} />
          </>
        )}
      </Loaded>
    </Page>
  );
}

/** Tells if the overwrite guard has stopped the newest commit. Only its message says so. */
function wouldOverwrite({ error, problems }: Source["status"]): boolean {
  return [error, ...(problems ?? []).map(({ message }) => message)].some((message) => message.includes("--overwrite"));
}

function Actions({
  source: {
    metadata: { name },
    status,
  },
}: {
  source: Source;
}): ReactNode {
  const [edits, navigate] = [useMay("publish"), route.useNavigate()];
  const [checkedAt, setCheckedAt] = useState<string>(); // A sync that finds nothing new changes nothing else on the page.
  async function sync(body: Api["SyncOptions"]): Promise<void> {
    setCheckedAt(undefined);
    await read(api.POST("/v1/sources/{name}/sync", { ...named(name), body }));
    setCheckedAt(new Date().toISOString());
  }
  return (
    <>
      <Text c="dimmed" role="status">
        {checkedAt && (
          <>
            Checked <Time at={checkedAt} />
          </>
        )}
      </Text>
      <Action
        label="Delete"
        right="publish"
        question={`Delete the source ${name}?`}
        danger
        run={() => read(api.DELETE("/v1/sources/{name}", named(name)))}
        onDone={() => void navigate({ to: "/sources" })}
      >
        <Text>The server stops following the repository. The clusters and all else that the source manages stay as they are.</Text>
      </Action>
      <LinkButton to="/edit/source" search={{ name }}>
        {edits ? "Edit" : "View"}
      </LinkButton>
      {wouldOverwrite(status) && (
        <Action
          label="Overwrite…"
          right="change"
          question="Sync, and overwrite edits from elsewhere?"
          confirm="Overwrite"
          danger
          run={() => sync({ overwrite: true })}
        >
          <Text>
            This once, the newest commit replaces what others have edited, and takes its documents from other sources. That requires all the
            roles of this source.
          </Text>
        </Action>
      )}
      <Action label="Sync now" right="change" variant="filled" run={() => sync({})} />
    </>
  );
}

const meanings: Record<Source["status"]["state"], string> = {
  Pending: "The server has not read the repository yet.",
  WaitingForApproval: "A plan of the newest commit waits for someone with the role approver.",
  RollingOut: "The newest commit is rolling out.",
  Synced: "The newest commit is applied.",
  Halted: "The rollout of the newest commit has halted. Its plan tells why.",
  Failed: "The newest commit is not applied, or only in part.",
};

function Standing({ status: { state, error, problems, forgeError } }: { status: Source["status"] }): ReactNode {
  const listed = problems?.some(({ warning, message }) => !warning && error.includes(message)); // Then the error only repeats them.
  return (
    <>
      <Notice tone={toneOf(state)} title={words(state)}>
        <div className="message">{error && !listed ? sentence(error) : meanings[state]}</div>
      </Notice>
      <Problems problems={problems} />
      {forgeError && (
        <Notice tone="warn" title="Comments and commit statuses are out of date">
          {sentence(forgeError)}
        </Notice>
      )}
    </>
  );
}

function Commits({ source }: { source: Source }): ReactNode {
  const { head, plans, syncedAt } = source.status;
  const applied = useAppliedCommit(source);
  const current = !!head && applied?.sha === head.sha;
  return (
    <Card title="Commits">
      <Facts
        facts={[
          ["Newest", head && !current && <CommitDetails commit={head} />],
          [current ? "Newest, applied" : "Applied", applied ? <CommitDetails commit={applied} /> : <span className="dim">none yet</span>],
          ["Plans of the newest", plans && <Plans plans={plans} />],
          ["Last planned", <Time at={syncedAt} />],
        ]}
      />
    </Card>
  );
}

function Plans({ plans }: { plans: Api["SourcePlan"][] }): ReactNode {
  return (
    <Stack gap={4}>
      <Few items={plans}>
        {({ id, addon, state, rollout }) => (
          <Group gap="0 0.75rem">
            <PlanLink id={id} />
            <StateOf state={rollout ?? state} />
            {addon && <span className="tag">add-on {addon}</span>}
          </Group>
        )}
      </Few>
    </Stack>
  );
}

function Settings({ source }: { source: Source }): ReactNode {
  const { spec, status } = source;
  return (
    <Card title="Settings">
      <Facts
        facts={[
          ["Repository", <ExternalLink url={status.webURL}>{spec.url}</ExternalLink>],
          ["Branch or tag", refOf(source)],
          ["Folder", spec.path && <code>{spec.path}</code>],
          ["Polled", `every ${spec.interval || "1m"}`],
          ["Roles", <Tags tags={spec.roles ?? []} />],
          ["Prunes", spec.prune ? "Yes, after approval" : "No"],
          ["Signatures", spec.signingKeys && `Required, from ${count(spec.signingKeys.length, "key")}`],
          ["Webhook", !status.webhookURL && <span className="dim">Set webhookSecret to sync at each push.</span>],
        ]}
      />
      {status.webhookURL && (
        <Stack gap={4}>
          <Text c="dimmed">The forge sends its webhooks to</Text>
          <Snippet label="The webhook's URL" text={new URL(status.webhookURL, location.origin).href} />
        </Stack>
      )}
    </Card>
  );
}
