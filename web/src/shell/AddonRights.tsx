import { type ReactNode, use, useMemo } from "react";

import { Identity, type Right } from "./identity";

/** Within it, the user also has the rights of their roles for one add-on. */
export function AddonRights({ addon, children }: { addon: string | undefined; children: ReactNode }): ReactNode {
  const me = use(Identity);
  const scoped = useMemo(() => {
    const rights = addon && me.addons && Object.hasOwn(me.addons, addon) ? me.addons[addon] : me.rights;
    return { ...me, rights: rights as Right[] | null };
  }, [me, addon]);
  return <Identity value={scoped}>{children}</Identity>;
}
