import { Button } from "@mantine/core";
import type { UseInfiniteQueryResult } from "@tanstack/react-query";
import type { ReactNode } from "react";

export function Older({ query }: { query: UseInfiniteQueryResult }): ReactNode {
  return (
    query.hasNextPage && (
      <Button mx="auto" loading={query.isFetchingNextPage} onClick={() => void query.fetchNextPage()}>
        Show older
      </Button>
    )
  );
}
