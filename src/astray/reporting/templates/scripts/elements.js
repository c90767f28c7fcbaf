// Text from a run only ever becomes text nodes, never markup.
"use strict";

const byId = (id) => document.getElementById(id);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat().filter(Boolean));
  return element;
}
const html = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Says so wherever something is wider than its frame, since a phone shows no scroll bar. */
const widths = new ResizeObserver((entries) => {
  for (const { target } of entries) {
    if (!target.isConnected) widths.unobserve(target);
    else target.previousElementSibling.hidden = target.scrollWidth <= target.clientWidth + 1;
  }
});

function watchWidths(root) {
  for (const frame of root.querySelectorAll(".scroll")) {
    frame.before(html("p", { class: "quiet sideways", hidden: "" }, "Scroll sideways for the rest →"));
    widths.observe(frame);
  }
}
