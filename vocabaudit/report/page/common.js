"use strict";
// What the scripts of every page share.

const SEVERITIES = ["critical", "high", "medium", "none"];

const NUMBERS = new Intl.NumberFormat("en");
const number = (value) => NUMBERS.format(value);
const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

// What to look for, in small letters. A marker that is pasted from the text report starts with an escape.
function spellingsOf(typed) {
  const query = typed.trim();
  const unescaped = query.replace(/\\u([0-9a-f]{4})/gi, (_, digits) => String.fromCharCode(parseInt(digits, 16)));
  return [query.toLowerCase(), unescaped.toLowerCase()];
}

// A string among the children becomes text, and never markup.
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}
