import { Link } from "@tanstack/react-router";
import type { ReactNode } from "react";

import type { Api } from "../api/client";
import { useManaged, useSources } from "../api/queries";
import { ExternalLink } from "../ui/links";
import { Notice } from "../ui/State";

/** Links to a Git source. A source that is only a name, as given to apply --source, has no page. */
export function SourceLink({ name }: { name: string }): ReactNode {
  if (!useSources().data?.some(({ metadata }) => metadata.name === name)) return name;
  return (
    <Link to="/sources/$name" params={{ name }} className="inline">
      {name}
    </Link>
  );
}

export function FileLink({ managed: { file, fileURL } }: { managed: Api["Managed"] }): ReactNode {
  return (
    file && (
      <ExternalLink url={fileURL}>
        <code>{file}</code>
      </ExternalLink>
    )
  );
}

function SourceAndFile({ managed }: { managed: Api["Managed"] }): ReactNode {
  return (
    <>
      <SourceLink name={managed.source} />
      {managed.file && ", in "}
      <FileLink managed={managed} />
    </>
  );
}

interface DocumentProps {
  kind: Api["Managed"]["kind"];
  name: string | undefined;
}

/** The source of a document and its file, as one of its facts. */
export function ManagedBy({ kind, name }: DocumentProps): ReactNode {
  return useManaged(kind, name).map((managed) => (
    <div key={managed.source}>
      <SourceAndFile managed={managed} />
    </div>
  ));
}

/** Leaves out what comes from Kubernetes, of which ReadOnly tells. */
function useEditable({ kind, name }: DocumentProps): Api["Managed"][] {
  return useManaged(kind, name).filter(({ resource }) => !resource);
}

/** The source of a document and its file, as a line of its own. */
export function ManagedLine(document: DocumentProps): ReactNode {
  return useEditable(document).map((managed) => (
    <div key={managed.source} className="dim">
      Managed by the source <SourceAndFile managed={managed} />
    </div>
  ));
}

/** Warns whoever is about to edit a document that a source manages. */
export function ManagedWarning(document: DocumentProps): ReactNode {
  return useEditable(document).map((managed) => (
    <Notice
      key={managed.source}
      tone="warn"
      title={
        <>
          The source <SourceLink name={managed.source} /> manages this {managed.kind}
        </>
      }
    >
      {managed.file && (
        <>
          Its file is <FileLink managed={managed} />.{" "}
        </>
      )}
      {managed.kind === "template"
        ? "After a version is published here, the source cannot publish a different one with that number."
        : "After an edit here, the source's next apply is blocked until its file agrees."}
    </Notice>
  ));
}
