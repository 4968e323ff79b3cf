"use strict";
// Sees to it that a verdict is of what its giver has had on the screen.

const reading = () => byId("text").dataset.reading;
let lastShown = reading();
let hasChangedUnseen = false;

addEventListener("stored", ({ target }) => {
  // A rejection adds its reason to the text.
  if (target.dataset.action === "reject") lastShown = null;
});

addEventListener("refreshed", () => {
  if (lastShown && reading() !== lastShown) {
    hasChangedUnseen = true;
    const link = element("a", { href: location.pathname.replace("/artifacts/", "/last-change/") }, "See the last change.");
    say("news", "This has just changed, and you now see the new version. ", link);
  }
  lastShown = reading();
});

addEventListener("sending", ({ target, detail: request }) => {
  const { approve, request_changes, unhold } = request.arguments;
  if (unhold) request.arguments.if_revision = byId("text").dataset.revision;
  const { commit } = request.shown.reading = JSON.parse(reading());
  if (approve && commit && document.querySelector("[data-commit]")?.dataset.commit !== commit) {
    request.objection = "Its code is not on the page, so it cannot be approved from here.";
  } else if (hasChangedUnseen && (approve || request_changes || target.dataset.action === "accept")) {
    request.objection = "This changed while the page was open. Once you have read the new version, press again.";
    hasChangedUnseen = false;
  }
});
