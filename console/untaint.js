// Taking a taint off again: a preview first, and then the write.

import { call } from "./api.js";
import { countWorkloads, effectsOf, isMove } from "./changes.js";
import { confirmWrite } from "./dialog.js";
import { h } from "./dom.js";
import { command, figure, note, quiet, some, taintLine, targetLinks } from "./parts.js";
import { listTargets } from "./targets.js";
import { iso, now } from "./time.js";
import { counted, kindName, taintText } from "./words.js";

/**
 * @param {TargetKind} kind
 * @param {string} name A target that has the taint.
 * @param {Taint} taint
 * @param {boolean} isEverywhere Also takes it off the other targets on which the same caller set it for the same reason.
 *   The same taint from someone else may well be meant.
 */
export function untaint(kind, name, taint, isEverywhere) {
  return confirmWrite(`Remove the taint ${taintText(taint)}`, async () => {
    const all = (await listTargets(kind, { names: isEverywhere ? [] : [name] })).entries;
    /** @param {Taint} other */
    const readsSame = (other) => taintText(other) === taintText(taint);
    const { origin } = all.find((target) => target.name === name)?.taints?.find(readsSame) ?? taint;
    /** @param {Taint} other */
    const isSame = (other) =>
      readsSame(other) && other.origin?.actor === origin?.actor && other.origin?.reason === origin?.reason;
    const targets = all.filter(({ taints }) => taints?.some(isSame));
    if (!targets.length) throw new Error(`no ${kindName(kind)} has this taint any more`);
    const names = targets.map(({ name }) => name);
    const found = targets.flatMap(({ taints = [] }) => taints.filter(isSame));
    const began = found.reduce((first, { timeAdded = "" }) => Math.min(first, Date.parse(timeAdded)), Infinity);
    const request = { kind, names, key: taint.key, effect: taint.effect };
    const { changes, short, truncated, warnings } = await effectsOf({ removeTaints: [request] });
    const figures = [
      figure("gain a target", countWorkloads(changes.filter(({ added }) => added)), "good"),
      figure("leave a target", countWorkloads(changes.filter(isMove)), "warn"),
      figure("stay unsatisfied", short.length, "bad"),
    ];
    return {
      body: [
        h("p", {}, taintLine(found[0])),
        h("p", {}, `It is on ${counted(names.length, kindName(kind))}: `, some(targetLinks(kind, names))),
        h("div", { class: "figures" }, figures),
        truncated && note("warn", "The forecast was cut short, so more workloads may be affected."),
        !found[0].origin?.source &&
          note("warn", "A manifest declares this taint. Applying it again will bring the taint back."),
        warnings.map((warning) => note("warn", warning)),
        command(`berth taint ${kindName(kind)} ${names.join(" ")} ${taint.key}:${taint.effect}-`),
      ],
      verb: `Remove it from ${counted(names.length, kindName(kind))}`,
      write: async (reason) => {
        const changed = (await call("RemoveTaint", { ...request, reason })).changed ?? [];
        const rollback = kind === "ManagedCluster" &&
          began < now() && [
            quiet("To see what it would take to put each placement back where it was before the taint:"),
            command(`berth rollback --to ${iso(began - 1)} --dry-run`),
          ];
        return [note("good", `The taint is removed from ${counted(changed.length, kindName(kind))}.`), rollback];
      },
    };
  });
}
