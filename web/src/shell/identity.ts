import { createContext, use } from "react";

import type { Api } from "../api/client";

export type Right = NonNullable<Api["Identity"]["rights"]>[number];

export const Identity = createContext<Api["Identity"]>({ name: "", workspace: "", roles: [], rights: [] });

/** True while the page waits beneath the sign-in. Nothing should ask the server then. */
export const SessionEnded = createContext(false);

/** Tells if the user has a right. That only spares them a button that would be refused: the server decides. */
export function useMay(right: Right): boolean {
  return use(Identity).rights?.includes(right) ?? false;
}
