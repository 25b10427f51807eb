import { IconPlus } from "@tabler/icons-react";
import type { ReactNode } from "react";

import type { Api } from "../api/client";
import { useProfiles } from "../api/queries";
import { ReviewButton } from "../plans/Review";
import { useMay } from "../shell/identity";
import { ManagedLine } from "../sources/ManagedBy";
import { Facts } from "../ui/Facts";
import { Loaded } from "../ui/Loaded";
import { Card, LinkButton, Page } from "../ui/Page";
import { ReadOnly, useLock } from "../ui/ReadOnly";
import { State } from "../ui/State";
import { Names } from "../ui/Tags";
import { count } from "../ui/text";

export function ProfilesPage(): ReactNode {
  return (
    <Page
      title="Profiles"
      about="Settings that clusters share. The default one fills in whatever another leaves out."
      actions={
        useMay("publish") && (
          <LinkButton to="/edit/profile" variant="filled" leftSection={<IconPlus size={16} />}>
            New profile
          </LinkButton>
        )
      }
    >
      <Loaded query={useProfiles()}>
        {(profiles) => profiles.map((profile) => <Profile key={profile.metadata.name} profile={profile} />)}
      </Loaded>
    </Page>
  );
}

function Profile({
  profile: {
    metadata: { name },
    spec,
    status,
  },
}: {
  profile: Api["Profile"];
}): ReactNode {
  const { ready, manifestsStatus } = status.extraManifestsStatus;
  const [writes, refreshes, lock] = [useMay("publish"), useMay("change"), useLock("profile", name)];
  const secrets = (side: "clientManifestsStatus" | "platformManifestsStatus"): ReactNode => {
    const all = (manifestsStatus ?? []).flatMap((selection) => selection[side] ?? []);
    return (
      all.length > 0 &&
      all.map(({ secretRef, status, message }, index) => (
        <div key={index}>
          <State tone={status === "valid" ? "good" : "bad"}>{secretRef.name}</State>{" "}
          {message ? <div className="dim">{message}</div> : status}
        </div>
      ))
    );
  };
  return (
    <Card
      title={name}
      actions={
        <>
          {refreshes && status.behind && (
            <ReviewButton
              size="xs"
              label={`Refresh ${count(status.behind.length, "cluster")}…`}
              title={`Bring clusters up to ${name}`}
              verb="Refresh"
              change={{ refresh: { profile: name } }}
            />
          )}
          <LinkButton size="xs" to="/edit/profile" search={{ name }}>
            {writes && !lock ? "Edit" : "View"}
          </LinkButton>
        </>
      }
    >
      <ReadOnly lock={lock} />
      <ManagedLine kind="profile" name={name} />
      <Facts
        facts={[
          [
            "State",
            ready.status === "True" ? (
              <State tone="good">Ready</State>
            ) : (
              <>
                <State tone="bad">Not ready</State>
                <div className="dim">No cluster can choose it: {ready.message}</div>
              </>
            ),
          ],
          ["Used by", count(status.clusters, "cluster")],
          ["Behind", status.behind && <Names names={status.behind} />],
          ["Time zone", spec.time_zone],
          ["Manifests for the cluster", secrets("clientManifestsStatus")],
          ["For the management cluster", secrets("platformManifestsStatus")],
        ]}
      />
    </Card>
  );
}
