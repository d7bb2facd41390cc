// Light or dark: the system's choice, until the user makes one.

import { html, set } from "../parts/dom.js";
import { icon } from "../parts/icons.js";

const KEY = "baseline-rt.theme";

export function themeButton() {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const isDark = () => (localStorage.getItem(KEY) ?? (system.matches && "dark")) === "dark";
  const label = html("span");
  const button = html("button", { class: "theme" }, icon("theme"), label);

  function apply() {
    set(document.documentElement, { "data-theme": localStorage.getItem(KEY) });
    label.textContent = isDark() ? "Light theme" : "Dark theme";
  }

  button.onclick = () => {
    localStorage.setItem(KEY, isDark() ? "light" : "dark");
    apply();
  };
  system.onchange = apply;
  apply();
  return button;
}
