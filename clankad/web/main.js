// Signs in, then shows the page.
import { render } from "preact";
import { useEffect } from "preact/hooks";
import { get, signedIn, signIn } from "./lib/api.js";
import { openDrafts } from "./lib/drafts.js";
import { html } from "./lib/html.js";
import { useLoad, usePolling } from "./lib/loading.js";
import { href } from "./lib/route.js";
import { shared } from "./lib/shared.js";
import { Field, Form, useFields } from "./parts/controls.js";
import { Failure, whenLoaded } from "./parts/messages.js";
import { Shell } from "./shell.js";

const refusal = shared(/** @type {Error | null} */ (null));

/** @param {string} name */
const given = (name) => new URLSearchParams(location.hash.slice(1)).get(name);

async function followLink() {
  const [code, companion] = [given("link"), given("companion")];
  if (!code) return;
  location.replace(companion ? href(companion, "chat") : "#/");
  await signIn(code).catch(refusal.set);
}

function SignedOut() {
  const [{ link }, bind] = useFields({ link: "" });
  useEffect(() => void (document.title = "Clanka"), []);
  return html`<main class="door stack">
    <h1>Clanka</h1>
    <${Failure} error=${refusal.use()} />
    <p>This browser is not signed in. In a terminal on the machine that Clanka runs on, type:</p>
    <pre><code>clanka web</code></pre>
    <p class="meta">It opens a link that works once. After that, this address is all that you need.</p>
    <${Form} verb="Sign in" act=${() => signIn(new URLSearchParams(link.trim().split("#")[1]).get("link") ?? link.trim())}>
      <${Field} label="Or paste that link" hint="An app on a phone's home screen signs in this way." required ...${bind("link")} />
    <//>
  </main>`;
}

/** @type {Promise<true> | undefined} */
let opening;

function SignedIn() {
  const open = () =>
    get("/session").then(({ draft_key }) => openDrafts(draft_key).then(() => /** @type {const} */ (true)));
  const opened = useLoad(() => (opening = opening?.catch(open) ?? open()), []);
  usePolling(opened, opened.error ? 2000 : null);
  return opened.data ? html`<${Shell} />` : html`<main class="door">${whenLoaded(opened, () => null)}</main>`;
}

const Page = () => html`<${signedIn.use() ? SignedIn : SignedOut} />`;

await followLink();
// A new sign-in ends the old one, under which calls may be on their way.
addEventListener("hashchange", () => given("link") && location.reload());
render(html`<${Page} />`, /** @type {HTMLElement} */ (document.getElementById("page")));
