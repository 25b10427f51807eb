// Times the fleet's page for make bench. It prints a line once it has timed the loads, scrolls until its input ends, and prints another.
/* global document, performance, requestAnimationFrame, window, MutationObserver */
import { once } from "node:events";
import process from "node:process";

import { chromium as engine } from "@playwright/test";

import { chromium } from "./chromium.js";

const { SLIPWAY_SERVER: server, SLIPWAY_TOKEN: token } = process.env;
const browser = await engine.launch(chromium);

/** Opens the page with an empty cache. It is usable once the frame with its rows and tiles has been painted. */
async function load() {
  const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
  await page.request.post(`${server}/auth/session`, { headers: { Authorization: `Bearer ${token}` } });
  await page.addInitScript(() => {
    window.usable = new Promise((resolve) => {
      const ready = () => document.querySelector("tr[data-index]") && document.querySelector("canvas")?.height > 0;
      const check = () => requestAnimationFrame(ready() ? () => resolve(performance.now()) : check);
      check();
    });
  });
  await page.goto(`${server}/console/default/`);
  const milliseconds = await page.evaluate(() => window.usable);
  const bytes = await page.evaluate(() => performance.getEntries().reduce((sum, entry) => sum + (entry.transferSize ?? 0), 0));
  return { page, milliseconds, bytes };
}

const loads = [await load()];
while (loads.length < 7) {
  await loads.at(-1).page.close();
  loads.push(await load());
}
const { page } = loads.at(-1);
process.stdout.write(`${JSON.stringify(loads.map(({ milliseconds, bytes }) => ({ milliseconds, bytes })))}\n`);

await page.evaluate(() => {
  const seen = (window.seen = { frames: [], updates: 0 });
  new MutationObserver(() => seen.updates++).observe(document.querySelector("[aria-label='Filter by state']"), {
    subtree: true,
    childList: true,
    characterData: true,
  });
  let last = performance.now();
  requestAnimationFrame(function frame(now) {
    seen.frames.push(now - last);
    last = now;
    document.querySelector(".table").scrollBy(0, 12);
    requestAnimationFrame(frame);
  });
});
await once(process.stdin.resume(), "end");
process.stdout.write(`${JSON.stringify(await page.evaluate(() => window.seen))}\n`);
await browser.close();
