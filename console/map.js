// The map of targets. It is built once for a set of targets, and a redraw touches only the tiles that differ.

import { h, patch } from "./dom.js";
import { quiet, targetHref } from "./parts.js";
import { STATES } from "./targets.js";
import { counted, groupBy, kindName, number } from "./words.js";

/** @typedef {import("./targets.js").TargetState} TargetState */
/**
 * @typedef {object} Look
 * @property {TargetState | "absent"} state
 * @property {number} load
 * @property {number} [shift] How far the load is from what it is now.
 */
/** @typedef {{index: number, element: HTMLElement, mark: HTMLElement, drawn: string}} Tile */

/** With more targets than this, tiles are too small for a name. */
const MAX_NAMED = 200;
/** A label such as the host's name would make a group of each target. The smallest groups are put together. */
const MAX_GROUPS = 200;
/** Sizes are classes, up to this one, since a browser shares computed styles only among tiles with no style of their own. */
const SIZES = 6;
const HINT = "Size shows load. Point at a target, or use the arrow keys.";

/** @param {string} state */
export const mark = (state) => h("span", { class: `mark ${state}`, "aria-hidden": "true" });

export class FleetMap {
  constructor({ compact = false } = {}) {
    this.compact = compact;
    this.legend = h("ul", { class: "legend" });
    this.grid = h("div");
    this.caption = quiet(HINT);
    this.element = h("div", { class: "map" }, this.legend, this.grid, this.caption);
    /** @type {Target[]} */
    this.targets = [];
    /** @type {{summary: HTMLElement, tiles: Tile[]}[]} */
    this.groups = [];
    this.layout = "";
    this.isNamed = false;

    /** @param {Event} event */
    const describe = ({ target }) =>
      patch(this.caption, (target instanceof Element && target.closest("a")?.getAttribute("aria-label")) || HINT);
    this.grid.addEventListener("pointerover", describe);
    this.grid.addEventListener("focusin", describe);
    this.grid.addEventListener("keydown", moveFocus);
  }

  /** @param {Target[]} targets @param {string} label The key to group by. Those that lack it are grouped by kind. */
  arrange(targets, label) {
    this.targets = targets;
    const groupNames = targets.map(({ kind, labels = {} }) =>
      Object.keys(labels).includes(label)
        ? labels[label] || "(empty)"
        : label
          ? `(${kindName(kind)}s with no ${label})`
          : `${kindName(kind)}s`,
    );
    const layout = JSON.stringify([groupNames, targets.map(({ kind, name }) => kind + name)]);
    if (layout === this.layout) return;
    this.layout = layout;

    const bySize = [...groupBy([...targets.keys()], (index) => groupNames[index])].sort(
      ([, one], [, other]) => other.length - one.length,
    );
    const groups = bySize.slice(0, MAX_GROUPS);
    if (bySize.length > MAX_GROUPS)
      groups.push(["(other values)", bySize.slice(MAX_GROUPS).flatMap(([, members]) => members)]);
    const { compare } = new Intl.Collator("en", { numeric: true });
    groups.sort(([one], [other]) => Number(one.startsWith("(")) - Number(other.startsWith("(")) || compare(one, other));

    const isNamed = !this.compact && targets.length <= MAX_NAMED;
    this.isNamed = isNamed;
    this.groups = [];
    const sections = groups.map(([name, members]) => {
      members.sort((one, other) => compare(targets[one].name, targets[other].name));
      const tiles = members.map((index, place) => newTile(targets[index], index, isNamed, place === 0));
      const summary = h("span", { class: "quiet" });
      this.groups.push({ summary, tiles });
      const isWide = members.length > (isNamed ? 30 : 600);
      const title = h("div", { class: "group-title" }, h("strong", {}, name), summary);
      const body = h(
        "div",
        { class: "tiles" },
        tiles.map(({ element }) => element),
      );
      return h("div", { class: isWide ? "group wide" : "group", role: "group", "aria-label": name }, title, body);
    });
    const focused = this.grid.querySelector(":focus")?.getAttribute("href");
    this.grid.className = `groups ${isNamed ? "named" : this.compact ? "compact" : "dense"}`;
    this.grid.replaceChildren(...sections);
    if (focused) [...this.grid.querySelectorAll("a")].find((tile) => tile.getAttribute("href") === focused)?.focus();
  }

  /**
   * @param {Look[]} looks One for each target, in the order that `arrange` had them.
   * @param {number} full The load of a tile at its largest.
   * @param {string} resource If a load is a percentage of this, and not a number of workloads.
   */
  draw(looks, full, resource = "") {
    const totals = { silent: 0, evicting: 0, cordoned: 0, planned: 0, ready: 0, absent: 0 };
    for (const { summary, tiles } of this.groups) {
      let [ready, present] = [0, 0];
      for (const tile of tiles) {
        const { state, load, shift = 0 } = looks[tile.index];
        totals[state] += 1;
        present += Number(state !== "absent");
        ready += Number(state === "ready" || state === "planned");
        // The area, not the side, is in proportion to the load.
        const size = Math.round(SIZES * Math.sqrt(Math.min(1, load / Math.max(1, full))));
        const drawn = `${state} ${load} ${shift} ${size} ${resource}`;
        if (drawn === tile.drawn) continue;
        tile.drawn = drawn;
        const { kind, name } = this.targets[tile.index];
        const amount = resource ? `${load}% of ${resource}` : counted(load, "workload");
        tile.element.setAttribute(
          "aria-label",
          `${kindName(kind)} ${name}: ${state === "absent" ? "Not yet created" : STATES[state]}, ${amount}`,
        );
        tile.mark.className = `mark ${state} size-${size}`;
        if (!this.isNamed) continue;
        tile.mark.dataset.load = String(load);
        tile.element.dataset.shift = shift > 0 ? `+${shift}` : shift < 0 ? `−${-shift}` : "";
      }
      patch(summary, `${number(ready)} of ${number(present)} ready`);
    }
    const states = /** @type {TargetState[]} */ (Object.keys(STATES));
    patch(
      this.legend,
      states.map((state) => h("li", {}, mark(state), STATES[state], " ", h("strong", {}, number(totals[state])))),
    );
  }
}

/** @param {Target} target @param {number} index @param {boolean} isNamed @param {boolean} isFirst @returns {Tile} */
function newTile({ kind, name }, index, isNamed, isFirst) {
  const shape = h("span");
  const element = h(
    "a",
    { href: targetHref(kind, name), tabindex: isFirst ? 0 : -1 },
    shape,
    isNamed && h("span", { class: "name" }, name),
  );
  return { index, element, mark: shape, drawn: "" };
}

/**
 * Tab stops once in each group, and the arrow keys move within it.
 * @param {KeyboardEvent} event
 */
function moveFocus(event) {
  const tile = event.target;
  if (!(tile instanceof HTMLElement) || !tile.parentElement || event.altKey || event.metaKey) return;
  const tiles = [...tile.parentElement.querySelectorAll("a")];
  const index = tiles.findIndex((it) => it === tile);
  const row = getComputedStyle(tile.parentElement).gridTemplateColumns.split(" ").length;
  /** @type {Record<string, number>} */
  const moves = {
    ArrowLeft: index - 1,
    ArrowRight: index + 1,
    ArrowUp: index - row,
    ArrowDown: index + row,
    Home: 0,
    End: tiles.length - 1,
  };
  const next = tiles[moves[event.key]];
  if (!next) return;
  event.preventDefault();
  tile.tabIndex = -1;
  next.tabIndex = 0;
  next.focus();
}
