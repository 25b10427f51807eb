import { execSync } from "node:child_process";
import process from "node:process";

/** The machine's own Chromium, kept from calling home. */
export const chromium = {
  executablePath:
    process.env.CHROMIUM ?? execSync("command -v chromium || command -v chromium-browser || command -v google-chrome").toString().trim(),
  args: ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"],
};
