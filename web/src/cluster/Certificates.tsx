import type { ReactNode } from "react";

import type { Api } from "../api/client";
import { Facts } from "../ui/Facts";
import { Card } from "../ui/Page";

/** The dates of a cluster's generated certificates, if it has any. */
export function Certificates({ values }: { values: Api["GeneratedValue"][] }): ReactNode {
  const facts = values.flatMap(({ addon, key, expiresAt, renewAt, ca }): [string, ReactNode][] => {
    if (!expiresAt || !renewAt) return [];
    const dates = (
      <>
        Valid until <Day at={expiresAt} />; renewal from <Day at={renewAt} />
        {ca && ", with approval"}
      </>
    );
    return [[addon ? `${key} of add-on ${addon}` : key, dates]];
  });
  if (facts.length === 0) return null;
  return (
    <Card title="Generated certificates">
      <Facts facts={facts} />
    </Card>
  );
}

function Day({ at }: { at: string }): ReactNode {
  const date = new Date(at);
  return (
    <time dateTime={at} title={date.toLocaleString()}>
      {date.toLocaleDateString(undefined, { dateStyle: "medium" })}
    </time>
  );
}
