// The frame around the pages: which one is open, and whether what it shows is current.

import { ApiError, call, hasCode, messageOf, token } from "./api.js";
import { find, h, patch } from "./dom.js";
import { fleetPage } from "./fleet.js";
import { follow } from "./live.js";
import { overviewPage } from "./overview.js";
import { heading, note, quiet, simplePage } from "./parts.js";
import { queuesPage } from "./queues.js";
import { currentRoute } from "./route.js";
import { signIn } from "./sign-in.js";
import { targetPage } from "./target.js";
import { clock, setClock, tick } from "./time.js";
import { timelinePage } from "./timeline.js";
import { whatIfPage } from "./what-if.js";
import { capitalized } from "./words.js";
import { workloadPage } from "./workload.js";
import { workloadsPage } from "./workloads.js";

/** By the first part of the path: how to open it, and the entry of the menu that it belongs to. */
const PAGES = new Map(
  /** @type {[string, [(route: Route) => Page, string]][]} */ ([
    ["", [overviewPage, ""]],
    ["fleet", [fleetPage, "fleet"]],
    ["cluster", [targetPage, "fleet"]],
    ["node", [targetPage, "fleet"]],
    ["workloads", [workloadsPage, "workloads"]],
    ["workload", [workloadPage, "workloads"]],
    ["queues", [queuesPage, "queues"]],
    ["timeline", [timelinePage, "timeline"]],
    ["what-if", [whatIfPage, "what-if"]],
  ]),
);

const [main, holder, banner, connection, signOut] = ["main", "#page", "#banner", "#connection", "#sign-out"].map(find);

/** The open page. Its refreshes run one after another, so that an older answer never replaces a newer one. */
let view = openPage();
/** @type {Status | undefined} */
let shown;
/** @type {Promise<unknown> | undefined} */
let signingIn;

function openPage() {
  const route = currentRoute();
  const missing = () =>
    simplePage("Not found", () =>
      Promise.reject(new ApiError({ code: "not_found", message: "the console has no such page" })),
    );
  const [open, entry] = PAGES.get(route.path[0]) ?? [missing];
  const page = open(route);
  document.title = `${page.title} · Berth`;
  for (const link of document.querySelectorAll("nav a"))
    link.setAttribute("aria-current", link.getAttribute("href") === `#/${entry}` ? "page" : "false");
  const notice = h(
    "div",
    { class: "stack" },
    heading(page.title, ""),
    h("div", { class: "loading" }, quiet("Loading…")),
  );
  page.element.hidden = true;
  return { page, notice, queue: Promise.resolve() };
}

const mount = () => holder.replaceChildren(view.notice, view.page.element);

function refresh() {
  const { page, notice, queue } = view;
  const done = queue.then(async () => {
    const status = await call("GetStatus");
    setClock(status.time);
    try {
      await page.refresh(status);
      patch(notice);
      page.element.hidden = false;
    } catch (error) {
      if (hasCode(error, "unauthenticated") || (hasCode(error, "unavailable") && !status.stale)) throw error;
      // A filter that is refused has to stay in view, to be corrected.
      page.element.hidden = !(
        hasCode(error, "invalid_argument", "permission_denied") && page.element.querySelector("form")
      );
      patch(notice, page.element.hidden && heading(page.title, ""), note("bad", capitalized(messageOf(error))));
    }
    shown = status;
    if (status.stale)
      report(
        "Stale",
        "warn",
        "This replica cannot reach its store. What you see may be behind, and it has no history to show.",
      );
    else report("Live", "good");
    return status;
  });
  view.queue = done.then(
    () => {},
    () => {},
  );
  return done;
}

/** @param {string} state @param {import("./parts.js").Tone} tone */
function report(state, tone, explanation = "") {
  patch(connection, state);
  connection.className = `badge ${tone}`;
  patch(banner, explanation && note(tone, explanation));
  signOut.hidden = !token.get();
}

/** @param {unknown} error */
async function fail(error) {
  if (hasCode(error, "unauthenticated")) {
    signingIn = signingIn ?? askForToken();
    await signingIn;
  } else if (hasCode(error, "permission_denied")) {
    report("Refused", "bad", capitalized(messageOf(error)));
  } else {
    const age = shown ? ` This is the fleet as of ${clock(Date.parse(shown.time))}.` : "";
    report("Disconnected", "bad", `${capitalized(messageOf(error))}.${age} The console keeps trying.`);
  }
}

async function askForToken() {
  const given = signIn(holder);
  report("Signed out", "plain");
  await given;
  signingIn = undefined;
  // The next caller may not see what the last one saw.
  view = openPage();
  mount();
  refresh().catch(fail);
}

addEventListener("hashchange", async () => {
  if (signingIn) return;
  const focused = document.activeElement?.id;
  view = openPage();
  mount();
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
  await refresh().catch(fail);
  // A filter opens its page anew, and should keep the focus.
  if (focused && document.activeElement === main) document.getElementById(focused)?.focus();
});
addEventListener("berth-written", () => refresh().catch(fail));
find("#skip").onclick = () => main.focus();
signOut.onclick = () => {
  token.forget();
  location.reload();
};

mount();
setInterval(tick, 1000);
follow(refresh, fail);
