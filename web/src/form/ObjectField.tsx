import { Anchor, Input } from "@mantine/core";
import { lazy, type ReactNode, Suspense, useId, useMemo } from "react";

import { draftName } from "../api/client";
import { useMay } from "../shell/identity";
import type { Labelled } from "./Field";
import { readObject } from "./objects";
import type { Entry } from "./values";

const YamlEditor = lazy(async () => ({ default: (await import("../ui/YamlEditor")).YamlEditor }));

interface ObjectFieldProps extends Labelled {
  entry: Entry;
  text: string;
  onChange: (text: string) => void;
}

/** Edits a parameter of type object as YAML. Only an author may change it. */
export function ObjectField({ entry, text, onChange, label = "", description, error, withAsterisk }: ObjectFieldProps): ReactNode {
  const [id, isAuthor] = [useId(), useMay("publish")];
  const readOnly = !isAuthor || !!entry.locked;
  const mistake = useMemo(() => readObject(text).error, [text]);
  const problems = useMemo(() => (mistake ? [{ ...mistake, file: draftName, field: "" }] : []), [mistake]);
  const shown = mistake ? `Line ${mistake.line}: ${mistake.message}` : error;
  const inForce = entry.origin && entry.origin !== "user" ? entry.value?.[0] : undefined;
  const notes = (description || !isAuthor || (inForce && !text && !readOnly)) && (
    <>
      {description}
      {!isAuthor && <div>Changing this requires the role author.</div>}
      {inForce && !text && !readOnly && (
        <div>
          <Anchor component="button" type="button" size="xs" onClick={() => onChange(inForce)}>
            Start from the {entry.origin === "default" ? "default" : `${entry.origin}’s value`}
          </Anchor>
        </div>
      )}
    </>
  );
  return (
    <Input.Wrapper
      id={id}
      label={label}
      labelElement="div"
      description={notes}
      descriptionProps={{ component: "div", mb: 5 }}
      error={shown}
      errorProps={{ mt: 5 }}
      withAsterisk={withAsterisk}
    >
      <Suspense fallback={<div aria-busy="true" style={{ height: "6rem" }} />}>
        <YamlEditor
          text={text}
          onChange={onChange}
          problems={problems}
          field={{ label, errorId: shown && `${id}-error`, placeholder: inForce && `# ${entry.origin}\n${inForce}`, readOnly }}
        />
      </Suspense>
    </Input.Wrapper>
  );
}
