import "@mantine/core/styles.css";
import "./styles.css";

import { MantineProvider } from "@mantine/core";
import { QueryClientProvider } from "@tanstack/react-query";
import { RouterProvider } from "@tanstack/react-router";
import { setNonce } from "get-nonce";
import { StrictMode } from "react";
import { createRoot } from "react-dom/client";

import { home, workspace } from "./api/client";
import { queryClient } from "./api/queries";
import { overview } from "./fleet/view";
import { router } from "./router";
import { Gate } from "./shell/Gate";
import { colours, styleNonce, theme } from "./theme";

setNonce(styleNonce);

// A large fleet is on its way while the page is being put together.
if (location.pathname === `${home}${workspace}/`)
  void queryClient.prefetchQuery(overview(new URLSearchParams(location.search).get("selector") ?? undefined));

createRoot(document.getElementById("root")!).render(
  <StrictMode>
    <MantineProvider theme={theme} cssVariablesResolver={colours} defaultColorScheme="auto" getStyleNonce={() => styleNonce}>
      <QueryClientProvider client={queryClient}>
        <Gate>
          <RouterProvider router={router} />
        </Gate>
      </QueryClientProvider>
    </MantineProvider>
  </StrictMode>,
);
