import { Button, Group, Text, Title } from "@mantine/core";
import { type ReactNode, useState } from "react";

import { api, type Api, named, read, workspace } from "../api/client";
import { useMay } from "../shell/identity";
import { Action } from "../ui/Action";
import { download } from "../ui/download";
import { Card } from "../ui/Page";
import { Snippet } from "../ui/Snippet";

export function Join({
  cluster: {
    metadata: { name },
    status,
  },
}: {
  cluster: Api["Cluster"];
}): ReactNode {
  const [token, setToken] = useState<Api["Token"]>();
  const reveals = useMay("reveal");
  if (status.machines)
    return (
      <Card title="The agent">
        <Text>Slipway builds this cluster, and starts its agent itself.</Text>
      </Card>
    );
  const inWorkspace = workspace === "default" ? "" : `SLIPWAY_WORKSPACE=${workspace} `;
  const caFile = token?.caBundle ? " --ca-file slipway-ca.crt" : "";
  return (
    <Card title="Join the agent">
      <Text c="dimmed">
        The agent calls Slipway, so the cluster needs no open port. Its token can read the cluster's secrets, and so takes the role reveal.
      </Text>
      <Title order={3}>In the cluster</Title>
      <Snippet
        label="The command that installs the agent"
        text={`slipway login ${location.origin}\n${inWorkspace}slipway cluster join ${name} --image YOUR_REGISTRY/slipway | kubectl apply -f -`}
      />
      {reveals && (
        <>
          <Title order={3}>Or anywhere that has its kubeconfig</Title>
          {token ? (
            <>
              <Text>
                Save this as <code>{name}.token</code>. It is shown only now.
              </Text>
              <Snippet label="The agent's token" text={token.token} />
              <Snippet
                label="The command that runs the agent"
                text={`slipway agent --server ${token.url} --token-file ${name}.token${caFile} --kubeconfig KUBECONFIG`}
              />
              <Group gap="xs">
                <Button onClick={() => download(`${name}.token`, token.token)}>Download the token</Button>
                {token.caBundle && (
                  <Button onClick={() => download("slipway-ca.crt", atob(token.caBundle!))}>Download slipway-ca.crt</Button>
                )}
              </Group>
            </>
          ) : (
            <Action
              mr="auto"
              label="Make a token"
              right="reveal"
              run={() => read(api.POST("/v1/clusters/{name}/tokens", { ...named(name), body: {} }))}
              onDone={setToken}
            />
          )}
        </>
      )}
    </Card>
  );
}
