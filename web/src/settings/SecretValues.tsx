import { Button, Group } from "@mantine/core";
import type { ReactNode } from "react";

import { type Plain, Source } from "../builder/source";

const path = ["spec", "values"];

const inClear = (value: Plain): boolean => (Array.isArray(value) ? value.some(inClear) : typeof value === "string" && value !== "");

function marked(value: Plain): Plain {
  if (Array.isArray(value)) return value.map(marked);
  return typeof value === "string" ? { secret: "true", value } : value;
}

/** Offers to mark each of a profile's values as secret. The text may hold other documents too, which stay as they are. */
export function SecretValues({ text, onChange }: { text: string; onChange: (text: string) => void }): ReactNode {
  const documents = text.split(/^(?=---)/m).map((part) => new Source(part));
  const profile = documents.find((source) => source.readable && source.textAt(["kind"]) === "ClusterProfile");
  const values = profile?.at(path);
  if (!profile || typeof values !== "object" || Array.isArray(values)) return null;
  const mark = (key: string, value: Plain): void =>
    onChange(documents.map((source) => (source === profile ? source.with([...path, key], marked(value)) : source).text).join(""));
  return (
    <Group gap="xs" mt="sm">
      {Object.entries(values)
        .filter(([, value]) => inClear(value))
        .map(([key, value]) => (
          <Button key={key} size="xs" onClick={() => mark(key, value)}>
            Mark {key} as secret
          </Button>
        ))}
    </Group>
  );
}
