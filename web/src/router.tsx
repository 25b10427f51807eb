import { createRootRoute, createRoute, createRouter, lazyRouteComponent as lazy } from "@tanstack/react-router";

import { home, workspace } from "./api/client";
import { FleetPage } from "./fleet/FleetPage";
import { Shell } from "./shell/Shell";
import { Failure, Loading, Missing } from "./ui/Loaded";

/** Declares the texts that a page keeps in its URL's query. */
function texts<Key extends string>(...keys: Key[]): (query: Record<string, unknown>) => Partial<Record<Key, string>> {
  return (query) => Object.fromEntries(keys.map((key) => [key, query[key]])) as Partial<Record<Key, string>>;
}

const root = createRootRoute({ component: Shell });
const getParentRoute = (): typeof root => root;

// prettier-ignore
const routes = [
  createRoute({ getParentRoute, path: "/", component: FleetPage, validateSearch: texts("search", "state", "template", "selector", "group", "sort") }),
  createRoute({ getParentRoute, path: "/new/cluster", component: lazy(() => import("./cluster/NewCluster"), "NewCluster"), validateSearch: texts("template", "version") }),
  createRoute({ getParentRoute, path: "/clusters/$name", component: lazy(() => import("./cluster/ClusterPage"), "ClusterPage"), validateSearch: texts("tab") }),
  createRoute({ getParentRoute, path: "/clusters/$name/edit", component: lazy(() => import("./cluster/EditCluster"), "EditCluster"), validateSearch: texts("template", "version") }),
  createRoute({ getParentRoute, path: "/addons", component: lazy(() => import("./addons/AddonsPage"), "AddonsPage"), validateSearch: texts("search", "group") }),
  createRoute({ getParentRoute, path: "/plans", component: lazy(() => import("./plans/PlansPage"), "PlansPage"), validateSearch: texts("state") }),
  createRoute({ getParentRoute, path: "/plans/$id", component: lazy(() => import("./plans/PlanPage"), "PlanPage") }),
  createRoute({ getParentRoute, path: "/sources", component: lazy(() => import("./sources/SourcesPage"), "SourcesPage") }),
  createRoute({ getParentRoute, path: "/sources/$name", component: lazy(() => import("./sources/SourcePage"), "SourcePage") }),
  createRoute({ getParentRoute, path: "/sources/$name/pulls/$number", component: lazy(() => import("./sources/PullRequestPage"), "PullRequestPage") }),
  createRoute({ getParentRoute, path: "/edit/source", component: lazy(() => import("./settings/editors"), "SourceEditor"), validateSearch: texts("name") }),
  createRoute({ getParentRoute, path: "/templates", component: lazy(() => import("./templates/TemplatesPage"), "TemplatesPage") }),
  createRoute({ getParentRoute, path: "/templates/$name", component: lazy(() => import("./templates/TemplatePage"), "TemplatePage"), validateSearch: texts("version", "from") }),
  createRoute({ getParentRoute, path: "/edit/template", component: lazy(() => import("./templates/TemplateEditor"), "TemplateEditor"), validateSearch: texts("name", "version") }),
  createRoute({ getParentRoute, path: "/catalogs", component: lazy(() => import("./catalogs/CatalogsPage"), "CatalogsPage") }),
  createRoute({ getParentRoute, path: "/catalogs/$name", component: lazy(() => import("./catalogs/CatalogPage"), "CatalogPage") }),
  createRoute({ getParentRoute, path: "/catalogs/$name/record", component: lazy(() => import("./catalogs/RecordPage"), "RecordPage"), validateSearch: texts("record") }),
  createRoute({ getParentRoute, path: "/edit/catalog", component: lazy(() => import("./catalogs/CatalogEditor"), "CatalogEditor"), validateSearch: texts("name") }),
  createRoute({ getParentRoute, path: "/profiles", component: lazy(() => import("./settings/ProfilesPage"), "ProfilesPage") }),
  createRoute({ getParentRoute, path: "/edit/profile", component: lazy(() => import("./settings/editors"), "ProfileEditor"), validateSearch: texts("name") }),
  createRoute({ getParentRoute, path: "/policies", component: lazy(() => import("./settings/PoliciesPage"), "PoliciesPage") }),
  createRoute({ getParentRoute, path: "/edit/policy", component: lazy(() => import("./settings/editors"), "PolicyEditor"), validateSearch: texts("name") }),
  createRoute({ getParentRoute, path: "/audit", component: lazy(() => import("./people/AuditPage"), "AuditPage"), validateSearch: texts("search", "scope") }),
  createRoute({ getParentRoute, path: "/access", component: lazy(() => import("./people/AccessPage"), "AccessPage"), validateSearch: texts("tab", "scope") }),
] as const;

export const router = createRouter({
  routeTree: root.addChildren(routes),
  basepath: home + (workspace ?? ""),
  // The router would read 123 as a number.
  parseSearch: (query) => Object.fromEntries(new URLSearchParams(query)),
  stringifySearch: (query) => {
    const text = new URLSearchParams(Object.entries(query as Record<string, string>).filter(([, value]) => value)).toString();
    return text && `?${text}`;
  },
  defaultPreload: "intent",
  defaultPendingComponent: Loading,
  defaultNotFoundComponent: Missing,
  defaultErrorComponent: ({ error }) => <Failure error={error as Error} retry={() => location.reload()} />,
});

declare module "@tanstack/react-router" {
  interface Register {
    router: typeof router;
  }
}
