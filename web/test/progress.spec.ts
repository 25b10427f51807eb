import { expect, type Page } from "@playwright/test";

import { button, dialog, field, test } from "./site";

/** Turns the server's reply to a plan into a stream, whose last line comes with a press of F8. */
async function slowPlans(page: Page): Promise<void> {
  await page.addInitScript(() => {
    const real = window.fetch.bind(window);
    window.fetch = async (request, options) => {
      const response = await real(request, options);
      if (!(request instanceof Request) || !request.headers.get("Accept")?.includes("ndjson")) return response;
      const last = `{"plan":${(await response.text()).trim()}}\n`;
      const lines = new ReadableStream<string>({
        start(stream) {
          stream.enqueue(`{"progress":{"action":"Planned","done":120,"total":1000,"noun":"cluster"}}\n${last.slice(0, 20)}`);
          window.addEventListener("keydown", ({ key }) => key === "F8" && stream.enqueue(last.slice(20)));
        },
      });
      return new Response(lines.pipeThrough(new TextEncoderStream()), { headers: { "Content-Type": "application/x-ndjson" } });
    };
  });
}

test("a slow plan shows its progress, and can then be started", async ({ page, site }) => {
  site.apply(
    { kind: "Template", metadata: { name: "t" }, spec: { version: 1, parameters: [{ key: "v", type: "string", title: "Value" }] } },
    { kind: "Cluster", metadata: { name: "a" }, spec: { template: { name: "t", version: 1 }, values: { v: "old" } } },
  );
  await slowPlans(page);
  await site.open("/clusters/a/edit");
  await field(page, "Value").fill("new");
  await button(page, "Review the plan").click();
  await expect(dialog(page)).toContainText("Planned 120 of 1,000 clusters");

  await page.keyboard.press("F8");
  await expect(dialog(page)).not.toContainText("Planned 120");
  await button(dialog(page), "Save").click();
  await expect.poll(() => site.slipway("get", "cluster", "a", "-o", "json")).toContain('"v": "new"');
});
