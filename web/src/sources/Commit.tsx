import { Text } from "@mantine/core";
import type { ReactNode } from "react";

import type { Api } from "../api/client";
import { ExternalLink } from "../ui/links";
import { subjectOf } from "../ui/text";

interface CommitProps {
  commit: Api["Commit"];
}

/** The start of a commit's SHA, which links to its page if that is known. */
export function CommitLink({ commit: { sha, url } }: CommitProps): ReactNode {
  return (
    <ExternalLink url={url}>
      <code title={sha}>{sha.slice(0, 12)}</code>
    </ExternalLink>
  );
}

/** A commit and its author's name. A table has no room for the email address. */
export function CommitByline({ commit, withEmail }: CommitProps & { withEmail?: boolean }): ReactNode {
  const { author } = commit;
  return (
    <div>
      <CommitLink commit={commit} />{" "}
      {author && (
        <span className="dim" title={author}>
          by {withEmail ? author : author.replace(/ <[^<]*>$/, "")}
        </span>
      )}
    </div>
  );
}

/** A commit with its author and the first line of its message. */
export function CommitSummary({ commit }: CommitProps): ReactNode {
  return (
    <div>
      <CommitByline commit={commit} />
      <Text component="div" inherit lineClamp={2}>
        {subjectOf(commit)}
      </Text>
    </div>
  );
}

/** A commit with all of its message. */
export function CommitDetails({ commit }: CommitProps): ReactNode {
  const body = commit.message?.trim().replace(/^[^\n]*\s*/, "");
  return (
    <div className="message">
      <CommitByline commit={commit} withEmail />
      <div>{subjectOf(commit)}</div>
      {body && <div className="dim">{body}</div>}
    </div>
  );
}
