import { Button, Center, Image, Modal, Stack, Text, Title } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { type ReactNode, useEffect } from "react";

import { api, type Api, home, isSignedOut, items, read, workspace } from "../api/client";
import { queryClient } from "../api/queries";
import { Failure, Loading } from "../ui/Loaded";
import { Notice } from "../ui/State";
import { sentence } from "../ui/text";
import { Identity, SessionEnded } from "./identity";
import { DeadLink, onLink, redeemLink } from "./link";
import logo from "./logo.svg";
import { SignIn } from "./SignIn";

async function identify(): Promise<Api["Identity"]> {
  const dead = await redeemLink();
  try {
    return await read(api.GET("/v1/me"));
  } catch (error) {
    throw dead && isSignedOut(error) ? dead : error;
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
  useEffect(() => onLink(() => void refetch()), [refetch]);
  const deadLink = error instanceof DeadLink && <Notice tone="warn">{sentence(error.message)}</Notice>;

  if (me && workspace) {
    return (
      <Identity value={me}>
        <SessionEnded value={isSignedOut(error)}>{children}</SessionEnded>
        <Modal
          opened={isSignedOut(error)}
          onClose={() => undefined}
          withCloseButton={false}
          title="Your session has ended"
          zIndex={400}
          centered
        >
          <Text mb="md">Sign in again to go on. Nothing that you have typed is lost.</Text>
          {deadLink}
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
            {deadLink}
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
