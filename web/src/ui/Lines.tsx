import type { ReactNode } from "react";

import { Few } from "./Few";

const tones: Record<string, string> = { "+": "good", "-": "bad", "@": "idle" };

/** The lines of a unified diff. */
export function Lines({ lines, most = 40 }: { lines: string[]; most?: number }): ReactNode {
  return (
    <pre className="lines">
      <Few items={lines} most={most}>
        {(line) => <span data-tone={tones[line.charAt(0)]}>{line.startsWith("@") ? line : `${line.charAt(0)} ${line.slice(1)}`}</span>}
      </Few>
    </pre>
  );
}
