// Clusters and nodes, and the one state that each is shown in.

import { list } from "./api.js";

/** The worst first. Each has a shape as well as a colour. */
export const STATES = {
  silent: "Silent",
  evicting: "Evicting",
  cordoned: "No new work",
  planned: "Taint planned",
  ready: "Ready",
};

/** @typedef {keyof typeof STATES} TargetState */

/** @type {TargetKind[]} */
const KINDS = ["ManagedCluster", "Node"];
const SILENCE_KEYS = ["cluster.open-cluster-management.io/unreachable", "node.kubernetes.io/unreachable"];

/** @param {Taint} taint */
export const isSilence = ({ key, origin }) => (origin ? origin.source === "Heartbeat" : SILENCE_KEYS.includes(key));

/** @param {Pick<Target, "taints" | "unschedulable">} target @param {number} time @returns {TargetState} */
export function stateOf({ taints = [], unschedulable }, time) {
  const left = taints.filter(({ until }) => !until || Date.parse(until) > time);
  const begun = left.filter(({ timeAdded }) => !timeAdded || Date.parse(timeAdded) <= time);
  if (begun.some(isSilence)) return "silent";
  if (begun.some(({ effect }) => effect === "NoSelect" || effect === "NoExecute")) return "evicting";
  if (unschedulable || begun.some(({ effect }) => effect === "NoSelectIfNew" || effect === "NoSchedule"))
    return "cordoned";
  return begun.length < left.length ? "planned" : "ready";
}

/** @param {TargetKind} kind @param {object} request The rest of a ListTargetsRequest. */
export const listTargets = (kind, request) =>
  list("ListTargets", { kind, ...request }, (page) => page.targets?.map((target) => ({ ...target, kind })));

/**
 * Those of both kinds, with the revision that each kind was read at.
 * @param {Status} status
 */
export async function listFleet({ revision }, selector = "") {
  const [clusters, nodes] = await Promise.all(
    KINDS.map((kind) => listTargets(kind, { selector, minRevision: revision })),
  );
  return {
    targets: clusters.entries.concat(nodes.entries),
    revisions: { ManagedCluster: clusters.revision, Node: nodes.revision },
  };
}

/**
 * The keys of the targets' labels, with those that make the most useful groups first.
 * @param {Target[]} targets
 */
export function labelKeys(targets) {
  /** @type {Map<string, string[]>} */
  const values = new Map();
  for (const [key, value] of targets.flatMap(({ labels = {} }) => Object.entries(labels))) {
    if (!values.get(key)?.push(value)) values.set(key, [value]);
  }
  const ranked = [...values].map(([key, all]) => {
    const groups = new Set(all).size;
    const isUseful = groups > 1 && groups <= 60 && groups < all.length;
    return { key, isUseful, merit: Number(isUseful) * all.length * (/region|zone/.test(key) ? 2 : 1) };
  });
  ranked.sort((one, other) => other.merit - one.merit || one.key.localeCompare(other.key));
  return { keys: ranked.map(({ key }) => key), best: ranked[0]?.isUseful ? ranked[0].key : "" };
}
