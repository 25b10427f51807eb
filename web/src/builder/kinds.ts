import {
  type Icon,
  IconBraces,
  IconDatabase,
  IconHash,
  IconHeading,
  IconKey,
  IconLetterCase,
  IconList,
  IconListDetails,
  IconToggleLeft,
} from "@tabler/icons-react";

import type { Plain } from "./source";

export type Written = Record<string, Plain | undefined>;

export interface Kind {
  name: string;
  icon: Icon;
  /** What a new field of the kind has, besides its key and title. */
  fresh: Record<string, Plain>;
  is: (field: Written) => boolean;
}

/** The kinds of field. One that is written fits the last that it can. */
export const kinds: Kind[] = [
  { name: "Text", icon: IconLetterCase, fresh: { type: "string" }, is: () => true },
  { name: "Number", icon: IconHash, fresh: { type: "number" }, is: ({ type }) => type === "number" },
  { name: "Yes or no", icon: IconToggleLeft, fresh: { type: "boolean", default: "false" }, is: ({ type }) => type === "boolean" },
  { name: "Password", icon: IconKey, fresh: { type: "string", format: "password" }, is: ({ format }) => format === "password" },
  { name: "Choice", icon: IconList, fresh: { enum: ["small", "large"] }, is: (field) => "enum" in field },
  {
    name: "Preset",
    icon: IconListDetails,
    fresh: { select: [{ text: "Small", value: { replicas: "1" } }] },
    is: (field) => "select" in field || "selector" in field,
  },
  { name: "Object", icon: IconBraces, fresh: { type: "object", optional: "true", span: "4" }, is: ({ type }) => type === "object" },
  { name: "Record", icon: IconDatabase, fresh: { catalog: "" }, is: (field) => "catalog" in field },
  { name: "Heading", icon: IconHeading, fresh: { header: "Heading" }, is: (field) => "header" in field },
];

export function kindOf(field: Written): Kind {
  return kinds.findLast((kind) => kind.is(field))!;
}

export function asWritten(value: Plain | undefined): Written {
  return value && typeof value === "object" && !Array.isArray(value) ? value : {};
}

export function asList(value: Plain | undefined): Plain[] {
  return Array.isArray(value) ? value : value ? [value] : [];
}

export function asText(value: Plain | undefined): string {
  return typeof value === "string" ? value : "";
}

/** Returns a new field with a key that no other has. */
export function fresh(kind: Kind, others: Written[]): Plain {
  if (kind.name === "Heading") return kind.fresh;
  let number = 1;
  while (others.some(({ key }) => key === `field${number}`)) number++;
  return { key: `field${number}`, title: kind.name, span: "2", ...kind.fresh };
}
