import { api, isSignedOut, read, Refusal } from "../api/client";

// A link carries its code in the fragment, which no server or proxy sees. It leaves the address bar at once.
function takeFragment(): URLSearchParams | undefined {
  const fragment = new URLSearchParams(location.hash.slice(1));
  if (!fragment.has("code") && !fragment.has("token")) return undefined;
  history.replaceState(history.state, "", location.pathname + location.search);
  return fragment;
}

let offered = takeFragment();

/** A link to the page that is open loads nothing, so the listener is told of it. Returns the function that ends that. */
export function onLink(listener: () => void): () => void {
  const check = (): void => {
    offered = takeFragment() ?? offered;
    if (offered) listener();
  };
  addEventListener("hashchange", check);
  return () => removeEventListener("hashchange", check);
}

/** A sign-in link that has not signed in. */
export class DeadLink extends Refusal {
  constructor(detail: string) {
    super(new Response(null, { status: 401 }), { detail });
  }
}

/** Uses up the link by which the page was opened, if there is one. Returns why that has failed, if it has. */
export async function redeemLink(): Promise<DeadLink | undefined> {
  const fragment = offered;
  offered = undefined;
  if (!fragment) return undefined;
  const code = fragment.get("code");
  if (code === null) return new DeadLink("a link with a token does not sign in, since the browser's history keeps it; revoke that token");
  try {
    await read(api.POST("/auth/link", { body: { code } }));
    return undefined;
  } catch (error) {
    if (!isSignedOut(error)) throw error;
    return new DeadLink((error as Refusal).message);
  }
}
