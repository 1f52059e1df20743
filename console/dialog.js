// Asks before a write. A refresh leaves the dialog alone, so what is confirmed is what was read.

import { h, patch } from "./dom.js";
import { button, failure, field, form, quiet, stack } from "./parts.js";

/**
 * @typedef {object} Proposal
 * @property {Child} body
 * @property {string} verb The text of the button.
 * @property {(reason: string) => Promise<Child>} write Gives what to say afterwards.
 */

/** @param {string} title @param {() => Promise<Proposal>} prepare */
export async function confirmWrite(title, prepare) {
  const content = stack(quiet("Asking what would happen…"));
  const problem = h("div", { role: "alert" });
  const close = button("Cancel", () => dialog.close());
  const actions = h("div", { class: "tools" }, close);
  const reason = h("input", { maxlength: 200, autocomplete: "off" });
  let submit = async () => {};
  const body = form(() => submit(), "stack", h("h2", { id: "dialog-title" }, title), content, problem, actions);
  const dialog = h("dialog", { "aria-labelledby": "dialog-title" }, body);
  const dismiss = () => dialog.close();
  addEventListener("hashchange", dismiss);
  dialog.onclose = () => {
    removeEventListener("hashchange", dismiss);
    dialog.remove();
  };
  document.body.append(dialog);
  dialog.showModal();

  try {
    const proposal = await prepare();
    const confirm = h("button", { class: "primary" }, proposal.verb);
    content.replaceChildren(stack(proposal.body, field("Reason, for the audit trail", reason)));
    actions.append(confirm);
    reason.focus();
    submit = async () => {
      confirm.disabled = true;
      patch(problem);
      try {
        content.replaceChildren(stack(await proposal.write(reason.value)));
        confirm.remove();
        close.textContent = "Close";
        dispatchEvent(new Event("berth-written"));
      } catch (error) {
        patch(problem, failure(error));
        confirm.disabled = false;
      }
      close.focus();
    };
  } catch (error) {
    patch(content);
    patch(problem, failure(error));
  }
}
