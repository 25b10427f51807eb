import { useDocumentVisibility } from "@mantine/hooks";
import { useEffect, useState } from "react";

import { api, read } from "./client";
import { refresh } from "./queries";

const sleep = (milliseconds: number): Promise<void> => new Promise((done) => setTimeout(done, milliseconds));

/** An agent that falls silent causes no event, so the screen is read again this often in any case. */
const longestQuiet = 30_000;

/**
 * Keeps the screen up to date while the tab is in view, and tells if it can. A hidden tab lets go of its
 * stream, since a browser has only six connections to a server that speaks plain HTTP. So does one whose session has ended.
 */
export function useLive(ended: boolean): boolean {
  const visible = useDocumentVisibility() === "visible";
  const [connected, setConnected] = useState(true);
  useEffect(() => {
    if (!visible || ended) return;
    const stop = new AbortController();
    let due = Date.now() + longestQuiet;

    async function listen(): Promise<void> {
      const stream = await read(api.GET("/v1/events", { parseAs: "stream", signal: stop.signal }));
      setConnected(true);
      const reader = stream!.getReader();
      // What has changed does not matter, as only what is on the screen is read again. Three bytes are a sign of life.
      for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) if (chunk.value.length > 3) due = 0;
    }

    async function keepListening(): Promise<void> {
      while (!stop.signal.aborted) {
        await listen().catch(() => undefined); // The refresh below says why.
        if (stop.signal.aborted) return;
        setConnected(false);
        due = 0;
        await sleep(3000);
      }
    }

    // It rests four times as long as it has worked, so that a large fleet's consoles do not slow its rollout.
    async function keepFresh(): Promise<void> {
      while (!stop.signal.aborted) {
        const began = Date.now();
        if (began >= due) {
          due = began + longestQuiet;
          await refresh();
        }
        await sleep(Math.max(400, 4 * (Date.now() - began)));
      }
    }

    void Promise.all([keepListening(), keepFresh()]);
    return () => stop.abort();
  }, [visible, ended]);
  return connected;
}
