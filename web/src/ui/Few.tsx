import { Anchor } from "@mantine/core";
import { Fragment, type ReactNode, useState } from "react";

interface FewProps<Item> {
  items: Item[];
  most?: number;
  list?: boolean;
  children: (item: Item, index: number) => ReactNode;
}

/** Shows the first of what may be thousands, and more on request. */
export function Few<Item>({ items, most = 10, list, children }: FewProps<Item>): ReactNode {
  const [asked, setAsked] = useState(0);
  const [limit, Wrap] = [most + asked, list ? "li" : Fragment];
  const shown = items.slice(0, limit).map((item, index) => <Wrap key={index}>{children(item, index)}</Wrap>);
  return (
    <>
      {list ? <ul className="plain">{shown}</ul> : shown}
      {items.length > limit && (
        <Anchor component="button" type="button" ta="left" onClick={() => setAsked(asked + 100)}>
          and {(items.length - limit).toLocaleString("en")} more
        </Anchor>
      )}
    </>
  );
}
