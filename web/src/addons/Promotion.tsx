import { Button, Stack, Text } from "@mantine/core";
import { type ReactNode, useState } from "react";

import type { Api } from "../api/client";
import { Review } from "../plans/Review";
import { newest, VersionSelect } from "../templates/VersionSelect";
import type { Column } from "./matrix";

interface PromotionProps {
  column: Column;
  /** Those of the add-on's template. */
  versions: Api["Template"][];
  /** Left out for all its clusters. */
  selector: string | undefined;
  reviewing: boolean;
  onReviewing: (reviewing: boolean) => void;
}

/** Moves an add-on to a version, which is at first the newest. */
export function Promotion({ column: { name, addon }, versions, selector, reviewing, onReviewing }: PromotionProps): ReactNode {
  const [to, setTo] = useState(newest(versions, addon.spec.template.name));
  return (
    <Stack gap="sm">
      <VersionSelect label="Promote to" templates={versions} value={to} onChange={setTo} />
      <Text c="dimmed">Pinned clusters keep their version.</Text>
      <Button variant="filled" ml="auto" disabled={!to} onClick={() => onReviewing(true)}>
        Review the plan
      </Button>
      {reviewing && to && (
        <Review
          title={`Promote ${name} to v${to.version} in ${selector ?? "all clusters"}`}
          verb="Promote"
          change={{ addon: { name, version: to.version, selector } }}
          onClose={() => onReviewing(false)}
        />
      )}
    </Stack>
  );
}
