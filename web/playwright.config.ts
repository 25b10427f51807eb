import { defineConfig } from "@playwright/test";

import { chromium } from "./test/chromium.js";

export default defineConfig({
  testDir: "test",
  workers: 1,
  timeout: 300_000,
  expect: { timeout: 20_000 },
  reporter: "list",
  forbidOnly: true,
  use: { launchOptions: chromium, viewport: { width: 1440, height: 900 }, actionTimeout: 20_000, screenshot: "only-on-failure" },
});
