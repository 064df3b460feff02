import { field } from "./ui.js";

export const newPasswordField = (label) =>
  field(
    label,
    { name: "password", type: "password", required: true, minlength: 12, autocomplete: "new-password" },
    "At least 12 characters.",
  );
