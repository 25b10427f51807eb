import { Group, Modal, Select, Stack, Text } from "@mantine/core";
import { useQuery, type UseQueryResult } from "@tanstack/react-query";
import type { ReactNode } from "react";

import { api, type Api, read } from "../api/client";
import { Lines } from "../ui/Lines";
import { Loaded } from "../ui/Loaded";
import { objectName } from "../ui/text";
import { unitIn } from "./summary";

/** An object in one cluster, or in CLUSTER/ADDON. Without a name, or with one that the cluster lacks, it is that cluster's first. */
export interface Opened {
  cluster: string;
  object?: string;
}

export type OpenObject = (opened: Opened) => void;

function useObjects(name: string, cluster: string, object: string | undefined): UseQueryResult<Api["PlanObjects"]> {
  return useQuery({
    queryKey: ["plan-objects", name, cluster, object],
    queryFn: () => read(api.GET("/v1/plans/{name}/clusters/{cluster}", { params: { path: { name, cluster }, query: { object } } })),
  });
}

function Manifest({ plan, cluster, object }: { plan: string; cluster: string; object: string }): ReactNode {
  return (
    <Loaded query={useObjects(plan, cluster, object)}>
      {({ objects }) =>
        objects
          ?.filter((found) => objectName(found) === object)
          .map(({ action, note, lines, apiGroup }) => (
            <Stack key={`${action} ${apiGroup}`} gap="xs">
              {note && <Text>{note}</Text>}
              {lines ? <Lines lines={lines} most={5000} /> : <Text c="dimmed">No release holds a manifest of this object.</Text>}
            </Stack>
          ))
      }
    </Loaded>
  );
}

interface ObjectDialogProps {
  plan: Api["Plan"];
  opened: Opened;
  onOpen: OpenObject;
  onClose: () => void;
}

/** Shows any object that a plan changes in full, for any one of its clusters. */
export function ObjectDialog({ plan, opened: { cluster, object }, onOpen, onClose }: ObjectDialogProps): ReactNode {
  const list = useObjects(plan.id, cluster, undefined);
  const units = (plan.groups ?? []).flatMap(({ clusters, addon }) => (clusters ?? []).map((name) => unitIn(plan, name, addon)));
  const labels = new Map(list.data?.objects?.map((found) => [objectName(found), `${objectName(found)} (${found.action})`]));
  const sameKind = [...labels.keys()].find((name) => name.split(" ")[0] === object?.split(" ")[0]);
  const shown = object && labels.has(object) ? object : (sameKind ?? [...labels.keys()][0]);
  return (
    <Modal opened onClose={onClose} title="Object in full" size={1100}>
      <Stack>
        <Group align="flex-end">
          <Select
            label="Cluster"
            searchable
            limit={100}
            allowDeselect={false}
            data={units.filter((name) => !plan.dropped?.[name])}
            value={cluster}
            onChange={(name) => name && onOpen({ cluster: name, object: shown })}
          />
          <Select
            label="Object"
            searchable
            limit={200}
            allowDeselect={false}
            flex="1 1 20rem"
            data={[...labels].map(([value, label]) => ({ value, label }))}
            value={shown ?? null}
            onChange={(name) => name && onOpen({ cluster, object: name })}
          />
        </Group>
        <Loaded query={list}>{() => shown && <Manifest plan={plan.id} cluster={cluster} object={shown} />}</Loaded>
      </Stack>
    </Modal>
  );
}
