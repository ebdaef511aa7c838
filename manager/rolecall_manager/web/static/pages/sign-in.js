import { token } from "../api.js";
import { h } from "../dom.js";
import { submitted } from "../page.js";
import { field, notice, withCode } from "../widgets.js";

export default function signIn(page, enter, complaint) {
  const check = (given) =>
    token.adopt(given).then(enter, (failure) => {
      complaint = failure.status === 401 ? "That is not this server's token." : failure.message;
    });

  page.title = "Sign in";
  page.view = () =>
    h(
      "form.card.padded.sign-in",
      { onsubmit: submitted((fields) => page.act("enter", () => check(fields.token))) },
      h("h1", "Sign in"),
      h(
        "p.quiet",
        withCode("Open the link that `rolecall serve` printed, or enter the value of `ROLECALL_TOKEN`."),
      ),
      h("input", { hidden: true, autocomplete: "username", value: "rolecall" }), // for password managers
      field(
        "Token",
        h("input", {
          name: "token",
          type: "password",
          autocomplete: "current-password",
          required: true,
          "data-first": true,
          pattern: "[ -~]+",
        }),
      ),
      complaint && notice("bad", complaint),
      h("button.primary", "Sign in"),
    );
}
