"use strict";
// Says how old the pages are. It is the only file that changes with the time alone.

const AS_OF = Date.parse("{{ age.as_of or '' }}");
const CAVEAT = "{{ '; the remote was not read' if age.is_from_mirror else '' }}";

function showAge() {
  const age = Date.now() - AS_OF;
  const when = isNaN(age) ? "an unknown time" : `${stamp(AS_OF)} UTC, ${span(age)} ago`;
  byId("age").textContent = `As of ${when}${CAVEAT}`;
  byId("age").classList.toggle("old", !(age <= DAY) || CAVEAT !== "");
}

showAge();
setInterval(showAge, MINUTE);
