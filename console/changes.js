// What happened to decisions and to objects, and what will.

import { call } from "./api.js";
import { h } from "./dom.js";
import { badge, feed, hostKind, objectLink, quiet, some, targetLinks, terms } from "./parts.js";
import { when } from "./time.js";
import { attribution, causeText, fullName } from "./words.js";

/** @param {Change} change */
export const isMove = ({ removed, ended }) => Boolean(removed && !ended);
/** @param {Change} change */
export const isEmptying = (change) => isMove(change) && change.decision.state !== "Placed";
/** @param {Change[]} changes */
export const countWorkloads = (changes) => new Set(changes.map(({ decision }) => fullName(decision))).size;

/** @param {Change} change @returns {Child} */
export function movement(change) {
  const { decision, added = [], removed = [], ended } = change;
  /** @param {string[]} names */
  const links = (names) => some(targetLinks(hostKind(decision), names), names.length, 3);
  const left = links(removed.map(({ target }) => target));
  if (ended) return "ends";
  if (isEmptying(change)) return ["leaves ", left, " ", badge("bad", "No target")];
  if (removed.length) return added.length ? [left, " → ", links(added)] : ["leaves ", left];
  if (added.length) return ["gets ", links(added)];
  const { targets = [] } = decision;
  const due = targets.filter(({ expiresAt, held }) => expiresAt && !held);
  if (due.length) return ["is due to leave ", links(due.map(({ name }) => name))];
  const kept = targets.map((target) => [links([target.name]), " (", terms(target) ?? "stays", ")"]);
  return kept.length ? ["keeps ", some(kept, kept.length, 3)] : (decision.message ?? decision.state);
}

/**
 * @param {Change[]} changes
 * @param {string} otherwise
 * @param {{named?: boolean, timeOf?: (time: string) => Child}} options
 */
export function changeFeed(changes, otherwise, { named = true, timeOf = when } = {}) {
  /** @param {Change} change @param {number} index */
  const row = (change, index) => {
    const isRepeat = index > 0 && causeText(changes[index - 1].cause) === causeText(change.cause);
    return [
      timeOf(change.time),
      named && [h("strong", {}, objectLink(change.decision)), " "],
      h("span", { class: "movement" }, movement(change)),
      !isRepeat && quiet(causeText(change.cause)),
    ];
  };
  return feed(changes.map(row), otherwise);
}

/** @param {FieldChange} field */
function fieldText({ path, before = "", after = "" }) {
  const taint = /^spec\.taints\[(.*)\]$/.exec(path)?.[1];
  if (taint) return ["taint ", h("code", {}, taint), before && after ? " changed" : after ? " added" : " removed"];
  const isShort = before.length + after.length <= 40 && before !== after;
  return [h("code", {}, path), isShort ? ` ${before || "(none)"} → ${after || "(none)"}` : " changed"];
}

/** @param {Write[]} writes */
export function writeFeed(writes) {
  /** @param {Write} write */
  const row = (write) => {
    const { edits = [], omitted = 0, automatic } = write;
    const isUniform = edits.every(({ verb }) => verb === edits[0].verb);
    const fields = (edits[0]?.fields ?? []).map(fieldText);
    const what =
      fields.length && isUniform
        ? [": ", some(fields, fields.length, 3)]
        : ` ${(isUniform && edits[0]?.verb?.toLowerCase()) || "written"}`;
    const subjects = some(
      edits.map(({ object }) => objectLink(object)),
      edits.length + omitted,
      2,
    );
    return [when(write.time), subjects, what, attribution(automatic ? { ...write, actor: "Berth" } : write)];
  };
  return feed(writes.map(row), "Nothing has been written lately.");
}

/**
 * What some changes would do, less what will happen anyway. Any reader may ask, which is not so of a dry run.
 * @param {object} request A PreviewRequest.
 */
export async function effectsOf(request) {
  const [changed, anyway] = await Promise.all([call("Preview", request), call("Preview")]);
  /** @param {Change} change */
  const identity = ({ time, decision, added, removed = [] }) =>
    JSON.stringify([time, fullName(decision), decision.reason, added, removed.map(({ target }) => target)]);
  const known = new Set(anyway.forecast?.timeline?.map(identity));
  const changes = (changed.forecast?.timeline ?? []).filter((change) => !known.has(identity(change)));
  const touched = new Set(changes.map(({ decision }) => fullName(decision)));
  const short = (changed.forecast?.short ?? []).filter((decision) => touched.has(fullName(decision)));
  const truncated = Boolean(changed.forecast?.truncated || anyway.forecast?.truncated);
  return { time: Date.parse(changed.time), changes, short, truncated, warnings: changed.warnings ?? [] };
}
