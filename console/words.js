// The words that the command line uses for the same things.

/** @type {Record<string, string>} */
export const HOLDS = {
  Brake: "by the brake",
  NoReplacement: "until there is a replacement",
  Paced: "by the eviction rate limit",
  Approval: "for approval",
};

/** @param {number} count */
export const number = (count) => count.toLocaleString("en-US");
/** @param {number} count @param {string} noun */
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
/** @param {number} count @param {string} one @param {string} many */
export const workloadsThat = (count, one, many) => `${counted(count, "workload")} ${count === 1 ? one : many}`;
/** @param {string | undefined} kind */
export const kindName = (kind) => (kind === "ManagedCluster" ? "cluster" : (kind ?? "object").toLowerCase());
/** @param {ObjectRef} object */
export const fullName = ({ namespace, name = "" }) => (namespace ? `${namespace}/${name}` : name);
/** @param {Taint} taint */
export const taintText = ({ key, value, effect }) => `${key}${value ? `=${value}` : ""}:${effect}`;
/** @param {string} text */
export const capitalized = (text) => text.charAt(0).toUpperCase() + text.slice(1);
/**
 * "UntoleratedTaint" as "Untolerated taint".
 * @param {string} name
 */
export const spaced = (name) => name.replace(/(?<=[a-z])[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`);

/**
 * Reads key=value:Effect or key:Effect.
 * @param {string} text
 * @returns {Taint | undefined}
 */
export function parseTaint(text) {
  const [, key, value, effect] = /^([^=:]+)(?:=([^:]*))?:(\w+)$/.exec(text) ?? [];
  return key ? { key, value, effect } : undefined;
}

/**
 * Who did it and why, to follow what was done.
 * @param {Origin & {forced?: boolean}} origin
 */
export function attribution({ actor, reason, forced } = {}) {
  return `${forced ? ", by force" : ""}${actor ? `, by ${actor}` : ""}${reason ? `: “${reason}”` : ""}`;
}

/** @param {Cause} cause */
export const causeText = (cause = {}) => `${cause.message ?? ""}${attribution(cause)}`;

/**
 * @template T
 * @param {T[]} items
 * @param {(item: T) => string} keyOf
 */
export function groupBy(items, keyOf) {
  /** @type {Map<string, T[]>} */
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return groups;
}
