import { keepPreviousData, useInfiniteQuery, type UseInfiniteQueryResult } from "@tanstack/react-query";

/** Reads a list that has no end, a page at a time. */
export function usePages<Item>(
  key: unknown[],
  readPage: (page: { limit: number; continue: string }) => Promise<{ items: Item[] | null; continue?: string }>,
): UseInfiniteQueryResult<Item[]> {
  return useInfiniteQuery({
    queryKey: key,
    queryFn: ({ pageParam }) => readPage({ limit: 50, continue: pageParam }),
    initialPageParam: "",
    getNextPageParam: (page) => page.continue,
    select: ({ pages }) => pages.flatMap((page) => page.items ?? []),
    placeholderData: keepPreviousData,
  });
}
