// One workload: where it is, why there, and where it will be.

import { call, list } from "./api.js";
import { approveButton, proposal } from "./approve.js";
import { changeFeed } from "./changes.js";
import { h, percent } from "./dom.js";
import { lanes } from "./lanes.js";
import {
  badge,
  card,
  columns,
  failure,
  feed,
  heading,
  hostKind,
  labelList,
  note,
  quiet,
  simplePage,
  some,
  stack,
  stateBadge,
  table,
  targetLinks,
} from "./parts.js";
import { href } from "./route.js";
import { when } from "./time.js";
import { capitalized, counted, fullName, groupBy, kindName, number, spaced } from "./words.js";

/** How many verdicts of each outcome are read, and how many are scored on the page. */
const [MAX_VERDICTS, MAX_RUNNERS_UP] = [100, 3];
const MAX_HISTORY = 30;
const SERIES_COLOURS = 6;

/** @param {Route} route */
export function workloadPage({ path: [, namespace, name] }) {
  return simplePage(`${namespace}/${name}`, async ({ revision }) => {
    const explanation = await call("Explain", { namespace, name, limit: MAX_VERDICTS, minRevision: revision });
    const { decision, upcoming = [], queue, time } = explanation;
    const request = { namespace, name, newestFirst: true, pageSize: MAX_HISTORY, minRevision: explanation.revision };
    // The explanation comes from memory, so it is still worth showing when the log cannot be read.
    /** @type {Child[]} */
    const problems = [];
    /** @param {unknown} error */
    const report = (error) => void problems.push(failure(error));
    const [history, preview] = await Promise.all([
      list("ListHistory", request, (page) => page.changes, MAX_HISTORY).catch(report),
      call("Preview", { minRevision: explanation.revision }).catch(report),
    ]);
    const past = (history?.entries ?? []).filter((change) => Number(change.revision) <= Number(explanation.revision));
    const future = (preview?.forecast?.timeline ?? []).filter(
      (change) => fullName(change.decision) === fullName(decision),
    );
    const next = upcoming.map((it) => [it.time ? when(it.time) : "later", it.message]);
    return [
      heading(
        [fullName(decision), " ", stateBadge(decision)],
        `${decision.kind}: ${decision.message ?? decision.state}`,
      ),
      stack(
        labelList(decision.labels ?? {}, (selector) => href("workloads", { selector })),
        decision.proposed &&
          h(
            "div",
            { class: "note warn spread" },
            h("p", {}, "This move waits for approval: ", proposal(decision)),
            approveButton(decision),
          ),
        queue &&
          note(
            "warn",
            `Number ${queue.position} of ${queue.waiting} waiting`,
            queue.clusterQueue && [" in ", h("a", { href: href("queues") }, queue.clusterQueue)],
            `: ${queue.message ?? ""}`,
          ),
        problems,
      ),
      card(
        "Past and foreseen",
        lanes(decision, past, future, Date.parse(time)),
        preview?.forecast?.truncated && quiet("The forecast was cut short."),
      ),
      columns(
        stack(card("Next", feed(next, "No deadline is pending.")), card("Filters", funnel(explanation))),
        card("Scores", scores(explanation)),
      ),
      card("What would let a rejected target in", rejections(explanation)),
      card("History", changeFeed(past, "The log has no change of it.", { named: false })),
    ];
  });
}

/** @param {Explanation} explanation */
function funnel({ decision, targets = 0, funnel = [] }) {
  /** @param {Child} label @param {number} count @param {number} removed */
  const stage = (label, count, removed = 0, kind = "") => {
    const parts = [
      h("span", { class: kind, style: `width: ${percent(count, targets)}` }),
      h("span", { class: "removed", style: `width: ${percent(removed, targets)}` }),
    ];
    return h("li", {}, h("div", {}, label), h("div", { class: "meter" }, parts), h("strong", {}, number(count)));
  };
  return h(
    "ul",
    { class: "bars" },
    stage(`All ${kindName(hostKind(decision))}s`, targets, 0, "muted"),
    funnel.map(({ rule, removed = 0, remaining = 0, example }) =>
      stage([`${spaced(rule)} −${number(removed)}`, quiet(example)], remaining, removed, "muted"),
    ),
    stage("Chosen", decision.targets?.length ?? 0),
  );
}

/** @param {Score} score */
const points = ({ score = 0, weight = 0 }) => score * weight;

/** @param {Explanation} explanation */
function scores({ decision, verdicts = [], runnerUp, fresh }) {
  const chosen = verdicts.filter(({ outcome }) => outcome === "Chosen").slice(0, 20);
  const ranked = [...chosen, ...verdicts.filter(({ outcome }) => outcome === "Feasible").slice(0, MAX_RUNNERS_UP)];
  if (!ranked.length) return quiet("No target passes the filters, so none is scored.");
  const scorers = [...new Set(ranked.flatMap(({ scores = [] }) => scores.filter(points).map(({ scorer }) => scorer)))];
  const widest = Math.max(
    ...ranked.map(({ scores = [] }) => scores.reduce((sum, score) => sum + Math.abs(points(score)), 0)),
  );
  /** @param {string} scorer */
  const series = (scorer) => `series-${scorers.indexOf(scorer) % SERIES_COLOURS}`;
  /** @param {Verdict} verdict */
  const row = ({ target, outcome, total = 0, scores = [], reasons = [] }) => {
    const shares = scores.filter(points);
    const parts = shares.map((it) =>
      h("span", {
        class: points(it) < 0 ? "removed" : series(it.scorer),
        style: `width: ${percent(Math.abs(points(it)), widest)}`,
      }),
    );
    const text = [...shares.map((it) => `${it.scorer} ${points(it)}`), ...reasons.map(({ message }) => message)].join(
      " · ",
    );
    const label = [targetLinks(hostKind(decision), [target]), " ", outcome === "Chosen" && badge("good", "Chosen")];
    return h(
      "li",
      {},
      h("div", {}, label),
      h("div", {}, h("div", { class: "meter" }, parts), quiet(text)),
      h("strong", {}, total),
    );
  };
  const gap = runnerUp?.behindBy ?? 0;
  const standing =
    gap > 0 ? `${counted(gap, "point")} behind` : gap < 0 ? `${counted(-gap, "point")} ahead of` : "tied with";
  return [
    scorers.length > 0 &&
      h(
        "ul",
        { class: "legend" },
        scorers.map((scorer) => h("li", {}, h("span", { class: `swatch ${series(scorer)}` }), scorer)),
      ),
    h("ul", { class: "bars" }, ranked.map(row)),
    runnerUp && quiet(`The runner-up, ${runnerUp.target}, is ${standing} ${runnerUp.rival}.`),
    fresh?.added &&
      quiet(
        "Scheduled from scratch, it would choose ",
        some(fresh.added),
        fresh.removed && [" in place of ", some(fresh.removed)],
        ".",
      ),
  ];
}

/**
 * Targets that need the same are one row, and those that need least come first.
 * @param {Explanation} explanation
 */
function rejections({ decision, verdicts = [], omitted }) {
  const rejected = verdicts.filter(({ outcome }) => outcome === "Rejected");
  if (!rejected.length) return quiet("No target is rejected.");
  const groups = [
    ...groupBy(rejected, ({ reasons = [], remedies }) =>
      JSON.stringify([reasons.map(({ message }) => message), remedies]),
    ).values(),
  ];
  groups.sort(([one], [other]) => (one.reasons?.length ?? 0) - (other.reasons?.length ?? 0));
  const rows = groups.slice(0, 12).map((group) => [
    some(
      targetLinks(
        hostKind(decision),
        group.map(({ target }) => target),
      ),
      group.length,
      3,
    ),
    group[0].reasons?.map(({ message }) => h("p", {}, capitalized(message))),
    group[0].remedies?.map((remedy) => h("p", {}, capitalized(remedy))),
  ]);
  const isCut = groups.length > rows.length || (omitted && rejected.length === MAX_VERDICTS);
  return [
    table(["Targets", "Rejected because", "To let it in"], rows),
    isCut ? quiet("There are more. ", h("code", {}, "berth explain"), " lists them.") : "",
  ];
}
