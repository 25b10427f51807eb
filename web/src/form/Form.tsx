import { Title } from "@mantine/core";
import { type CSSProperties, type ReactNode, useState } from "react";

import type { Api } from "../api/client";
import { Field } from "./Field";
import type { Entry, Value, Values } from "./values";

interface FormProps {
  entries: Entry[];
  stored?: Values;
  /** The user's edits, which are laid over the stored values. */
  values: Values;
  onChange: (entry: Entry, value: Value) => void;
  onRevert?: (key: string) => void;
  onSearch?: (key: string, text: string) => void;
  errors: Api["Problem"][];
  /** Until then an error shows only at a field that has a value, or has been left. */
  submitted?: boolean;
}

/** Rewrites the server's message for a place where the field needs no naming. */
export function atField({ message, field }: Api["Problem"], title: string): string {
  const text = message.slice(Math.max(0, message.indexOf(field)));
  if (!text.startsWith(field)) return message;
  const rest = text.slice(field.length);
  return rest.startsWith(": ")
    ? rest.slice(2)
    : rest.startsWith("[")
      ? rest.replace(/^\[(\d+)\]/, (_, index) => `Item ${Number(index) + 1}`)
      : title + rest;
}

export function spanning(span: number): CSSProperties {
  return { "--span": span } as CSSProperties;
}

/** The form that the server has made of a schema and its values. */
export function Form({ entries, stored = {}, values, onChange, onRevert, onSearch, errors, submitted }: FormProps): ReactNode {
  const [left, setLeft] = useState<ReadonlySet<string>>(new Set());
  return (
    <div className="form">
      <div className="columns fluid">
        {entries.map((entry, index) => {
          const { key = "", title = "" } = entry;
          const edited = Object.hasOwn(values, key);
          const value = edited ? values[key] : Object.hasOwn(stored, key) ? stored[key] : undefined;
          const problem = (submitted || left.has(key) || value || entry.locked) && errors.find(({ field }) => field === key);
          return entry.control === "header" ? (
            <Title key={index} order={3} style={spanning(entry.span)}>
              {entry.header}
            </Title>
          ) : (
            <div key={`field ${key}`} style={spanning(entry.span)} onBlur={() => setLeft(new Set(left).add(key))}>
              <Field
                entry={entry}
                value={value}
                edited={edited}
                error={problem ? atField(problem, title) : undefined}
                onChange={(next) => onChange(entry, next)}
                onRevert={() => onRevert?.(key)}
                onSearch={(text) => onSearch?.(key, text)}
              />
            </div>
          );
        })}
      </div>
    </div>
  );
}

/** Returns the errors that stand at no field of a form, nor at some other inputs. */
export function elsewhere(errors: Api["Problem"][], entries: Entry[], others: string[]): Api["Problem"][] {
  return errors.filter(({ field }) => !others.includes(field) && !entries.some(({ key }) => key === field));
}

/** Takes the user to the first error, once that is on the screen. */
export function focusError(): void {
  setTimeout(() => document.querySelector<HTMLElement>("main [aria-invalid=true], main [data-error] input")?.focus(), 250);
}
