import { ActionIcon, CloseButton, PasswordInput, TextInput } from "@mantine/core";
import { IconKey } from "@tabler/icons-react";
import type { ReactNode } from "react";

import { count } from "../ui/text";
import type { Labelled } from "./Field";
import { isFromVault, type Typed } from "./values";

function Switch({ on, onChange }: { on: boolean; onChange: (typed: Typed) => void }): ReactNode {
  return (
    <ActionIcon
      variant={on ? "light" : "subtle"}
      color={on ? undefined : "gray"}
      aria-label="From Vault"
      title="From Vault"
      aria-pressed={on}
      onClick={() => onChange(on ? "" : { fromVault: "" })}
    >
      <IconKey size={16} />
    </ActionIcon>
  );
}

/** The input of a password, or of its reference to Vault. */
export function Password({ typed, onChange, ...labelled }: Labelled & { typed: Typed; onChange: (typed: Typed) => void }): ReactNode {
  const leftSection = <Switch on={isFromVault(typed)} onChange={onChange} />;
  if (!isFromVault(typed)) return <Hidden {...labelled} leftSection={leftSection} text={typed} onChange={onChange} />;
  return (
    <TextInput
      {...labelled}
      leftSection={leftSection}
      leftSectionPointerEvents="all"
      placeholder="as in secret/data/shop#token"
      autoComplete="off"
      spellCheck={false}
      value={typed.fromVault}
      onChange={(event) => onChange({ fromVault: event.target.value })}
    />
  );
}

type HiddenProps = Labelled & { leftSection: ReactNode; text: string; onChange: (text: string) => void };

/** A browser's password input drops line ends, which would spoil a private key. So a paste of several lines is kept aside. */
function Hidden({ text, onChange, leftSection, ...labelled }: HiddenProps): ReactNode {
  if (text.includes("\n")) {
    const clear = <CloseButton aria-label="Clear" onClick={() => onChange("")} />;
    return (
      <TextInput {...labelled} readOnly value={`•••••••• (${count(text.trimEnd().split("\n").length, "line")})`} rightSection={clear} />
    );
  }
  return (
    <PasswordInput
      {...labelled}
      leftSection={leftSection}
      leftSectionPointerEvents="all"
      autoComplete="new-password"
      aria-invalid={!!labelled.error}
      value={text}
      onChange={(event) => onChange(event.target.value)}
      onPaste={(event) => {
        const pasted = event.clipboardData.getData("text").replaceAll("\r\n", "\n");
        if (!pasted.trimEnd().includes("\n")) return;
        event.preventDefault();
        onChange(pasted);
      }}
    />
  );
}
