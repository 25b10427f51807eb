import { Text } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { Link, useParams } from "@tanstack/react-router";
import { type ReactNode, useState } from "react";

import { api, type Api, read } from "../api/client";
import { WithAddonPlans } from "../plans/AddonPlans";
import { isIdle } from "../plans/summary";
import { Action } from "../ui/Action";
import { ExternalLink } from "../ui/links";
import { Loaded } from "../ui/Loaded";
import { Page } from "../ui/Page";
import { Notice } from "../ui/State";
import { sentence } from "../ui/text";
import { CommitLink } from "./Commit";

interface PullProps {
  pull: Api["PullRequest"];
}

export function PullRequestPage(): ReactNode {
  const { name, number } = useParams({ from: "/sources/$name/pulls/$number" });
  const query = useQuery({
    queryKey: ["pull request", name, number],
    queryFn: () => read(api.GET("/v1/sources/{name}/pulls/{number}", { params: { path: { name, number: Number(number) } } })),
  });
  const pull = query.data;
  return (
    <Page
      title={pull?.title ?? `Pull request #${number}`}
      under={
        <Link to="/sources/$name" params={{ name }}>
          {name}
        </Link>
      }
      about={
        pull && (
          <>
            {pull.fork && <span className="tag">fork</span>}
            <ExternalLink url={pull.url}>Pull request #{number}</ExternalLink> by <bdi>{pull.author}</bdi>, at commit{" "}
            <CommitLink commit={{ sha: pull.head }} />
          </>
        )
      }
      actions={pull && <PlanPullRequest source={name} pull={pull} />}
    >
      <Loaded query={query}>
        {(pull) => (
          <>
            <Standing pull={pull} />
            {pull.outdated && (
              <Notice tone="warn" title="The plan has changed since this commit was first planned">
                Its merge will wait for approval, unless someone with the role author plans it again.
              </Notice>
            )}
            {pull.placeholders && (
              <Notice tone="warn" title="Rendered with placeholders">
                Placeholders stand for all secrets, since a branch could give them away. The plan after the merge uses the real ones.
              </Notice>
            )}
            {pull.plan && <WithAddonPlans plan={pull.plan} />}
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Standing({ pull: { error, fork, plan, state } }: PullProps): ReactNode {
  if (state === "NotPlanned")
    return (
      <Notice tone="idle" title="Not planned">
        {fork ? "A commit from a fork is planned only when a maintainer asks." : "The next sync plans it."}
      </Notice>
    );
  if (error)
    return (
      <Notice tone="bad" title={plan ? "Its plan could not start" : "It has no plan"}>
        <div className="message">{sentence(error)}</div>
      </Notice>
    );
  if (!plan || isIdle(plan))
    return (
      <Notice tone="good" title="No changes">
        Merging it would change nothing.
      </Notice>
    );
  return (
    <Notice tone="busy" title="What merging it would do">
      This plan cannot be started here. Merge the pull request to apply it.
    </Notice>
  );
}

/** It asks for the commit that was there when its dialog opened, so the server refuses if a later one has come. */
function PlanPullRequest({ source, pull: { number, head, url, fork, state } }: PullProps & { source: string }): ReactNode {
  const [shown, setShown] = useState(head);
  const first = state === "NotPlanned";
  return (
    <Action
      label={first ? "Plan it…" : "Plan again…"}
      right="publish"
      variant={first ? "filled" : "default"}
      question={`Plan pull request #${number}?`}
      confirm="Plan it"
      onOpen={() => setShown(head)}
      run={() =>
        read(api.POST("/v1/sources/{name}/pulls/{number}/plan", { params: { path: { name: source, number } }, body: { head: shown } }))
      }
    >
      {fork && (
        <Text>
          It comes from a fork, so anyone may have written it. First read <ExternalLink url={url}>its changes</ExternalLink>.
        </Text>
      )}
      <Text>
        The commit <CommitLink commit={{ sha: shown }} /> is planned, and nothing is applied. The plan is posted as a comment, and counts as
        the reviewed one at the merge.
      </Text>
    </Action>
  );
}
