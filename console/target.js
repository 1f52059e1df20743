// One cluster or node.

import { ApiError, call, list } from "./api.js";
import { changeFeed, writeFeed } from "./changes.js";
import { h, percent } from "./dom.js";
import { mark } from "./map.js";
import {
  button,
  card,
  columns,
  decisionTable,
  failure,
  heading,
  hostKind,
  labelList,
  quiet,
  simplePage,
  stack,
  taintLine,
} from "./parts.js";
import { href } from "./route.js";
import { STATES, isSilence, listTargets, stateOf } from "./targets.js";
import { when } from "./time.js";
import { untaint } from "./untaint.js";
import { capitalized, counted } from "./words.js";

const MAX_WORKLOADS = 50;
const MAX_HISTORY = 12;

/** @param {Route} route */
export function targetPage({ path: [noun, name = ""] }) {
  const kind = noun === "cluster" ? "ManagedCluster" : "Node";
  return simplePage(name, async ({ revision: minRevision, time }) => {
    const [target] = (await listTargets(kind, { names: [name], minRevision })).entries;
    if (!target) throw new ApiError({ code: "not_found", message: `there is no ${noun} ${name}` });
    // A search of the log that finds little is slow, so each reads one page.
    const latest = { newestFirst: true, pageSize: MAX_HISTORY, minRevision };
    /**
     * A cluster and a node may have the same name.
     * @param {Decision} decision
     */
    const isHere = (decision) => hostKind(decision) === kind;
    const [decisions, history, writes] = await Promise.all([
      list(
        "ListDecisions",
        { target: name, pageSize: MAX_WORKLOADS, minRevision },
        (page) => page.decisions?.filter(isHere),
        MAX_WORKLOADS,
      ),
      call("ListHistory", { target: name, ...latest }).then(
        ({ changes = [] }) =>
          changeFeed(
            changes.filter((it) => isHere(it.decision)),
            "Nothing has moved here lately.",
          ),
        failure,
      ),
      call("ListWrites", { kind, name, withoutReports: true, ...latest }).then(
        ({ writes = [] }) => writeFeed(writes),
        failure,
      ),
    ]);
    const state = stateOf(target, Date.parse(time));
    const heartbeat = target.lastHeartbeat
      ? ["last heartbeat ", when(target.lastHeartbeat)]
      : "heartbeats are not watched";
    const taint = kind === "Node" ? "drain:NoExecute" : "drain:NoSelect";
    return [
      heading(
        [name, " ", h("span", { class: "badge" }, mark(state), STATES[state])],
        [capitalized(noun), target.unschedulable && ", unschedulable", ", ", heartbeat],
        h("a", { class: "button", href: href("what-if", { kind, names: name, taint }) }, "What if it were drained?"),
      ),
      stack(labelList(target.labels ?? {}, (selector) => href("fleet", { selector }))),
      columns(
        stack(
          card("Taints", taints(target)),
          card("Capacity", capacity(target)),
          card(
            counted(target.workloads ?? 0, "workload"),
            decisions.entries.length
              ? decisionTable(decisions.entries)
              : quiet("Nothing that you may see is placed here."),
            decisions.more && h("a", { href: href("workloads", { target: name }) }, "See them all"),
          ),
        ),
        stack(card("Writes", writes), card("History", history)),
      ),
    ];
  });
}

/** @param {Target} target */
function taints({ kind, name, taints = [] }) {
  /** @param {Taint} taint */
  const row = (taint) =>
    h(
      "li",
      {},
      h("p", {}, taintLine(taint)),
      !isSilence(taint) && button("Remove…", () => untaint(kind, name, taint, false)),
    );
  return taints.length ? h("ul", { class: "rows" }, taints.map(row)) : quiet("It has no taint.");
}

/** @param {Target} target */
function capacity({ resources = [] }) {
  /** @param {Resource} resource */
  const row = ({ name, allocatable, used, usedPercent = 0 }) => {
    const meter = used
      ? h("div", { class: "meter" }, h("span", { style: `width: ${percent(usedPercent, 100)}` }))
      : quiet("Use counts other namespaces, so it is hidden.");
    return h("li", {}, h("div", {}, name), meter, h("strong", {}, used ? `${used} of ${allocatable}` : allocatable));
  };
  return resources.length
    ? h("ul", { class: "bars" }, resources.map(row))
    : quiet("It reports no allocatable resources.");
}
