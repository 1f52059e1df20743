// The pieces that pages are made of.

import { messageOf } from "./api.js";
import { h, patch } from "./dom.js";
import { href } from "./route.js";
import { now, when } from "./time.js";
import { HOLDS, attribution, capitalized, fullName, kindName, number, taintText } from "./words.js";

/** @typedef {"good" | "warn" | "bad" | "plain"} Tone */

/**
 * A page with no state of its own.
 * @param {string} title
 * @param {(status: Status) => Promise<Child>} draw
 * @returns {Page}
 */
export function simplePage(title, draw) {
  const element = stack();
  return { title, element, refresh: async (status) => patch(element, await draw(status)) };
}

/** @param {Child[]} children */
export const stack = (...children) => h("div", { class: "stack" }, children);
/** @param {Child[]} children */
export const columns = (...children) => h("div", { class: "columns" }, children);
/** @param {Child} title @param {Child} subtitle @param {Child[]} tools */
export const heading = (title, subtitle, ...tools) =>
  h(
    "div",
    { class: "heading" },
    h("div", {}, h("h1", {}, title), subtitle && quiet(subtitle)),
    h("div", { class: "tools" }, tools),
  );
/** @param {Child} title @param {Child[]} children */
export const card = (title, ...children) => h("section", { class: "card" }, h("h2", {}, title), children);
/** @param {Child[]} children */
export const quiet = (...children) => h("p", { class: "quiet" }, children);
/** @param {Tone} tone @param {Child[]} children */
export const badge = (tone, ...children) => h("span", { class: `badge ${tone}` }, children);
/** @param {Tone} tone @param {Child[]} children */
export const note = (tone, ...children) => h("p", { class: `note ${tone}` }, children);
/** @param {unknown} error */
export const failure = (error) => note("bad", capitalized(messageOf(error)));
/** @param {string} title @param {Child[]} children */
export const emptyState = (title, ...children) => h("section", { class: "card empty" }, h("h2", {}, title), children);
/** @param {string} text @param {Child} control */
export const field = (text, control) => h("label", { class: "field" }, h("span", {}, text), control);
/** @param {string} text @param {() => unknown} onclick */
export const button = (text, onclick, kind = "") => h("button", { type: "button", class: kind, onclick }, text);

/** @param {string[][]} choices Each a value and its text. @param {string} chosen */
export const options = (choices, chosen) =>
  choices.map(([value, text = value]) => h("option", { value, selected: value === chosen }, text));

/** @param {() => unknown} submit @param {string} kind @param {Child[]} children */
export function form(submit, kind, ...children) {
  /** @param {Event} event */
  const onsubmit = (event) => {
    event.preventDefault();
    submit();
  };
  return h("form", { class: kind, onsubmit }, children);
}

/**
 * A command, which one click selects.
 * @param {string} text
 */
export const command = (text) => h("pre", { tabindex: 0 }, text);

/** @param {Child[][]} rows Each a time or a count, and what it is of. @param {string} otherwise */
export function feed(rows, otherwise) {
  if (!rows.length) return quiet(otherwise);
  return h(
    "ul",
    { class: "feed" },
    rows.map(([lead, ...rest]) => h("li", {}, h("div", {}, lead), h("div", {}, rest))),
  );
}

/** @param {string[]} headings @param {Child[][]} rows */
export function table(headings, rows) {
  const head = h(
    "thead",
    {},
    h(
      "tr",
      {},
      headings.map((text) => h("th", { scope: "col" }, text)),
    ),
  );
  return h(
    "table",
    {},
    head,
    h(
      "tbody",
      {},
      rows.map((row) =>
        h(
          "tr",
          {},
          row.map((cell) => h("td", {}, cell)),
        ),
      ),
    ),
  );
}

/** @param {string} label @param {number} count @param {Tone} tone It applies unless the count is 0. @param {string} [link] */
export function figure(label, count, tone, link) {
  const attributes = { class: `figure ${count ? tone : "plain"}`, href: link };
  return h(link ? "a" : "div", attributes, h("strong", {}, number(count)), " ", h("span", {}, label));
}

/**
 * The first few, and how many more there are.
 * @param {Child[]} items
 */
export function some(items, total = items.length, most = 5) {
  const shown = items.slice(0, most);
  return [
    shown.map((item, index) => [index > 0 && ", ", item]),
    total > shown.length && ` and ${number(total - shown.length)} more`,
  ];
}

/** @param {ObjectRef} workload @returns {TargetKind} */
export const hostKind = ({ kind }) => (kind === "Placement" ? "ManagedCluster" : "Node");
/** @param {string} kind @param {string} name */
export const targetHref = (kind, name) => href(`${kindName(kind)}/${name}`);
/** @param {string} kind @param {string[]} names */
export const targetLinks = (kind, names = []) => names.map((name) => h("a", { href: targetHref(kind, name) }, name));

/**
 * A link, for the kinds that have a page.
 * @param {ObjectRef} object
 */
export function objectLink(object) {
  const { kind = "", name = "" } = object;
  if (kind === "ManagedCluster" || kind === "Node") return targetLinks(kind, [name]);
  if (!["Placement", "Pod", "Job"].includes(kind)) return `${kindName(kind)} ${fullName(object)}`;
  return h("a", { href: href(`workload/${fullName(object)}`) }, fullName(object));
}

/** @param {Labels} labels @param {(selector: string) => string} linkOf */
export function labelList(labels, linkOf) {
  const pairs = Object.entries(labels).map(([key, value]) => `${key}=${value}`);
  return (
    pairs.length > 0 &&
    h(
      "div",
      { class: "labels" },
      pairs.map((pair) => h("a", { href: linkOf(pair) }, pair)),
    )
  );
}

/**
 * With its start, its end, and who set it.
 * @param {Taint} taint
 */
export function taintLine(taint) {
  const { timeAdded, until, origin } = taint;
  const start = timeAdded && [Date.parse(timeAdded) > now() ? " starts " : " set ", when(timeAdded)];
  return [h("code", {}, taintText(taint)), start, until && [", ends ", when(until)], attribution(origin)];
}

/** @param {Decision} decision */
export function stateBadge({ state, satisfied, reason, targets = [] }) {
  if (reason === "AwaitingApproval") return badge("warn", "Awaiting approval");
  if (targets.some((target) => target.held)) return badge("warn", "Held");
  if (state === "Finished") return badge("plain", state);
  if (satisfied) return badge("good", "Satisfied");
  if (state === "Pending") return badge("bad", "No target");
  return badge("warn", state === "Placed" ? "Short" : state);
}

/**
 * Whatever keeps a target from being settled.
 * @param {DecisionTarget} target
 * @returns {Child}
 */
export function terms({ held, phase, expiresAt }) {
  if (held) return `held ${HOLDS[held] ?? held}`;
  if (expiresAt) return ["leaves ", when(expiresAt)];
  return phase?.toLowerCase();
}

/** @param {Decision[]} decisions */
export function decisionTable(decisions) {
  /** @param {Decision} decision */
  const row = (decision) => {
    const targets = (decision.targets ?? []).map((target) => [
      targetLinks(hostKind(decision), [target.name]),
      terms(target) && [" (", terms(target), ")"],
    ]);
    return [
      objectLink(decision),
      stateBadge(decision),
      [some(targets), !decision.satisfied && quiet(decision.message)],
    ];
  };
  return table(["Workload", "State", "Targets"], decisions.map(row));
}
