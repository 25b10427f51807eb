import { TextInput, type TextInputProps } from "@mantine/core";
import { useDebouncedCallback } from "@mantine/hooks";
import { type ReactNode, useState } from "react";

interface QueryInputProps extends Omit<TextInputProps, "value" | "onChange"> {
  value: string | undefined;
  onChange: (value: string) => void;
}

/** An input whose value is in the URL, which gets it at a pause in the typing. */
export function QueryInput({ value = "", onChange, ...input }: QueryInputProps): ReactNode {
  const [typed, setTyped] = useState<string>();
  const send = useDebouncedCallback(onChange, 150);
  if (typed === value) setTyped(undefined);
  return (
    <TextInput
      {...input}
      value={typed ?? value}
      onChange={(event) => {
        setTyped(event.target.value);
        send(event.target.value);
      }}
    />
  );
}
