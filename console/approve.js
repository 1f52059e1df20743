// Approving the move that a placement proposes.

import { call } from "./api.js";
import { confirmWrite } from "./dialog.js";
import { h } from "./dom.js";
import { button, command, note, some, targetLinks } from "./parts.js";
import { fullName } from "./words.js";

/** @param {Decision} decision */
export function proposal({ proposed: { added = [], removed = [] } = {} }, most = 5) {
  /** @param {string[]} names */
  const links = (names) => (names.length ? some(targetLinks("ManagedCluster", names), names.length, most) : "nothing");
  return [links(removed), " → ", links(added)];
}

/** @param {Decision} decision */
export function approveButton(decision) {
  const { namespace, name, version } = decision;
  const prepare = async () => ({
    body: [
      h("p", {}, proposal(decision, Infinity)),
      command(`berth approve -n ${namespace} ${name} --version ${version}`),
    ],
    verb: "Approve the move",
    /** @param {string} reason */
    write: async (reason) => {
      await call("Approve", { namespace, name, version, reason });
      return note("good", "The move is approved.");
    },
  });
  return button("Approve…", () => confirmWrite(`Approve the move of ${fullName(decision)}`, prepare), "primary");
}
