// What is wrong, why, and what happens next, with the worst first.

import { approveButton, proposal } from "./approve.js";
import { writeFeed } from "./changes.js";
import { h, patch } from "./dom.js";
import { FleetMap } from "./map.js";
import {
  button,
  card,
  columns,
  command,
  emptyState,
  feed,
  figure,
  heading,
  objectLink,
  quiet,
  some,
  stack,
  taintLine,
  targetLinks,
} from "./parts.js";
import { href } from "./route.js";
import { isSilence, labelKeys, listFleet, stateOf } from "./targets.js";
import { iso, when } from "./time.js";
import { untaint } from "./untaint.js";
import { HOLDS, causeText, counted, fullName, kindName, parseTaint, taintText, workloadsThat } from "./words.js";

/** A larger fleet is mapped only on its own page, so that the overview stays one small call. */
const MAX_MAPPED = 300;

/** @returns {Page} */
export function overviewPage() {
  const [top, left, right, map] = [stack(), stack(), stack(), new FleetMap({ compact: true })];
  const fleet = card(h("a", { href: href("fleet") }, "Fleet"), map.element);
  const details = columns(left, stack(fleet, right));

  /** @param {Status} status */
  async function refresh(status) {
    const {
      workloads,
      targets,
      troubles = [],
      brakes = [],
      approvals = [],
      deadlines = [],
      taints = [],
      writes = [],
    } = status;
    details.hidden = !workloads.total && !targets.total;
    if (details.hidden) return patch(top, heading("Overview", ""), firstSteps());

    const isMapped = targets.total > 0 && targets.total <= MAX_MAPPED;
    if (isMapped) {
      const all = (await listFleet(status)).targets;
      const looks = all.map((target) => ({
        state: stateOf(target, Date.parse(status.time)),
        load: target.workloads ?? 0,
      }));
      map.arrange(all, labelKeys(all).best);
      map.draw(looks, Math.max(...looks.map(({ load }) => load)));
    }
    fleet.hidden = !isMapped;
    const kinds = [
      targets.clusters && counted(targets.clusters, "cluster"),
      targets.nodes && counted(targets.nodes, "node"),
    ];
    patch(
      top,
      heading(
        headline(status),
        `${counted(workloads.total, "workload")} on ${kinds.filter(Boolean).join(" and ") || "no targets"}`,
      ),
      figures(status),
      stack(
        brakes.map(brake),
        troubles.filter(isLoss).map((it) => trouble(it, taints)),
      ),
    );
    patch(
      left,
      stack(
        approvals.length > 0 && approvalCard(approvals, workloads.awaitingApproval),
        troubles.filter((it) => !isLoss(it)).map((it) => trouble(it, taints)),
      ),
      card("Next", feed(deadlines.map(deadline), "No deadline is pending.")),
      card("Last writes", writeFeed(writes)),
    );
    patch(right, card("Taints", feed(taints.map(tainted), "No target is silent or tainted.")));
  }
  return { title: "Overview", element: stack(top, details), refresh };
}

/** @param {Trouble} trouble */
const isLoss = ({ type }) => type === "Lost";

/** @param {Status} status */
function headline({ workloads: { total, lost, unsatisfied, held }, targets: { silent } }) {
  if (lost) return workloadsThat(lost, "has lost every target", "have lost every target");
  if (unsatisfied) return workloadsThat(unsatisfied, "is unsatisfied", "are unsatisfied");
  if (held) return workloadsThat(held, "is held", "are held");
  if (silent)
    return `Every workload is satisfied, but ${counted(silent, "target")} ${silent === 1 ? "is" : "are"} silent`;
  return total ? "Every workload is satisfied" : "There are no workloads yet";
}

/** @param {Status} status */
function figures({ workloads: { total, unsatisfied, empty, held, lost }, targets: { silent, tainted } }) {
  const lacking = href("workloads", { show: "unsatisfied" });
  return h(
    "div",
    { class: "figures" },
    figure("with no target", empty, lost ? "bad" : "warn", lacking),
    figure("otherwise unsatisfied", unsatisfied - empty, "warn", lacking),
    figure("held", held, "warn", href("workloads", { show: "held" })),
    figure("satisfied", total - unsatisfied, "good", href("workloads")),
    figure(silent === 1 ? "silent target" : "silent targets", silent, "warn", href("fleet", { state: "silent" })),
    figure(tainted === 1 ? "tainted target" : "tainted targets", tainted, "warn", href("fleet", { state: "tainted" })),
  );
}

/** @param {"bad" | "warn"} tone @param {Child} title @param {Child[]} children */
const alarm = (tone, title, ...children) => h("section", { class: `card alarm ${tone}` }, h("h2", {}, title), children);

/** @param {{kind: TargetKind, releasesAt?: string}} brake */
function brake({ kind, releasesAt }) {
  const end = releasesAt ? ["It lets go ", when(releasesAt), "."] : "It holds until enough are heard again.";
  return alarm(
    "bad",
    "The brake is on",
    h("p", {}, `So many ${kindName(kind)}s are silent that none is left for its silence. `, end),
  );
}

/** @param {Trouble} trouble @param {Tainted[]} taints */
function trouble({ type, reason = "", count, workloads = [], message, since, cause }, taints) {
  /** @type {Record<string, Child>} */
  const states = {
    Lost: ["lost every target ", since && when(since)],
    Held: `held ${HOLDS[reason] ?? reason}`,
    Short: `short (${reason})`,
  };
  const taint = parseTaint(cause?.taint ?? "");
  const { kind, name = "" } = cause?.object ?? {};
  const spread = taints.find((group) => group.kind === kind && taintText(group.taint) === cause?.taint);
  const isUndoable = taint && cause?.type !== "HeartbeatLost" && cause?.type !== "TaintRemoved" && !isSilence(taint);
  const facts = [
    cause && ["Cause", causeText(cause)],
    spread && [
      "Taint",
      [
        `now on ${counted(spread.count, kindName(kind))}: `,
        some(targetLinks(spread.kind, spread.targets), spread.count),
      ],
    ],
    [count === 1 ? "Workload" : "Workloads", some(workloads.map(objectLink), count)],
    [count === 1 ? "Why" : "The first one", message],
  ];
  return alarm(
    type === "Lost" ? "bad" : "warn",
    [counted(count, "workload"), " ", states[type] ?? `waiting (${reason})`],
    h(
      "dl",
      {},
      facts.map((fact) => fact && [h("dt", {}, fact[0]), h("dd", {}, fact[1])]),
    ),
    since &&
      h(
        "div",
        { class: "tools" },
        isUndoable &&
          (kind === "ManagedCluster" || kind === "Node") &&
          button(
            "Preview removing the taint…",
            () => untaint(kind, name, { ...taint, origin: cause }, true),
            "primary",
          ),
        h(
          "a",
          { class: "button", href: href("timeline", { at: iso(Date.parse(since) - 1) }) },
          "See the fleet just before",
        ),
      ),
    since &&
      !isUndoable && [
        quiet("Once the cause is undone, this puts each placement back where it was:"),
        command(`berth rollback --to ${iso(Date.parse(since) - 1)}`),
      ],
  );
}

/** @param {Decision[]} approvals @param {number} count */
function approvalCard(approvals, count) {
  /** @param {Decision} decision */
  const row = (decision) =>
    h("li", {}, h("div", {}, objectLink(decision), quiet(proposal(decision))), approveButton(decision));
  return alarm(
    "warn",
    `${counted(count, "move")} waiting for approval`,
    h("ul", { class: "rows" }, approvals.map(row)),
  );
}

/** @param {Deadline} deadline */
function deadline({ time, message, object, workloads = [] }) {
  const named = new Map([object, ...workloads].map((it) => [fullName(it), it]));
  const sentence = message.split(/( )/).map((word) => {
    const it = named.get(word);
    return it ? objectLink(it) : word;
  });
  return [
    h("a", { href: href("timeline", { at: time }) }, when(time)),
    sentence,
    workloads.length > 1 && quiet("Among them: ", some(workloads.map(objectLink), 0, 3)),
  ];
}

/** @param {Tainted} group */
function tainted({ kind, taint, count, targets }) {
  const what = isSilence(taint) ? ["Silent, the first ", when(taint.timeAdded ?? "")] : taintLine(taint);
  return [counted(count, kindName(kind)), what, quiet(some(targetLinks(kind, targets), count))];
}

function firstSteps() {
  const hint = quiet("Apply some clusters or nodes, and some workloads. They appear here as soon as Berth has them.");
  return emptyState("The fleet is empty", hint, command("berth apply -f examples/fleet"));
}
