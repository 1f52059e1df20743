// The fleet at any time near now. All is read beforehand, so that moving the slider makes no call.
//
// It starts from the targets as they are. The past undoes the history and the audit trail, and the future applies a forecast.

import { call, list } from "./api.js";
import { hostKind } from "./parts.js";
import { listFleet, stateOf } from "./targets.js";
import { iso } from "./time.js";
import { parseTaint } from "./words.js";

const [MAX_CHANGES, MAX_EDITS] = [10000, 5000];

/**
 * @typedef {object} Track What is known of one target.
 * @property {Target} target
 * @property {number} created
 * @property {{time: number, by: number}[]} steps Each change in its number of workloads.
 * @property {{until: number, taints: Taint[], unschedulable?: boolean}[]} specs Each as it was up to a write, newest first.
 */

/** @param {Status} status @param {number} span How far to read on either side of now. */
export async function loadReplay(status, span) {
  const now = Date.parse(status.time);
  const { targets, revisions } = await listFleet(status);
  const minRevision = String(Math.max(revisions.ManagedCluster, revisions.Node));
  const recent = { since: iso(now - span), newestFirst: true, minRevision };
  const kinds = [...new Set(targets.map(({ kind }) => kind))];
  const [history, { forecast = {} }, ...trails] = await Promise.all([
    list("ListHistory", { ...recent, pageSize: MAX_CHANGES }, (page) => page.changes, MAX_CHANGES),
    call("Preview", { at: iso(now + span), minRevision }),
    ...kinds.map((kind) => list("ListWrites", { ...recent, kind, withoutReports: true }, editsOf, MAX_EDITS)),
  ]);

  /** @type {Track[]} */
  const tracks = targets.map((target) => {
    const specs = [{ until: Infinity, taints: target.taints ?? [], unschedulable: target.unschedulable }];
    return { target, created: -Infinity, steps: [], specs };
  });
  const byName = new Map(tracks.map((track) => [`${track.target.kind}/${track.target.name}`, track]));
  const future = forecast.timeline ?? [];
  for (const { time, revision, decision, added = [], removed = [] } of history.entries.concat(future)) {
    const kind = hostKind(decision);
    // What the targets' counts already hold is undone on the way back, and the rest is applied on the way forward.
    const isCounted = revision !== undefined && Number(revision) <= revisions[kind];
    const at = isCounted ? Math.min(Date.parse(time), now) : Math.max(Date.parse(time), now + 1);
    for (const name of added) byName.get(`${kind}/${name}`)?.steps.push({ time: at, by: 1 });
    for (const { target } of removed) byName.get(`${kind}/${target}`)?.steps.push({ time: at, by: -1 });
  }
  for (const edit of trails.flatMap(({ entries }) => entries)) {
    const track = byName.get(`${edit.object.kind}/${edit.object.name}`);
    if (track) undo(track, edit, Math.min(Date.parse(edit.time), now));
  }

  /** @param {{time: string}[]} entries */
  const lastTime = (entries) => Date.parse(entries[entries.length - 1]?.time ?? status.time);
  const cuts = [history, ...trails].filter(({ more }) => more).map(({ entries }) => lastTime(entries));
  return {
    now,
    targets,
    changes: history.entries.slice().reverse().concat(future),
    /** Outside these two times there was too much to read, so the map would be wrong. */
    start: Math.min(now, Math.max(now - span, ...cuts)),
    end: forecast.truncated ? Math.max(now, lastTime(future)) : now + span,
    /** @param {number} time */
    looksAt: (time) => tracks.map((track) => lookAt(track, time, now)),
  };
}

/** @param {{writes?: Write[]}} page */
const editsOf = ({ writes = [] }) => writes.flatMap(({ time, edits = [] }) => edits.map((edit) => ({ ...edit, time })));

/** @param {Track} track @param {Edit} edit @param {number} time */
function undo(track, { verb, fields = [] }, time) {
  if (verb === "Created") track.created = Math.max(track.created, time);
  let { taints, unschedulable } = track.specs[track.specs.length - 1];
  for (const { path, before } of fields) {
    if (path === "spec.unschedulable") unschedulable = before === "true";
    const named = parseTaint(/^spec\.taints\[(.*)\]$/.exec(path)?.[1] ?? "");
    if (!named) continue;
    taints = taints.filter(({ key, effect }) => key !== named.key || effect !== named.effect);
    if (before) taints.push({ ...parseAbridged(before), key: named.key, effect: named.effect });
  }
  track.specs.push({ until: time, taints, unschedulable });
}

/**
 * A long value is cut short, and is then no longer JSON.
 * @param {string} json
 * @returns {Partial<Taint>}
 */
function parseAbridged(json) {
  try {
    return JSON.parse(json);
  } catch {
    return {};
  }
}

/** @param {Track} track @param {number} time @param {number} now @returns {import("./map.js").Look} */
function lookAt({ target, created, steps, specs }, time, now) {
  if (time < created) return { state: "absent", load: 0 };
  let load = target.workloads ?? 0;
  for (const step of steps) {
    if (step.time > now && step.time <= time) load += step.by;
    if (step.time <= now && step.time > time) load -= step.by;
  }
  let index = 0;
  while (index + 1 < specs.length && time < specs[index + 1].until) index += 1;
  return { state: stateOf(specs[index], time), load, shift: load - (target.workloads ?? 0) };
}
