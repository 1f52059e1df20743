// A lane for each target that a workload had, has or will have.

import { h, percent } from "./dom.js";
import { hostKind, quiet, targetLinks, terms } from "./parts.js";
import { clock, iso, when } from "./time.js";
import { counted, number } from "./words.js";

const MAX_LANES = 40;
/** The past and the future each have half the width and a scale of their own, or a week's past would hide the next minute. */
const HALF = 50;
const MIN_SPAN_MS = 30000;

/**
 * The stays on each target, earliest first. An infinite end lies beyond the changes that are known.
 * @param {DecisionTarget[]} targets
 * @param {Change[]} past Newest first.
 * @param {Change[]} future
 */
function staysOf(targets, past, future) {
  const stays = new Map(targets.map(({ name }) => [name, [{ from: -Infinity, to: Infinity }]]));
  for (const { time, added = [], removed = [] } of past) {
    for (const first of added.flatMap((name) => stays.get(name)?.[0] ?? [])) first.from = Date.parse(time);
    for (const { target } of removed)
      stays.set(target, [{ from: -Infinity, to: Date.parse(time) }, ...(stays.get(target) ?? [])]);
  }
  for (const { time, added = [], removed = [] } of future) {
    for (const last of removed.flatMap(({ target }) => stays.get(target)?.slice(-1) ?? []))
      last.to = Math.min(last.to, Date.parse(time));
    for (const name of added) stays.set(name, [...(stays.get(name) ?? []), { from: Date.parse(time), to: Infinity }]);
  }
  return stays;
}

/** @param {Decision} decision @param {Change[]} past Newest first. @param {Change[]} future @param {number} now */
export function lanes(decision, past, future, now) {
  const { targets = [], displaced = [] } = decision;
  const all = [...staysOf(targets, past, future)];
  if (!all.length) return quiet("It has had no target, and none is foreseen.");

  /** @param {Change[]} changes */
  const reach = (changes) =>
    1.15 * changes.reduce((most, { time }) => Math.max(most, Math.abs(Date.parse(time) - now)), MIN_SPAN_MS);
  const [back, ahead] = [reach(past), reach(future)];
  /** @param {number} time */
  const x = (time) => HALF + HALF * Math.max(-1, Math.min(1, (time - now) / (time < now ? back : ahead)));
  /** @param {string} kind @param {number} from @param {number} to */
  const bar = (kind, from, to) =>
    from < to && h("span", { class: kind, style: `left: ${x(from)}%; width: ${percent(x(to) - x(from), 100)}` });

  const rows = all.slice(0, MAX_LANES).map(([name, stays]) => {
    const target = targets.find((it) => it.name === name);
    const coming = stays.find(({ from }) => from > now);
    const left = stays.filter(({ to }) => to <= now).pop();
    const isDue = target && (target.expiresAt || target.held);
    const end = stays.find(({ to }) => to > now && to < Infinity);
    const returnsAt = displaced.find((it) => it.name === name)?.returnsAt;
    /** @type {Child} */
    let text = left && ["left ", when(iso(left.to))];
    if (target) text = terms(target) ?? (end ? ["leaves ", when(iso(end.to))] : "stays");
    else if (coming) text = [left ? "returns " : "joins ", when(iso(coming.from))];
    else if (returnsAt) text = ["returns ", when(returnsAt)];
    const bars = stays.map(({ from, to }) => [
      bar(to <= now ? "stay over" : "stay", from, Math.min(to, now)),
      bar(isDue && from <= now ? "stay foreseen due" : "stay foreseen", Math.max(from, now), to),
    ]);
    const label = h(
      "div",
      {},
      targetLinks(hostKind(decision), [name]),
      target?.replicas && h("span", { class: "quiet" }, ` × ${number(target.replicas)}`),
    );
    return h("li", {}, label, h("div", { class: "track" }, bars), h("div", { class: isDue ? "due" : "quiet" }, text));
  });
  const axis = h(
    "div",
    { class: "axis" },
    h("span", {}, clock(now - back)),
    h("strong", {}, "now"),
    h("span", {}, clock(now + ahead)),
  );
  return [
    h("ul", { class: "lanes" }, rows, h("li", { "aria-hidden": "true" }, h("div"), axis)),
    all.length > MAX_LANES && quiet(`Not shown: ${counted(all.length - MAX_LANES, "more target")}.`),
  ];
}
