import react from "@vitejs/plugin-react";
import { defineConfig } from "vite";

const server = process.env.SLIPWAY_SERVER ?? "http://127.0.0.1:8420";

export default defineConfig({
  plugins: [react()],
  build: {
    outDir: "../internal/server/console/dist",
    emptyOutDir: true,
    target: ["chrome123", "firefox135", "safari18.4"],
    modulePreload: { polyfill: false },
    chunkSizeWarningLimit: 800,
  },
  server: { proxy: { "/v1": server, "/auth": server } },
});
