import { Button, Group, Modal, Stack } from "@mantine/core";
import { type ReactNode, useState } from "react";

import type { Api } from "../api/client";
import { useTemplates } from "../api/queries";
import { Review } from "../plans/Review";
import { newest, VersionSelect } from "../templates/VersionSelect";
import { Names } from "../ui/bits";
import { Loaded } from "../ui/Loaded";
import { count, versionName } from "../ui/text";

/** Moves clusters to a version, which is at first the newest of a template. */
export function Upgrade({ clusters, template, onClose }: { clusters: string[]; template: string; onClose: () => void }): ReactNode {
  const templates = useTemplates();
  const [picked, setPicked] = useState<Api["DocumentTemplateRef"]>();
  const [reviewing, setReviewing] = useState(false);
  const to = picked ?? newest(templates.data ?? [], template);
  const title = `Upgrade ${count(clusters.length, "cluster")}`;
  if (reviewing && to)
    return (
      <Review title={`${title} to ${versionName(to)}`} verb="Start the upgrade" change={{ upgrade: { to, clusters } }} onClose={onClose} />
    );
  return (
    <Modal opened onClose={onClose} title={title}>
      <Loaded query={templates}>
        {(all) => (
          <Stack>
            <div>
              <Names names={clusters} />
            </div>
            <VersionSelect label="To version" templates={all} value={to} onChange={setPicked} />
            <Group justify="flex-end">
              <Button onClick={onClose}>Cancel</Button>
              <Button variant="filled" disabled={!to} onClick={() => setReviewing(true)}>
                Review the plan
              </Button>
            </Group>
          </Stack>
        )}
      </Loaded>
    </Modal>
  );
}
