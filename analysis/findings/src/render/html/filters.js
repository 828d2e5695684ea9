"use strict";
const form = document.getElementById("filters");
const findings = [...document.querySelectorAll(".finding")].map((element) => ({
  element,
  facets: JSON.parse(element.dataset.facets),
  text: element.textContent.toLowerCase(),
}));

function applyFilters() {
  const menus = [...form.querySelectorAll("select")].filter((menu) => menu.value !== "");
  const words = form.elements.text.value.toLowerCase().split(/\s+/);
  for (const { element, facets, text } of findings) {
    const isChosen = menus.every((menu) => facets[menu.name].includes(menu.value));
    element.hidden = !(isChosen && words.every((word) => text.includes(word)));
  }
  const shown = findings.filter(({ element }) => !element.hidden).length;
  form.elements.shown.value = `${shown} of ${findings.length}`;
  document.getElementById("nothing").hidden = shown > 0;
}

if (form) {
  form.hidden = false;
  form.addEventListener("input", applyFilters);
  form.addEventListener("submit", (event) => event.preventDefault());
  for (const button of document.querySelectorAll("[data-filters]")) {
    button.addEventListener("click", () => {
      form.reset();
      for (const [name, value] of Object.entries(JSON.parse(button.dataset.filters))) {
        if (value !== "") form.elements[name].value = value;
      }
      applyFilters();
    });
  }
  applyFilters();
  // A browser restores the controls when one comes back to the page.
  addEventListener("pageshow", applyFilters);
}
