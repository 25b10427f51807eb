import { Button } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { Link, useNavigate, useSearch } from "@tanstack/react-router";
import { type ReactNode, useState } from "react";

import { api, type Api, items, packDraft } from "../api/client";
import { useDocument } from "../api/queries";
import { Source } from "../builder/source";
import { TheirChanges } from "../editor/TheirChanges";
import { useDocumentDraft } from "../editor/useDocumentDraft";
import { Review } from "../plans/Review";
import { useMay } from "../shell/identity";
import { ManagedLine, ManagedWarning } from "../sources/ManagedBy";
import { Forbidden, Loaded } from "../ui/Loaded";
import { Card, Page } from "../ui/Page";
import { Problems } from "../ui/Problems";
import { ReadOnly, useLock } from "../ui/ReadOnly";
import { SaveBar } from "../ui/SaveBar";
import { Snippet } from "../ui/Snippet";
import { Notice } from "../ui/State";
import { YamlEditor } from "../ui/YamlEditor";
import { SecretValues } from "./SecretValues";

const kinds = {
  profile: {
    list: "/profiles",
    route: "/v1/profiles",
    title: "Profiles",
    right: "publish",
    role: "author",
    blank: `apiVersion: slipway.dev/v1
kind: ClusterProfile
metadata:
  name: prod
spec:
  time_zone: Europe/Oslo
# Its Secrets may follow, each after a line of ---.
`,
  },
  policy: {
    list: "/policies",
    route: "/v1/policies",
    title: "Rollout policies",
    right: "policy",
    role: "policy",
    blank: `apiVersion: slipway.dev/v1
kind: RolloutPolicy
metadata:
  name: default
spec:
  waves:
    - {name: canary, selector: {matchLabels: {env: dev}}, soak: 10m}
    - {name: rest, batch: 25%, approval: manual}
`,
  },
  source: {
    list: "/sources",
    route: "/v1/sources",
    title: "Sources",
    right: "publish",
    role: "author",
    blank: `apiVersion: slipway.dev/v1
kind: GitSource
metadata:
  name: fleet
spec:
  url: https://git.example.org/platform/fleet.git
  ref: main
  roles: [author] # All that a commit may do.
  # path: fleet # The folder that holds the documents.
  # password: TOKEN # For a private repository.
  # forge: {type: github} # Or gitlab or gitea. It plans pull requests.
  # webhookSecret: SECRET # It lets the forge start a sync at each push.
`,
  },
} as const;

interface Subject {
  kind: keyof typeof kinds;
  name: string | undefined;
}

export function ProfileEditor(): ReactNode {
  return <DocumentPage kind="profile" name={useSearch({ from: "/edit/profile" }).name} />;
}

export function PolicyEditor(): ReactNode {
  return <DocumentPage kind="policy" name={useSearch({ from: "/edit/policy" }).name} />;
}

export function SourceEditor(): ReactNode {
  return <DocumentPage kind="source" name={useSearch({ from: "/edit/source" }).name} />;
}

function DocumentPage({ kind, name }: Subject): ReactNode {
  const { list, title, right, role, blank } = kinds[kind];
  const [stored, writes, lock] = [useDocument(kind, name, blank), useMay(right), useLock(kind, name)];
  return (
    <Page title={name ?? `New ${kind}`} under={<Link to={list}>{title}</Link>}>
      <ReadOnly lock={lock} />
      {writes ? <ManagedWarning kind={kind} name={name} /> : <ManagedLine kind={kind} name={name} />}
      <Loaded query={stored}>
        {(text) =>
          writes && !lock ? (
            <Editor key={name} kind={kind} name={name} initial={text} />
          ) : name ? (
            <Snippet label={name} text={text} />
          ) : (
            <Forbidden>
              Writing a {kind} takes the role {role}.
            </Forbidden>
          )
        }
      </Loaded>
    </Page>
  );
}

function Editor({ kind, name, initial }: Subject & { initial: string }): ReactNode {
  const memoryOnly = kind !== "policy"; // The others may hold passwords.
  const { draft, text, base, set, setText } = useDocumentDraft(`${kind} ${name ?? ""}`, initial, { memoryOnly });
  const [file, setFile] = useState<Api["File"]>();
  const [problems, setProblems] = useState<Api["Problem"][]>();
  const navigate = useNavigate();
  const names = useQuery({
    queryKey: ["names", kind],
    queryFn: async () => (await items<{ metadata: { name: string } }>(api.GET(kinds[kind].route))).map(({ metadata }) => metadata.name),
  });
  const written = new Source(text).textAt(["metadata", "name"]);
  const taken = written !== name && names.data?.includes(written);
  const review = (packed: Api["File"]): void => {
    setProblems(undefined);
    setFile(packed);
  };
  const theirChanges = { what: `the ${kind}`, base, mine: text, theirs: initial };
  return (
    <>
      <TheirChanges {...theirChanges} onMerge={set} />
      {taken && (
        <Notice tone="warn">
          There is a {kind} {written} already. Give this one another name.
        </Notice>
      )}
      <Card>
        <YamlEditor text={text} onChange={setText} problems={problems} />
        {kind === "profile" && <SecretValues text={text} onChange={setText} />}
        {!file && <Problems problems={problems} />}
      </Card>
      <SaveBar draft={draft}>
        <Button variant="filled" disabled={taken} onClick={() => void packDraft(text).then(review)}>
          Review the plan
        </Button>
      </SaveBar>
      {file && (
        <Review
          title={`Save the ${kind}`}
          verb="Save"
          change={{ files: [file] }}
          onClose={() => setFile(undefined)}
          onProblems={setProblems}
          onStarted={draft.discard}
          onReleased={() =>
            void navigate(kind === "source" && written ? { to: "/sources/$name", params: { name: written } } : { to: kinds[kind].list })
          }
        >
          <TheirChanges {...theirChanges} />
        </Review>
      )}
    </>
  );
}
