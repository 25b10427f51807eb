import { Button, Divider, PasswordInput, Stack } from "@mantine/core";
import { useMutation, useQuery } from "@tanstack/react-query";
import { type ReactNode, useState } from "react";

import { api, read } from "../api/client";
import { settled } from "../api/queries";
import { explain } from "../ui/text";

/** Moves a token to a cookie, where no script can read it. */
async function keepToken(token: string): Promise<void> {
  await read(api.POST("/auth/session", { headers: { Authorization: `Bearer ${token.trim()}` } }));
}

/** In place, the provider opens in another tab, so that this one keeps its work. */
export function SignIn({ inPlace, onDone }: { inPlace?: boolean; onDone: () => void }): ReactNode {
  const [token, setToken] = useState("");
  const provider = useQuery({ queryKey: ["methods"], queryFn: () => read(api.GET("/auth/methods")), ...settled }).data?.oidc;
  const keep = useMutation({ mutationFn: keepToken, onSuccess: onDone });
  const next = new URLSearchParams({ next: inPlace ? "" : location.pathname + location.search });
  return (
    <Stack
      component="form"
      onSubmit={(event) => {
        event.preventDefault();
        keep.mutate(token);
      }}
    >
      {provider && (
        <>
          <Button component="a" href={`/auth/login?${next}`} target={inPlace ? "_blank" : undefined} variant="filled">
            Continue with single sign-on
          </Button>
          <Divider label="or" />
        </>
      )}
      <PasswordInput
        label="Token"
        description="On a new server, the first is in the file admin-token in its data folder."
        value={token}
        onChange={(event) => setToken(event.target.value)}
        error={keep.error && explain(keep.error)}
        aria-invalid={keep.isError}
        autoFocus={!provider}
      />
      <Button type="submit" variant={provider ? "default" : "filled"} loading={keep.isPending} disabled={!token}>
        Sign in
      </Button>
    </Stack>
  );
}
