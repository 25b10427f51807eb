import { Button, Group, Modal, Stack } from "@mantine/core";
import { type ReactNode, useState } from "react";

import type { Api } from "../api/client";
import { useTemplates } from "../api/queries";
import { Review } from "../plans/Review";
import { newest, VersionSelect } from "../templates/VersionSelect";
import { Loaded } from "../ui/Loaded";
import { Notice } from "../ui/State";
import { Names } from "../ui/Tags";
import { count, versionName } from "../ui/text";

/** Moves clusters to a version, which is at first the newest of their template if they have the same. */
export function Upgrade({ selected, onClose }: { selected: Api["Glance"][]; onClose: () => void }): ReactNode {
  const clusters = selected.map(({ name }) => name);
  const runs = [...new Set(selected.map(({ template }) => template))];
  const templates = useTemplates();
  const [picked, setPicked] = useState<Api["DocumentTemplateRef"]>();
  const [reviewing, setReviewing] = useState(false);
  const to = picked ?? (runs.length === 1 ? newest(templates.data ?? [], runs[0]!) : undefined);
  const strangers = selected.filter(({ template }) => to && template !== to.name).map(({ name }) => name);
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
            {strangers.length > 0 && (
              <Notice tone="warn" title="These run another template, and would leave it">
                <Names names={strangers} />
              </Notice>
            )}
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
