import { CloseButton, PasswordInput, TextInput } from "@mantine/core";
import type { ReactNode } from "react";

import { count } from "../ui/text";
import type { Labelled } from "./Field";

/** A browser's password input drops line ends, which would spoil a private key. So a paste of several lines is kept aside. */
export function Password({ text, onChange, ...labelled }: Labelled & { text: string; onChange: (text: string) => void }): ReactNode {
  if (text.includes("\n")) {
    const clear = <CloseButton aria-label="Clear" onClick={() => onChange("")} />;
    return (
      <TextInput {...labelled} readOnly value={`•••••••• (${count(text.trimEnd().split("\n").length, "line")})`} rightSection={clear} />
    );
  }
  return (
    <PasswordInput
      {...labelled}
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
