import { Button, Center, Image, Modal, Stack, Text, Title } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { type ReactNode, useEffect } from "react";

import { api, type Api, home, isSignedOut, items, read, workspace } from "../api/client";
import { queryClient } from "../api/queries";
import { Failure, Loading } from "../ui/Loaded";
import { Identity } from "./identity";
import logo from "./logo.svg";
import { keepToken, SignIn } from "./SignIn";

// A link may carry a token in its fragment, which no server sees. It leaves the address bar at once, and never replaces a session.
let offered = new URLSearchParams(location.hash.slice(1)).get("token");
if (offered) history.replaceState(null, "", location.pathname + location.search);

async function identify(): Promise<Api["Identity"]> {
  const token = offered;
  offered = null;
  try {
    return await read(api.GET("/v1/me"));
  } catch (error) {
    if (!token || !isSignedOut(error)) throw error;
    await keepToken(token);
    return identify();
  }
}

async function enterWorkspace(me: Api["Identity"]): Promise<void> {
  const first = me.rights?.includes("read") ? undefined : (await items(api.GET("/v1/workspaces")))[0];
  location.replace(`${home}${first?.name ?? me.workspace}/`);
}

/** Lets in whoever is signed in. If their session ends, the page stays as it is beneath the sign-in. */
export function Gate({ children }: { children: ReactNode }): ReactNode {
  const { data: me, error, refetch } = useQuery({ queryKey: ["me"], queryFn: identify, refetchOnWindowFocus: true });
  const signedIn = (): void => void queryClient.invalidateQueries({ predicate: (query) => query.state.status === "error" });
  useEffect(() => {
    if (me && !workspace) void enterWorkspace(me);
  }, [me]);

  if (me && workspace) {
    return (
      <Identity value={me}>
        {children}
        <Modal
          opened={isSignedOut(error)}
          onClose={() => undefined}
          withCloseButton={false}
          title="Your session has ended"
          zIndex={400}
          centered
        >
          <Text mb="md">Sign in again to go on. Nothing that you have typed is lost.</Text>
          <SignIn inPlace onDone={signedIn} />
        </Modal>
      </Identity>
    );
  }
  return (
    <Center component="main" mih="90vh" p="md">
      <Stack w={400}>
        {isSignedOut(error) ? (
          <Stack className="card" p="xl">
            <Image src={logo} alt="" w={44} />
            <Title>Sign in to Slipway</Title>
            <SignIn onDone={signedIn} />
          </Stack>
        ) : error ? (
          <>
            <Failure error={error} retry={() => void refetch()} />
            {workspace && (
              <Button component="a" href={home}>
                Go to your own workspace
              </Button>
            )}
          </>
        ) : (
          <Loading />
        )}
      </Stack>
    </Center>
  );
}
