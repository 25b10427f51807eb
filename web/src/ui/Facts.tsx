import { Fragment, type ReactNode } from "react";

/** Terms with what they are. Those that are nothing are left out. */
export function Facts({ facts }: { facts: [string, ReactNode][] }): ReactNode {
  return (
    <dl className="facts">
      {facts.map(
        ([term, fact], index) =>
          !!fact && (
            <Fragment key={index}>
              <dt>{term}</dt>
              <dd>{fact}</dd>
            </Fragment>
          ),
      )}
    </dl>
  );
}
