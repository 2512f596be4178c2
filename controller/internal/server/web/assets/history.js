// Back may bring a page out of the browser's memory, with rows that are old or were for somebody who has signed out.
addEventListener("pagehide", ({ persisted }) => {
  document.body.hidden = persisted;
});

addEventListener("pageshow", ({ persisted }) => {
  if (persisted) location.reload();
});
