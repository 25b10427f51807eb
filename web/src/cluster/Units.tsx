import { Text } from "@mantine/core";
import { Link } from "@tanstack/react-router";
import type { ReactNode } from "react";

import { settingsText } from "../addons/matrix";
import type { Api } from "../api/client";
import { PlanLink } from "../ui/links";
import { Card } from "../ui/Page";
import { StateOf } from "../ui/State";
import { Table } from "../ui/Table";

/** An add-on that is turned off has settings and no state. */
interface Unit {
  name: string;
  isTemplate?: boolean;
  state?: Api["UnitStatus"];
  settings?: Api["AddonSettings"];
}

/** A cluster's template and each of its add-ons apart, if it has any. */
export function Units({ cluster: { metadata, spec, status } }: { cluster: Api["Cluster"] }): ReactNode {
  const states = new Map(status.addons?.map((state) => [state.name, state]));
  const settings = new Map(Object.entries(spec.addons ?? {}));
  const names = [...new Set([...states.keys(), ...settings.keys()])].sort();
  if (names.length === 0) return null;
  const units: Unit[] = names.map((name) => ({ name, state: states.get(name), settings: settings.get(name) }));
  if (status.template) units.unshift({ name: status.template.name, isTemplate: true, state: status.template });
  return (
    <Card
      title="Template and add-ons"
      actions={
        <Link to="/addons" search={{ search: metadata.name }}>
          Pin, turn off or undo
        </Link>
      }
    >
      <Table
        label="Template and add-ons"
        rows={units}
        keyOf={({ name, isTemplate }) => (isTemplate ? "" : name)}
        columns={[
          {
            title: "Name",
            width: "20%",
            cell: ({ name, isTemplate }) => (
              <>
                {name} {isTemplate && <span className="tag">template</span>}
              </>
            ),
          },
          { title: "Version", width: 90, cell: ({ state }) => (state?.version ? `v${state.version}` : <span className="dim">none</span>) },
          { title: "Sync", width: 130, cell: ({ state }) => state && <StateOf state={state.sync} /> },
          { title: "Health", width: 130, cell: ({ state }) => state && <StateOf state={state.health} /> },
          { title: "Released by", width: 130, cell: ({ state }) => state?.plan && <PlanLink id={state.plan} /> },
          { title: "Notes", cell: (unit) => <Notes unit={unit} /> },
        ]}
      />
    </Card>
  );
}

function Notes({ unit: { state, settings } }: { unit: Unit }): ReactNode {
  return (
    <>
      {settings && (
        <div>
          <span className="tag">{settingsText(settings)}</span> {settings.reason}
        </div>
      )}
      {state?.openPlan && (
        <Text>
          Plan <PlanLink id={state.openPlan} /> waits to change it.
        </Text>
      )}
      {state?.message && <div className="dim">{state.message}</div>}
    </>
  );
}
